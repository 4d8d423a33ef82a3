//! The `reduce` example, as a user runs it.

mod support;

use std::path::Path;
use std::process::Command;

use ndarray::{Array2, array};
use ndarray_npy::{read_npy, write_npy};
use support::{example, fails, succeeds};

fn reduce(folder: &Path, arguments: &str) -> Command {
    let mut command = example("reduce");
    command.current_dir(folder).args(arguments.split(' '));
    command
}

#[track_caller]
fn assert_projects(folder: &Path, arguments: &str, expected: &Array2<f32>) {
    succeeds(reduce(folder, arguments).args(["--out", "out.npy"]));
    let projected: Array2<f32> = read_npy(folder.join("out.npy")).unwrap();
    assert_eq!(projected.dim(), expected.dim());
    assert!(
        (&projected - expected).abs().sum() < 1e-4,
        "{arguments}: {projected}"
    );
}

#[test]
fn arrays_and_tables_are_projected_and_the_fit_can_be_reused() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    // The components are (0.6, 0.8, 0) and (0, 0, 1).
    let rows = array![
        [13.0, 24.0, 1.0],
        [13.0, 24.0, -1.0],
        [7.0, 16.0, 1.0],
        [7.0, 16.0, -1.0]
    ];
    let expected = array![[5.0, 1.0], [5.0, -1.0], [-5.0, 1.0], [-5.0, -1.0]];
    write_npy(folder.join("in.npy"), &rows).unwrap();
    std::fs::write(
        folder.join("in.CSV"),
        "a;b;c;kind\n13;24;1,0;x\n13;24;-1;x\n7;16;1;y\n7;16;-1;y\n",
    )
    .unwrap();

    assert_projects(
        folder,
        "in.npy --components 2 --save pca --plot variance.png",
        &expected,
    );
    assert_projects(
        folder,
        "in.CSV --variance 0.99 --scatter scatter.png",
        &expected,
    );
    assert_projects(folder, "in.CSV --load pca", &expected);
    assert_projects(folder, "in.CSV --components 2 --save named", &expected);
    std::fs::write(folder.join("turned.csv"), "c,a,b\n1,13,24\n").unwrap();
    assert_projects(folder, "turned.csv --load named", &array![[5.0, 1.0]]);
    std::fs::write(folder.join("other.csv"), "a,b,d\n13,24,1\n").unwrap();
    let message = fails(&mut reduce(folder, "other.csv --load named --out out.npy"));
    assert!(message.contains("has the column \"d\""), "{message}");
    let mistyped = "other.csv --components 1 --ignore e --out out.npy";
    assert!(fails(&mut reduce(folder, mistyped)).contains("no column named \"e\""));
    assert_projects(folder, "in.npy --components 2 --batch-rows 2", &expected);
    assert_projects(
        folder,
        "in.npy --variance 0.5 --standardise",
        &(array![[1.0], [1.0], [-1.0], [-1.0]] * 2_f32.sqrt()),
    );
    assert_projects(
        folder,
        "in.npy --components 2 --whiten",
        &(expected.signum() * 0.75_f32.sqrt()),
    );
    assert!(folder.join("variance.png").exists() && folder.join("scatter.png").exists());
}

#[test]
fn failures_name_the_cause_and_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_npy(folder.join("in.npy"), &array![[1.0, 2.0], [3.0, f32::NAN]]).unwrap();
    std::fs::write(folder.join("out.npy"), "earlier").unwrap();
    for (arguments, cause) in [
        (
            "in.npy --components 1 --out out.npy",
            "in.npy: row 1, column 1",
        ),
        ("in.npy --components 3 --out out.npy", "from 1 to 2"),
        ("in.npy --components 1 --out ./in.npy", "already an input"),
        (
            "in.npy --components 1 --out no/out.npy",
            "create its folder",
        ),
        ("in.npy --out out.npy", "--components"),
        (
            "in.npy --load out.npy --whiten --out x.npy",
            "cannot be used with",
        ),
        (
            "in.npy --components 1 --ignore a --out out.npy",
            "for tables",
        ),
        ("none.npy --components 1 --out out.npy", "none.npy"),
    ] {
        let message = fails(&mut reduce(folder, arguments));
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(std::fs::read(folder.join("out.npy")).unwrap(), b"earlier");
}
