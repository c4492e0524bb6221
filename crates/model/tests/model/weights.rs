//! Seeding, checking, folding and transferring weights.

use gridsight_encoding::decode;
use gridsight_geometry::Size;
use gridsight_model::{Architecture, Model, Role, Weights, transfer};
use ndarray::{ArrayD, arr1};

use crate::{assert_refused, named, names, small};

#[test]
fn a_seed_decides_the_weights() {
    let seeded = |seed| Model::seeded(small(2), seed).unwrap();
    assert_eq!(seeded(1), seeded(1));
    assert_ne!(seeded(1), seeded(2));
}

#[test]
fn heads_start_with_faint_boxes_in_the_middle_of_their_cells() {
    for head in ["'anchored'", "'cellwise'", "'cellwise'\nshared = true"] {
        let text =
            format!("backbone = 'nano'\nsize = 224\nneck.strides = [32]\n[head]\nkind = {head}");
        let architecture = Architecture::parse(&text).unwrap();
        let spec = architecture.spec(names(3), architecture.input(), None).unwrap();
        let (model, level) =
            (Model::seeded(spec.clone(), 0).unwrap(), &spec.graph.levels(spec.input).unwrap()[0]);
        let bias = |name: &str| {
            model.weights().get(name, Role::Bias).map(|b| Vec::from_iter(b.iter().copied()))
        };
        let blocks = || {
            ["classes", "confidences", "boxes"]
                .map(|block| bias(&format!("head32.{block}")).unwrap().repeat(49))
        };
        let by_channel = bias("head32").unwrap_or_else(|| blocks().concat());
        let raw =
            ndarray::Array3::from_shape_fn(level.head.output_shape(level.grid), |(channel, ..)| {
                by_channel[channel]
            });
        let mut found = Vec::new();
        decode(&level.head, spec.input, raw.view(), 0.0, &mut found).unwrap();
        assert_eq!(found.len(), 49 * level.head.boxes_per_cell() * 3);
        for detection in found {
            assert!((1e-4..0.01).contains(&detection.score), "{head}: {detection:?}");
            assert!((30.0..200.0).contains(&detection.rect.size().width), "{head}: {detection:?}");
            assert!(detection.rect.center().iter().all(|at| (at % 32.0 - 16.0).abs() < 1e-3));
        }
    }
}

#[test]
fn weights_that_do_not_fit_are_refused_by_name() {
    let with = |role, tensor: ArrayD<f32>| {
        let (spec, mut weights) = Model::seeded(small(1), 0).unwrap().into_parts();
        weights.insert("stem", role, tensor);
        Model::new(spec, weights)
    };
    assert_refused(Model::new(small(1), Weights::new()), "layer stem has no weight");
    assert_refused(with(Role::Mean, arr1(&[0.0]).into_dyn()), "mean of shape [2], not [1]");
    assert_refused(with(Role::Scale, arr1(&[1.0, f32::NAN]).into_dyn()), "corrupt");
    assert_refused(with(Role::Variance, arr1(&[1.0, -1.0]).into_dyn()), "corrupt");
}

#[test]
fn folding_gives_the_worked_numbers_and_drops_dropout() {
    let (spec, mut weights) = Model::seeded(small(1), 0).unwrap().into_parts();
    weights.insert("stem", Role::Weight, ArrayD::from_elem(vec![2, 3, 3, 3], 0.5));
    let norm = [
        (Role::Scale, [4.0, -1.0]),
        (Role::Shift, [1.0, 0.0]),
        (Role::Mean, [3.0, 2.0]),
        (Role::Variance, [3.99999, 0.00009]),
    ];
    for (role, values) in norm {
        weights.insert("stem", role, arr1(&values).into_dyn());
    }
    let model = Model::new(spec, weights).unwrap();
    let (weight, bias) = model.folded_node("stem").unwrap();
    let found = [weight[[0, 0, 0, 0]], weight[[1, 2, 2, 2]], bias[0], bias[1]];
    assert!(
        found.iter().zip([1.0, -50.0, -5.0, 200.0]).all(|(a, b)| (a / b - 1.0).abs() < 1e-6),
        "{found:?}"
    );

    let folded = model.folded();
    assert_eq!(folded.weights().get("stem", Role::Bias), Some(&bias));
    assert!(folded.graph().nodes().iter().map(|node| &node.name).eq(["input", "stem", "head"]));
    assert_eq!(folded.graph().outputs()[0].node, 2);
    assert_eq!(Model::new(folded.spec().clone(), folded.weights().clone()).unwrap(), folded);
}

#[test]
fn transfer_keeps_what_fits_and_names_the_rest() {
    let source = Model::seeded(small(1), 1).unwrap();
    let (model, report) = transfer(source.weights(), &small(3), 2).unwrap();
    assert_eq!(report.to_string(), "kept the weights of 1 of 2 layers; of another shape: head");
    assert_eq!(
        model.weights().get("stem", Role::Weight),
        source.weights().get("stem", Role::Weight)
    );
    let (fresh, report) = transfer(&Weights::new(), &small(3), 2).unwrap();
    assert_eq!(report.absent, ["stem", "head"]);
    assert_eq!(fresh, Model::seeded(small(3), 2).unwrap());
}

#[test]
fn reheading_equals_building_anew_and_gives_small_anchors_to_fine_grids() {
    for name in Architecture::names() {
        let spec = named(&name, 7);
        assert_eq!(
            Architecture::from(spec.clone()).spec(names(2), spec.input, None).unwrap(),
            named(&name, 2),
            "{name}"
        );
    }
    let (tiny, anchors) =
        (named("yolov3-tiny", 2), [6.0, 1.0, 4.0, 3.0, 5.0, 2.0].map(|side| Size::new(side, side)));
    let reheaded = tiny.reheaded(names(2), tiny.input, Some(&anchors)).unwrap();
    let heads = reheaded.graph.outputs().iter().flat_map(|output| output.head.anchors());
    assert!(heads.map(|anchor| anchor.width).eq([4.0, 5.0, 6.0, 1.0, 2.0, 3.0]));
    assert_refused(tiny.reheaded(names(2), tiny.input, Some(&anchors[1..])), "takes 6 anchors");
}
