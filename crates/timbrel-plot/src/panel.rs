//! What the pictures with a time axis share: their measures, and arrays as coloured cells.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3, Axis};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::canvas::{Area, LABEL_PIXELS, TITLE_PIXELS, font};
use crate::colours::ColourScale;
use crate::surface::Surface;
use crate::{Error, Result};

pub(crate) const WIDTH_PIXELS: u32 = 1400;
pub(crate) const HEADER_PIXELS: u32 = 36;
pub(crate) const TIME_AXIS_PIXELS: u32 = 48;
pub(crate) const ROW_AXIS_PIXELS: u32 = 84;

/// Seconds from left to right.
pub(crate) type Panel<'a, 'b> =
    ChartContext<'a, Surface<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// Writes the title, and gives the rest of the picture.
pub(crate) fn below_title<'a>(picture: &Area<'a>, title: &str) -> Result<Area<'a>> {
    let (header, body) = picture.split_vertically(HEADER_PIXELS);
    header
        .margin(8, 0, 0, 0)
        .titled(title, font(TITLE_PIXELS))?;
    Ok(body)
}

/// Writes labels at their heights on the panel's left.
pub(crate) fn mark_rows(
    panel: &Panel<'_, '_>,
    picture: &Area<'_>,
    marks: impl IntoIterator<Item = (f64, String)>,
) -> Result<()> {
    let style = TextStyle::from(font(LABEL_PIXELS)).pos(Pos::new(HPos::Right, VPos::Center));
    for (row, label) in marks {
        let (x, y) = panel.backend_coord(&(panel.x_range().start, row));
        picture.draw(&PathElement::new([(x - 6, y), (x - 1, y)], BLACK))?;
        picture.draw_text(&label, &style, (x - 10, y))?;
    }
    Ok(())
}

pub(crate) fn value_range(values: ArrayView3<'_, f32>) -> Result<Range<f64>> {
    if values.is_empty() {
        let found = format!("an array of shape {:?}", values.dim());
        return Err(Error::data(found, "give at least one value"));
    }
    if !values.fold(true, |all, value| all & value.is_finite()) {
        return Err(Error::data("NaN or infinite values", "replace them first"));
    }
    let low = f64::from(values.fold(f32::MAX, |low, &value| low.min(value)));
    let high = f64::from(values.fold(f32::MIN, |high, &value| high.max(value)));
    Ok(low..if high > low {
        high
    } else {
        low + low.abs().max(1.0)
    })
}

/// The cells under one of `pixels` pixels: always at least one.
pub(crate) fn cells_under(pixel: u32, pixels: u32, cells: usize) -> Range<usize> {
    let edge = |pixel: u32| (u64::from(pixel) * cells as u64 / u64::from(pixels)) as usize;
    edge(pixel)..edge(pixel + 1).max(edge(pixel) + 1)
}

pub(crate) fn draw_cells(
    chart: &Panel<'_, '_>,
    values: ArrayView2<'_, f32>,
    scale: &ColourScale,
) -> Result<()> {
    let area = chart.plotting_area().strip_coord_spec();
    let (width, height) = area.dim_in_pixel();
    for y in 0..height {
        let rows = cells_under(height - 1 - y, height, values.nrows());
        let strip = values.slice_axis(Axis(0), rows.into());
        for x in 0..width {
            let cells = strip.slice_axis(Axis(1), cells_under(x, width, values.ncols()).into());
            let mean = cells.fold(0.0, |sum, &value| sum + f64::from(value)) / cells.len() as f64;
            area.draw_pixel((x as i32, y as i32), &scale.colour(mean))?;
        }
    }
    Ok(())
}
