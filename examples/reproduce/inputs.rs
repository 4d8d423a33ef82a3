//! The features that a method reads, and how they become one example.

use anyhow::Result;
use ndarray::{Array3, Axis};
use timbrel_features::{Channels, Feature, Floor, Mel, Recipe, Step, Thesis};

use crate::experiment::{Method, Picture, Reduction};
use crate::setup::Setup;

const FUSED_ROWS: usize = 80;
const UNREDUCED_FRAMES: usize = 1400;
const LENET_SIDE: usize = 32;

/// A recipe for each picture or summary, so that those which cells share are computed once.
pub fn recipes(method: Method, setup: &Setup, has_max_norm: bool) -> Vec<Recipe> {
    let rate_hz = setup.rate_hz();
    let thesis = |is_published: bool, rows: Option<usize>| {
        let thesis = if is_published {
            Thesis::paper(rate_hz)
        } else {
            Thesis::new(rate_hz)
        };
        let thesis = if has_max_norm {
            thesis.with_max_norm()
        } else {
            thesis
        };
        rows.map_or(thesis, |rows| thesis.with_rows(rows))
    };
    let image = |picture: Picture, rows: Option<usize>| {
        let own = thesis(setup.paper, rows);
        let in_db = Step::PowerToDb(if setup.paper {
            Floor::AllChannels(80.0)
        } else {
            Floor::LIBROSA
        });
        own.image([match picture {
            Picture::Mel => own.log_mel(),
            Picture::Mfcc => own.mfcc(),
            Picture::DbMfcc => own.db_mfcc(),
            Picture::SignedDbMfcc => own.signed_db_mfcc(),
            Picture::Cqt => own.cqt(),
            Picture::RealCqt => thesis(true, rows).cqt(),
            Picture::UsualCqt if setup.paper => own.cqt(),
            Picture::DbCqt | Picture::UsualCqt => own.cqt().then(in_db),
            Picture::Cens => own.cens(),
            Picture::DbCens => own.cens().then(in_db),
            Picture::StereoPosition => own.stereo_position(),
        }])
    };
    match method {
        Method::Dense(..) => vec![thesis(setup.paper, None).vector()],
        Method::Cnn(Picture::Mel, _) if setup.quick => vec![image(Picture::Mel, Some(FUSED_ROWS))],
        Method::Cnn(picture, _) => vec![image(picture, None)],
        Method::Fused(pictures, _) => pictures
            .iter()
            .map(|&picture| image(picture, Some(FUSED_ROWS)))
            .collect(),
        Method::LeNet(_) => {
            let mel = Feature::mel(Mel::for_rate(rate_hz).with_bands(LENET_SIDE));
            vec![Recipe::new(rate_hz, [mel]).with_channels(Channels::Mono)]
        }
        Method::Summaries(summaries, ..) => summaries
            .iter()
            .map(|&summary| Recipe::irmas(rate_hz, &[summary]))
            .collect(),
    }
}

/// One example, of (channel, row, frame), from the features of each of the method's recipes.
pub fn example(method: Method, mut parts: Vec<Array3<f32>>) -> Result<Array3<f32>> {
    // A CQT can have one more frame than the other pictures.
    let mut frames = parts
        .iter()
        .map(|part| part.dim().2)
        .fold(usize::MAX, usize::min);
    if let Method::Dense(Reduction::None, _) = method {
        frames = frames.min(UNREDUCED_FRAMES);
    }
    parts
        .iter_mut()
        .for_each(|part| part.slice_axis_inplace(Axis(2), (..frames).into()));
    let axis = Axis(usize::from(matches!(method, Method::Summaries(..))));
    let mut size = parts[0].raw_dim();
    size[axis.index()] = parts.iter().map(|part| part.len_of(axis)).sum();
    // Along either axis, whole parts follow one another.
    let mut values = Vec::with_capacity(parts.iter().map(Array3::len).sum());
    for part in &parts {
        values.extend_from_slice(
            part.as_standard_layout()
                .as_slice()
                .expect("the layout is standard"),
        );
    }
    let joined = Array3::from_shape_vec(size, values)?;
    Ok(match method {
        Method::Cnn(..) | Method::Fused(..) => joined.mapv_into(|grey| grey / 127.5 - 1.0),
        Method::LeNet(windows) => {
            Step::PowerToDb(Floor::LIBROSA).apply(in_windows(&joined, windows))?
        }
        Method::Dense(..) | Method::Summaries(..) => joined,
    })
}

/// The mean power in each of some equal windows, stretched over the columns of LeNet's square.
fn in_windows(power: &Array3<f32>, windows: usize) -> Array3<f32> {
    let frames = power.dim().2;
    Array3::from_shape_fn((1, LENET_SIDE, LENET_SIDE), |(_, row, column)| {
        let window = column * windows / LENET_SIDE;
        let start = window * frames / windows;
        let end = ((window + 1) * frames / windows).max(start + 1);
        (start..end)
            .map(|frame| power[[0, row, frame]])
            .sum::<f32>()
            / (end - start) as f32
    })
}
