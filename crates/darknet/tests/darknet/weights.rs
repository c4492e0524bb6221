//! The layout of weights files, and files that do not fit.

use std::fs;

use gridsight_darknet::{Options, open, open_parts};
use gridsight_model::{Model, Role, transfer};

use crate::{assert_refused, cfg, counting, load};

const CURRENT: &[i32] = &[0, 2, 0, 7, 0];
/// 2 × (4 + 3) values, and the head's 6 × (1 + 2).
const NORMED: &str = "[conv] filters=2 batch_normalize=1";

fn values(model: &Model, role: Role) -> Vec<f32> {
    model.weights().get("layer0", role).unwrap().iter().copied().collect()
}

#[test]
fn both_header_widths_give_a_convolution_its_arrays_in_order() {
    for header in [CURRENT, &[0, 1, 0, 7]] {
        let model = load(&cfg(NORMED), &counting(header, 32)).unwrap();
        let roles = [Role::Shift, Role::Scale, Role::Mean, Role::Variance, Role::Weight];
        assert!(roles.iter().flat_map(|&role| values(&model, role)).eq((1..=14).map(|n| n as f32)));
    }
}

#[test]
fn a_connected_layer_stores_its_norm_last_and_may_be_transposed() {
    let text = cfg("[avg] [connected] output=2 batch_normalize=1");
    let get = |header: &[i32], role| {
        let model = load(&text, &counting(header, 32)).unwrap();
        Vec::from_iter(model.weights().get("layer1", role).unwrap().iter().copied())
    };
    assert_eq!(get(CURRENT, Role::Weight), [3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    assert_eq!(get(CURRENT, Role::Scale), [9.0, 10.0]);
    for header in [&[1001, 0, 0, 7][..], &[0, 1001, 0, 7, 0]] {
        assert_eq!(get(header, Role::Weight), [3.0, 5.0, 7.0, 4.0, 6.0, 8.0]);
    }
}

#[test]
fn a_flipped_convolution_is_transposed() {
    let model = load(&cfg("[conv] filters=2 flipped=1"), &counting(CURRENT, 26)).unwrap();
    assert_eq!(values(&model, Role::Weight), [3.0, 5.0, 7.0, 4.0, 6.0, 8.0]);
}

#[test]
fn a_lone_norm_has_a_shift_in_one_fork_and_none_in_the_other() {
    let original = load(&cfg("[batchnorm]"), &counting(CURRENT, 9 + 24)).unwrap();
    assert_eq!(
        [Role::Shift, Role::Scale].map(|role| values(&original, role)),
        [[0.0; 3], [1.0, 2.0, 3.0]]
    );
    let fork = load(&cfg("[batchnorm]"), &counting(&[0, 2, 5, 0, 0], 12 + 24)).unwrap();
    assert_eq!(
        [Role::Shift, Role::Scale].map(|role| values(&fork, role)),
        [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]
    );
}

#[test]
fn a_file_of_another_size_is_refused_with_both_sizes() {
    let refused = |bytes: &[u8], hint| {
        let sizes = format!("have {} bytes, but the cfg needs 148; {hint}", bytes.len());
        assert_refused(load(&cfg(NORMED), bytes), &sizes);
    };
    refused(&counting(CURRENT, 31), "the file is cut off");
    refused(&counting(CURRENT, 33), "the file belongs to another cfg");
    refused(&counting(CURRENT, 14), "they end after layer0, like a backbone");
    refused(b"<!DOCTYPE html>\n<html><title>Not found</title></html>", "the file holds text");
    refused(b"", "the file is cut off");
}

#[test]
fn corrupt_values_name_their_layer() {
    let mut bytes = counting(CURRENT, 32);
    bytes[144..].fill(0xff);
    assert_refused(load(&cfg(NORMED), &bytes), "layer layer1 has impossible values");
}

#[test]
fn a_backbone_loads_when_asked_for_if_it_ends_after_a_layer() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("net.cfg");
    let backbone = folder.path().join("net.conv.1");
    fs::write(&path, cfg(NORMED)).unwrap();
    fs::write(&backbone, counting(CURRENT, 14)).unwrap();
    let options = Options { weights: Some(backbone.clone()), names: None, partial: true };
    assert_eq!(values(&open(&path, &options).unwrap(), Role::Shift), [1.0, 2.0]);
    let (spec, weights) = open_parts(&path, &options).unwrap();
    assert_eq!(transfer(&weights, &spec, 0).unwrap().1.absent, ["layer1"]);

    fs::write(&backbone, counting(CURRENT, 15)).unwrap();
    assert_refused(open(&path, &options), "net.conv.1: the weights have 80 bytes");
    assert_refused(open(&path, &Options::default()), "net.weights");
}
