//! Values as colours, and the bar that explains them.

use std::ops::Range;

use plotters::prelude::*;

use crate::Result;
use crate::canvas::{Area, LABEL_PIXELS, font, tick_label};

/// The width that [`ColourScale::draw_bar`] needs.
pub(crate) const BAR_PIXELS: u32 = 120;
const SHADES: usize = 256;

/// Viridis, which stays in order in grey and for colour-blind readers.
pub(crate) struct ColourScale {
    range: Range<f64>,
    shades: Vec<RGBColor>,
}

impl ColourScale {
    /// `range` must be finite and not empty.
    pub(crate) fn new(range: Range<f64>) -> Self {
        let shade = |index| ViridisRGB::get_color(index as f32 / (SHADES - 1) as f32);
        Self {
            range,
            shades: (0..SHADES).map(shade).collect(),
        }
    }

    /// Values outside the range get the colour of its nearer end.
    pub(crate) fn colour(&self, value: f64) -> RGBColor {
        let share = (value - self.range.start) / (self.range.end - self.range.start);
        self.shades[((share * SHADES as f64) as usize).min(SHADES - 1)]
    }

    pub(crate) fn draw_bar(&self, area: &Area<'_>, unit: &str) -> Result<()> {
        let mut bar = ChartBuilder::on(area)
            .margin_left(12)
            .margin_right(8)
            .right_y_label_area_size(BAR_PIXELS - 40)
            .build_cartesian_2d(0.0..1.0, self.range.clone())?;
        let step = (self.range.end - self.range.start) / SHADES as f64;
        bar.draw_series(self.shades.iter().enumerate().map(|(index, shade)| {
            let low = self.range.start + step * index as f64;
            Rectangle::new([(0.0, low), (1.0, low + step)], shade.filled())
        }))?;
        bar.configure_mesh()
            .disable_mesh()
            .label_style(font(LABEL_PIXELS))
            .y_label_formatter(&|value| format!(" {}", tick_label(*value)))
            .y_desc(unit)
            .draw()?;
        Ok(())
    }
}
