//! The trainer: repeatability, resuming, stopping and its settings.

use std::path::Path;
use std::process::{Command, Stdio};

use ndarray::{Axis, concatenate};

use super::{message, random_batch, relative_error};
use crate::{
    Architecture, Batch, Conv, Error, Head, Layer, Network, Optimizer, Schedule, Settings, Trainer,
};

fn small() -> Architecture {
    let block = Conv::new(16).normalised();
    let layers = [
        block.pooled().into(),
        block.into(),
        Layer::MeanAndMax,
        Layer::Dense(9),
    ];
    Architecture::new([1, 6, 9], layers, 3, Head::Sigmoid)
}

fn trainer(architecture: &Architecture, steps: u64, change: impl FnOnce(&mut Settings)) -> Trainer {
    let mut settings = Settings::new(steps);
    change(&mut settings);
    Trainer::new(Network::new(architecture.clone(), 1).unwrap(), settings).unwrap()
}

fn batches(architecture: &Architecture, first: u64) -> impl Iterator<Item = Batch> + Send {
    (first..).map(|number| random_batch(architecture, 4, number))
}

fn weights(network: &Network) -> Vec<f32> {
    network.snapshot().flatten().collect()
}

#[test]
fn any_number_of_threads_gives_the_same_weights() {
    let wide = [
        Conv::new(128).pooled().into(),
        Conv::new(256).into(),
        Layer::GlobalAverage,
    ];
    let muon = Optimizer::Muon { weight_decay: 0.1 };
    for (architecture, examples, optimizer) in [
        (Architecture::tagger([1, 48, 64], 3), 17, muon),
        (
            Architecture::new([1, 16, 100], wide, 3, Head::Sigmoid),
            2,
            Optimizer::Adam,
        ),
        (
            Architecture::dense(700, &[1000, 300], 4, Head::Softmax),
            19,
            Optimizer::Adam,
        ),
    ] {
        let [one, two, five] = [1, 2, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
            let batches = (0..).map(|number| random_batch(&architecture, examples, number));
            let network = pool.unwrap().install(|| {
                trainer(&architecture, 3, |settings| settings.optimizer = optimizer).fit(batches)
            });
            weights(&network.unwrap())
        });
        assert!(one == two && one == five, "{architecture:?}");
    }
}

/// A run with every kind of state. Its process ends without unwinding at batch `last`.
fn resumable_run(checkpoint: &Path, last: u64) -> (u64, Trainer, Network) {
    let trainer = trainer(&small(), 20, |settings| {
        settings.optimizer = Optimizer::AdamW { weight_decay: 0.1 };
        (settings.schedule, settings.warm_up) = (Schedule::Cosine, 0.2);
        (
            settings.accumulate,
            settings.average_steps,
            settings.check_every,
        ) = (2, Some(5), 3);
    });
    let mut trainer = trainer.with_checkpoint(checkpoint, "noise").unwrap();
    let first = trainer.batches_seen();
    let batches = (first..).map(|number| match number {
        _ if number == last => std::process::exit(9),
        _ => Ok(random_batch(&small(), 4, number)),
    });
    let inputs = random_batch(&small(), 4, 99).inputs;
    let score =
        |network: &Network| Ok::<_, Error>(Some(network.predict(inputs.view())?[[0, 0]].into()));
    let network = trainer.run(batches, score, |_| ()).unwrap();
    (first, trainer, network)
}

