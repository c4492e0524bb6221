//! Cfg and names files as people have them.

use std::fs;

use gridsight_darknet::{open_spec, parse_cfg};
use gridsight_geometry::{Overlap, ResizeMode, Size};
use gridsight_model::Activation;

use crate::{HEAD, NET, assert_refused, cfg, lines};

#[test]
fn other_line_ends_encodings_and_spacing_give_the_same_network() {
    let folder = tempfile::tempdir().unwrap();
    let open = |text: &dyn Fn(&str) -> Vec<u8>| {
        fs::write(folder.path().join("a.cfg"), text(&cfg("[conv] filters=4 size=3 pad=1")))
            .unwrap();
        fs::write(folder.path().join("a.names"), text("sea lion\n")).unwrap();
        open_spec(folder.path().join("a.cfg"), None).unwrap()
    };
    let clean = open(&|text| text.into());
    assert_eq!(clean.classes, ["sea lion"]);
    for ending in ["\r\n", "\r", " \t\n\n"] {
        assert_eq!(open(&|text| text.replace('\n', ending).into()), clean);
    }
    assert_eq!(open(&|text| text.replace('=', "\t= ").replace(',', " , ").into()), clean);
    assert_eq!(open(&|text| format!("\u{feff}{text}").into()), clean);
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(
            open(&|text| format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()),
            clean
        );
    }
}

#[test]
fn defaults_and_the_last_heads_suppression_are_darknets() {
    let plain = parse_cfg(&cfg("[conv] [max] stride=2")).unwrap().spec().clone();
    assert_eq!(plain.graph.nodes()[1].activation, Activation::Logistic);
    assert_eq!(plain.graph.shapes(plain.input).unwrap()[2].to_string(), "1×2×4");
    assert_eq!((plain.resize, plain.overlap), (ResizeMode::Stretch, Overlap::Iou));

    let text = format!(
        "{NET} letter_box=1 {HEAD} nms_kind=greedynms [route] layers=0 {HEAD} nms_kind=diounms beta_nms=.7"
    );
    let spec = parse_cfg(&lines(&text)).unwrap().spec().clone();
    assert_eq!(
        (spec.resize, spec.overlap),
        (ResizeMode::Letterbox, Overlap::DistanceIou { exponent: 0.7 })
    );
}

#[test]
fn region_anchors_go_from_cells_to_pixels() {
    let text =
        format!("{NET} [conv] filters=6 stride_x=4 stride_y=2 [region] classes=1 anchors=1.5,2");
    let network = parse_cfg(&lines(&text)).unwrap();
    assert_eq!(network.spec().anchors(), [Size::new(6.0, 4.0)]);
}

#[test]
fn what_would_change_the_output_and_is_not_supported_is_named_with_its_line() {
    for (layers, expected) in [
        ("[lstm]", "line 5: [lstm] is not supported"),
        ("[conv] filters=2 antialiasing=1", "line 7: [conv] antialiasing"),
        ("[conv] share_index=0", "line 6: [conv] share_index"),
        ("[conv] activation=gelu", "line 6: [conv] activation must be one of"),
        ("[maxpool] maxpool_depth=1", "line 6: [maxpool] maxpool_depth"),
        ("[conv] [shortcut] from=-1 weights_type=per_channel", "line 8: [shortcut] weights_type"),
        ("[upsample] stride=-2", "line 6: [upsample] stride must be a whole number"),
        ("[conv] size=3 dilation=2", "line 7: [conv] dilation needs"),
        ("[conv] filters=many", "line 6: [conv] filters must be a whole number"),
        ("[conv] filters", "line 6: expected key=value"),
        ("[route] layers=3", "line 6: [route] reads layer 3"),
        (
            "[conv] [conv] stride=2 [route] layers=0,1",
            "line 8: [route] cannot join 1×4×8 and 1×2×4",
        ),
        ("[conv] filters=6 [region] tree=9k.tree", "line 8: [region] tree"),
        ("[conv] filters=6 [yolo] mask=1 anchors=1,1", "line 8: [yolo] mask lists anchor 1"),
        (
            "[conv] filters=12 [yolo] num=2 anchors=1,1,2",
            "line 9: [yolo] anchors must be 4 numbers",
        ),
    ] {
        assert_refused(parse_cfg(&cfg(layers)), expected);
    }
    assert!(parse_cfg(&cfg("[conv] antialiasing=0 stopbackward=1 remark=x")).is_ok());
    assert_refused(parse_cfg("<!DOCTYPE html>"), "line 1: expected [net]");
    assert_refused(parse_cfg(&lines(&format!("{NET} [conv]"))), "no [yolo]");
}

#[test]
fn filters_that_do_not_fit_the_classes_get_the_right_number() {
    let text = cfg("[conv] filters=255 [yolo] classes=2 num=3 anchors=1,1,2,2,3,3");
    assert_refused(parse_cfg(&text), "needs filters=21 in the layer before it, not 255");
}

#[test]
fn absurd_sizes_are_refused_at_a_limit() {
    assert_refused(parse_cfg(&cfg("[conv]").replace("width=8", "width=2000000000")), "limit");
    for layers in [
        "[conv] filters=2000000000",
        "[conv] size=2000000000 pad=1",
        "[upsample] stride=255 [upsample] stride=255 [upsample] stride=255",
        "[connected] output=1000000 [connected] output=1000000",
        "[yolo] num=2000000000",
        &"[avg] ".repeat(5000),
    ] {
        assert_refused(parse_cfg(&cfg(layers)), "limit");
    }
}

#[test]
fn names_come_from_the_one_file_that_fits_or_else_are_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let add = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        open_spec(folder.path().join("net.cfg"), None).unwrap().classes
    };
    assert_eq!(add("net.cfg", &cfg("[conv]")), ["0"]);
    assert_eq!(add("two.names", "a\nb\n"), ["0"]);
    assert_eq!(add("one.names", "cat\n"), ["cat"]);
    assert_eq!(add("other.names", "dog\n"), ["0"]);
    assert_eq!(add("net.names", "own\n"), ["own"]);
    let asked = open_spec(folder.path().join("net.cfg"), Some(&folder.path().join("two.names")));
    assert_refused(asked, "two.names: the network has 1 classes, but 2 are named");
    fs::write(folder.path().join("net.names"), "too\nmany\n").unwrap();
    assert_refused(open_spec(folder.path().join("net.cfg"), None), "net.names: the network has 1");
}
