//! Scaling, PCA and selection beside scikit-learn's answers.

use ndarray::{Array, Array1, Array2, Axis, Dimension, array};
use serde_json::Value;
use timbrel_reduce::*;

use crate::{answers, assert_projections, assert_refused, matrix, vector};

#[track_caller]
fn assert_close<D: Dimension>(ours: Array<f64, D>, expected: Array<f64, D>) {
    assert_eq!(ours.shape(), expected.shape());
    assert!(
        (&ours - &expected).iter().all(|error| error.abs() < 1e-4),
        "{ours}\n{expected}"
    );
}

#[track_caller]
fn assert_outcome(pca: &Pca, data: &Value, name: &str) {
    let expected = &data[name];
    assert_projections(
        &pca.transform(&matrix(&data["rows"])).unwrap(),
        &matrix(&expected["train"]),
        1e-5,
    );
    let unseen = pca.transform(&matrix(&data["unseen"])).unwrap();
    assert_projections(&unseen, &matrix(&expected["unseen"]), 1e-4);
    assert_close(pca.spectrum().variances(), vector(&expected["variances"]));
    assert_close(pca.spectrum().shares(), vector(&expected["shares"]));
    let mut restored = pca.inverse_transform(&unseen).unwrap();
    if name.ends_with("standardised") {
        restored = pca.scaler().transform(&restored).unwrap().mapv(f64::from);
    }
    assert_close(restored, matrix(&expected["restored"]));
    let components = pca.components().to_f64();
    assert_close(
        components.dot(&components.t()),
        Array2::eye(components.nrows()),
    );
}

#[test]
fn pca_matches_on_tall_and_wide_data() {
    let (answers, three) = (answers(), PcaSettings::new(Keep::Components(3)));
    for data in [&answers["tall"], &answers["wide"]] {
        let rows = matrix(&data["rows"]);
        for (name, settings) in [
            ("plain", PcaSettings::new(Keep::Variance(0.9))),
            (
                "whitened",
                PcaSettings {
                    whiten: true,
                    ..three
                },
            ),
            (
                "standardised",
                PcaSettings {
                    standardise: true,
                    ..three
                },
            ),
        ] {
            let (pca, projected) = settings.fit_transform(&rows).unwrap();
            assert_outcome(&pca, data, name);
            assert_close(
                projected.mapv(f64::from),
                pca.transform(&rows).unwrap().mapv(f64::from),
            );
            assert_eq!(
                settings.project(&rows).unwrap(),
                (projected, pca.spectrum().clone())
            );
        }
    }
}

#[test]
fn incremental_pca_matches_in_one_call_and_batch_by_batch() {
    let (answers, three) = (answers(), PcaSettings::new(Keep::Components(3)));
    for (data, ends) in [
        (&answers["tall"], &[5, 10, 15, 22][..]),
        (&answers["wide"], &[5, 11]),
    ] {
        let rows = matrix(&data["rows"]);
        assert_outcome(
            &three.fit_incremental(&rows, 5).unwrap(),
            data,
            "incremental",
        );
        let standardising = PcaSettings {
            standardise: true,
            ..three
        };
        assert_outcome(
            &standardising.fit_incremental(&rows, 5).unwrap(),
            data,
            "incremental_standardised",
        );

        let mut pca = three.fit(&rows.slice_axis(Axis(0), (..5).into())).unwrap();
        for batch in ends.windows(2) {
            assert_refused(pca.update(&(&rows * f64::NAN)), "row 0, column 0");
            pca.update(&rows.slice_axis(Axis(0), (batch[0]..batch[1]).into()))
                .unwrap();
        }
        assert_outcome(&pca, data, "incremental");
    }
}

#[test]
fn scalers_match_and_invert() {
    let answers = answers();
    let (rows, unseen) = (
        matrix(&answers["tall"]["rows"]) + 1e9,
        matrix(&answers["tall"]["unseen"]) + 1e9,
    );
    for (name, scaler) in [
        ("standard", Scaler::standard(&rows)),
        ("min_max", Scaler::min_max(&rows)),
    ] {
        let scaler = scaler.unwrap();
        let scaled = scaler.transform(&unseen).unwrap();
        assert_close(scaled.mapv(f64::from), matrix(&answers[name]));
        assert_close(scaler.inverse_transform(&scaled).unwrap(), unseen.clone());
    }
}

#[test]
fn chi_squared_matches() {
    let answers = answers();
    let (rows, labels) = (
        matrix(&answers["tall"]["rows"]),
        Vec::from_iter((0..22).map(|row| row % 3)),
    );
    let counts = Scaler::min_max(&rows).unwrap().transform(&rows).unwrap();
    let scores = chi_squared(&counts, &labels).unwrap();
    assert_eq!(
        Selection::top(scores.view(), 3).unwrap().columns(),
        vector(&answers["top_three"])
            .mapv(|column| column as usize)
            .to_vec()
    );
    assert_close(scores, vector(&answers["chi_squared"]));
    assert_close(
        chi_squared_per_class(&counts, &labels, 3).unwrap(),
        matrix(&answers["chi_squared_pairs"]),
    );
    assert_refused(chi_squared(&array![[1.0, -2.0]], &[0]), "row 0, column 1");
}

#[test]
fn recursive_elimination_matches_with_a_linear_regression() {
    let answers = answers();
    let (rows, targets) = (
        matrix(&answers["tall"]["rows"]),
        Array1::from_iter((0..22).map(|row| f64::from(row % 3))),
    );
    let selection = Selection::recursive(6, 2, 1, |columns| {
        // Least squares, which is a division on each principal component.
        let (pca, projected) =
            PcaSettings::new(Keep::All).fit_transform(&rows.select(Axis(1), columns))?;
        let slopes = targets.dot(&projected.mapv(f64::from)) / (pca.spectrum().variances() + 1e-9);
        Ok::<_, Error>(slopes.dot(&pca.components().to_f64()).pow2())
    });
    assert_eq!(
        selection.unwrap().columns(),
        vector(&answers["recursive"])
            .mapv(|column| column as usize)
            .to_vec()
    );
}

#[test]
fn selection_by_importance_keeps_ties_and_refuses_nonsense() {
    assert_eq!(
        Selection::above_mean(array![0.5, 0.1, 0.4].view())
            .unwrap()
            .columns(),
        [0, 2]
    );
    assert_eq!(
        Selection::above_mean(array![0.1, 0.1, 0.1].view())
            .unwrap()
            .columns(),
        [0, 1, 2]
    );
    assert_eq!(
        Selection::top(array![1.0, 1.0, 1.0].view(), 2)
            .unwrap()
            .columns(),
        [1, 2]
    );
    assert_refused(Selection::top(array![1.0, f64::NAN].view(), 1), "column 1");
    assert_refused(Selection::top(array![1.0].view(), 2), "from 1 to 1");
}
