//! The surface and the lettering that all plots share.

use std::sync::Once;

use ndarray::Array3;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::register_font;

use crate::surface::{FONT_BYTES, Surface};
use crate::{Error, Picture, Result};

/// The whole of a picture, or a part of it.
pub(crate) type Area<'a> = DrawingArea<Surface<'a>, Shift>;

pub(crate) const TITLE_PIXELS: u32 = 24;
pub(crate) const LABEL_PIXELS: u32 = 17;
const MAX_PIXELS: u64 = 100_000_000;

/// A name of our own, which leaves alone the fonts that the program gives to plotters.
const FAMILY: &str = "timbrel";

/// The font. All text needs it: plotters has none of its own here.
pub(crate) fn font(pixels: u32) -> FontDesc<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        assert!(
            register_font(FAMILY, FontStyle::Normal, FONT_BYTES).is_ok(),
            "the font is built in"
        );
    });
    (FAMILY, pixels).into_font()
}

/// The width in pixels of the longest of some labels.
pub(crate) fn widest<'a>(labels: impl IntoIterator<Item = &'a str>) -> Result<u32> {
    labels.into_iter().try_fold(0, |widest, label| {
        let (width, _) = font(LABEL_PIXELS).box_size(label).map_err(Error::drawing)?;
        Ok(width.max(widest))
    })
}

/// Lets `paint` draw on a white picture.
pub(crate) fn draw(
    (width, height): (u32, u32),
    paint: impl FnOnce(&Area<'_>) -> Result<()>,
) -> Result<Picture> {
    if !(1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        let found = format!("{width} by {height} pixels");
        return Err(Error::data(found, "show fewer things in one picture"));
    }
    let mut pixels = Array3::from_elem((height as usize, width as usize, 3), u8::MAX);
    let bytes = pixels.as_slice_mut().expect("the array is new");
    paint(&Surface(BitMapBackend::with_buffer(bytes, (width, height))).into_drawing_area())?;
    Ok(Picture::new(pixels))
}

/// A number for an axis, without needless digits.
pub(crate) fn tick_label(value: f64) -> String {
    // Five significant digits hide the rounding errors of a tick's position.
    let rounded: f64 = format!("{value:.4e}").parse().unwrap_or(value);
    if rounded.abs() < 1e-14 {
        "0".to_owned()
    } else if (1e-3..1e6).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_hide_rounding_errors() {
        let labels = [-1.1e-16, 0.1 + 0.2, 15_000.0, 2e-9].map(tick_label);
        assert_eq!(labels, ["0", "0.3", "15000", "2e-9"]);
    }

    #[test]
    fn letters_do_not_touch() {
        let write = |area: &Area<'_>| Ok(area.draw_text("cl", &font(40).into(), (0, 5))?);
        let picture = draw((40, 50), write).unwrap();
        let is_inked = |x| (0..50).any(|y| picture.pixels()[[y, x, 0]] < 200);
        assert_eq!(
            (1..40).filter(|&x| is_inked(x) && !is_inked(x - 1)).count(),
            2
        );
    }
}
