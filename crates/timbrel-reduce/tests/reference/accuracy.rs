//! Data made from known projections and components, chosen to be hard on a Gram matrix.

use ndarray::{Array1, Array2, Axis, array};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use timbrel_reduce::*;

use crate::{assert_projections, assert_refused};

/// Rows that are orthonormal, and orthogonal to a row of ones.
fn orthonormal(count: usize, length: usize, random: &mut ChaCha8Rng) -> Array2<f64> {
    let mut rows = Array2::from_elem((1, length), (length as f64).sqrt().recip());
    for _ in 0..count {
        let mut row = Array1::from_shape_simple_fn(length, || random.random::<f64>() - 0.5);
        for _ in 0..2 {
            row -= &rows.dot(&row).dot(&rows);
        }
        rows.push_row((&row / row.dot(&row).sqrt()).view()).unwrap();
    }
    rows.slice_axis(Axis(0), (1..).into()).to_owned()
}

/// Data of this shape with these singular values, and its projections.
fn planted(
    (rows, columns): (usize, usize),
    lengths: &Array1<f64>,
    seed: u64,
) -> (Array2<f64>, Array2<f64>) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let projections = orthonormal(lengths.len(), rows, &mut random).reversed_axes() * lengths;
    (
        projections.dot(&orthonormal(lengths.len(), columns, &mut random)),
        projections,
    )
}

fn is_single(pca: &Pca) -> bool {
    matches!(pca.components(), Block::F32(_))
}

#[test]
fn any_shape_spectrum_and_layout_is_within_a_thousandth() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut in_single = 0;
    for seed in 0..120 {
        let (short, long) = (
            random.random_range(3..40),
            random.random_range(40..[300, 9000][seed as usize % 2]),
        );
        let shape = if random.random() {
            (short, long)
        } else {
            (long, short)
        };
        // From lengths that differ by a millionth to lengths that fall by a factor of a million.
        let count = random.random_range(2..short);
        let last = (-14.0 * 10_f64.powf(random.random_range(-6.0..0.0))).exp();
        let lengths = Array1::from_shape_fn(count, |index| last.powf(index as f64 / count as f64))
            * 10_f64.powi(random.random_range(-22..22));
        let (mut rows, expected) = planted(shape, &lengths, seed);
        if random.random() {
            rows = rows.t().as_standard_layout().into_owned().reversed_axes();
        }
        let (pca, projected) = PcaSettings::new(Keep::Components(count))
            .fit_transform(&rows)
            .unwrap();
        assert_projections(&projected, &expected, 1e-3);
        assert_projections(&pca.transform(&rows).unwrap(), &expected, 1e-3);
        in_single += usize::from(is_single(&pca));
    }
    assert!(
        (20..100).contains(&in_single),
        "both precisions should be tested: {in_single}"
    );
}

#[test]
fn very_tall_data_is_within_a_thousandth_however_close_its_components() {
    // The first are far enough apart for products in integers, and the others less and less so.
    for (seed, gap) in (0..).zip([0.2_f64, 1e-2, 1e-3, 1e-4, 1e-6]) {
        let lengths = Array1::from_shape_fn(8, |index| 100.0 * (1.0 - gap).powi(index as i32));
        let (rows, expected) = planted((17_001, 70), &lengths, seed);
        let by_columns = rows.t().as_standard_layout().into_owned().reversed_axes();
        for mut rows in [rows + 1e4, by_columns] {
            let settings = PcaSettings::new(Keep::Components(8));
            assert_projections(&settings.project(&rows).unwrap().0, &expected, 1e-3);
            rows[[9000, 69]] = f64::NAN;
            assert_refused(settings.project(&rows), "row 9000, column 69");
        }
    }
}

