//! Named lines and clouds of points on two axes.

use std::ops::Range;

use plotters::prelude::*;

use crate::canvas::{self, Area, LABEL_PIXELS, TITLE_PIXELS, font, tick_label};
use crate::{Error, Picture, Result};

const PLOT_PIXELS: (u32, u32) = (900, 640);
const LEGEND_ROW_PIXELS: u32 = 24;
const LEGEND_ROWS: usize = 22;
const SWATCH_PIXELS: u32 = 40;
const DOT_OPACITY: f64 = 0.7;
const MAX_MAGNITUDE: f64 = 1e100;

#[derive(Clone, Debug)]
struct Series {
    name: String,
    points: Vec<(f64, f64)>,
    is_line: bool,
}

/// A line chart or a scatter: explained variance, training curves, precision against recall, or
/// two components of each class. Series with a name are listed in a legend.
///
/// ```
/// use timbrel_plot::Chart;
///
/// let picture = Chart::new("epoch", "loss")
///     .line("training", [(1.0, 0.9), (2.0, 0.5), (3.0, 0.3)])
///     .scatter("validation", [(1.0, 1.0), (3.0, 0.5)])
///     .title("Loss")
///     .draw()?;
/// assert_eq!(picture.pixels().dim().0, 640);
/// # Ok::<(), timbrel_plot::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Chart {
    title: String,
    x_name: String,
    y_name: String,
    x_range: Option<Range<f64>>,
    y_range: Option<Range<f64>>,
    series: Vec<Series>,
}

impl Chart {
    /// An empty chart with these names on its axes.
    pub fn new(x_name: impl Into<String>, y_name: impl Into<String>) -> Self {
        Self {
            x_name: x_name.into(),
            y_name: y_name.into(),
            ..Self::default()
        }
    }

    /// Each principal component's share of the variance, and their running sum.
    pub fn explained_variance(shares: impl IntoIterator<Item = f64>) -> Self {
        let each: Vec<(f64, f64)> = (1_u32..).map(f64::from).zip(shares).collect();
        let summed = each.iter().scan(0.0, |sum, &(component, share)| {
            *sum += share;
            Some((component, *sum))
        });
        Self::new("component", "share of the variance")
            .y_range(0.0..1.0)
            .line("summed", summed)
            .line("each", each)
    }

    /// Adds (x, y) points that are joined in their order.
    #[must_use]
    pub fn line(
        self,
        name: impl Into<String>,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        self.with(name.into(), points.into_iter().collect(), true)
    }

    /// Adds (x, y) points that are drawn as dots.
    #[must_use]
    pub fn scatter(
        self,
        name: impl Into<String>,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        self.with(name.into(), points.into_iter().collect(), false)
    }

    fn with(mut self, name: String, points: Vec<(f64, f64)>, is_line: bool) -> Self {
        self.series.push(Series {
            name,
            points,
            is_line,
        });
        self
    }

    /// Sets the line above the picture.
    #[must_use]
    pub fn title(self, title: impl Into<String>) -> Self {
        let title = title.into();
        Self { title, ..self }
    }

    /// Makes the horizontal axis cover at least this range. It always covers every point.
    #[must_use]
    pub fn x_range(self, range: Range<f64>) -> Self {
        Self {
            x_range: Some(range),
            ..self
        }
    }

    /// Makes the vertical axis cover at least this range. It always covers every point.
    #[must_use]
    pub fn y_range(self, range: Range<f64>) -> Self {
        Self {
            y_range: Some(range),
            ..self
        }
    }

