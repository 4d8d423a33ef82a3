//! What the rows of a spectrogram mean, and where their marks go.

use crate::canvas::tick_label;
use crate::{Error, Result};

const NOTE_NAMES: [&str; 12] = [
    "C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B",
];
const MAX_TICKS: usize = 13;

/// The meaning of a [`Spectrogram`](crate::Spectrogram)'s rows, from the bottom up.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum RowAxis {
    /// Rows are numbered from 0, under this name.
    Numbered(String),
    /// The rising frequency of each row, marked in hertz.
    Hertz(Vec<f64>),
    /// The rising frequency of each row in hertz, marked with the names of notes.
    Notes(Vec<f64>),
    /// The rows divide one octave evenly, from C.
    PitchClasses,
}

impl RowAxis {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Numbered(name) => name,
            Self::Hertz(_) => "Hz",
            Self::Notes(_) => "note",
            Self::PitchClasses => "pitch class",
        }
    }

    /// Marks that do not crowd each other. A position of `r` is the middle of row `r`.
    pub(crate) fn ticks(&self, rows: usize) -> Result<Vec<(f64, String)>> {
        let candidates: Vec<(f64, String)> = match self {
            Self::Numbered(_) => {
                let step = round_numbers().find(|step| rows as f64 / step <= 10.0);
                let numbers = (0..rows).step_by(step.unwrap_or(1.0) as usize);
                numbers.map(|row| (row as f64, row.to_string())).collect()
            }
            Self::PitchClasses => (0..)
                .zip(NOTE_NAMES)
                .map(|(class, name)| ((class * rows) as f64 / 12.0, name.to_owned()))
                .collect(),
            Self::Hertz(row_hz) => {
                // Powers of ten come first, then fives and twos, then whatever has room.
                let marks = [1.0, 5.0, 2.0, 1.5, 3.0, 4.0, 8.0, 6.0, 7.0, 9.0]
                    .into_iter()
                    .flat_map(|lead| {
                        (1..7)
                            .rev()
                            .map(move |exponent| lead * 10_f64.powi(exponent))
                    });
                place(row_hz, rows, marks.map(|hz| (hz, tick_label(hz))))?
            }
            Self::Notes(row_hz) => {
                let marks = [0, 7, 4, 9, 2, 5, 11].into_iter().flat_map(|class| {
                    (-1..12).map(move |octave| {
                        let semitones_from_a4 = 12 * (octave - 4) + class as i32 - 9;
                        let hz = 440.0 * (f64::from(semitones_from_a4) / 12.0).exp2();
                        (hz, format!("{}{octave}", NOTE_NAMES[class]))
                    })
                });
                place(row_hz, rows, marks)?
            }
        };
        let least_gap = rows as f64 / MAX_TICKS as f64;
        let mut ticks: Vec<(f64, String)> = Vec::new();
        for (row, label) in candidates {
            if ticks
                .iter()
                .all(|(other, _)| (row - other).abs() >= least_gap)
            {
                ticks.push((row, label));
            }
        }
        Ok(ticks)
    }
}

/// 1, 2, 5, 10, 20, 50 and so on.
fn round_numbers() -> impl Iterator<Item = f64> {
    (0..19).flat_map(|exponent| [1.0, 2.0, 5.0].map(|lead| lead * 10_f64.powi(exponent)))
}

/// Finds the position of each frequency that lies within the rows.
fn place(
    row_hz: &[f64],
    rows: usize,
    marks: impl Iterator<Item = (f64, String)>,
) -> Result<Vec<(f64, String)>> {
    if row_hz.len() != rows || !row_hz.is_sorted_by(|low, high| low < high) {
        let found = format!("{rows} rows against {} frequencies", row_hz.len());
        return Err(Error::data(
            found,
            "give one frequency for each row, rising",
        ));
    }
    let position = |hz: f64| {
        let above = row_hz.partition_point(|&row| row < hz).min(rows - 1).max(1);
        let (low, high) = (row_hz[above - 1], *row_hz.get(above)?);
        let row = (above - 1) as f64 + (hz - low) / (high - low);
        (-0.5..=rows as f64 - 0.5).contains(&row).then_some(row)
    };
    Ok(marks
        .filter_map(|(hz, label)| Some((position(hz)?, label)))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_lie_on_their_rows() {
        let semitones = (0..84).map(|row| 32.703_195_662_574_83 * (f64::from(row) / 12.0).exp2());
        let ticks = RowAxis::Notes(semitones.collect()).ticks(84).unwrap();
        let (row, _) = ticks.iter().find(|(_, label)| label == "C4").unwrap();
        assert!((row - 36.0).abs() < 1e-6);

        let ticks = RowAxis::Hertz((0..101).map(|row| f64::from(row) * 40.0).collect()).ticks(101);
        assert!(ticks.unwrap().contains(&(25.0, "1000".to_owned())));
        assert!(RowAxis::Hertz(vec![1.0, 2.0]).ticks(3).is_err());
    }
}
