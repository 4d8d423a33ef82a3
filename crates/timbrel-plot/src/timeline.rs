//! What plays when: lanes of segments under a spectrogram.

use std::ops::Range;

use ndarray::{ArrayView2, Axis};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::canvas::{self, Area, LABEL_PIXELS, font, tick_label, widest};
use crate::colours::{BAR_PIXELS, ColourScale};
use crate::panel::{
    HEADER_PIXELS, Panel, ROW_AXIS_PIXELS, TIME_AXIS_PIXELS, WIDTH_PIXELS, below_title, draw_cells,
    mark_rows, value_range,
};
use crate::{Error, Picture, Result, RowAxis};

const SPECTROGRAM_PIXELS: u32 = 330;
const GAP_PIXELS: u32 = 10;
const LANE_PIXELS: u32 = 32;
const MAX_MARKS: f64 = 14.0;
const STRIPE: RGBColor = RGBColor(243, 243, 243);
const GRID: RGBColor = RGBColor(215, 215, 215);

/// A stretch of one lane of a [`Timeline`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Segment {
    /// Where it starts.
    pub start_seconds: f64,
    /// Where it ends.
    pub end_seconds: f64,
    /// From 0 to 1. A higher score is darker, and is written on the segment if it has room.
    pub score: f32,
}

/// A spectrogram with named lanes of segments beneath it, on one time axis.
///
/// ```
/// use timbrel_plot::{Segment, Timeline};
///
/// let decibels = ndarray::Array2::from_shape_fn((64, 500), |(row, column)| -((row + column % 20) as f32));
/// let solo = Segment { start_seconds: 62.0, end_seconds: 95.5, score: 0.93 };
/// let picture = Timeline::new(decibels.view(), 180.0)
///     .title("song.mp3")
///     .unit("dB")
///     .lane("brass", [solo])
///     .lane("piano", [])
///     .draw()?;
/// assert_eq!(picture.pixels().dim().1, 1400);
/// # Ok::<(), timbrel_plot::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Timeline<'a> {
    values: ArrayView2<'a, f32>,
    seconds: f64,
    rows: RowAxis,
    title: String,
    unit: String,
    lanes: Vec<(String, Vec<Segment>)>,
}

impl<'a> Timeline<'a> {
    /// More columns than this show nothing more, so a long recording can be thinned to them.
    pub const USEFUL_COLUMNS: usize = 1200;

    /// A spectrogram of (rows, columns), whose columns divide `seconds` evenly.
    pub fn new(values: ArrayView2<'a, f32>, seconds: f64) -> Self {
        Self {
            values,
            seconds,
            rows: RowAxis::Numbered("row".to_owned()),
            title: String::new(),
            unit: String::new(),
            lanes: Vec::new(),
        }
    }

    /// Says what the spectrogram's rows mean. They are numbered otherwise.
    #[must_use]
    pub fn rows(self, rows: RowAxis) -> Self {
        Self { rows, ..self }
    }

    /// Sets the line above the spectrogram.
    #[must_use]
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    /// Names the unit of the spectrogram, such as "dB".
    #[must_use]
    pub fn unit(mut self, unit: impl Into<String>) -> Self {
        self.unit = unit.into();
        self
    }

    /// Adds a lane under the others. What lies outside the recording is cut off.
    #[must_use]
    pub fn lane(
        mut self,
        name: impl Into<String>,
        segments: impl IntoIterator<Item = Segment>,
    ) -> Self {
        self.lanes.push((name.into(), Vec::from_iter(segments)));
        self
    }