    /// Draws the picture.
    pub fn draw(&self) -> Result<Picture> {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let x_range = axis_range(&self.x_range, points().map(|point| point.0))?;
        let y_range = axis_range(&self.y_range, points().map(|point| point.1))?;
        let named: Vec<_> = self
            .series
            .iter()
            .enumerate()
            .filter(|(_, series)| !series.name.is_empty())
            .collect();
        let column_pixels =
            SWATCH_PIXELS + 16 + canvas::widest(named.iter().map(|(_, series)| &*series.name))?;
        let legend_pixels = column_pixels.saturating_mul(named.len().div_ceil(LEGEND_ROWS) as u32);

        canvas::draw(
            (PLOT_PIXELS.0.saturating_add(legend_pixels), PLOT_PIXELS.1),
            |area| {
                let (plot, legend) = area.split_horizontally(PLOT_PIXELS.0);
                self.draw_plot(&plot, x_range, y_range)?;
                for (position, (index, series)) in named.into_iter().enumerate() {
                    let x = (position / LEGEND_ROWS) as i32 * column_pixels as i32;
                    let y = 60 + (position % LEGEND_ROWS) as i32 * LEGEND_ROW_PIXELS as i32;
                    legend.draw(&Rectangle::new(
                        [(x + 4, y + 4), (x + 30, y + 12)],
                        ink(index).filled(),
                    ))?;
                    legend.draw_text(
                        &series.name,
                        &font(LABEL_PIXELS).into(),
                        (x + SWATCH_PIXELS as i32, y),
                    )?;
                }
                Ok(())
            },
        )
    }

    fn draw_plot(&self, area: &Area<'_>, x_range: Range<f64>, y_range: Range<f64>) -> Result<()> {
        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, font(TITLE_PIXELS))
            .margin(16)
            .x_label_area_size(48)
            .y_label_area_size(76)
            .build_cartesian_2d(x_range, y_range)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style(font(LABEL_PIXELS))
            .x_label_formatter(&|value| tick_label(*value))
            .y_label_formatter(&|value| tick_label(*value))
            .x_desc(&self.x_name)
            .y_desc(&self.y_name)
            .draw()?;
        let (left, top) = area.get_base_pixel();
        for (index, series) in self.series.iter().enumerate() {
            let pixels = series.points.iter().map(|point| chart.backend_coord(point));
            let pixels: Vec<_> = pixels.map(|(x, y)| (x - left, y - top)).collect();
            if series.is_line && pixels.len() > 1 {
                draw_line(area, &pixels, ink(index))?;
            } else {
                draw_dots(area, pixels, ink(index))?;
            }
        }
        Ok(())
    }
}

/// Of the points that follow each other in one column of pixels, only the outermost show.
fn draw_line(area: &Area<'_>, pixels: &[(i32, i32)], ink: HSLColor) -> Result<()> {
    let mut corners = Vec::new();
    for column in pixels.chunk_by(|one, next| one.0 == next.0) {
        let outermost = [
            column.first(),
            column.iter().min(),
            column.iter().max(),
            column.last(),
        ];
        corners.extend(outermost.into_iter().flatten().copied());
    }
    corners.dedup();
    if corners.len() == 1 {
        return draw_dots(area, corners, ink);
    }
    // Segment by segment, since plotters draws spikes where a wide line turns sharply.
    for ends in corners.windows(2) {
        area.draw(&PathElement::new(ends, ink.stroke_width(2)))?;
    }
    Ok(())
}

/// The dots on one pixel are drawn as one, which is as opaque as all of them.
fn draw_dots(area: &Area<'_>, mut pixels: Vec<(i32, i32)>, ink: HSLColor) -> Result<()> {
    pixels.sort_unstable_by_key(|&(x, y)| (y, x));
    for stack in pixels.chunk_by(PartialEq::eq) {
        let opacity = 1.0 - (1.0 - DOT_OPACITY).powf(stack.len() as f64);
        area.draw(&Circle::new(stack[0], 3, ink.mix(opacity).filled()))?;
    }
    Ok(())
}

/// Colours that are far apart: the golden angle in hue, in three lightnesses.
fn ink(series: usize) -> HSLColor {
    let hue = (0.58 + 0.381_966 * series as f64).fract();
    HSLColor(hue, 0.75, [0.42, 0.55, 0.3][series % 3])
}

