//! Generated pictures, and networks whose outputs depend on every layer.

use std::path::{Path, PathBuf};

use gridsight::ImageSize;
use gridsight::encoding::{BoxCoding, ClassActivation, Head, Layout};
use gridsight::geometry::{Overlap, ResizeMode, Size};
use gridsight::image::Picture;
use gridsight::model::{
    Activation, Architecture, Attention, Builder, Conv, Model, Op, Pool, Rearrangement, Role, Spec,
};

/// A number from −1 to 1 that jumps about with `index`.
fn noise(index: usize) -> f32 {
    let mixed = (index as u32).wrapping_add(1).wrapping_mul(0x9e37_79b9);
    (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) as i32 as f32 / i32::MAX as f32
}

/// Saves a PNG of coloured blocks with grain.
pub(super) fn picture(folder: &Path, size: ImageSize, seed: usize) -> PathBuf {
    let byte = |at: usize| {
        let row = at / 3 / size.width as usize;
        let col = at / 3 % size.width as usize;
        let block = ((seed * 64 + row / 19) * 64 + col / 23) * 3 + at % 3;
        (128.0 + 100.0 * noise(block) + 27.0 * noise(at)) as u8
    };
    let path = folder.join(format!("picture{seed}.png"));
    Picture::from_raw(size, (0..3 * size.pixels()).map(byte).collect())
        .unwrap()
        .save(&path)
        .unwrap();
    path
}

/// Seeded weights with uneven norms and biases, scaled so that the picture neither fades nor
/// swells on its way to the heads. A `variance` far below 1 makes a norm's epsilon matter.
pub(super) fn lively(spec: Spec, variance: f32) -> Model {
    let (spec, mut weights) = Model::seeded(spec, 5).unwrap().into_parts();
    let nodes = spec.graph.nodes();
    let mut index = 0;
    for parameter in spec.graph.parameters(spec.input).unwrap() {
        let id = parameter.node;
        let node = &nodes[parameter.node];
        let is_residual = nodes.get(id + 1).is_some_and(|next| next.op == Op::Add);
        let gain = match node.activation {
            _ if is_residual => 0.4,
            Activation::Linear => 1.0,
            _ => 1.3,
        };
        let mut tensor = weights.remove(&node.name, parameter.role).unwrap();
        let mut fill = |centre: f32, spread: f32| {
            for value in &mut tensor {
                index += 1;
                *value = centre + spread * noise(index);
            }
        };
        match parameter.role {
            Role::Weight
                if node.name.starts_with("head") && node.activation == Activation::Linear =>
            {
                tensor *= 10.0
            }
            Role::Weight if spec.graph.outputs().iter().any(|o| o.node == id) => tensor *= 10.0,
            Role::Weight if node.norm.is_some() && variance != 1.0 => tensor *= variance.sqrt(),
            Role::Weight => {}
            Role::Bias => fill(0.3, 0.3),
            Role::Scale => fill(gain, 0.1),
            Role::Shift => fill(0.0, 0.2),
            Role::Mean => fill(0.0, 0.1 * variance.sqrt()),
            Role::Variance => fill(variance, 0.2 * variance),
        }
        weights.insert(&node.name, parameter.role, tensor);
    }
    Model::new(spec, weights).unwrap()
}

fn classes() -> Vec<String> {
    ["ant", "bee", "cicada"].map(String::from).into()
}

/// A built-in architecture for three classes, at a small input that is not square if it may be.
pub(super) fn small(architecture: &Architecture) -> Spec {
    let input =
        if architecture.has_fixed_input() { architecture.input() } else { ImageSize::new(160, 96) };
    architecture.spec(classes(), input, None).unwrap()
}

