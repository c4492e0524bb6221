//! The published cfgs and weights.

use std::fs;

use gridsight_darknet::{Export, Options, open, open_parts, open_spec, parse_cfg};
use gridsight_model::{Architecture, transfer};
use gridsight_testing::reference;

use crate::{assert_refused, counting, load};

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn built_in_architectures_equal_their_cfgs() {
    for name in ["v2", "v2-tiny", "v3", "v3-tiny", "v3-spp", "v4", "v4-tiny"] {
        let imported = open_spec(reference(&format!("models/cfg/yolo{name}.cfg")), None).unwrap();
        let architecture = Architecture::named(&format!("yolo{name}")).unwrap();
        let built =
            architecture.spec(imported.classes.clone(), architecture.input(), None).unwrap();
        for (ours, theirs) in built.graph.nodes().iter().zip(imported.graph.nodes()) {
            assert_eq!(ours, theirs, "{name}");
        }
        assert_eq!(built, imported, "{name}");
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn cfgs_need_the_parameters_and_bytes_of_the_published_weights() {
    let narrow = &[0, 1, 0, 0][..];
    let wide = &[0, 2, 0, 0, 0][..];
    for (name, parameters, header, bytes) in [
        ("v1", 197_301_875, narrow, 789_312_988),
        ("v2", 50_962_889, narrow, 203_934_260),
        ("v2-voc", 50_655_389, narrow, 202_704_260),
        ("v2-tiny", 11_232_057, wide, 44_948_600),
        ("v3", 61_949_149, wide, 248_007_048),
        ("v3-tiny", 8_852_366, wide, 35_434_956),
        ("v3-spp", 62_998_749, wide, 252_209_544),
        ("v4", 64_363_101, wide, 257_717_640),
        ("v4-tiny", 6_056_606, wide, 24_251_276),
    ] {
        let text = fs::read_to_string(reference(&format!("models/cfg/yolo{name}.cfg"))).unwrap();
        let spec = parse_cfg(&text).unwrap().spec().clone();
        assert_eq!(spec.graph.parameter_count(spec.input).unwrap(), parameters, "{name}");
        assert_refused(load(&text, &counting(header, 1)), &format!("needs {bytes};"));
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn real_models_are_exported_byte_for_byte() {
    for stem in [
        "models/yolo-fastest/yolo-fastest-1.1",
        "models/yolo-fastest/yolo-fastest-1.1-xl",
        "models/mobilenetv2-nano/MobileNetV2-YOLOv3-Nano-coco",
        "golden/darknet/v1",
        "golden/darknet/v2",
        "golden/darknet/v3",
        "golden/darknet/v4",
    ] {
        let model = open(reference(&format!("{stem}.cfg")), &Options::default()).unwrap();
        let export = Export::new(&model).unwrap();
        let mut bytes = Vec::new();
        export.write_weights(&mut bytes).unwrap();
        assert!(bytes == fs::read(reference(&format!("{stem}.weights"))).unwrap(), "{stem}");
        let again = load(export.cfg(), &bytes).unwrap();
        assert_eq!(again.graph().outputs(), model.graph().outputs(), "{stem}");
        for (new, old) in again.graph().nodes().iter().zip(model.graph().nodes()) {
            assert_eq!(
                (new.op, &new.inputs, new.activation),
                (old.op, &old.inputs, old.activation)
            );
        }
        assert_eq!(again.spec().overlap, model.spec().overlap);
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn a_real_backbone_gives_its_layers_to_new_classes() {
    let weights = Some(reference("models/mobilenetv2-nano/MobileNetV2-Nano.57"));
    let cfg = reference("models/mobilenetv2-nano/MobileNetV2-YOLOv3-Nano-coco.cfg");
    let (spec, weights) =
        open_parts(cfg, &Options { weights, names: None, partial: true }).unwrap();
    let spec = spec.reheaded(vec!["cell".into()], spec.input, None).unwrap();
    let (_, report) = transfer(&weights, &spec, 0).unwrap();
    let number = |name: &String| name["layer".len()..].parse::<usize>().unwrap();
    assert!(report.kept.len() > 40 && report.kept.iter().all(|name| number(name) < 57));
    assert!(report.reshaped.is_empty() && report.absent.iter().all(|name| number(name) >= 57));
}