/// A range around the values and the wanted range, with a margin so that nothing sits on an edge.
fn axis_range(
    wanted: &Option<Range<f64>>,
    values: impl Iterator<Item = f64>,
) -> Result<Range<f64>> {
    let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
    for value in values.chain(wanted.iter().flat_map(|range| [range.start, range.end])) {
        if !(-MAX_MAGNITUDE..=MAX_MAGNITUDE).contains(&value) {
            return Err(Error::data(
                format!("the value {value:e}"),
                "leave out or replace such points",
            ));
        }
        (low, high) = (low.min(value), high.max(value));
    }
    if low > high {
        return Err(Error::data(
            "a chart without points",
            "add a line or a scatter",
        ));
    }
    // Ticks show five digits, so a narrower range would give them all one label.
    let margin = (0.02 * (high - low)).max(1e-3 * high.abs());
    let margin = if margin > MAX_MAGNITUDE.recip() {
        margin
    } else {
        1.0
    };
    Ok(low - margin..high + margin)
}

#[cfg(test)]
mod tests {
    use ndarray::Axis;

    use super::*;

    /// The mean (row, column) of the plot's pixels that are mostly blue, and of those mostly red.
    fn centres(picture: &Picture) -> [(usize, usize); 2] {
        let plot = picture
            .pixels()
            .slice_axis_move(Axis(1), (..PLOT_PIXELS.0 as usize).into());
        [(2, 0), (0, 2)].map(|(more, less)| {
            let places = ndarray::indices((plot.dim().0, plot.dim().1)).into_iter();
            let inked =
                places.filter(|&(y, x)| plot[[y, x, more]].saturating_sub(plot[[y, x, less]]) > 40);
            let (count, y, x) =
                inked.fold((0, 0, 0), |sum, (y, x)| (sum.0 + 1, sum.1 + y, sum.2 + x));
            (y / count, x / count)
        })
    }

    #[test]
    fn each_series_is_drawn_in_its_place_and_colour() {
        let chart = Chart::new("x", "y")
            .line("low", [(0.0, 0.0), (1.0, 0.0)])
            .scatter("high", [(9.0, 5.0)]);
        let [line, dot] = centres(&chart.draw().unwrap());
        assert!(
            line.0 > 500 && line.1 < 200 && dot.0 < 100 && dot.1 > 800,
            "{line:?} {dot:?}"
        );
        let [summed, each] = centres(&Chart::explained_variance([0.6, 0.3, 0.1]).draw().unwrap());
        assert!(summed.0 < 200 && each.0 > 300, "{summed:?} {each:?}");
    }

    #[test]
    fn one_spike_among_many_points_is_drawn() {
        let points = (0..20_000).map(|n| (f64::from(n), f64::from(n == 10_007)));
        let picture = Chart::new("", "").line("", points).draw().unwrap();
        let pixels = picture.pixels();
        let is_blue = |y, x| pixels[[y, x, 2]].saturating_sub(pixels[[y, x, 0]]) > 40;
        for y in [60, 300, 540] {
            let columns = Vec::from_iter((0..900).filter(|&x| is_blue(y, x)));
            assert!(
                !columns.is_empty() && columns.iter().all(|x| x.abs_diff(488) < 5),
                "{columns:?}"
            );
        }
    }

    #[test]
    fn flat_series_are_drawn_and_bad_ones_refused() {
        for value in [0.0, 1e-300, -3.0, 1e30] {
            assert!(
                Chart::new("", "")
                    .line("", [(value, value); 2])
                    .draw()
                    .is_ok()
            );
        }
        for points in [vec![], vec![(0.0, f64::NAN)], vec![(f64::INFINITY, 0.0)]] {
            assert!(matches!(
                Chart::new("", "").line("", points).draw(),
                Err(Error::Data { .. })
            ));
        }
    }
}
