//! The experiments. Their published figures are in `published.csv`, under the same names.

use common::pipeline::Select;
use timbrel_classify::Metric;
use timbrel_features::Summary::{
    self, BarkEnergies, MfccCovariance, MfccDeltaMeans, MfccMeans, MfccSecondDeltaMeans,
    ShortTermStatistics,
};
use timbrel_models::Head::{self, Sigmoid, Softmax};

use crate::experiment::Method::{Cnn, Dense, Fused, LeNet, Summaries};
use crate::experiment::Picture::{
    Cens, Cqt, DbCens, DbCqt, DbMfcc, Mel, Mfcc, RealCqt, SignedDbMfcc, StereoPosition, UsualCqt,
};
use crate::experiment::Task::{FirstInstrument, Flat, Hierarchy, Root};
use crate::experiment::{
    Cell, Classes, Data, Experiment, Learner, Method, Picture, Reduction, Source, TestLevel,
    Variation,
};

const TRIO: Classes = Classes::Subsets(&["vocals", "drums", "bass"]);
const MUSDB18: Data = Data::of(Source::Musdb18, TRIO);
const MEDLEYDB: Data = Data::of(Source::MedleyDb, Classes::MedleyDb);
const IRMAS: Data = Data::of(Source::Irmas, Classes::Alone(11));

const MUSDB18_PCA: Reduction = Reduction::Variance(0.9);
const MEDLEYDB_PCA: Reduction = Reduction::Components(180);

const MFCC_26: &[Summary] = &[MfccMeans, MfccDeltaMeans];
const MFCC_39: &[Summary] = &[MfccMeans, MfccDeltaMeans, MfccSecondDeltaMeans];
const STATISTICS: &[Summary] = &[ShortTermStatistics];
const STATISTICS_AND_BARK: &[Summary] = &[ShortTermStatistics, BarkEnergies];

#[rustfmt::skip]
pub fn all() -> Vec<Experiment> {
    let table = |name, title, cells| Experiment { name, title, cells, comparisons: Vec::new() };
    vec![
        table("musdb18-combinations", "Dense net on 15 combinations (thesis, Table 4.3)", musdb18_combinations()),
        table("musdb18-dense", "Dense net by PCA setting and head (thesis, Table 4.5)", musdb18_dense()),
        table("musdb18-hierarchies", "Hierarchies of dense nets (thesis, Tables 4.6 and 4.7)", musdb18_hierarchies()),
        table("musdb18-cnn", "CNN by feature and dB scaling (thesis, Tables 5.3 and 5.4)", musdb18_cnn()),
        table("medleydb-dense", "Dense net on 10, 7 and 18 classes (thesis, Tables 4.11 and 4.12)", medleydb_dense()),
        table("medleydb-hierarchies", "Hierarchies of dense nets (thesis, Tables 4.13 and 4.14)", medleydb_hierarchies()),
        table("medleydb-roots", "Three roots for 18 classes (thesis, Section 4.3.3)", medleydb_roots()),
        table("medleydb-cnn", "CNN by feature and number of classes (thesis, Tables 5.5 to 5.8)", medleydb_cnn(Variation::None, "")),
        table("medleydb-noise", "CNN without and with noise (thesis, Tables 5.9 and 5.10)", medleydb_noise()),
        table("medleydb-fused-sigmoid", "CNN on fused images, sigmoid head (thesis, Tables 5.11 and 5.12)", medleydb_fused(Sigmoid)),
        table("medleydb-fused-softmax", "CNN on fused images, softmax head (thesis, Tables 5.13 and 5.14)", medleydb_fused(Softmax)),
        table("irmas-svm", "SVM by feature set, with grid search (IRMAS paper, Figure 1)", irmas_svm()),
        table("irmas-selection", "Feature selection for the SVM and neighbours (IRMAS paper)", irmas_selection()),
        table("irmas-neighbours", "Nearest neighbours by k and metric (IRMAS paper, Figure 2)", irmas_neighbours()),
        table("irmas-shallow", "Shallow net by feature set (IRMAS paper, Table 2)", irmas_shallow()),
        table("irmas-lenet", "LeNet by number of windows (IRMAS paper)", irmas_lenet()),
        questions(),
    ]
}

impl Data {
    const fn of(source: Source, classes: Classes) -> Self {
        Self {
            source,
            classes,
            variation: Variation::None,
            test_level: TestLevel::AsMixed,
        }
    }

