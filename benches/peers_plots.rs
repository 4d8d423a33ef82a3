//! Our side of `python benches/peers.py plots`: from an array to the bytes of a PNG file.

mod worker;

use std::path::PathBuf;

use ndarray::{Array1, Array3, Axis};
use ndarray_npy::read_npy;
use serde::Deserialize;
use timbrel_plot::{Chart, ConfusionMatrix, Picture, Segment, Spectrogram, Timeline};

const LANES: usize = 10;
const TIMELINE_SECONDS: f64 = 50.0;

#[derive(Deserialize)]
struct Request {
    /// Of (channels, rows, columns). Points are columns of x and y.
    values: PathBuf,
    kind: Kind,
    /// For each lane of a timeline.
    segments: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Spectrogram,
    Timeline,
    Confusion,
    Line,
    Scatter,
    Grey,
}

fn main() -> anyhow::Result<()> {
    let request: Request = worker::request()?;
    let values: Array3<f32> = read_npy(&request.values)?;
    let plane = values.index_axis(Axis(0), 0);
    let (counts, levels) = (
        plane.mapv(|value| value as usize),
        plane.mapv(|value| value as u8),
    );
    let names: Vec<_> = (0..plane.nrows()).map(|row| format!("c{row:02}")).collect();
    let points = || {
        plane
            .columns()
            .into_iter()
            .map(|point| (point[0].into(), point[1].into()))
    };
    let period = TIMELINE_SECONDS / f64::from(request.segments);
    let segment = |number: u32| Segment {
        start_seconds: period * f64::from(number),
        end_seconds: period * (f64::from(number) + 0.5),
        score: 1.0,
    };
    worker::serve(|| {
        let picture = match request.kind {
            Kind::Spectrogram => Spectrogram::new(values.view(), 512.0 / 44_100.0).draw(),
            Kind::Timeline => {
                let timeline = Timeline::new(plane, TIMELINE_SECONDS);
                let add = |timeline, name| {
                    Timeline::lane(timeline, name, (0..request.segments).map(segment))
                };
                names[..LANES].iter().fold(timeline, add).draw()
            }
            Kind::Confusion => ConfusionMatrix::new(counts.view(), &names).draw(),
            Kind::Line => Chart::new("x", "y").line("", points()).draw(),
            Kind::Scatter => Chart::new("x", "y").scatter("", points()).draw(),
            Kind::Grey => Picture::grey(levels.view()),
        };
        Ok(Array1::from(picture?.to_png()?))
    })
}