    /// Draws the picture.
    pub fn draw(&self) -> Result<Picture> {
        self.check()?;
        let scale = ColourScale::new(value_range(self.values.insert_axis(Axis(0)))?);
        let names = self.lanes.iter().map(|(name, _)| name.as_str());
        let left_pixels = (widest(names)? + 16).clamp(ROW_AXIS_PIXELS, WIDTH_PIXELS / 3);
        let lanes = u32::try_from(self.lanes.len().max(1)).unwrap_or(u32::MAX);
        let fixed_pixels = HEADER_PIXELS + SPECTROGRAM_PIXELS + GAP_PIXELS + TIME_AXIS_PIXELS;
        let height = lanes
            .saturating_mul(LANE_PIXELS)
            .saturating_add(fixed_pixels);
        canvas::draw((WIDTH_PIXELS, height), |picture| {
            let body = below_title(picture, &self.title)?;
            let (body, side) = body.split_horizontally(WIDTH_PIXELS - BAR_PIXELS);
            let (upper, lower) = body.split_vertically(SPECTROGRAM_PIXELS);

            let rows = self.values.nrows();
            let mut panel = self.panel(&upper, left_pixels, -0.5..rows as f64 - 0.5)?;
            panel
                .configure_mesh()
                .disable_mesh()
                .label_style(font(LABEL_PIXELS))
                .y_labels(0)
                .y_desc(self.rows.name())
                .draw()?;
            draw_cells(&panel, self.values, &scale)?;
            mark_rows(&panel, picture, self.rows.ticks(rows)?)?;
            let side = side.split_vertically(SPECTROGRAM_PIXELS).0;
            scale.draw_bar(&side.margin(GAP_PIXELS, 0, 0, 0), &self.unit)?;

            let lower = lower.margin(0, TIME_AXIS_PIXELS, 0, 0);
            let panel = self.panel(&lower, left_pixels, -f64::from(lanes)..0.0)?;
            self.draw_lanes(&panel, picture)
        })
    }

    fn check(&self) -> Result<()> {
        if !(1e-9..1e9).contains(&self.seconds) {
            let found = format!("a recording of {} seconds", self.seconds);
            return Err(Error::data(found, "give its length, above 0"));
        }
        for (name, segments) in &self.lanes {
            let is_sound = |segment: &&Segment| {
                segment.start_seconds <= segment.end_seconds && (0.0..=1.0).contains(&segment.score)
            };
            if let Some(segment) = segments.iter().find(|segment| !is_sound(segment)) {
                let cure = "give a start before the end, and a score from 0 to 1";
                return Err(Error::data(format!("{segment:?} of {name}"), cure));
            }
        }
        Ok(())
    }

    fn panel<'b, 'c>(
        &self,
        area: &'b Area<'c>,
        left_pixels: u32,
        vertical: Range<f64>,
    ) -> Result<Panel<'b, 'c>> {
        Ok(ChartBuilder::on(area)
            .margin_top(GAP_PIXELS)
            .margin_left(8)
            .y_label_area_size(left_pixels)
            .build_cartesian_2d(0.0..self.seconds, vertical)?)
    }

