//! What does not fit is refused, and no file can do harm.

use std::fs;
use std::path::Path;

use gridsight_onnx::{Error, Options, from_bytes};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::answers::onnx_files;
use crate::fixture;

fn refusal(path: &Path) -> String {
    gridsight_onnx::open(path, &Options::default()).unwrap_err().to_string()
}

#[test]
fn other_kinds_of_model_are_refused_by_node_and_operator() {
    for (name, expected_operator, words) in [
        ("masks", "Conv", "mask, pose and rotated-box"),
        ("shifted-boxes", "Conv", "does not decode its output as any YOLO head"),
        ("transformer", "LayerNormalization", "not supported"),
        ("quantised", "DynamicQuantizeLinear", "quantised"),
    ] {
        let bytes = fs::read(fixture(&format!("refused/{name}.onnx"))).unwrap();
        let error = from_bytes(bytes, &Options::default()).unwrap_err();
        let Error::Node { node, operator, problem } = &error else { panic!("{name}: {error}") };
        assert!(!node.is_empty() && problem.contains(words), "{name}: {error}");
        assert_eq!(operator, expected_operator, "{name}: {error}");
    }
}

#[test]
fn external_data_is_read_only_from_the_models_own_folder() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("inner/model.onnx");
    let outside = folder.path().join("ghts.data");
    fs::create_dir(folder.path().join("inner")).unwrap();
    fs::copy(fixture("detectors/weights.data"), &outside).unwrap();
    let bytes = fs::read(fixture("detectors/end-to-end.onnx")).unwrap();
    let in_memory = from_bytes(bytes.clone(), &Options::default()).unwrap_err();
    assert!(in_memory.to_string().contains("must be opened by its path"), "{in_memory}");

    // A name of the same length leaves the file's framing as it is.
    let mut climbing = bytes.clone();
    while let Some(at) = climbing.windows(12).position(|text| text == b"weights.data") {
        climbing[at..at + 3].copy_from_slice(b"../");
    }
    fs::write(&path, climbing).unwrap();
    assert!(refusal(&path).contains("outside the model's folder"), "{}", refusal(&path));

    fs::write(&path, bytes).unwrap();
    let beside = path.with_file_name("weights.data");
    assert!(refusal(&path).contains("weights.data"), "{}", refusal(&path));
    fs::write(&beside, "short").unwrap();
    assert!(refusal(&path).contains("shorter than it says"), "{}", refusal(&path));
    #[cfg(unix)]
    {
        fs::remove_file(&beside).unwrap();
        std::os::unix::fs::symlink(outside, beside).unwrap();
        assert!(refusal(&path).contains("outside the model's folder"), "{}", refusal(&path));
    }
}

#[test]
fn a_cut_file_is_an_error_and_a_changed_byte_never_panics() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for file in onnx_files(&fixture("detectors")) {
        let bytes = fs::read(file).unwrap();
        from_bytes(bytes[..bytes.len() / 2].into(), &Options::default()).unwrap_err();
        for _ in 0..30 {
            let mut changed = bytes.clone();
            changed[random.random_range(0..bytes.len())] ^= 1 << random.random_range(0..8);
            if let Ok(import) = from_bytes(changed, &Options::default()) {
                import.model.spec().validate().unwrap();
            }
        }
    }
}
