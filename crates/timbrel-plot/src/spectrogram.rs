//! Features over time, with a panel for each channel.

use std::ops::Range;

use ndarray::{ArrayView2, ArrayView3, Axis};
use plotters::prelude::*;

use crate::canvas::{self, Area, LABEL_PIXELS, font, tick_label};
use crate::colours::{BAR_PIXELS, ColourScale};
use crate::panel::{
    HEADER_PIXELS, Panel, ROW_AXIS_PIXELS, TIME_AXIS_PIXELS, WIDTH_PIXELS, below_title,
    cells_under, draw_cells, mark_rows, value_range,
};
use crate::{Error, Picture, Result, RowAxis};

const PANEL_PIXELS: u32 = 380;
const ABOVE_PANEL_PIXELS: u32 = 24;

/// A picture of (channels, rows, frames) with real axes and a colour bar.
///
/// Where several values share a pixel, it shows their mean. A single row is drawn as a curve.
///
/// ```
/// use timbrel_plot::{RowAxis, Spectrogram};
///
/// let chroma = ndarray::Array3::from_shape_fn((1, 12, 200), |(_, row, frame)| (row * frame % 7) as f32);
/// let picture = Spectrogram::new(chroma.view(), 512.0 / 44_100.0)
///     .rows(RowAxis::PitchClasses)
///     .title("Chroma")
///     .draw()?;
/// assert_eq!(picture.pixels().dim().1, 1400);
/// # Ok::<(), timbrel_plot::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Spectrogram<'a> {
    values: ArrayView3<'a, f32>,
    frame_seconds: f64,
    rows: RowAxis,
    title: String,
    unit: String,
    quantities: Vec<String>,
}

impl<'a> Spectrogram<'a> {
    /// Frames that are `frame_seconds` apart, the first at time 0.
    pub fn new(values: ArrayView3<'a, f32>, frame_seconds: f64) -> Self {
        Self {
            values,
            frame_seconds,
            rows: RowAxis::Numbered("row".to_owned()),
            title: String::new(),
            unit: String::new(),
            quantities: Vec::new(),
        }
    }

    /// Says what the rows mean. They are numbered otherwise.
    #[must_use]
    pub fn rows(self, rows: RowAxis) -> Self {
        Self { rows, ..self }
    }

    /// Sets the line above the picture.
    #[must_use]
    pub fn title(self, title: impl Into<String>) -> Self {
        let title = title.into();
        Self { title, ..self }
    }

    /// Names the unit of the values, such as "dB".
    #[must_use]
    pub fn unit(self, unit: impl Into<String>) -> Self {
        let unit = unit.into();
        Self { unit, ..self }
    }

    /// Names the different things that the channels hold. Each then has a scale of its own.
    #[must_use]
    pub fn quantities(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let quantities = names.into_iter().map(Into::into).collect();
        Self { quantities, ..self }
    }

    /// Draws the picture.
    pub fn draw(&self) -> Result<Picture> {
        if !(1e-9..1e9).contains(&self.frame_seconds) {
            let found = format!("frames that are {} seconds apart", self.frame_seconds);
            return Err(Error::data(found, "give the hop divided by the rate"));
        }
        let shared_range = value_range(self.values)?;
        let channels = self.values.dim().0;
        let panels_pixels = PANEL_PIXELS.saturating_mul(channels.try_into().unwrap_or(u32::MAX));
        let size = (WIDTH_PIXELS, panels_pixels.saturating_add(HEADER_PIXELS));
        canvas::draw(size, |picture| {
            let body = below_title(picture, &self.title)?;
            for (channel, panel) in body.split_evenly((channels, 1)).iter().enumerate() {
                self.draw_channel(picture, panel, channel, &shared_range)?;
            }
            Ok(())
        })
    }

