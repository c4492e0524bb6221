//! The built-in architectures, and those written in TOML.

use gridsight_geometry::{ImageSize, Size};
use gridsight_model::{Architecture, Op};

use crate::{assert_refused, named, names};

#[test]
fn official_networks_have_their_published_sizes() {
    let published = [
        ("yolov1", 20, 271_703_550, None),
        ("yolov1-hizhangp", 20, 93_970_430, None),
        ("yolov2", 80, 50_962_889, Some(62.938)),
        ("yolov2-tiny", 80, 11_232_057, Some(5.406)),
        ("yolov3", 80, 61_949_149, Some(140.692)),
        ("yolov3-tiny", 80, 8_852_366, Some(5.565)),
        ("yolov3-spp", 80, 62_998_749, Some(141.449)),
        ("yolov4", 80, 64_363_101, Some(128.389)),
        ("yolov4-tiny", 80, 6_056_606, Some(6.908)),
    ];
    for (name, classes, parameters, billions) in published {
        let spec = named(name, classes);
        assert_eq!(spec.graph.parameter_count(spec.input).unwrap(), parameters, "{name}");
        let flops = spec.graph.flops(spec.input).unwrap().iter().sum::<u64>() as f64 / 1e9;
        assert!(billions.is_none_or(|b: f64| (flops - b).abs() < 1e-3), "{name}: {flops}");
    }
}

#[test]
fn the_papers_network_has_24_convolutions_and_takes_any_grid() {
    let paper = named("yolov1", 20);
    let count =
        |is: fn(&Op) -> bool| paper.graph.nodes().iter().filter(|node| is(&node.op)).count();
    assert_eq!(count(|op| matches!(op, Op::Conv(_))), 24);
    assert_eq!(count(|op| matches!(op, Op::Dense { .. })), 2);
    assert_eq!(paper.graph.shapes(paper.input).unwrap().last().unwrap().values(), 7 * 7 * 30);

    let text =
        "backbone = 'yolov1'\nhead = { kind = 'cellwise', side = 9, boxes = 3, hidden = [4096] }";
    let other = Architecture::parse(text).unwrap().spec(names(4), paper.input, None).unwrap();
    assert_eq!(other.graph.shapes(paper.input).unwrap().last().unwrap().values(), 9 * 9 * 19);
}

#[test]
fn a_small_v1_head_has_a_cell_for_each_place_in_a_square_map() {
    let at = |input| Architecture::named("nano-v1").unwrap().spec(names(2), input, None);
    let spec = at(ImageSize::square(128)).unwrap();
    assert_eq!(spec.graph.outputs()[0].head, gridsight_encoding::Head::v1(4, 2, 2));
    assert_refused(at(ImageSize::new(160, 128)), "needs a square map");
}

#[test]
fn anchored_presets_run_at_other_shapes_with_fitted_anchors() {
    for name in Architecture::names().iter().filter(|name| !name.contains("v1")) {
        let architecture = Architecture::named(name).unwrap();
        let anchors =
            Vec::from_iter((1..=architecture.anchor_count()).map(|n| Size::new(n as f32, 9.0)));
        let spec = architecture.spec(names(3), ImageSize::new(160, 96), Some(&anchors)).unwrap();
        assert_eq!((spec.anchors(), architecture.stride()), (anchors, 32), "{name}");
    }
    assert_refused(Architecture::named("yolov9"), "resnet18-v3");
}

#[test]
fn every_mix_of_neck_options_builds() {
    let options = [
        "merge = 'concat'",
        "bottom_up = true",
        "spp = true",
        "passthrough = true",
        "separable = true",
        "growth = 1.5",
        "depth = 0",
        "strides = [16, 4]",
    ];
    for mix in 0..1 << options.len() {
        let chosen = options.iter().enumerate().filter(|(bit, _)| mix >> bit & 1 == 1);
        let neck = Vec::from_iter(chosen.map(|(_, option)| *option)).join("\n");
        let architecture =
            Architecture::parse(&format!("backbone = 'nano'\n[neck]\n{neck}")).unwrap();
        let levels = architecture.usual_spec().graph.levels(architecture.input()).unwrap();
        let strides = Vec::from_iter(levels.iter().map(|level| level.grid.cell().width));
        assert_eq!(
            strides,
            if neck.contains("strides") { &[4.0, 16.0][..] } else { &[8.0, 16.0, 32.0] }
        );
    }
}

#[test]
fn a_list_of_layers_goes_on_past_a_head_and_keeps_its_own_anchors() {
    let text = r#"
        backbone = "nano"
        anchors = [[90, 80], [10, 20]]
        layers = [
            { kind = "anchored_head", anchors_per_cell = 1 },
            { kind = "upsample", name = "up" },
            { kind = "concat", from = ["up", "stride16"] },
            { kind = "anchored_head", anchors_per_cell = 1 },
        ]"#;
    let architecture = Architecture::parse(text).unwrap();
    assert_eq!(architecture.anchor_count(), 0);
    let spec = architecture.spec(names(2), ImageSize::new(64, 32), Some(&[])).unwrap();
    let shapes = spec.graph.shapes(spec.input).unwrap();
    assert_eq!(shapes[shapes.len() - 2].to_string(), "224×2×4");
    assert_eq!(spec.graph.outputs()[1].head.anchors(), [Size::new(10.0, 20.0)]);
}

#[test]
fn mistakes_in_toml_are_named() {
    for (text, expected) in [
        ("bakbone = 'nano'", "unknown field `bakbone`"),
        ("backbone = 'vgg'", "resnet18"),
        ("backbone = 'nano'\n[neck]\nwidht = 3", "line 3"),
        ("backbone = 'nano'\n[neck]\nstrides = [12]", "strides must be some of"),
        ("backbone = 'nano'\nsize = 300", "try 288x288"),
        ("backbone = 'nano'\nanchors = [[1, 2]]", "takes 9 anchors"),
        ("backbone = 'nano'\n[head]\nkind = 'anchored'\nscale = 2", "unknown field `scale`"),
        (
            "backbone = 'nano'\n[head]\nkind = 'cellwise'\nshared = true\nside = 7",
            "320x320 gives 10×10",
        ),
        ("backbone = 'nano'\n[neck]\nwidth = 9000000000000", "limit"),
        ("layers = [{ kind = 'conv', filters = 4, strid = 2 }]", "unknown field `strid`"),
        ("layers = [{ kind = 'concat', form = 'input' }]", "unknown field `form`"),
        ("layers = [{ kind = 'anchored_head', anchor = 3 }]", "unknown field `anchor`"),
        ("layers = [{ kind = 'add', from = ['input', 'x'] }]", "no earlier layer is called \"x\""),
        ("layers = [{ kind = 'conv', filters = 4 }]", "no detection head"),
        ("backbone = 'nano'\nhead = { kind = 'cellwise', side = 9000000000000 }", "limit"),
        ("backbone = 'nano'\nhead = { kind = 'cellwise', boxes = 9000000000000000000 }", "limit"),
        ("", "needs a `backbone`"),
    ] {
        assert_refused(Architecture::parse(text), expected);
    }
}
