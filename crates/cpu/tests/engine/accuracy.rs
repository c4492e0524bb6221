//! What 16-bit products could get wrong without anyone noticing.

use gridsight_cpu::{CpuBackend, InstructionSet, Options, Precision};
use gridsight_model::{Activation, Builder, Conv, Model, NodeId, Op, Pool, Role};
use ndarray::{Array4, ArrayD, Axis, s};

use crate::agreement::check;
use crate::networks::{Sketch, outputs};

/// Windows that run as a plain product, by Winograd, and directly.
const WINDOWS: [(usize, usize); 3] = [(1, 1), (3, 1), (3, 2)];

fn has_integers() -> bool {
    InstructionSet::available().any(|set| set == InstructionSet::Avx2)
}

/// `model` after `change` has seen each tensor, with its node's name.
fn with_changed_weights(model: Model, change: impl Fn(&str, Role, &mut ArrayD<f32>)) -> Model {
    let (spec, mut weights) = model.clone().into_parts();
    for (node, role, tensor) in model.weights().iter() {
        let mut tensor = tensor.clone();
        change(node, role, &mut tensor);
        weights.insert(node, role, tensor);
    }
    Model::new(spec, weights).unwrap()
}

/// Whether any instruction set or precision ran `node` in integers.
fn used_integers(labels: &[String], node: NodeId) -> bool {
    labels.iter().any(|label| label.starts_with(&format!("n{node} ")) && label.contains("int16"))
}

#[test]
fn a_layer_stays_in_f32_if_its_weights_make_up_for_uneven_channels() {
    for (size, stride) in WINDOWS {
        for factor in [1.0, 4.0, 1e3, 1e5] {
            let mut net = Sketch::new(4, 32, 32);
            let first = net.conv(Builder::INPUT, Conv::new(64, 3, 1), Activation::Relu).unwrap();
            // The sizes of channels must be followed through other layers too.
            let pooled =
                net.add(Op::MaxPool(Pool::new(3, 1)), &[first], Activation::Linear).unwrap();
            let second = net.conv(pooled, Conv::new(64, size, stride), Activation::Relu).unwrap();
            let third = net.conv(second, Conv::new(64, 1, 1), Activation::Relu).unwrap();
            // The same function, with half of the first layer's channels `factor` times as large.
            let model = with_changed_weights(net.finish(&[third]), |node, role, tensor| {
                let (axis, gain) = match role {
                    Role::Weight | Role::Bias | Role::Shift | Role::Mean if node == "n1" => {
                        (0, factor)
                    }
                    Role::Weight if node == "n3" => (1, 1.0 / factor),
                    _ => return,
                };
                tensor.slice_axis_mut(Axis(axis), (..32).into()).mapv_inplace(|it| it * gain);
            });
            let labels = check(&model, &format!("{size}×{size}/{stride}, {factor} times"));
            assert_eq!(used_integers(&labels, second), has_integers() && factor < 100.0);
            assert_eq!(used_integers(&labels, third), has_integers());
        }
    }
}

#[test]
fn integers_keep_their_accuracy_on_huge_and_tiny_values() {
    for factor in [1e-9, 1e9] {
        for (size, stride) in WINDOWS {
            let mut net = Sketch::new(3, 12, 32);
            let stem = net.conv(Builder::INPUT, Conv::new(64, 3, 1), Activation::Tanh).unwrap();
            let scaled = net.add(Op::Scale { factor }, &[stem], Activation::Linear).unwrap();
            let conv = net.conv(scaled, Conv::new(64, size, stride), Activation::Linear).unwrap();
            let back = net.add(Op::Scale { factor: 1.0 / factor }, &[conv], Activation::Linear);
            // A bias would drown the tiny values.
            let model = with_changed_weights(net.finish(&[back.unwrap()]), |_, role, tensor| {
                if matches!(role, Role::Bias | Role::Shift | Role::Mean) {
                    tensor.fill(0.0);
                }
            });
            let labels = check(&model, &format!("{size}×{size}/{stride}, values near {factor}"));
            assert_eq!(used_integers(&labels, conv), has_integers());
        }
    }
}

#[test]
fn one_value_that_is_not_a_number_reaches_the_output() {
    let depthwise = Conv { groups: 64, ..Conv::new(64, 3, 1) };
    let mut ops = vec![Op::MaxPool(Pool::new(2, 2)), Op::Conv(depthwise)];
    ops.extend(WINDOWS.map(|(size, stride)| Op::Conv(Conv::new(64, size, stride))));
    let mut image = Array4::from_elem((1, 32, 32, 3), 128);
    image.slice_mut(s![0, 10, 10, ..]).fill(255);
    for op in ops {
        for activation in [Activation::Relu6, Activation::Logistic, Activation::HardSigmoid] {
            let mut net = Sketch::new(5, 32, 32);
            let mut last = Builder::INPUT;
            // Only the white pixel overflows, and zero times infinity is not a number.
            for factor in [3e38, 0.0] {
                last = net.add(Op::Scale { factor }, &[last], Activation::Linear).unwrap();
            }
            let wide = net.conv(last, Conv::new(64, 1, 1), Activation::Relu).unwrap();
            let last = net.add(op, &[wide], activation).unwrap();
            let model = net.finish(&[last]);
            for set in InstructionSet::available() {
                for precision in [Precision::F32, Precision::Auto] {
                    let options = Options { precision, instructions: Some(set), threads: None };
                    let found = outputs(&CpuBackend::new(&model, &options).unwrap(), &image);
                    let case = format!("{op}, {activation:?}, {set}, {precision:?}");
                    assert!(found[0].iter().any(|value| value.is_nan()), "{case}");
                    assert!(found[0].iter().any(|value| value.is_finite()), "{case}");
                }
            }
        }
    }
}
