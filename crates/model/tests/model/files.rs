//! The model file.

use std::collections::BTreeMap;

use gridsight_model::{Extras, Model, ModelKind, Spec};
use ndarray::arr2;

use crate::{assert_refused, small};

fn bytes_of(model: &Model) -> Vec<u8> {
    let mut bytes = Vec::new();
    model.write(&mut bytes, &Extras::default()).unwrap();
    bytes
}

/// The file with its header edited.
fn edited(from: &str, to: &str) -> Vec<u8> {
    let bytes = bytes_of(&Model::seeded(small(1), 0).unwrap());
    let length = u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize;
    let (header, data) = bytes[8..].split_at(length);
    let header = str::from_utf8(header).unwrap().replace(from, to);
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

#[test]
fn a_file_restores_everything_and_any_safetensors_reader_opens_it() {
    let origin = BTreeMap::from([("from".into(), "elsewhere".into())]);
    let model = Model::seeded(small(2), 3).unwrap().with_origin(origin);
    let bytes = bytes_of(&model);
    let again = Model::from_bytes(&bytes).unwrap();
    assert_eq!(again, model);
    assert_eq!(bytes_of(&again), bytes);
    let tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    assert_eq!(tensors.tensor("stem.weight").unwrap().shape(), [2, 3, 3, 3]);
}

#[test]
fn a_checkpoint_keeps_its_extras_and_opens_as_a_model() {
    let folder = tempfile::tempdir().unwrap();
    let (path, model) =
        (folder.path().join("last.safetensors"), Model::seeded(small(2), 3).unwrap());
    let extras = Extras {
        tensors: BTreeMap::from([(
            "stem.weight".into(),
            arr2(&[[1.0, 2.0], [3.0, 4.0]]).reversed_axes().into_dyn(),
        )]),
        notes: BTreeMap::from([("epoch".into(), "4".into())]),
    };
    model.save_with_extras(&path, &extras).unwrap();
    assert_eq!(Model::open_with_extras(&path).unwrap(), (model.clone(), extras));
    assert_eq!(Model::open(&path).unwrap(), model);
    assert_eq!(&Spec::open(&path).unwrap(), model.spec());
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let bytes = edited("", "");
    for length in 0..bytes.len() {
        assert_refused(Model::from_bytes(&bytes[..length]), &format!("{length} bytes"));
    }
}

#[test]
fn foreign_newer_and_absurd_files_say_what_they_are() {
    let open = |from, to| Model::from_bytes(&edited(from, to));
    assert_refused(Model::from_bytes(b"<!DOCTYPE html><html>"), "not a whole safetensors file");
    assert_refused(open(r#""gridsight""#, r#""format""#), "no description of a network");
    assert_refused(open(r#"version\":2"#, r#"version\":3"#), "needs a newer gridsight");
    assert_refused(open(r#"width\":16"#, r#"width\":4000000000"#), "limit");
    assert_refused(open(r#"filters\":2"#, r#"filters\":500000"#), "not [2, 3, 3, 3]");
    assert_refused(open("stem.mean", "stem.other"), "layer stem has no mean");
    assert_refused(Model::open("no/such.safetensors"), "cannot read no/such.safetensors");
}

#[test]
fn no_flipped_bit_gives_another_model() {
    let origin = BTreeMap::from([("from".into(), "elsewhere".into())]);
    let model = Model::seeded(small(1), 0).unwrap().with_origin(origin);
    let mut bytes = bytes_of(&model);
    for at in 0..bytes.len() {
        let bit = 1 << (at % 8);
        bytes[at] ^= bit;
        if let Ok(opened) = Model::from_bytes(&bytes) {
            assert_eq!(opened, model, "byte {at}");
        }
        bytes[at] ^= bit;
    }
    let end = bytes.len() - 100;
    bytes[end..].fill(0);
    assert_refused(Model::from_bytes(&bytes), "damaged");
}

#[test]
fn damaged_extras_spoil_the_checkpoint_but_not_its_model() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint.safetensors");
    let tensors = BTreeMap::from([("moments".into(), arr2(&[[1.0]]).into_dyn())]);
    let model = Model::seeded(small(1), 0).unwrap();
    model.save_with_extras(&path, &Extras { tensors, ..Extras::default() }).unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(&path, bytes).unwrap();
    assert_refused(Model::open_with_extras(&path), "damaged");
    assert_eq!(Model::open(&path).unwrap(), model);
}

#[test]
fn a_models_kind_follows_its_name() {
    let kinds = [
        ("nano", ModelKind::Architecture),
        ("a.toml", ModelKind::Architecture),
        ("A.CFG", ModelKind::Darknet),
        ("v1.2.onnx", ModelKind::Onnx),
        ("best.safetensors", ModelKind::Safetensors),
    ];
    for (name, kind) in kinds {
        assert_eq!(ModelKind::of(name).unwrap(), kind);
    }
    assert_refused(ModelKind::of("a.weights"), "give the .cfg");
    assert_refused(ModelKind::of("best.pt"), "export it to ONNX");
    assert_refused(ModelKind::of("dog.JPG"), "is not a model");
}