    fn with(self, variation: Variation) -> Self {
        Self { variation, ..self }
    }

    fn tested(self, test_level: TestLevel) -> Self {
        Self { test_level, ..self }
    }

    fn cell(self, name: impl Into<String>, method: Method) -> Cell {
        self.first(self.classes.count(), name, method)
    }

    fn first(self, classes: usize, name: impl Into<String>, method: Method) -> Cell {
        Cell {
            name: name.into(),
            data: self,
            classes,
            method,
        }
    }
}

fn name(picture: Picture) -> &'static str {
    match picture {
        Mel => "mel",
        Mfcc => "MFCC",
        DbMfcc => "dB-MFCC",
        SignedDbMfcc => "signed dB-MFCC",
        Cqt | UsualCqt => "CQT",
        RealCqt => "real part of the CQT",
        DbCqt => "dB-CQT",
        Cens => "CENS",
        DbCens => "dB-CENS",
        StereoPosition => "stereo position",
    }
}

fn musdb18_combinations() -> Vec<Cell> {
    let data = Data::of(
        Source::Musdb18,
        Classes::Subsets(&["vocals", "drums", "bass", "other"]),
    );
    vec![data.cell("15 combinations", Dense(MUSDB18_PCA, FirstInstrument))]
}

fn musdb18_dense() -> Vec<Cell> {
    let reductions = [
        ("no PCA", Reduction::None),
        ("all components", Reduction::AllComponents),
        ("90% of the variance", MUSDB18_PCA),
    ];
    let row = |(name, reduction)| {
        [("sigmoid", Sigmoid), ("softmax", Softmax)].map(|(label, head)| {
            MUSDB18.cell(format!("{name}, {label}"), Dense(reduction, Flat(head)))
        })
    };
    reductions.into_iter().flat_map(row).collect()
}

fn musdb18_hierarchies() -> Vec<Cell> {
    let tasks = [
        ("flat", Flat(Sigmoid)),
        ("model 1", Hierarchy("musdb18-1", Sigmoid, Softmax)),
        ("model 2", Hierarchy("musdb18-2", Softmax, Softmax)),
    ];
    tasks
        .map(|(name, task)| MUSDB18.cell(name, Dense(MUSDB18_PCA, task)))
        .into()
}

fn musdb18_cnn() -> Vec<Cell> {
    let pictures = [Mel, Mfcc, DbMfcc, SignedDbMfcc, Cqt, DbCqt, Cens, DbCens];
    pictures
        .map(|picture| MUSDB18.cell(name(picture), Cnn(picture, Sigmoid)))
        .into()
}

fn medleydb_dense() -> Vec<Cell> {
    let method = Dense(MEDLEYDB_PCA, Flat(Sigmoid));
    vec![
        Data::of(Source::MedleyDbTen, Classes::Alone(10)).cell("10 classes", method),
        MEDLEYDB.first(7, "7 classes", method),
        MEDLEYDB.cell("18 classes", method),
    ]
}

fn medleydb_hierarchies() -> Vec<Cell> {
    let tree = |name| Hierarchy(name, Sigmoid, Sigmoid);
    let tasks = [
        ("flat", Flat(Sigmoid)),
        ("model 2", tree("medleydb-2")),
        ("model 3", tree("medleydb-3")),
        ("model 4", tree("medleydb-4")),
        ("model 7", tree("medleydb-7")),
    ];
    tasks
        .map(|(name, task)| MEDLEYDB.first(7, name, Dense(MEDLEYDB_PCA, task)))
        .into()
}

fn medleydb_roots() -> Vec<Cell> {
    let tasks = [
        (
            "pure or mixed",
            Root("medleydb-pure-or-mixed", &["pure", "mixed"]),
        ),
        (
            "1, 2 to 3, or 4 instruments",
            Root("medleydb-by-count", &["1", "2 to 3", "4"]),
        ),
        (
            "2 to 3, or 4 instruments",
            Root("medleydb-mixed-by-count", &["2 to 3", "4"]),
        ),
    ];
    tasks
        .map(|(name, task)| MEDLEYDB.cell(name, Dense(MEDLEYDB_PCA, task)))
        .into()
}