#[test]
fn single_rows_of_any_width_project_as_the_definition_says() {
    let lengths = Array1::from_shape_fn(27, |index| 900.0 * 0.9_f64.powi(index as i32));
    // Rows with a small mean are projected without being centred first.
    let cases = [4, 15, 16, 17, 31, 32, 67].map(|columns| [(columns, 1e6), (columns, 3.0)]);
    for (seed, &(columns, mean)) in (0..).zip(cases.as_flattened()) {
        let lengths = lengths.slice_axis(Axis(0), (..27.min(columns - 1)).into());
        let (rows, _) = planted((513 + seed as usize, columns), &lengths.to_owned(), seed);
        let rows = rows
            .as_standard_layout()
            .mapv(|value| (value + mean) as f32);
        let centred = rows.mapv(f64::from) - mean;
        let centred = &centred - centred.mean_axis(Axis(0)).unwrap();
        for count in 1..=lengths.len() {
            let settings = PcaSettings::new(Keep::Components(count));
            let (pca, projected) = settings.fit_transform(&rows).unwrap();
            assert!(is_single(&pca));
            let expected = centred.dot(&pca.components().to_f64().t());
            assert_projections(&projected, &expected, 1e-5);
        }
    }
}

#[test]
fn a_very_tall_file_gives_the_bits_of_its_array() {
    let (rows, expected) = planted((17_001, 70), &array![900.0, 500.0, 300.0], 5);
    let rows = rows
        .as_standard_layout()
        .mapv(|value| (value + 100.0) as f32);
    let file = tempfile::NamedTempFile::new().unwrap();
    ndarray_npy::write_npy(&file, &rows).unwrap();
    let settings = PcaSettings::new(Keep::Components(3));
    let (projected, _) = settings.project(&NpyFile::open(&file).unwrap()).unwrap();
    assert_projections(&projected, &expected, 1e-3);
    assert_eq!(projected, settings.project(&rows).unwrap().0);
}

#[test]
fn a_few_components_of_two_long_sides_are_within_a_thousandth() {
    let falling = |count: usize, power: f64| {
        Array1::from_shape_fn(count, |index| (1.0 + index as f64).powf(-power))
    };
    let mut with_twins = falling(200, 0.5);
    with_twins[6] = with_twins[5] * (1.0 - 1e-6);
    let mut with_cluster = Array1::linspace(0.3, 0.003, 300);
    (0..24).for_each(|index| with_cluster[index] = 1.0 - 1e-6 * index as f64);
    // The first three can be settled in single precision. The others are too close, faint or small.
    let spectra = [
        falling(300, 0.5),
        falling(300, 0.1) * 1e9,
        falling(8, 1.0),
        with_twins,
        falling(40, 6.0),
        falling(100, 0.5) * 1e-25,
        with_cluster,
    ];
    for (seed, lengths) in (0..).zip(spectra) {
        let shape = [(700, 600), (600, 700)][seed as usize % 2];
        let (rows, expected) = planted(shape, &lengths, seed);
        let expected = expected.slice_axis(Axis(1), (..6).into()).to_owned();
        let mut rows = rows + 1e4 * lengths[0];
        let settings = PcaSettings::new(Keep::Components(6));
        let (pca, projected) = settings.fit_transform(&rows).unwrap();
        assert_projections(&projected, &expected, 1e-3);
        assert_projections(&pca.transform(&rows).unwrap(), &expected, 1e-3);
        assert_eq!(is_single(&pca), seed < 3, "{seed}");
        let share = lengths[0].powi(2) / lengths.pow2().sum();
        assert!((pca.spectrum().shares()[0] / share - 1.0).abs() < 1e-5);
        rows[[599, 7]] = f64::NAN;
        assert_refused(settings.fit(&rows), "row 599, column 7");
    }
}

#[test]
fn very_faint_components_are_found() {
    let lengths = Array1::from_shape_fn(10, |index| 0.1_f64.powi(index as i32));
    for shape in [(5000, 12), (12, 5000)] {
        let (rows, expected) = planted(shape, &lengths, 1);
        assert_projections(
            &PcaSettings::new(Keep::Components(10))
                .project(&rows)
                .unwrap()
                .0,
            &expected,
            1e-3,
        );
    }
}

#[test]
fn a_large_mean_costs_no_accuracy_in_either_precision() {
    for shape in [(6000, 8), (8, 6000)] {
        let (rows, expected) = planted(shape, &array![900.0, 500.0, 300.0], 2);
        let settings = PcaSettings::new(Keep::Components(3));
        let (pca, projected) = settings.fit_transform(&(&rows + 1e9)).unwrap();
        assert_projections(&projected, &expected, 1e-5);
        assert!(is_single(&pca));

        let single = rows.mapv(|value| (value + 1e6) as f32);
        let expected = settings
            .project(&(&single - 1e6).mapv(f64::from))
            .unwrap()
            .0
            .mapv(f64::from);
        assert_projections(&settings.project(&single).unwrap().0, &expected, 1e-5);
        assert_projections(
            &settings
                .fit_incremental(&single, 6000)
                .unwrap()
                .transform(&single)
                .unwrap(),
            &expected,
            1e-5,
        );
    }
}

