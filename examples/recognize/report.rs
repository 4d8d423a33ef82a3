//! Tags as text, in the format that was asked for.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;
use common::tagging::{Recognizer, model_id};
use serde::Serialize;
use timbrel_datasets::{name_text, text_cell};
use timbrel_models::{Model, Tags, Window};

use crate::table::{clock, printable, table};

/// A CSV row has these, and then numbers with so many decimals.
pub const FIRST_COLUMNS: [&str; 4] = ["file", "model", "seconds", "instruments"];
pub const SCORE_DECIMALS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Table { timeline: bool },
    Json,
    Csv,
    Audacity,
}

#[derive(Debug)]
pub struct Report<'a> {
    pub format: Format,
    /// Names the weights, so that one file of results never holds those of two models.
    model_id: &'a str,
    /// The name of the same weights as timbrel would save them, which is slow to find.
    saved_model_id: OnceLock<String>,
    pub with_embeddings: bool,
    model: &'a Model,
}

#[derive(Serialize)]
struct Line<'a> {
    file: &'a str,
    seconds: f64,
    scores: BTreeMap<&'a str, f32>,
    instruments: Vec<&'a str>,
    segments: Vec<Span<'a>>,
    model: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    embedding: Option<&'a [f32]>,
}

#[derive(Serialize)]
struct Span<'a> {
    instrument: &'a str,
    start: f64,
    end: f64,
    score: f32,
}

impl<'a> Report<'a> {
    pub fn new(format: Format, recognizer: &'a Recognizer, with_embeddings: bool) -> Self {
        Self {
            format,
            model_id: recognizer.model_id(),
            saved_model_id: OnceLock::new(),
            with_embeddings,
            model: recognizer.tagger().model(),
        }
    }

    /// Whether a row's `model` names these weights, whichever program saved their file.
    pub fn is_own_model(&self, id: &str) -> bool {
        id == self.model_id
            || id
                == self
                    .saved_model_id
                    .get_or_init(|| model_id(&self.model.to_bytes()))
    }

    /// The names of a CSV file's columns.
    pub fn columns(&self) -> Vec<String> {
        let embedding =
            0..self.model.network().embedding_size() * usize::from(self.with_embeddings);
        let fixed = FIRST_COLUMNS.map(str::to_owned).into_iter();
        let classes = self.model.classes().iter().map(|class| text_cell(class));
        fixed
            .chain(classes)
            .chain(embedding.map(|index| format!("embedding_{index}")))
            .collect()
    }

    /// What comes before the first file.
    pub fn header(&self) -> Result<String> {
        if self.format == Format::Csv {
            csv_row(self.columns())
        } else {
            Ok(String::new())
        }
    }

    /// How a file is named in its row.
    fn file_cell(&self, path: &Path) -> String {
        let name = name_text(path);
        if self.format == Format::Csv {
            text_cell(&name)
        } else {
            name
        }
    }

    /// All that is said of one file, with its last line break.
    pub fn file(&self, path: &Path, tags: &Tags) -> Result<String> {
        let file = self.file_cell(path);
        let mut spans: Vec<_> = tags
            .segments
            .iter()
            .map(|segment| Span {
                instrument: &tags.classes[segment.class],
                start: segment.start_seconds,
                end: segment.end_seconds,
                score: segment.score,
            })
            .collect();
        spans.sort_by(|left, right| left.start.total_cmp(&right.start));
        let embedding = self.with_embeddings.then_some(&tags.embedding[..]);
        Ok(match self.format {
            Format::Table { timeline } => table(&file, tags, timeline)?,
            Format::Json => {
                let line = Line {
                    file: &file,
                    seconds: tags.seconds,
                    scores: self.by_class(&tags.scores),
                    instruments: tags.instruments().collect(),
                    segments: spans,
                    model: self.model_id,
                    embedding,
                };
                serde_json::to_string(&line)? + "\n"
            }
            Format::Csv => {
                let instruments: Vec<_> = tags.instruments().map(text_cell).collect();
                let fixed = [
                    file,
                    self.model_id.to_owned(),
                    format!("{:.3}", tags.seconds),
                    instruments.join(";"),
                ];
                let numbers = tags.scores.iter().chain(embedding.unwrap_or_default());
                csv_row(
                    fixed
                        .into_iter()
                        .chain(numbers.map(|number| format!("{number:.SCORE_DECIMALS$}"))),
                )?
            }
            Format::Audacity => {
                let label = |span: &Span| {
                    format!(
                        "{:.6}\t{:.6}\t{}\n",
                        span.start,
                        span.end,
                        printable(span.instrument)
                    )
                };
                spans.iter().map(label).collect()
            }
        })
    }

    /// One line on a window.
    pub fn window(&self, window: &Window) -> Result<String> {
        #[derive(Serialize)]
        struct Heard<'a> {
            start: f64,
            end: f64,
            scores: BTreeMap<&'a str, f32>,
        }
        let (start, end) = (window.start_seconds, window.end_seconds);
        if self.format == Format::Json {
            return Ok(serde_json::to_string(&Heard {
                start,
                end,
                scores: self.by_class(&window.scores),
            })?);
        }
        let classes = self
            .model
            .classes()
            .iter()
            .zip(&window.scores)
            .zip(self.model.thresholds());
        let heard = classes.filter(|((_, score), threshold)| score >= threshold);
        let heard: String = heard
            .map(|((class, score), _)| format!("  {} {score:.2}", printable(class)))
            .collect();
        Ok(format!("{}{heard}", clock(end)))
    }

    fn by_class(&self, scores: &[f32]) -> BTreeMap<&str, f32> {
        self.model
            .classes()
            .iter()
            .map(String::as_str)
            .zip(scores.iter().copied())
            .collect()
    }
}

fn csv_row(cells: impl IntoIterator<Item = String>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells)?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}
