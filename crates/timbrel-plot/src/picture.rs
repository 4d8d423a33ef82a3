//! Finished pictures, and their files.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use ndarray::{Array3, ArrayView2, ArrayView3, Axis};
use png::{ColorType, Compression, Encoder};

use crate::{Error, Result};

/// A picture in memory.
///
/// ```
/// use timbrel_plot::Picture;
///
/// let picture = Picture::grey(ndarray::array![[0, 128], [255, 64]].view())?;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("grey.png");
/// picture.save(&path)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    pixels: Array3<u8>,
}

impl fmt::Debug for Picture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Picture")
            .field(&self.pixels.dim())
            .finish()
    }
}

impl Picture {
    pub(crate) fn new(pixels: Array3<u8>) -> Self {
        Self { pixels }
    }

    /// A bare picture with one grey pixel for each value, and the first row on top.
    pub fn grey(levels: ArrayView2<'_, u8>) -> Result<Self> {
        if levels.is_empty() {
            return Err(Error::data("an empty array", "give at least one value"));
        }
        Ok(Self::new(
            levels
                .insert_axis(Axis(2))
                .as_standard_layout()
                .into_owned(),
        ))
    }

    /// The pixels as (rows, columns, colours). The colours are red, green and blue, or one grey.
    pub fn pixels(&self) -> ArrayView3<'_, u8> {
        self.pixels.view()
    }

    /// The content of the picture's PNG file.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let (rows, columns, colours) = self.pixels.dim();
        let side = |pixels: usize| u32::try_from(pixels).map_err(Error::drawing);
        let mut png = Vec::new();
        let mut encoder = Encoder::new(&mut png, side(columns)?, side(rows)?);
        if colours == 1 {
            // Bare pictures are noisy, large and many, and harder work would hardly shrink them.
            encoder.set_compression(Compression::Fast);
        } else {
            encoder.set_color(ColorType::Rgb);
        }
        let mut writer = encoder.write_header().map_err(Error::drawing)?;
        let bytes = self
            .pixels
            .as_slice()
            .expect("pixels are in standard layout");
        writer.write_image_data(bytes).map_err(Error::drawing)?;
        writer.finish().map_err(Error::drawing)?;
        Ok(png)
    }

    /// Writes the PNG file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        write_atomically(path, &self.to_png()?).map_err(|source| Error::Write {
            path: path.to_owned(),
            source,
        })
    }
}

fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(bytes)?;
    file.commit()
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn a_grey_file_holds_exactly_the_levels() {
        let levels = array![[0, 1, 2], [253, 254, 255]];
        let png = Picture::grey(levels.t()).unwrap().to_png().unwrap();
        let mut reader = png::Decoder::new(io::Cursor::new(png)).read_info().unwrap();
        let mut pixels = [0; 6];
        let frame = reader.next_frame(&mut pixels).unwrap();
        assert_eq!((frame.width, frame.color_type), (2, ColorType::Grayscale));
        assert_eq!(pixels, [0, 253, 1, 254, 2, 255]);
    }

    #[test]
    fn a_failed_save_names_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let picture = Picture::grey(array![[0]].view()).unwrap();
        let error = picture
            .save(folder.path().join("missing/a.png"))
            .unwrap_err();
        assert!(error.to_string().ends_with("a.png"), "{error}");
    }
}