#[test]
fn a_killed_run_resumes_to_the_same_weights() {
    const VARIABLE: &str = "TIMBREL_TEST_KILL";
    if let Ok(order) = std::env::var(VARIABLE) {
        let (last, path) = order.split_once(' ').unwrap();
        resumable_run(path.as_ref(), last.parse().unwrap());
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("killed");
    for last in [3, 17, 29] {
        let status = Command::new(std::env::current_exe().unwrap())
            .arg("a_killed_run_resumes_to_the_same_weights")
            .env(VARIABLE, format!("{last} {}", path.display()))
            .stdout(Stdio::null())
            .status();
        assert_eq!(status.unwrap().code(), Some(9));
    }
    let outcome = |(_, trainer, best): &(u64, Trainer, Network)| {
        let curves = trainer
            .checks()
            .iter()
            .map(|check| (check.step, check.loss, check.score));
        (
            weights(trainer.network()),
            weights(best),
            curves.collect::<Vec<_>>(),
        )
    };
    let whole = resumable_run(&folder.path().join("whole"), u64::MAX);
    // The second time, the run has already finished.
    for first in [24, 40] {
        let resumed = resumable_run(&path, u64::MAX);
        assert_eq!(resumed.0, first);
        assert!(outcome(&resumed) == outcome(&whole));
    }
}

#[test]
fn a_checkpoint_of_another_run_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.checkpoint");
    let open = |architecture: &Architecture, steps, data| {
        trainer(architecture, steps, |_| ()).with_checkpoint(&path, data)
    };
    open(&small(), 2, "noise")
        .unwrap()
        .fit(batches(&small(), 0))
        .unwrap();
    assert!(message(open(&small(), 2, "songs")).contains("other data"));
    assert!(message(open(&small(), 3, "noise")).contains("other settings"));
    assert!(message(open(&Architecture::shallow(2, 2, 2), 2, "noise")).contains("other layers"));
    assert!(message(crate::Model::load(&path)).contains("its kind is \"checkpoint\""));

    let bytes = std::fs::read(&path).unwrap();
    std::fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
    let message = message(open(&small(), 2, "noise"));
    assert!(
        message.contains("run.checkpoint") && message.contains("cut short"),
        "{message}"
    );
}

#[test]
fn divergence_stops_the_run_and_keeps_the_last_checkpoint() {
    for architecture in [
        small(),
        Architecture::dense(40, &[30, 30], 3, Head::Sigmoid),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let open = || {
            let trainer = trainer(&architecture, 20, |settings| settings.check_every = 4);
            trainer
                .with_checkpoint(folder.path().join("checkpoint"), "")
                .unwrap()
        };
        let spoiled = batches(&architecture, 0)
            .enumerate()
            .map(|(number, mut batch)| {
                batch.inputs *= if number == 9 { f32::MAX } else { 1.0 };
                batch
            });
        let error = open().fit(spoiled).unwrap_err();
        assert!(matches!(error, Error::Diverged { step: 10 }), "{error}");

        let good = trainer(&architecture, 8, |_| ()).fit(batches(&architecture, 0));
        assert!(weights(open().network()) == weights(&good.unwrap()));
    }
}

#[test]
fn patience_stops_the_run_and_gives_the_best_network() {
    let mut trainer = trainer(&small(), 100, |settings| {
        (settings.check_every, settings.patience) = (2, Some(3));
    });
    let (mut scores, mut seen) = (
        [0.1, 0.0, 0.5, 0.5, f64::NAN, 0.4, 0.9].into_iter(),
        Vec::new(),
    );
    let validate = |network: &Network| {
        seen.push(weights(network));
        Ok::<_, Error>(scores.next())
    };
    let best = trainer
        .run(batches(&small(), 0).map(Ok), validate, |_| ())
        .unwrap();
    assert_eq!(trainer.batches_seen(), 12);
    assert!(weights(&best) == seen[2] && seen[2] != seen[3]);
}

#[test]
fn averaging_gives_the_moving_average_of_the_steps() {
    let mut plain = trainer(&small(), 40, |_| ());
    let mut expected = weights(plain.network());
    for (step, batch) in (1..=40).zip(batches(&small(), 0)) {
        plain.step(&[batch]).unwrap();
        let length = (1.0 + step as f32 / 10.0).min(4.0);
        for (average, weight) in expected.iter_mut().zip(weights(plain.network())) {
            *average = (*average * (length - 1.0) + weight) / length;
        }
    }
    let mut averaging = trainer(&small(), 40, |settings| settings.average_steps = Some(4));
    let averaged = weights(&averaging.fit(batches(&small(), 0)).unwrap());
    assert!(relative_error(&averaged, &expected) < 1e-5);
    assert!(relative_error(&averaged, &weights(plain.network())) > 1e-3);
}

