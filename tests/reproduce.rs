//! The `reproduce` example, on synthesised trees in each corpus's layout and on a stand-in.

mod support;

use std::collections::BTreeMap;
use std::f32::consts::TAU;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ndarray::Array2;
use serde_json::Value;
use support::{example, fails, real_data, succeeds};
use tempfile::TempDir;

const RATE_HZ: u32 = 16_000;
const ARTISTS: usize = 10;
const MEDLEYDB: [(&str, &str); 10] = [
    ("bass", "electric bass"),
    ("drums", "drum set"),
    ("guitars", "acoustic guitar"),
    ("piano", "piano"),
    ("strings", "violin"),
    ("vocals", "male singer"),
    ("woodwinds", "flute"),
    ("synth", "synthesizer"),
    ("brass", "trumpet"),
    ("organ", "electronic organ"),
];
const IRMAS: [&str; 11] = [
    "cel", "cla", "flu", "gac", "gel", "org", "pia", "sax", "tru", "vio", "voi",
];

fn write(path: PathBuf, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// A class is a pitch, which each artist plays a little sharper and louder than the one before.
fn write_tone(path: PathBuf, class: usize, artist: usize) {
    let hz = 150.0 * 1.35_f32.powi(class as i32) * (1.0 + 0.002 * artist as f32);
    let sample =
        |(_, n)| (0.2 + 0.01 * artist as f32) * (TAU * hz * n as f32 / RATE_HZ as f32).sin();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let samples = Array2::from_shape_fn((1, RATE_HZ as usize), sample);
    timbrel_audio::write_wav(path, samples.view(), RATE_HZ, Default::default()).unwrap();
}

/// A folder with `data` in it, and room for results and a cache.
struct Bench(TempDir);

impl Bench {
    fn with(add_artist: impl Fn(&Path, usize)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        (0..ARTISTS).for_each(|artist| add_artist(&folder.path().join("data"), artist));
        Self(folder)
    }

    fn musdb18() -> Self {
        Self::with(|root, artist| {
            for (class, name) in ["vocals", "drums", "bass", "other"].into_iter().enumerate() {
                write_tone(
                    root.join(format!("train/Artist {artist} - Song {artist}/{name}.wav")),
                    2 * class,
                    artist,
                );
            }
        })
    }

    fn medleydb() -> Self {
        Self::with(|root, artist| {
            let song = format!("Artist{artist}_Song{artist}");
            let mut yaml = format!("artist: Artist{artist}\nhas_bleed: 'no'\nstems:\n");
            for (class, (_, instrument)) in MEDLEYDB.into_iter().enumerate() {
                let file = format!("{song}_STEM_{:02}.wav", class + 1);
                yaml += &format!(
                    "  S{:02}:\n    filename: {file}\n    instrument: {instrument}\n",
                    class + 1
                );
                write_tone(
                    root.join(format!("{song}/{song}_STEMS/{file}")),
                    class,
                    artist,
                );
            }
            write(root.join(format!("{song}/{song}_METADATA.yaml")), &yaml);
        })
    }

    /// Each test clip also lists the voice, which does not play in it.
    fn irmas() -> Self {
        Self::with(|root, artist| {
            for (class, name) in IRMAS.into_iter().enumerate() {
                write_tone(
                    root.join(format!(
                        "IRMAS-TrainingData/{name}/[{name}][cla]{class:02}{artist:02}__1.wav"
                    )),
                    class,
                    artist,
                );
                if artist < 2 {
                    let clip = root.join(format!(
                        "IRMAS-TestingData-Part1/Part1/Title {name}-{artist}.wav"
                    ));
                    write(clip.with_extension("txt"), &format!("{name}\t\nvoi\t\n"));
                    write_tone(clip, class, artist + 3);
                }
            }
        })
    }

    fn stand_in() -> Self {
        Self::with(|root, artist| {
            for (class, name) in MEDLEYDB
                .map(|(name, _)| name)
                .into_iter()
                .chain(["nonmusic"])
                .enumerate()
            {
                write_tone(
                    root.join(format!("{name}/player {artist}/take.wav")),
                    class,
                    artist,
                );
            }
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command_on(&self, data: &Path, arguments: &str) -> Command {
        let mut command = example("reproduce");
        command.args(arguments.split(' ')).arg("--data").arg(data);
        command
            .arg("--out")
            .arg(self.path("out"))
            .arg("--cache")
            .arg(self.path("cache"));
        command
    }

    fn command(&self, arguments: &str) -> Command {
        self.command_on(&self.path("data"), arguments)
    }

    fn result(&self) -> Value {
        serde_json::from_slice(&fs::read(self.path("out/result.json")).unwrap()).unwrap()
    }

    fn run(&self, arguments: &str) -> Value {
        succeeds(&mut self.command(&format!("{arguments} --quick --seconds 0.5")));
        self.result()
    }
}

fn cells(result: &Value) -> &[Value] {
    result["cells"].as_array().unwrap()
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|number| number.as_f64().unwrap())
        .collect()
}

fn margins(result: &Value) -> impl Iterator<Item = f64> {
    cells(result)
        .iter()
        .map(|cell| cell["ours"].as_f64().unwrap() - cell["chance"].as_f64().unwrap())
}

fn experiments() -> Vec<String> {
    let list = succeeds(example("reproduce").arg("--list"));
    list.lines()
        .map(|line| line.split(' ').next().unwrap().to_owned())
        .collect()
}

/// The measures of each experiment and cell.
fn published() -> BTreeMap<(String, String), BTreeMap<String, Vec<f64>>> {
    let mut cells = BTreeMap::<_, BTreeMap<_, _>>::new();
    for row in csv::Reader::from_reader(&include_bytes!("../examples/reproduce/published.csv")[..])
        .records()
    {
        let row = row.unwrap();
        let values = row[3]
            .split(' ')
            .map(|value| value.parse().unwrap())
            .collect();
        let measures = cells
            .entry((row[0].to_owned(), row[1].to_owned()))
            .or_default();
        assert!(
            measures.insert(row[2].to_owned(), values).is_none(),
            "{row:?} is there twice"
        );
    }
    cells
}

/// Every class has as many test clips as the next, so a mistyped figure breaks one of these sums.
#[test]
fn the_published_figures_agree_with_one_another() {
    let mut at_odds = Vec::new();
    for ((experiment, cell), measures) in published() {
        let Some(recalls) = measures.get("recall") else {
            continue;
        };
        if (recalls.iter().sum::<f64>() / recalls.len() as f64 - measures["accuracy"][0]).abs()
            > 2e-4
        {
            at_odds.push(format!("{experiment}: {cell}"));
        }
        for (class, f1) in measures.get("f1").into_iter().flatten().enumerate() {
            let harmonic_mean =
                2.0 / (measures["precision"][class].recip() + recalls[class].recip());
            assert!(
                (harmonic_mean - f1).abs() < 2e-4,
                "{experiment}, {cell}, class {class}"
            );
        }
    }
    // These two columns do not add up in the thesis itself.
    assert_eq!(
        at_odds,
        [
            "medleydb-fused-sigmoid: mel + dB-MFCC, 18 classes",
            "medleydb-fused-softmax: mel + dB-MFCC + CQT, 18 classes"
        ]
    );
}

/// Runs each experiment whose name has this start, and finds all its published figures in the result.
fn run_each(bench: &Bench, start: &str, options: &str) {
    for name in experiments()
        .into_iter()
        .filter(|name| name.starts_with(start))
    {
        let result = bench.run(&format!("{name} --per-class 10 --epochs 1{options}"));
        assert_eq!(result["data"]["stand_in"], false, "{name}");
        assert_eq!(
            result["procedure"],
            if options.contains("paper") {
                "published"
            } else {
                "corrected"
            }
        );
        for ((_, cell), measures) in published()
            .into_iter()
            .filter(|((experiment, _), _)| *experiment == name)
        {
            let ours = cells(&result).iter().find(|ours| ours["name"] == cell);
            let ours = ours.unwrap_or_else(|| panic!("{name} has no cell {cell}"));
            assert_eq!(ours["published"], measures["accuracy"][0]);
            for (measure, list) in [("recall", "classes"), ("nodes", "node_accuracies")] {
                let length = ours["runs"][0][list].as_array().unwrap().len();
                assert!(
                    measures
                        .get(measure)
                        .is_none_or(|values| values.len() == length),
                    "{name}, {cell}, {measure}"
                );
            }
        }
    }
}

#[test]
fn every_published_figure_belongs_to_a_listed_experiment() {
    let mut names = Vec::from_iter(published().into_keys().map(|(experiment, _)| experiment));
    names.dedup();
    let mut listed = experiments();
    listed.retain(|name| name != "questions");
    listed.sort();
    assert_eq!((listed.len(), listed), (16, names));
}

#[test]
fn musdb18_runs_from_its_own_layout() {
    let bench = Bench::musdb18();
    run_each(&bench, "musdb18", "");
    run_each(&bench, "musdb18-dense", " --paper");

    let result = bench.run("musdb18-hierarchies --per-class 40 --epochs 30");
    assert!(
        margins(&result).all(|margin| margin > 0.6),
        "{:?}",
        Vec::from_iter(margins(&result))
    );
    let run = &cells(&result)[2]["runs"][0];
    assert_eq!(run["classes"][3]["name"], "vocals+drums");
    assert_eq!(
        run["clips"],
        serde_json::json!({ "train": 7 * 28, "validation": 7 * 4, "test": 7 * 8 })
    );
    let confusion = Vec::from_iter(run["confusion"].as_array().unwrap().iter().map(numbers));
    assert_eq!(
        run["accuracy"],
        (0..7).map(|class| confusion[class][class]).sum::<f64>() / 56.0
    );
    // The root is right when a clip stays among the three pure classes, or among the mixtures.
    let stays = |row: usize| {
        confusion[row][if row < 3 { 0..3 } else { 3..7 }]
            .iter()
            .sum::<f64>()
    };
    assert_eq!(
        run["node_accuracies"][0],
        (0..7).map(stays).sum::<f64>() / 56.0
    );
    let table = fs::read_to_string(bench.path("out/table.md")).unwrap();
    assert!(
        table.contains("73.40") && table.contains("0.9492") && table.contains("A quick run"),
        "{table}"
    );
    assert!(
        bench
            .path("out/confusion/musdb18-hierarchies-model-2.png")
            .is_file()
    );
}

#[test]
fn without_quick_the_networks_and_the_rate_are_the_papers() {
    let bench = Bench::musdb18();
    succeeds(&mut bench.command("musdb18-combinations --seconds 0.5 --epochs 1"));
    let result = bench.result();
    let run = &cells(&result)[0]["runs"][0];
    assert_eq!(run["dataset"]["rate_hz"], 44_100);
    assert_eq!(run["model"]["layers"][0]["dense"], 512);
    assert_eq!(run["clips"]["test"], 15 * 2);
}

#[test]
fn medleydb_runs_from_its_own_layout() {
    let bench = Bench::medleydb();
    run_each(&bench, "medleydb", "");
    run_each(&bench, "medleydb-noise", " --paper");
    let noisy = cells(&bench.result())[12]["runs"][0]["dataset"].clone();
    assert_eq!(noisy["split_by"], "excerpt");
    assert_eq!(noisy["noise"], true);
    run_each(&bench, "medleydb-dense", " --paper");
    let result = bench.result();
    assert_eq!(cells(&result)[1]["runs"][0]["dataset"]["split_by"], "clip");
    assert_eq!(cells(&result)[1]["runs"][0]["model"]["loss"], "hamming");
}

#[test]
fn irmas_runs_from_its_own_layout() {
    let bench = Bench::irmas();
    run_each(&bench, "irmas", "");
    let result = bench.run("irmas-svm --paper --per-class 10");
    let searched = &cells(&result)[0];
    // The voice is among every test clip's labels, but only the played class is ever found.
    assert_eq!(
        (&searched["ours"], &searched["chance"]),
        (&1.0.into(), &1.0.into())
    );
    assert_eq!(searched["runs"][0]["classes"][10]["recall"], 2.0 / 22.0);
}

#[test]
fn a_stand_in_says_so_and_shuffled_labels_fall_to_chance() {
    let bench = Bench::stand_in();
    assert!(fails(&mut bench.command("irmas-shallow")).contains("only with --quick"));
    let options = "irmas-shallow --per-class 40 --epochs 60 --seeds 3";
    let printed = succeeds(&mut bench.command(&format!("{options} --quick --seconds 0.5")));
    assert!(
        printed.contains("stand-in for IRMAS, so this is not a reproduction"),
        "{printed}"
    );
    let result = bench.result();
    assert_eq!(
        (&result["data"]["stand_in"], &result["data"]["recordings"]),
        (&true.into(), &(10 * ARTISTS).into())
    );
    assert!(margins(&result).any(|margin| margin > 0.7));
    let shuffled = bench.run(&format!("{options} --shuffle-labels"));
    assert!((margins(&shuffled).sum::<f64>() / 6.0).abs() < 0.08);

    let result = bench.run("musdb18-combinations --per-class 10 --epochs 1");
    assert_eq!(cells(&result)[0]["runs"][0]["classes"][3]["name"], "other");
    assert_eq!(cells(&result)[0]["chance"], 1.0 / 15.0);
    let table = fs::read_to_string(bench.path("out/table.md")).unwrap();
    assert!(
        table.contains("published 70.11%") && table.contains("0.4138"),
        "{table}"
    );
    let result = bench.run("questions --per-class 10 --epochs 1");
    let accuracy = |name: &Value| {
        cells(&result)
            .iter()
            .find(|cell| cell["name"] == *name)
            .unwrap()["ours"]
            .as_f64()
            .unwrap()
    };
    for comparison in result["comparisons"].as_array().unwrap() {
        assert_eq!(
            comparison["mean"],
            accuracy(&comparison["cell"]) - accuracy(&comparison["against"])
        );
    }

    fs::remove_dir_all(bench.path("data/piano")).unwrap();
    assert!(
        fails(&mut bench.command("medleydb-cnn --quick")).contains("a folder for each of piano")
    );
}

#[test]
fn a_run_resumes_by_cell_but_never_with_other_audio() {
    let bench = Bench::musdb18();
    let kept_cells = || {
        let output = bench
            .command("musdb18-hierarchies --quick --seconds 0.5 --per-class 10 --epochs 2")
            .output()
            .unwrap();
        let messages = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.success()
                && messages.find("estimate").unwrap() < messages.find("[1/3]").unwrap(),
            "{messages}"
        );
        messages.matches("from an earlier run").count()
    };
    let confusions = || {
        Vec::from_iter(
            cells(&bench.result())
                .iter()
                .map(|cell| cell["runs"][0]["confusion"].clone()),
        )
    };
    let files = |folder| {
        Vec::from_iter(
            fs::read_dir(bench.path(folder))
                .unwrap()
                .map(|entry| entry.unwrap().path()),
        )
    };
    assert_eq!(kept_cells(), 0);
    let (first, features) = (confusions(), files("cache/features").len());
    fs::write(&files("out/cells")[0], "{\"cut").unwrap();
    fs::write(&files("cache/features")[0], "cut").unwrap();
    assert_eq!((kept_cells(), confusions()), (2, first));
    let seconds = bench.result()["seconds"].clone();
    assert_eq!(kept_cells(), 3);
    assert_eq!(
        bench.result()["seconds"],
        seconds,
        "the earlier time is lost"
    );
    let one = bench.run("musdb18-hierarchies --per-class 10 --epochs 2 --cell flat");
    assert_eq!(
        (cells(&one).len(), &cells(&one)[0]["name"]),
        (1, &"flat".into())
    );

    bench.run("musdb18-dense --per-class 10 --epochs 1");
    assert_eq!(
        files("cache/features").len(),
        features,
        "another experiment computed them again"
    );
    for name in ["vocals", "drums", "bass"] {
        write_tone(
            bench.path(&format!("data/train/Artist 3 - Song 3/{name}.wav")),
            9,
            3,
        );
    }
    assert_eq!(kept_cells(), 0);
}

#[test]
fn mistakes_are_named() {
    let bench = Bench::with(|_, _| {});
    for (arguments, words) in [
        ("musdb", "musdb18-dense"),
        ("musdb18-dense --quick", "data"),
        ("musdb18-cnn --cell melon", "dB-MFCC"),
        ("questions --paper", "leave out --paper"),
        ("irmas-svm --seconds NaN", "from 0.5 to 300"),
    ] {
        let message = fails(&mut bench.command(arguments));
        assert!(message.contains(words), "{arguments}: {message}");
    }
    assert!(!bench.path("out").exists());
}

#[test]
#[ignore = "needs TIMBREL_DATA"]
fn real_recordings_clear_chance_unless_the_labels_are_shuffled() {
    let bench = Bench::with(|_, _| {});
    let best = |options: &str| {
        succeeds(&mut bench.command_on(
            &real_data("train"),
            &format!("musdb18-hierarchies --quick{options}"),
        ));
        margins(&bench.result()).fold(f64::MIN, f64::max)
    };
    assert!(best("") > 0.1);
    assert!(best(" --shuffle-labels") < 0.08);
}
