//! What a graph accepts, and what it says of itself.

use gridsight_encoding::Head;
use gridsight_geometry::{ImageSize, Size};
use gridsight_model::{Activation, Builder, Conv, Error, Graph, Node, Norm, Op, Pool, Shape};

use crate::{assert_refused, named, small};

/// The input, then a node `odd` with this op, then a head.
fn around(op: Op, inputs: &[usize], norm: Option<Norm>) -> Result<Graph, Error> {
    let mut net = Builder::new();
    let (name, inputs) = ("odd".into(), inputs.into());
    let odd = net.push(Node { name, op, inputs, norm, activation: Activation::Linear });
    let raw = net.op("head", Op::Conv(Conv::new(6, 1, 1)), &[odd]);
    net.output(raw, Head::v3([Size::new(4.0, 4.0)], 1));
    net.finish()
}

#[test]
fn shapes_and_costs_follow_the_geometry() {
    let conv = Conv { stride: [2, 1], dilation: 2, groups: 3, ..Conv::new(6, 3, 1) };
    let (graph, input) = (around(Op::Conv(conv), &[0], None).unwrap(), ImageSize::new(10, 8));
    assert_eq!(graph.shapes(input).unwrap()[1], Shape::new(6, 3, 8));
    assert_eq!(graph.flops(input).unwrap(), [0, 2 * 9 * 144, 2 * 6 * 144]);
    assert_eq!(graph.parameter_count(input).unwrap(), (54 + 6) + (36 + 6));
    assert_eq!(graph.stride(), 2);
}

#[test]
fn an_invalid_node_is_named() {
    let conv = Op::Conv(Conv::new(4, 3, 1));
    assert_refused(around(conv, &[1], None), "layer odd: reads a layer that does not come before");
    assert_refused(around(Op::Add, &[0], None), "layer odd: its number of inputs is 1");
    assert_refused(around(Op::GlobalMean, &[0], Some(Norm::default())), "only convolutions");
    assert_refused(around(conv, &[0], Some(Norm { epsilon: 0.0 })), "epsilon");
    assert_refused(around(Op::Conv(Conv::new(4, 3, 0)), &[0], None), "stride is 0");
    assert_refused(around(Op::MaxPool(Pool::new(0, 1)), &[0], None), "size is 0");
    assert_refused(around(Op::Dense { outputs: usize::MAX }, &[0], None), "outside the limit");
    assert_refused(Builder::new().finish(), "no detection head");
}

#[test]
fn deserialising_validates() {
    let json = serde_json::to_string(&small(1).graph).unwrap();
    assert_eq!(serde_json::from_str::<Graph>(&json).unwrap(), small(1).graph);
    let cyclic = json.replace(r#""inputs":[1]"#, r#""inputs":[9]"#);
    assert_refused(serde_json::from_str::<Graph>(&cyclic), "does not come before");
}

#[test]
fn absurd_sizes_are_refused_before_any_memory_is_taken() {
    let at = |op, side| around(op, &[0], None).unwrap().shapes(ImageSize::square(side));
    assert_refused(at(Op::GlobalMean, 100_000), "limit of 1 to 8192");
    assert_refused(at(Op::Upsample { factor: 255 }, 4096), "over the limit");
    assert_refused(at(Op::Dense { outputs: 1 << 20 }, 4096), "number of parameters");
    let v3 = named("yolov3", 80);
    assert!(v3.with_input(ImageSize::new(3840, 2176)).is_ok());
}

#[test]
fn an_input_off_the_stride_gets_a_size_that_fits() {
    assert_refused(named("yolov2-tiny", 2).with_input(ImageSize::new(300, 10)), "try 288x32");
}

#[test]
fn the_backbone_is_what_is_so_named_or_else_what_all_heads_share() {
    let last = |name: &str| {
        let graph = named(name, 2).graph;
        graph.nodes()[graph.backbone().iter().rposition(|&is| is).unwrap()].name.clone()
    };
    assert_eq!(last("resnet18"), "backbone.layer4.1");
    assert_eq!(last("yolov3-tiny"), "layer13");
}