    /// Lane `n` lies between the heights `-n` and `-n - 1`.
    fn draw_lanes(&self, panel: &Panel<'_, '_>, picture: &Area<'_>) -> Result<()> {
        let at = |seconds: f64, lane: f64| {
            panel.backend_coord(&(seconds.clamp(0.0, self.seconds), -lane))
        };
        let centred = TextStyle::from(font(LABEL_PIXELS)).pos(Pos::new(HPos::Center, VPos::Center));
        let lanes = self.lanes.len().max(1) as u32;
        for lane in (0..lanes).step_by(2).map(f64::from) {
            let corners = [at(0.0, lane), at(self.seconds, lane + 1.0)];
            picture.draw(&Rectangle::new(corners, STRIPE.filled()))?;
        }

        let (marks, name) = time_marks(self.seconds);
        let (middle, bottom) = at(self.seconds / 2.0, lanes.into());
        for (seconds, label) in marks {
            let (x, top) = at(seconds, 0.0);
            picture.draw(&PathElement::new([(x, top), (x, bottom + 5)], GRID))?;
            picture.draw_text(&label, &centred, (x, bottom + 16))?;
        }
        picture.draw_text(name, &centred, (middle, bottom + 36))?;

        let score_pixels = widest(["0.00"])? as i32 + 8;
        for (lane, (name, segments)) in (0..lanes).map(f64::from).zip(&self.lanes) {
            mark_rows(panel, picture, [(-lane - 0.5, name.clone())])?;
            for segment in segments {
                let (left, top) = at(segment.start_seconds, lane + 0.12);
                let (right, bottom) = at(segment.end_seconds, lane + 0.88);
                // A second among hours must still be seen.
                let corners = [(left, top), (right.max(left + 1), bottom)];
                picture.draw(&Rectangle::new(corners, shade(segment.score).filled()))?;
                if right - left >= score_pixels {
                    let ink = if segment.score > 0.55 { &WHITE } else { &BLACK };
                    let centre = ((left + right) / 2, (top + bottom) / 2);
                    picture.draw_text(
                        &format!("{:.2}", segment.score),
                        &centred.color(ink),
                        centre,
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// From pale to dark blue.
fn shade(score: f32) -> RGBColor {
    let mix = |pale: f32, dark: f32| (pale + (dark - pale) * score) as u8;
    RGBColor(mix(198.0, 16.0), mix(222.0, 78.0), mix(244.0, 150.0))
}

/// Round times as a music player writes them, and the name of their unit.
fn time_marks(seconds: f64) -> (Vec<(f64, String)>, &'static str) {
    let fractions =
        (-10..0).flat_map(|exponent| [1.0, 2.0, 5.0].map(|lead| lead * 10_f64.powi(exponent)));
    let clock = [1.0, 60.0]
        .into_iter()
        .flat_map(|unit| [1.0, 2.0, 5.0, 10.0, 15.0, 30.0].map(|count| count * unit));
    let step = fractions
        .chain(clock)
        .find(|step| seconds / step <= MAX_MARKS);
    let step = step.unwrap_or((seconds / MAX_MARKS / 3600.0).ceil() * 3600.0);
    let (name, label): (_, fn(f64) -> String) = match seconds {
        ..60.0 => ("seconds", tick_label),
        ..3600.0 => ("minutes:seconds", |time| {
            format!("{}:{:02}", time as u64 / 60, time as u64 % 60)
        }),
        _ => ("hours:minutes", |time| {
            format!("{}:{:02}", time as u64 / 3600, time as u64 / 60 % 60)
        }),
    };
    let times = (0..=(seconds / step) as u32).map(|mark| f64::from(mark) * step);
    (times.map(|time| (time, label(time))).collect(), name)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    fn segment(start_seconds: f64, end_seconds: f64, score: f32) -> Segment {
        Segment {
            start_seconds,
            end_seconds,
            score,
        }
    }

    #[test]
    fn a_segment_lies_under_its_part_of_the_spectrogram() {
        let values = array![[0.0, 1.0, 0.0, 0.0]];
        let timeline = Timeline::new(values.view(), 7200.0)
            .lane("a rather long name", [])
            .lane("brass", [segment(1800.0, 3600.0, 1.0)]);
        let picture = timeline.draw().unwrap();
        let extent = |y: u32, RGBColor(red, green, blue)| {
            let has_colour = |&x: &usize| {
                [0, 1, 2].map(|colour| picture.pixels()[[y as usize, x, colour]])
                    == [red, green, blue]
            };
            let mut columns = (0..(WIDTH_PIXELS - BAR_PIXELS) as usize).filter(has_colour);
            Some([columns.next()?, columns.next_back()?])
        };
        let lanes_top = HEADER_PIXELS + SPECTROGRAM_PIXELS + GAP_PIXELS;
        let bright = extent(200, ColourScale::new(0.0..1.0).colour(1.0)).unwrap();
        let bar = extent(lanes_top + LANE_PIXELS * 3 / 2, shade(1.0)).unwrap();
        assert!(
            bright[0].abs_diff(bar[0]) <= 2 && bright[1].abs_diff(bar[1]) <= 2,
            "{bright:?} {bar:?}"
        );
        assert_eq!(extent(lanes_top + LANE_PIXELS / 2, shade(1.0)), None);
    }

    #[test]
    fn times_are_round() {
        for (seconds, last) in [(0.35, "0.3"), (7.0, "7"), (185.0, "3:00"), (9000.0, "2:30")] {
            assert_eq!(time_marks(seconds).0.last().unwrap().1, last);
        }
    }

    #[test]
    fn no_lanes_are_drawn_and_bad_values_refused() {
        let values = array![[0.0]];
        assert!(Timeline::new(values.view(), 1e-4).draw().is_ok());
        assert!(Timeline::new(values.view(), 0.0).draw().is_err());
        for bad in [
            segment(2.0, 1.0, 0.5),
            segment(0.0, f64::NAN, 0.5),
            segment(0.0, 1.0, 1.5),
        ] {
            let result = Timeline::new(values.view(), 3.0).lane("bass", [bad]).draw();
            assert!(result.unwrap_err().to_string().contains("bass"));
        }
    }
}
