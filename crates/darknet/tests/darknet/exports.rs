//! Writing Darknet's files.

use std::fs;

use gridsight_darknet::{Export, Options, export, open, parse_cfg};
use gridsight_model::Model;

use crate::{assert_refused, cfg, counting, load};

#[test]
fn an_import_gets_its_bytes_back_even_through_a_model_file() {
    let text = cfg(
        "[conv] filters=2 batch_normalize=1 [local] filters=2 stride=4 [connected] output=2 batch_normalize=1",
    );
    for header in [&[0, 2, 0, 64_000, 1][..], &[0, 1, 0, 9]] {
        let bytes = counting(header, 14 + 12 + 16 + 18);
        let folder = tempfile::tempdir().unwrap();
        let model = load(&text, &bytes).unwrap();
        let file = folder.path().join("net.safetensors");
        model.save(&file).unwrap();
        export(&Model::open(&file).unwrap(), folder.path().join("net-1.1")).unwrap();
        assert_eq!(fs::read(folder.path().join("net-1.1.weights")).unwrap(), bytes);
        assert_eq!(open(folder.path().join("net-1.1.cfg"), &Options::default()).unwrap(), model);
    }
}

#[test]
fn nothing_is_overwritten_unasked_and_names_stay_on_their_lines() {
    let mut spec = parse_cfg(&cfg("[conv]")).unwrap().spec().clone();
    spec.classes = vec!["two\nlines".into()];
    let model = Model::seeded(spec, 0).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("net.cfg");
    let names = folder.path().join("net.names");
    fs::write(&names, "mine").unwrap();
    assert_refused(export(&model, &path), "net.names already exists");
    assert!(!path.exists());
    Export::new(&model).unwrap().replace(&path).unwrap();
    assert_eq!(fs::read_to_string(names).unwrap(), "two lines\n");
}

#[test]
fn a_layer_that_darknet_lacks_is_named() {
    let network =
        parse_cfg(&cfg("[conv] [max] stride=2 [route] layers=0 [shortcut] from=1")).unwrap();
    let model = Model::seeded(network.spec().clone(), 0).unwrap();
    assert_refused(Export::new(&model), "Darknet cannot express layer layer3");
}
