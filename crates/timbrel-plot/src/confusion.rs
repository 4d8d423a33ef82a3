//! Which classes are taken for which.

use ndarray::ArrayView2;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::canvas::{self, LABEL_PIXELS, TITLE_PIXELS, font};
use crate::colours::{BAR_PIXELS, ColourScale};
use crate::{Error, Picture, Result};

const MAX_CLASSES: usize = 150;
const MIN_GRID_PIXELS: u32 = 420;
const HEADER_PIXELS: u32 = 48;
const AXIS_NAME_PIXELS: u32 = 44;

/// A picture of counts of shape (true class, predicted class).
///
/// A cell shows its count, and its colour is its share of the row, so small classes stay readable.
///
/// ```
/// use timbrel_plot::ConfusionMatrix;
///
/// let counts = ndarray::array![[28, 1], [9, 20]];
/// let picture = ConfusionMatrix::new(counts.view(), &["bass", "drums"]).title("Test set").draw()?;
/// assert!(picture.pixels().dim().1 > 500);
/// # Ok::<(), timbrel_plot::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ConfusionMatrix<'a> {
    counts: ArrayView2<'a, usize>,
    classes: Vec<String>,
    title: String,
}

impl<'a> ConfusionMatrix<'a> {
    /// `classes` names the rows, and the columns in the same order.
    pub fn new(counts: ArrayView2<'a, usize>, classes: &[impl AsRef<str>]) -> Self {
        let classes = classes
            .iter()
            .map(|class| class.as_ref().to_owned())
            .collect();
        Self {
            counts,
            classes,
            title: String::new(),
        }
    }

    /// Sets the line above the picture.
    #[must_use]
    pub fn title(self, title: impl Into<String>) -> Self {
        let title = title.into();
        Self { title, ..self }
    }

    /// Draws the picture.
    pub fn draw(&self) -> Result<Picture> {
        let classes = self.classes.len();
        if self.counts.dim() != (classes, classes) || !(1..=MAX_CLASSES).contains(&classes) {
            let found = format!(
                "counts of shape {:?} for {classes} classes",
                self.counts.dim()
            );
            let cure = format!("give a row and a column for each of 1 to {MAX_CLASSES} classes");
            return Err(Error::data(found, cure));
        }
        let largest = self
            .counts
            .fold(0, |largest, &count| count.max(largest))
            .to_string();
        let cell = (canvas::widest([&*largest])? + 14)
            .max(32)
            .max(MIN_GRID_PIXELS / classes as u32);
        let grid = cell * classes as u32;
        let names = AXIS_NAME_PIXELS + canvas::widest(self.classes.iter().map(String::as_str))?;

        canvas::draw(
            (names + grid + BAR_PIXELS, HEADER_PIXELS + grid + names),
            |area| {
                area.margin(10, 0, names, BAR_PIXELS)
                    .titled(&self.title, font(TITLE_PIXELS))?;
                let scale = ColourScale::new(0.0..1.0);
                scale.draw_bar(
                    &area.margin(HEADER_PIXELS, names, names + grid, 0),
                    "share of the true class",
                )?;

                let (left, top, cell, grid) =
                    (names as i32, HEADER_PIXELS as i32, cell as i32, grid as i32);
                let text = |across| {
                    TextStyle::from(font(LABEL_PIXELS)).pos(Pos::new(across, VPos::Center))
                };
                let upright = |across| text(across).transform(FontTransform::Rotate270);
                area.draw_text("true", &upright(HPos::Center), (16, top + grid / 2))?;
                area.draw_text(
                    "predicted",
                    &text(HPos::Center),
                    (left + grid / 2, top + grid + left - 16),
                )?;
                for (row, (name, counts)) in
                    (0..).zip(self.classes.iter().zip(self.counts.outer_iter()))
                {
                    let middle = row * cell + cell / 2;
                    area.draw_text(name, &text(HPos::Right), (left - 8, top + middle))?;
                    area.draw_text(name, &upright(HPos::Right), (left + middle, top + grid + 8))?;
                    let total = counts
                        .fold(0.0, |total, &count| total + count as f64)
                        .max(1.0);
                    for (column, &count) in (0..).zip(counts) {
                        let (x, y, share) =
                            (left + column * cell, top + row * cell, count as f64 / total);
                        area.draw(&Rectangle::new(
                            [(x, y), (x + cell, y + cell)],
                            scale.colour(share).filled(),
                        ))?;
                        let style =
                            text(HPos::Center).color(if share > 0.55 { &BLACK } else { &WHITE });
                        area.draw_text(&count.to_string(), &style, (x + cell / 2, y + cell / 2))?;
                    }
                }
                Ok(())
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn rows_are_true_classes_and_colours_are_shares_of_them() {
        let counts = array![[0, 1], [0, 900]];
        let picture = ConfusionMatrix::new(counts.view(), &["a", "b"])
            .draw()
            .unwrap();
        let is_yellow =
            |(y, x)| picture.pixels()[[y, x, 0]] > 200 && picture.pixels()[[y, x, 2]] < 60;
        assert_eq!(
            [(80, 100), (80, 300), (290, 100), (290, 300)].map(is_yellow),
            [false, true, false, true]
        );
        assert!(matches!(
            ConfusionMatrix::new(counts.view(), &["a"]).draw(),
            Err(Error::Data { .. })
        ));
    }
}
