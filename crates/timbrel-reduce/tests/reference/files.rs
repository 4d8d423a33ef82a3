//! NumPy files, and fitted things on disk.

use std::fmt::Debug;

use ndarray::{Array2, Array3, array};
use ndarray_npy::write_npy;
use safetensors::{Dtype, SafeTensors};
use timbrel_reduce::*;

use crate::{answers, assert_projections, assert_refused, matrix};

#[test]
fn files_of_either_precision_and_order_give_the_result_of_the_array() {
    let folder = tempfile::tempdir().unwrap();
    let (path, settings) = (
        folder.path().join("rows.npy"),
        PcaSettings::new(Keep::Components(2)),
    );
    let wide = Array2::from_shape_fn((5, 9000), |(row, column)| {
        ((row * row + 1) * column % 17) as f32
    });
    let tall = wide.t().as_standard_layout().into_owned();
    for rows in [wide.view(), wide.t(), tall.view(), tall.t()] {
        let expected = settings.fit_transform(&rows).unwrap();
        write_npy(&path, &rows).unwrap();
        assert_eq!(
            settings
                .fit_transform(&NpyFile::open(&path).unwrap())
                .unwrap(),
            expected
        );
        write_npy(&path, &rows.mapv(f64::from)).unwrap();
        let (pca, projected) = settings
            .fit_transform(&NpyFile::open(&path).unwrap())
            .unwrap();
        assert_eq!(pca, expected.0);
        // Only rows of f32 are projected without being centred first, which moves a last digit.
        assert_projections(&projected, &expected.1.mapv(f64::from), 1e-6);
    }
}

fn replaced(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let start = bytes
        .windows(old.len())
        .position(|window| window == old.as_bytes())
        .unwrap();
    [&bytes[..start], new.as_bytes(), &bytes[start + old.len()..]].concat()
}

#[test]
fn big_endian_files_are_read_and_unsuitable_ones_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.npy");
    write_npy(
        &path,
        &array![[1.5_f32, -2.0]].mapv(|value| f32::from_bits(value.to_bits().swap_bytes())),
    )
    .unwrap();
    let bytes = replaced(&std::fs::read(&path).unwrap(), "<f4", ">f4");
    std::fs::write(&path, &bytes).unwrap();
    assert_eq!(
        NpyFile::open(&path)
            .unwrap()
            .block(0..1, 0..2)
            .unwrap()
            .to_f64(),
        array![[1.5, -2.0]]
    );

    std::fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
    assert_refused(NpyFile::open(&path), "need 8 bytes, but it has 7");
    std::fs::write(&path, "1,2,3\n4,5,6\n").unwrap();
    assert_refused(NpyFile::open(&path), "rows.npy: not a .npy file");
    write_npy(&path, &array![[1_i64]]).unwrap();
    assert_refused(NpyFile::open(&path), "<i8");
    write_npy(&path, &Array3::<f32>::zeros((1, 2, 3))).unwrap();
    assert_refused(NpyFile::open(&path), "[1, 2, 3]");
}

fn assert_stored<T: Stored + PartialEq + Debug>(fitted: T, kind: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fitted.safetensors");
    fitted.save(&path).unwrap();
    assert_eq!(T::load(&path).unwrap(), fitted);
    let bytes = fitted.to_bytes().unwrap();
    assert!(bytes == std::fs::read(&path).unwrap());
    // The layout is the one that safetensors itself would choose.
    let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    assert!(bytes == safetensors::serialize(tensors, header.metadata().clone()).unwrap());
    assert_refused(
        T::from_bytes(&replaced(
            &bytes,
            &format!("{kind} 1"),
            &format!("{kind} 2"),
        )),
        "version 2",
    );
    assert_refused(
        T::from_bytes(&replaced(&bytes, kind, &kind.to_uppercase())),
        "its kind is",
    );
    for kept in 0..bytes.len() {
        assert_refused(T::from_bytes(&bytes[..kept]), "cut short");
    }
    assert_refused(T::from_bytes(&[&bytes, &[0][..]].concat()), "goes on");
    // An infinite last value, in each array of floats in turn.
    let arrays_start = bytes.len() - header.data_len();
    for (name, info) in header.tensors() {
        let infinity = match info.dtype {
            Dtype::F32 => f32::INFINITY.to_le_bytes().to_vec(),
            Dtype::F64 => f64::INFINITY.to_le_bytes().to_vec(),
            _ => continue,
        };
        let (mut damaged, end) = (bytes.clone(), arrays_start + info.data_offsets.1);
        damaged[end - infinity.len()..end].copy_from_slice(&infinity);
        assert_refused(T::from_bytes(&damaged), &format!("array {name} holds"));
    }
    std::fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
    assert_refused(T::load(&path), "fitted.safetensors");
}

#[test]
fn a_type_of_the_users_is_saved_and_loaded_through_its_bytes() {
    #[derive(Debug, PartialEq)]
    struct Own(Scaler);

    impl Stored for Own {
        fn to_bytes(&self) -> Result<Vec<u8>> {
            self.0.to_bytes()
        }

        fn from_bytes(bytes: &[u8]) -> Result<Self> {
            Scaler::from_bytes(bytes).map(Self)
        }
    }

    let scaler = Scaler::standard(&array![[1.0], [2.0]]).unwrap();
    assert_stored(Own(scaler), "scaler");
}

#[test]
fn an_array_of_many_pieces_loads_whole() {
    let rows = Array2::from_shape_fn((2, 40_001), |(row, column)| (row * column) as f64);
    let scaler = Scaler::standard(&rows).unwrap();
    assert_eq!(
        Scaler::from_bytes(&scaler.to_bytes().unwrap()).unwrap(),
        scaler
    );
}

#[test]
fn fitted_things_load_as_they_were_saved() {
    let settings = PcaSettings {
        keep: Keep::Components(3),
        standardise: true,
        whiten: true,
    };
    for shape in ["tall", "wide"] {
        let rows = matrix(&answers()[shape]["rows"]);
        assert_stored(settings.fit(&rows).unwrap(), "pca");
        assert_stored(settings.fit_incremental(&rows, 4).unwrap(), "pca");
        assert_stored(Scaler::min_max(&rows).unwrap(), "scaler");
        assert_stored(Selection::top(rows.row(0), 2).unwrap(), "selection");
    }
}