fn by_class_count(data: Data, before: &str, after: &str, method: Method) -> [Cell; 3] {
    [7, 13, 18].map(|count| data.first(count, format!("{before}, {count} classes{after}"), method))
}

fn medleydb_cnn(variation: Variation, label: &str) -> Vec<Cell> {
    let row = |picture| {
        by_class_count(
            MEDLEYDB.with(variation),
            name(picture),
            label,
            Cnn(picture, Sigmoid),
        )
    };
    [Mel, DbMfcc, UsualCqt, Cens]
        .into_iter()
        .flat_map(row)
        .collect()
}

fn medleydb_noise() -> Vec<Cell> {
    let half = |(is_noisy, label)| medleydb_cnn(Variation::Noise(is_noisy), label);
    [(false, ", clean"), (true, ", noisy")]
        .into_iter()
        .flat_map(half)
        .collect()
}

fn medleydb_fused(head: Head) -> Vec<Cell> {
    let sets: [&[Picture]; 7] = [
        &[Mel],
        &[DbMfcc],
        &[UsualCqt],
        &[Mel, DbMfcc],
        &[Mel, UsualCqt],
        &[DbMfcc, UsualCqt],
        &[Mel, DbMfcc, UsualCqt],
    ];
    let row = |pictures: &'static [Picture]| {
        let names = Vec::from_iter(pictures.iter().copied().map(name));
        by_class_count(MEDLEYDB, &names.join(" + "), "", Fused(pictures, head))
    };
    sets.into_iter().flat_map(row).collect()
}

fn irmas_svm() -> Vec<Cell> {
    let cell = |name, summaries, learner| IRMAS.cell(name, Summaries(summaries, None, learner));
    let published = |one_versus_rest| Learner::PublishedSvm { one_versus_rest };
    vec![
        cell("MFCC", &[MfccMeans], Learner::SearchedSvm),
        cell("MFCC + both differences", MFCC_39, Learner::SearchedSvm),
        cell("MFCC covariance", &[MfccCovariance], Learner::SearchedSvm),
        cell("statistics", STATISTICS, Learner::SearchedSvm),
        cell(
            "statistics + Bark",
            STATISTICS_AND_BARK,
            Learner::SearchedSvm,
        ),
        cell(
            "statistics + Bark, C 5, gamma 0.1",
            STATISTICS_AND_BARK,
            published(false),
        ),
        cell(
            "the same, one versus rest",
            STATISTICS_AND_BARK,
            published(true),
        ),
    ]
}

fn irmas_selection() -> Vec<Cell> {
    let svm = |name, select: Option<Select>| {
        IRMAS.cell(
            name,
            Summaries(
                STATISTICS_AND_BARK,
                select.map(|select| (select, 47)),
                Learner::Svm,
            ),
        )
    };
    let neighbours = |name, select| {
        IRMAS.cell(
            name,
            Summaries(
                &[MfccMeans],
                select,
                Learner::Neighbours(105, Metric::Euclidean),
            ),
        )
    };
    vec![
        svm("SVM, all 94", None),
        svm("SVM, 47 by chi-squared", Some(Select::Chi2)),
        svm("SVM, 47 by recursive elimination", Some(Select::Recursive)),
        svm("SVM, 47 by extra trees", Some(Select::Trees)),
        svm("an SVM a class, on its own 47", Some(Select::SvmPerClass)),
        neighbours("neighbours, all 13", None),
        neighbours(
            "neighbours, 12 by recursive elimination",
            Some((Select::Recursive, 12)),
        ),
    ]
}

fn irmas_neighbours() -> Vec<Cell> {
    // The paper's "Minkowski" is scikit-learn's default, whose power of 2 makes it Euclidean.
    let metrics = [
        ("Euclidean", Metric::Euclidean),
        ("Manhattan", Metric::Manhattan),
        ("Minkowski of power 3", Metric::Minkowski(3.0)),
        ("Chebyshev", Metric::Chebyshev),
    ];
    let row = |(name, metric)| {
        [1, 5, 25, 55, 105, 110, 113, 205].map(|k| {
            IRMAS.cell(
                format!("{name}, k {k}"),
                Summaries(&[MfccMeans], None, Learner::Neighbours(k, metric)),
            )
        })
    };
    metrics.into_iter().flat_map(row).collect()
}