#[test]
fn roundings_that_repeat_are_noticed() {
    // One-hot rows have few distinct products, and columns of nearly equal variance.
    let ends: Vec<usize> = (1..=6).map(|class| class * 8000 + class * class).collect();
    let rows = Array2::from_shape_fn((ends[5], 6), |(row, column)| {
        f32::from(ends.partition_point(|&end| end <= row) == column) * 0.3
    });
    let settings = PcaSettings::new(Keep::Components(5));
    let in_double = settings
        .fit_incremental(&rows, usize::MAX)
        .unwrap()
        .transform(&rows)
        .unwrap();
    assert_projections(
        &settings.project(&rows).unwrap().0,
        &in_double.mapv(f64::from),
        1e-3,
    );
}

#[test]
fn components_without_variance_project_to_zero() {
    let distinct = array![[1.0, 5.0, 0.1, 2.0], [2.0, 5.0, 0.1, 0.0]];
    for (chosen, rank) in [
        (&[0, 1, 1, 0, 1][..], 1),
        (&[0, 1, 1], 1),
        (&[1; 5], 0),
        (&[1; 3], 0),
    ] {
        let rows = distinct.select(Axis(0), chosen);
        let settings = PcaSettings {
            keep: Keep::All,
            standardise: true,
            whiten: true,
        };
        let (pca, projected) = settings.fit_transform(&rows).unwrap();
        for (index, variance) in projected.var_axis(Axis(0), 1.0).into_iter().enumerate() {
            assert!(
                (variance - f32::from(index < rank)).abs() < 1e-5,
                "{projected}"
            );
        }
        assert!(
            (pca.inverse_transform(&projected).unwrap() - &rows)
                .abs()
                .sum()
                < 1e-5
        );
        assert_eq!(
            PcaSettings::new(Keep::Variance(0.9))
                .project(&rows)
                .unwrap()
                .0
                .ncols(),
            1
        );
    }
}

#[test]
fn threads_do_not_change_the_result() {
    let (rows, _) = planted((20, 20_000), &array![3.0, 2.0, 1.0], 3);
    let on_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| PcaSettings::new(Keep::Components(3)).fit(&rows).unwrap())
    };
    assert_eq!(on_threads(1), on_threads(3));
}

#[test]
fn bad_input_is_refused_by_row_and_column() {
    let settings = PcaSettings::new(Keep::Components(2));
    for (shape, cell) in [((9000, 4), [8200, 3]), ((4, 9000), [3, 8200])] {
        let (mut rows, _) = planted(shape, &array![2.0, 1.0], 4);
        let (pca, scaler) = (
            settings.fit(&rows).unwrap(),
            Scaler::standard(&rows).unwrap(),
        );
        assert_refused(settings.project(&(&rows * 1e60)), "too large or too small");
        assert_refused(settings.project(&(&rows * 1e-60)), "too large or too small");
        assert_refused(
            PcaSettings::new(Keep::Components(5)).fit(&rows),
            "from 1 to 4",
        );
        assert_refused(
            PcaSettings::new(Keep::Variance(90.0)).fit(&rows),
            "at most 1",
        );
        assert_refused(pca.transform(&rows.t()), "columns, as in training");
        for value in [f64::NAN, f64::INFINITY] {
            rows[cell] = value;
            let place = format!("row {}, column {}", cell[0], cell[1]);
            assert_refused(settings.fit(&rows), &place);
            assert_refused(settings.fit_incremental(&rows, 1000), &place);
            assert_refused(pca.transform(&rows), &place);
            assert_refused(Scaler::standard(&rows), &place);
            assert_refused(Scaler::min_max(&rows), &place);
            assert_refused(scaler.transform(&rows), &place);
        }
    }
    assert_refused(settings.fit(&array![[1.0, 2.0]]), "at least 2 rows");
    assert_refused(
        settings.fit(&array![[0.0]].broadcast((20_000, 20_000)).unwrap()),
        "incremental",
    );
}
