//! The surface and the lettering that all plots share.

use std::sync::Once;

use ndarray::Array3;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::register_font;

use crate::{Error, Picture, Result};

/// The whole of a picture, or a part of it.
pub(crate) type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;

pub(crate) const TITLE_PIXELS: u32 = 24;
pub(crate) const LABEL_PIXELS: u32 = 17;
const MAX_PIXELS: u64 = 100_000_000;

/// A name of our own, which leaves alone the fonts that the program gives to plotters.
const FAMILY: &str = "timbrel";

/// The font. All text needs it: plotters has none of its own here.
pub(crate) fn font(pixels: u32) -> FontDesc<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let bytes = epaint_default_fonts::UBUNTU_LIGHT;
        assert!(
            register_font(FAMILY, FontStyle::Normal, bytes).is_ok(),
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
    paint(&BitMapBackend::with_buffer(bytes, (width, height)).into_drawing_area())?;
    Ok(Picture::new(pixels))
}

/// A number for an axis, without needless digits.
pub(crate) fn tick_label(value: f64) -> String {
    // Five significant digits hide the rounding errors of a tick's position.
    let rounded: f64 = format!("{value:.4e}").parse().unwrap_or(value);
    if rounded == 0.0 {
        "0".to_owned()
    } else if (1e-3..1e6).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}