/// A network with every op, activation, box coding and class activation.
pub(super) fn everything() -> Spec {
    use Activation::*;
    let mut net = Builder::normalized([0.4, 0.5, 0.6], [0.3, 0.2, 0.25]);
    let stem =
        net.conv("stem", Builder::INPUT, Conv { stride: [2, 4], ..Conv::new(8, 3, 1) }, Leaky);
    let wide = net.op("scale", Op::Scale { factor: 3.0 }, &[stem]);
    let branches = Activation::ALL.map(|a| net.conv(format!("{a:?}"), wide, Conv::new(2, 1, 1), a));
    let all = net.op("concat", Op::Concat, &branches);
    let dilated = Conv { dilation: 2, padding: 2, groups: 2, ..Conv::new(8, 3, 1) };
    let x = net.conv("dilated", all, dilated, Tanh);
    let x = net.activated("add", Op::Add, &[x, stem], Elu);
    let mean = net.activated("mean", Op::GlobalMean, &[x], Logistic);
    let x = net.op("by channel", Op::Multiply, &[x, mean]);
    let plane = net.op("slice", Op::Slice { start: 3, channels: 1 }, &[stem]);
    let y = net.op("by place", Op::Multiply, &[x, plane]);
    let x = net.op("sum", Op::Add, &[x, y]);
    let mut moved = |name: &str, order, from| net.op(name, Op::Rearrange { order }, &[from]);
    let deep = moved("reorg", Rearrangement::Reorg(2), x);
    let packed = moved("space to depth", Rearrangement::SpaceToDepth(2), x);
    let unpacked = moved("reverse reorg", Rearrangement::ReverseReorg(2), packed);
    let pooled = net.op("pool", Op::MaxPool(Pool::new(3, 2)), &[unpacked]);
    let spread = net.op("spread", Op::Rearrange { order: Rearrangement::Spread(2) }, &[pooled]);
    let large = net.op("upsample", Op::Upsample { factor: 2 }, &[deep]);
    let fine = net.op("fine", Op::Concat, &[large, spread]);
    let local = Op::Local { filters: 4, size: 3, stride: 2, padding: 1 };
    let coarse = net.activated("local", local, &[fine], Leaky);
    let coarse = net.op("dropout", Op::Dropout { probability: 0.5 }, &[coarse]);

    let shuffled = net.op("shuffle", Op::Shuffle { groups: 2 }, &[x]);
    let attention = Attention { heads: 2, key_channels: 1, value_channels: 2, scale: 0.7 };
    let attended = net.op("attention", Op::Attention(attention), &[shuffled]);
    let averaged = net.op("average", Op::AveragePool { size: 2, stride: 2 }, &[shuffled]);
    let mixed = net.op("mixed", Op::Concat, &[attended, shuffled]);

    let anchored = Head::v3([Size::new(9.0, 14.0), Size::new(20.0, 11.0)], 3);
    let squared = BoxCoding::Squared { scale_xy: 2.0 };
    let direct = BoxCoding::Direct { sqrt: false };
    let class_activation = ClassActivation::Softmax;
    let heads = [
        (fine, Head { coding: squared, ..anchored.clone() }),
        (
            coarse,
            Head { coding: BoxCoding::Exponential { scale_xy: 1.1 }, class_activation, ..anchored },
        ),
        (coarse, Head::v1(3, 2, 3)),
        (coarse, Head { coding: direct, class_activation, ..Head::v1(2, 1, 3) }),
        (mixed, Head::distances(2, 4, 3)),
        (averaged, Head::distances(4, 1, 3)),
        (averaged, Head::yolox(4, 3)),
    ];
    for (index, (from, head)) in heads.into_iter().enumerate() {
        let outputs = head.channels();
        let op = match head.layout {
            Layout::Cellwise { .. } => Op::Dense { outputs },
            Layout::Anchored { .. } | Layout::AnchorFree { .. } => {
                Op::Conv(Conv::new(outputs, 1, 1))
            }
        };
        let raw = net.op(format!("head{index}"), op, &[from]);
        net.output(raw, head);
    }
    let graph = net.finish().unwrap();
    let input = ImageSize::new(48, 32);
    Spec { graph, classes: classes(), input, resize: ResizeMode::Stretch, overlap: Overlap::Iou }
}
