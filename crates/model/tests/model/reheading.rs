//! Fine-tuning's start: a trained model for other classes.

use gridsight_encoding::{Field, Head, Slot};
use gridsight_model::{Architecture, Builder, Conv, Model, Op, Role, Spec};
use ndarray::{ArrayD, Axis, arr1};

use crate::{assert_refused, named, small};

fn classes(names: &str) -> Vec<String> {
    names.split(' ').map(String::from).collect()
}

/// A model of the classes `a b c`, whose `layer` has each row's number as its bias.
fn numbered_rows(spec: Spec, layer: &str) -> Model {
    let spec = Spec { classes: classes("a b c"), ..spec };
    let (spec, mut weights) = Model::seeded(spec, 1).unwrap().into_parts();
    let rows = weights.get(layer, Role::Bias).unwrap().len();
    weights.insert(layer, Role::Bias, ArrayD::from_shape_fn(vec![rows], |at| at[0] as f32));
    Model::new(spec, weights).unwrap()
}

fn biases(model: &Model, layer: &str) -> Vec<f32> {
    let biases = model.weights().get(layer, Role::Bias).unwrap();
    biases.iter().map(|bias| (bias * 1e3).round() / 1e3).collect()
}

#[test]
fn known_classes_boxes_and_objectness_keep_their_rows() {
    let old = numbered_rows(small(3), "head");
    let new = old.reheaded(classes("c new A"), old.input(), None).unwrap();
    let expected = [0, 1, 2, 3, 4, 7, 6, 5, 8, 9, 10, 11, 12, 15, 14, 13];
    assert_eq!(biases(&new, "head"), expected.map(|row| row as f32));
    let row = |model: &Model, row| {
        model.weights().get("head", Role::Weight).unwrap().index_axis(Axis(0), row).to_owned()
    };
    assert_eq!(row(&new, 5), row(&old, 7));
    assert_eq!(new.spec().anchors(), old.spec().anchors());

    let fewer = old.reheaded(classes("b"), old.input(), None).unwrap();
    assert_eq!(biases(&fewer, "head"), [0, 1, 2, 3, 4, 6, 8, 9, 10, 11, 12, 14].map(|n| n as f32));
    assert_eq!(old.reheaded(classes("a b c"), old.input(), None).unwrap(), old);
}

#[test]
fn both_kinds_of_yolov1_head_go_by_name() {
    let shared = named("nano-v1", 3);
    let layer = shared.graph.nodes().iter().find(|node| node.name.ends_with(".classes")).unwrap();
    let old = numbered_rows(shared.clone(), &layer.name);
    let new = old.reheaded(classes("c a"), old.input(), None).unwrap();
    assert_eq!(biases(&new, &layer.name), [2.0, 0.0]);

    let text = r#"
        size = 8
        layers = [{ kind = "cellwise_head", side = 2, name = "head" }]"#;
    let dense = Architecture::parse(text).unwrap();
    let old = numbered_rows(dense.spec(classes("a b c"), dense.input(), None).unwrap(), "head");
    let new = old.reheaded(classes("c a"), old.input(), None).unwrap();
    let slot = Slot { anchor: 1, row: 1, col: 0 };
    let channel = |model: &Model, field| model.graph().outputs()[0].head.position(slot, field)[0];
    for (was, is) in [(Field::Class(2), Field::Class(0)), (Field::Box(3), Field::Box(3))] {
        assert_eq!(biases(&new, "head")[channel(&new, is)], channel(&old, was) as f32);
    }
}

#[test]
fn only_unnamed_classes_go_by_position() {
    let unnamed = Spec { classes: classes("0 1"), ..small(2) };
    assert_eq!(unnamed.class_ids_of(&classes("cat dog")), [Some(0), Some(1)]);
    assert_eq!(unnamed.class_ids_of(&classes("1 0")), [Some(1), Some(0)]);
    assert_eq!(unnamed.class_ids_of(&classes("cat")), [None]);
    assert_eq!(small(2).class_ids_of(&classes("cat dog")), [None, None]);
}

#[test]
fn a_variance_may_be_as_far_below_zero_as_epsilon_allows() {
    let with_variance = |variance: f32| {
        let (spec, mut weights) = Model::seeded(small(1), 0).unwrap().into_parts();
        weights.insert("stem", Role::Variance, arr1(&[variance, 1.0]).into_dyn());
        Model::new(spec, weights)
    };
    let (weight, _) = with_variance(-1e-44).unwrap().folded_node("stem").unwrap();
    assert!(weight.iter().all(|value| value.is_finite()));
    assert_refused(with_variance(-1e-5), "corrupt");
}

#[test]
fn only_the_class_branch_of_a_decoupled_head_changes() {
    let mut net = Builder::new();
    let branches = [("box", 4), ("objectness", 1), ("class", 3)]
        .map(|(name, filters)| net.op(name, Op::Conv(Conv::new(filters, 1, 8)), &[Builder::INPUT]));
    let joined = net.op("head", Op::Concat, &branches);
    net.output(joined, Head::yolox(8, 3));
    let old = numbered_rows(Spec { graph: net.finish().unwrap(), ..small(3) }, "class");
    let new = old.reheaded(classes("c new"), old.input(), None).unwrap();
    assert_eq!(biases(&new, "class"), [2.0, 1.0]);
    assert_eq!(biases(&new, "box"), [0.5, 0.5, 0.0, 0.0]);
    assert_eq!(biases(&new, "objectness"), [-3.892]);
}