    fn draw_channel(
        &self,
        picture: &Area<'_>,
        panel: &Area<'_>,
        channel: usize,
        shared_range: &Range<f64>,
    ) -> Result<()> {
        let (channels, rows, _) = self.values.dim();
        let values = self.values.index_axis(Axis(0), channel);
        let (range, unit) = match self.quantities.get(channel) {
            Some(quantity) => (value_range(values.insert_axis(Axis(0)))?, quantity),
            None => (shared_range.clone(), &self.unit),
        };
        if channels > 1 && self.quantities.is_empty() {
            let name = match (channels, channel) {
                (2, 0) => "left".to_owned(),
                (2, _) => "right".to_owned(),
                _ => format!("channel {channel}"),
            };
            panel.draw_text(
                &name,
                &font(LABEL_PIXELS).into(),
                (ROW_AXIS_PIXELS as i32 + 8, 6),
            )?;
        }
        let (panel, side) = panel.split_horizontally(WIDTH_PIXELS - BAR_PIXELS);
        let scale = ColourScale::new(range.clone());
        if rows == 1 {
            return draw_curve(&self.axes(&panel, range, unit)?, values, &scale);
        }
        let chart = self.axes(&panel, -0.5..rows as f64 - 0.5, self.rows.name())?;
        draw_cells(&chart, values, &scale)?;
        mark_rows(&chart, picture, self.rows.ticks(rows)?)?;
        scale.draw_bar(
            &side.margin(ABOVE_PANEL_PIXELS, TIME_AXIS_PIXELS, 0, 0),
            unit,
        )
    }

    fn axes<'b, 'c>(
        &self,
        panel: &'b Area<'c>,
        vertical: Range<f64>,
        name: &str,
    ) -> Result<Panel<'b, 'c>> {
        let (_, rows, frames) = self.values.dim();
        let seconds = -0.5 * self.frame_seconds..(frames as f64 - 0.5) * self.frame_seconds;
        let mut chart = ChartBuilder::on(panel)
            .margin_top(ABOVE_PANEL_PIXELS)
            .margin_left(8)
            .x_label_area_size(TIME_AXIS_PIXELS)
            .y_label_area_size(ROW_AXIS_PIXELS)
            .build_cartesian_2d(seconds, vertical)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .label_style(font(LABEL_PIXELS))
            .x_label_formatter(&|seconds| tick_label(*seconds))
            .y_label_formatter(&|value| tick_label(*value))
            .x_labels(16)
            .y_labels(if rows == 1 { 10 } else { 0 })
            .x_desc("seconds")
            .y_desc(name)
            .draw()?;
        Ok(chart)
    }
}

/// A stroke in each column of pixels, from the least to the greatest value under it.
fn draw_curve(
    chart: &Panel<'_, '_>,
    values: ArrayView2<'_, f32>,
    scale: &ColourScale,
) -> Result<()> {
    let area = chart.plotting_area().strip_coord_spec();
    let (width, _) = area.dim_in_pixel();
    let top = area.get_base_pixel().1;
    let range = chart.y_range();
    let ink = scale.colour(0.7 * range.start + 0.3 * range.end);
    let y_of = |value: f32| chart.backend_coord(&(0.0, value.into())).1 - top;
    let mut before = values[[0, 0]];
    for x in 0..width {
        let cells = values.slice_axis(Axis(1), cells_under(x, width, values.ncols()).into());
        let (low, high) = cells.fold((before, before), |(low, high), &value| {
            (low.min(value), high.max(value))
        });
        area.draw(&PathElement::new(
            [(x as i32, y_of(high)), (x as i32, y_of(low) + 1)],
            ink,
        ))?;
        before = cells[[0, cells.ncols() - 1]];
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use ndarray::{Array3, array};

    use super::*;

    #[test]
    fn time_runs_right_and_rows_run_up() {
        let values = array![[[0.0, 0.0], [0.0, 1.0]]];
        let picture = Spectrogram::new(values.view(), 1.0).draw().unwrap();
        let is_yellow =
            |y, x| picture.pixels()[[y, x, 0]] > 200 && picture.pixels()[[y, x, 2]] < 60;
        let corners = [(100, 200), (100, 1100), (330, 200), (330, 1100)];
        assert_eq!(
            corners.map(|(y, x)| is_yellow(y, x)),
            [false, true, false, false]
        );
    }

    #[test]
    fn flat_and_tiny_arrays_are_drawn_and_bad_ones_refused() {
        for (shape, value) in [((1, 1, 1), 0.0), ((2, 5, 1), -100.0), ((3, 1, 9), 1e30)] {
            let values = Array3::from_elem(shape, value);
            assert!(Spectrogram::new(values.view(), 0.01).draw().is_ok());
        }
        for (shape, value) in [((1, 0, 4), 0.0), ((1, 2, 2), f32::NAN), ((9999, 2, 2), 0.0)] {
            let values = Array3::from_elem(shape, value);
            let result = Spectrogram::new(values.view(), 0.01).draw();
            assert!(matches!(result, Err(Error::Data { .. })), "{shape:?}");
        }
    }
}