fn irmas_shallow() -> Vec<Cell> {
    let cell = |name, summaries, best: Option<usize>, learning_rate, hidden| {
        let select = best.map(|count| (Select::Chi2, count));
        IRMAS.cell(
            name,
            Summaries(
                summaries,
                select,
                Learner::Shallow {
                    hidden,
                    learning_rate,
                },
            ),
        )
    };
    vec![
        cell("MFCC + first differences", MFCC_26, None, 0.015, 20),
        cell("MFCC + both differences", MFCC_39, None, 0.015, 35),
        cell("MFCC covariance", &[MfccCovariance], None, 0.003, 60),
        cell("statistics", STATISTICS, None, 0.006, 100),
        cell("best 23 statistics", STATISTICS, Some(23), 0.003, 50),
        cell(
            "best 80 of statistics + covariance",
            &[ShortTermStatistics, MfccCovariance],
            Some(80),
            0.006,
            100,
        ),
    ]
}

fn irmas_lenet() -> Vec<Cell> {
    let cell = |windows| {
        IRMAS.cell(
            format!("{windows} window{}", if windows > 1 { "s" } else { "" }),
            LeNet(windows),
        )
    };
    // 32 is one for each column of the image, which the paper could not afford.
    [1, 2, 3, 4, 5, 32].map(cell).into()
}

/// Each comparison changes one step. Single instruments are the quickest to learn, but stereo
/// position and loudness need mixtures.
#[rustfmt::skip]
fn questions() -> Experiment {
    let seven = Data::of(Source::MedleyDb, Classes::Alone(7));
    let (by_clip, copies) = (seven.with(Variation::SplitByClip), seven.with(Variation::CopiesSplitByClip));
    let trio = Data::of(Source::MedleyDb, TRIO);
    let means = trio.with(Variation::PlainMeans);
    let standardised = Reduction::StandardisedComponents(180);
    let dense = Dense(standardised, Flat(Softmax));
    let cnn = |pictures| Fused(pictures, Softmax);
    let single = |picture| seven.cell(name(picture), Cnn(picture, Softmax));
    let cells = vec![
        seven.cell("mel", cnn(&[Mel])),
        by_clip.cell("mel, split by clip", cnn(&[Mel])),
        copies.cell("mel, copies split by clip", cnn(&[Mel])),
        seven.cell("dense", dense),
        by_clip.cell("dense, split by clip", dense),
        copies.cell("dense, copies split by clip", dense),
        single(Mfcc),
        single(DbMfcc),
        single(SignedDbMfcc),
        single(Cqt),
        single(RealCqt),
        single(DbCqt),
        seven.cell("dense, unscaled", Dense(MEDLEYDB_PCA, Flat(Softmax))),
        seven.cell("dense, hierarchy", Dense(standardised, Hierarchy("medleydb-2", Softmax, Softmax))),
        seven.cell("mel + dB-MFCC + CQT", cnn(&[Mel, DbMfcc, UsualCqt])),
        trio.cell("mixtures, mel", cnn(&[Mel])),
        trio.cell("mixtures, mel + stereo position", cnn(&[Mel, StereoPosition])),
        means.cell("means", dense),
        means.tested(TestLevel::Summed).cell("means, tested on sums", dense),
        means.tested(TestLevel::Quieter).cell("means, tested 12 dB down", dense),
        trio.cell("balanced", dense),
        trio.tested(TestLevel::Quieter).cell("balanced, tested 12 dB down", dense),
    ];
    let comparisons = vec![
        ("mel, split by clip", "mel"),
        ("mel, copies split by clip", "mel"),
        ("dense, split by clip", "dense"),
        ("dense, copies split by clip", "dense"),
        ("dB-MFCC", "MFCC"),
        ("signed dB-MFCC", "MFCC"),
        ("signed dB-MFCC", "dB-MFCC"),
        ("CQT", "real part of the CQT"),
        ("dB-CQT", "CQT"),
        ("dense", "dense, unscaled"),
        ("dense, hierarchy", "dense"),
        ("mel + dB-MFCC + CQT", "mel"),
        ("mixtures, mel + stereo position", "mixtures, mel"),
        ("means, tested on sums", "means"),
        ("means, tested 12 dB down", "means"),
        ("balanced, tested 12 dB down", "balanced"),
    ];
    Experiment { name: "questions", title: "Our own five questions on the thesis's procedure, on MedleyDB", cells, comparisons }
}