#[test]
fn accumulating_batches_equals_one_large_batch() {
    let layers = [
        Conv::new(16).pooled().into(),
        Conv::new(16).into(),
        Layer::Dense(9),
    ];
    let architecture = Architecture::new([1, 6, 9], layers, 3, Head::Sigmoid);
    let parts: Vec<_> = batches(&architecture, 0).take(3).collect();
    let inputs: Vec<_> = parts.iter().map(|part| part.inputs.view()).collect();
    let targets: Vec<_> = parts.iter().map(|part| part.targets.view()).collect();
    let whole = Batch::new(
        concatenate(Axis(0), &inputs).unwrap(),
        concatenate(Axis(0), &targets).unwrap(),
    );
    let parts = parts
        .into_iter()
        .map(|part| Batch::new(part.inputs, part.targets));

    let train = |batches: Vec<Batch>| {
        let mut trainer = trainer(&architecture, 2, |settings| {
            (settings.optimizer, settings.learning_rate) = (Optimizer::GradientDescent, 0.1);
            settings.accumulate = batches.len();
        });
        weights(&trainer.fit(batches.into_iter().cycle()).unwrap())
    };
    assert!(relative_error(&train(parts.collect()), &train(vec![whole])) < 1e-6);
}

#[test]
fn schedules_give_their_rates() {
    let expected = [
        (Schedule::Constant, [0.5, 1.0, 1.0, 1.0]),
        (Schedule::Linear, [0.5, 5.0 / 6.0, 0.5, 1.0 / 6.0]),
        (Schedule::Cosine, [0.5, 0.933_013, 0.5, 0.066_987]),
    ];
    for (schedule, expected) in expected {
        let mut trainer = trainer(&small(), 4, |settings| {
            (settings.schedule, settings.warm_up, settings.check_every) = (schedule, 0.25, 1);
        });
        trainer.fit(batches(&small(), 0)).unwrap();
        let rates: Vec<_> = trainer
            .checks()
            .iter()
            .map(|check| check.learning_rate * 1e3)
            .collect();
        assert!(
            rates.len() == 4 && relative_error(&rates, &expected) < 1e-5,
            "{rates:?}"
        );
    }
}

#[test]
fn frozen_layers_stay_and_the_others_learn() {
    for frozen in 0..=4 {
        let mut trainer = trainer(&small(), 3, |settings| settings.frozen_layers = frozen);
        let before = trainer.network().clone();
        let after = trainer.fit(batches(&small(), 0)).unwrap();
        for ((name, before), (_, after)) in before.weights().zip(after.weights()) {
            assert_eq!(
                before == after,
                name[..1].parse::<usize>().unwrap() < frozen,
                "{name}"
            );
        }
    }
}

#[test]
fn unknown_labels_teach_nothing() {
    let train = |unknown: f32| {
        let batches = (0..).map(|number| {
            let mut batch = random_batch(&small(), 4, number);
            (batch.known[[1, 2]], batch.targets[[1, 2]]) = (false, unknown);
            batch
        });
        weights(&trainer(&small(), 3, |_| ()).fit(batches).unwrap())
    };
    assert!(train(0.0) == train(1.0) && train(0.0) == train(f32::NAN));
}

#[test]
fn bad_settings_and_labels_are_refused_by_name() {
    let refuses = |name: &str, change: fn(&mut Settings)| {
        let mut settings = Settings::new(5);
        change(&mut settings);
        let message = message(Trainer::new(Network::new(small(), 0).unwrap(), settings));
        assert!(message.starts_with(name), "{message}");
    };
    refuses("steps", |settings| settings.steps = 0);
    refuses("accumulate", |settings| settings.accumulate = 0);
    refuses("learning_rate", |settings| {
        settings.learning_rate = f32::NAN
    });
    refuses("warm_up", |settings| settings.warm_up = 1.0);
    refuses("class_weights", |settings| {
        settings.class_weights = vec![1.0]
    });
    refuses("frozen_layers", |settings| settings.frozen_layers = 5);

    let mut batch = random_batch(&small(), 4, 0);
    (batch.known[[1, 2]], batch.targets[[1, 2]]) = (true, 2.0);
    assert!(message(trainer(&small(), 1, |_| ()).step(&[batch])).contains("(1, 2) is 2"));
}
