//! Seeded random networks, and a way to compare what backends make of them.

use gridsight_backend::Backend;
use gridsight_encoding::Head;
use gridsight_geometry::{ImageSize, Overlap, ResizeMode, Size};
use gridsight_model::Activation::{self, *};
use gridsight_model::{
    Attention, Builder, Conv, Model, Node, NodeId, Norm, Op, Pool, Rearrangement, Role, Shape,
    Spec, Weights,
};
use ndarray::{Array3, Array4, ArrayD};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Between them, the [random models](random_model) of this many seeds use every op and activation.
pub(crate) const SEEDS: u64 = 160;

/// A graph in the making, with each node's shape.
pub(crate) struct Sketch {
    builder: Builder,
    shapes: Vec<Shape>,
    random: ChaCha8Rng,
}

impl Sketch {
    pub(crate) fn new(seed: u64, rows: usize, cols: usize) -> Self {
        Self {
            builder: Builder::normalized([0.5, 0.4, 0.3], [0.25, 0.3, 0.35]),
            shapes: vec![Shape::new(3, rows, cols)],
            random: ChaCha8Rng::seed_from_u64(seed),
        }
    }

    /// `None` if the op does not fit its inputs, or would make the test slow.
    pub(crate) fn add(
        &mut self,
        op: Op,
        inputs: &[NodeId],
        activation: Activation,
    ) -> Option<NodeId> {
        let normed = matches!(op, Op::Conv(_) | Op::Dense { .. }) && self.random.random();
        let node = Node {
            name: format!("n{}", self.shapes.len()),
            op,
            inputs: inputs.into(),
            norm: normed.then(Norm::default),
            activation,
        };
        let inputs: Vec<Shape> = inputs.iter().map(|&input| self.shapes[input]).collect();
        let most = (40 * self.shapes[0].values()).max(40_000);
        self.shapes.push(node.shape(&inputs).ok().filter(|shape| shape.values() <= most)?);
        Some(self.builder.push(node))
    }

    pub(crate) fn conv(
        &mut self,
        input: NodeId,
        conv: Conv,
        activation: Activation,
    ) -> Option<NodeId> {
        self.add(Op::Conv(conv), &[input], activation)
    }

    /// The model that gives random mixtures of the channels of `nodes`.
    pub(crate) fn finish(mut self, nodes: &[NodeId]) -> Model {
        let head = Head::v3([Size::new(4.0, 4.0)], 1);
        for &node in nodes {
            let mixture = Op::Conv(Conv::new(head.channels(), 1, 1));
            let output = self.builder.op(format!("head{node}"), mixture, &[node]);
            self.builder.output(output, head.clone());
        }
        let spec = Spec {
            graph: self.builder.finish().unwrap(),
            classes: vec!["thing".into()],
            input: ImageSize::new(self.shapes[0].cols as u32, self.shapes[0].rows as u32),
            resize: ResizeMode::Stretch,
            overlap: Overlap::Iou,
        };
        with_random_weights(spec, self.random.random())
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())]
    }

    fn channels(&mut self) -> usize {
        self.pick(&[1, 3, 5, 8, 13, 16, 16, 24, 32, 32, 33, 48, 64, 80])
    }

    /// Half are the common activations, which fuse into other kernels.
    fn activation(&mut self) -> Activation {
        match self.random.random() {
            true => self.pick(&[Linear, Relu, Relu6, Leaky, Swish, HardSwish]),
            false => self.pick(&Activation::ALL),
        }
    }

    fn any_conv(&mut self, filters: usize, groups: usize) -> Conv {
        Conv {
            filters,
            size: self.pick(&[1, 2, 3, 3, 3, 5]),
            stride: self.pick(&[[1, 1], [1, 1], [2, 2], [1, 2], [3, 1]]),
            padding: self.pick(&[0, 1, 1, 2, 4]),
            dilation: self.pick(&[1, 1, 1, 2]),
            groups,
        }
    }

    /// Some earlier node whose shape passes `fits`, else `node`.
    fn partner(&mut self, node: NodeId, fits: impl Fn(Shape) -> bool) -> NodeId {
        let fitting: Vec<_> = (0..self.shapes.len()).filter(|&it| fits(self.shapes[it])).collect();
        if fitting.is_empty() { node } else { self.pick(&fitting) }
    }

    /// Adds one random op, or one of the patterns that an engine may fuse, after `from`.
    fn grow(&mut self, from: NodeId) -> Option<NodeId> {
        let shape = self.shapes[from];
        let filters = self.channels();
        let activation = self.activation();
        let inner = self.activation();
        let rarely = self.pick(&[Linear, Linear, activation]);
        let op = match self.random.random_range(0..30) {
            0..3 => Op::Conv(self.any_conv(filters, 1)),
            3..5 => Op::Conv(Conv::new(filters, self.pick(&[1, 3, 3]), 1)),
            5 => Op::Conv(self.any_conv(shape.channels, shape.channels)),
            6 => {
                let groups = self.pick(&[2, 3, 4, 8, shape.channels]);
                let filters = groups * self.pick(&[1, 2, 3, 16]);
                Op::Conv(self.any_conv(filters, groups))
            }
            7..10 => return self.bottleneck(from, filters, [activation, inner, rarely]),
            10 => {
                let conv = Conv::new(shape.channels, self.pick(&[1, 3]), 1);
                let branch = self.conv(from, conv, inner)?;
                return self.add(Op::Add, &[branch, from], activation);
            }
            11 => {
                let conv = self.conv(from, Conv::new(filters, 3, 1), inner)?;
                let pool = Pool { size: 2, stride: [2, 2], pad_before: 0, pad_after: 1 };
                return self.add(Op::MaxPool(pool), &[conv], rarely);
            }
            12 => Op::MaxPool(Pool {
                size: self.pick(&[2, 3, 5]),
                stride: self.pick(&[[1, 1], [2, 2], [2, 1]]),
                pad_before: self.pick(&[0, 1, 2]),
                pad_after: self.pick(&[0, 1, 2]),
            }),
            13..16 => {
                let fits = |other: Shape| (other.rows, other.cols) == (shape.rows, shape.cols);
                let parts = [self.partner(from, fits), from, self.partner(from, fits)];
                let count = self.pick(&[1, 2, 2, 3]);
                return self.add(Op::Concat, &parts[..count], rarely);
            }
            16 => {
                let slice = Op::Slice { start: self.pick(&[0, 1, 8, 16]), channels: filters };
                return self.add(slice, &[from], rarely);
            }
            17 => {
                let op = self.pick(&[Op::Add, Op::Multiply]);
                let other = self.partner(from, |it| it == shape);
                return self.add(op, &[other, from], activation);
            }
            18 => {
                let gate = match self.random.random() {
                    true => self.add(Op::GlobalMean, &[from], Logistic)?,
                    false => self.conv(from, Conv::new(1, 3, 1), Logistic)?,
                };
                return self.add(Op::Multiply, &[from, gate], rarely);
            }
            19 => Op::Upsample { factor: self.pick(&[1, 2, 3]) },
            20 => {
                use Rearrangement::*;
                Op::Rearrange {
                    order: self.pick(&[Reorg(2), ReverseReorg(2), SpaceToDepth(2), Spread(2)]),
                }
            }
            21 if shape.values() < 4000 => {
                let (size, stride, padding) = self.pick(&[(3, 1, 1), (2, 2, 0), (1, 1, 0)]);
                self.pick(&[
                    Op::Dense { outputs: filters },
                    Op::Local { filters, size, stride, padding },
                ])
            }
            22 => return self.add(Op::Dropout { probability: 0.5 }, &[from], Linear),
            23 => Op::AveragePool { size: self.pick(&[1, 2, 3]), stride: self.pick(&[1, 2]) },
            24 => Op::Shuffle { groups: self.pick(&[1, 2, 3, 4, 8]) },
            25 => {
                let other = self.partner(from, |it| it == shape);
                let joined = self.add(Op::Concat, &[other, from], Linear)?;
                return self.add(Op::Shuffle { groups: 2 }, &[joined], rarely);
            }
            26 if shape.rows * shape.cols <= 200 => {
                let attention = Attention {
                    heads: self.pick(&[1, 2, 3]),
                    key_channels: self.pick(&[1, 5, 16]),
                    value_channels: self.pick(&[3, 16, 20]),
                    scale: 0.4,
                };
                let channels = attention.heads * attention.head_channels();
                let projected = self.conv(from, Conv::new(channels, 1, 1), Linear)?;
                return self.add(Op::Attention(attention), &[projected], rarely);
            }
            27 => return self.split_block(from, filters, inner),
            28 => {
                let small = self.conv(from, Conv::new(filters, 3, 2), inner)?;
                let small_first = self.random.random();
                let outputs = self.channels();
                return self.pyramid_step([small, from], small_first, outputs, activation);
            }
            _ => Op::Scale { factor: -0.75 },
        };
        self.add(op, &[from], activation)
    }

    /// A C2f block: two halves of a convolution, and a residual branch from the second.
    pub(crate) fn split_block(
        &mut self,
        from: NodeId,
        half: usize,
        activation: Activation,
    ) -> Option<NodeId> {
        let whole = self.conv(from, Conv::new(2 * half, 1, 1), activation)?;
        let first = self.add(Op::Slice { start: 0, channels: half }, &[whole], Linear)?;
        let second = self.add(Op::Slice { start: half, channels: half }, &[whole], Linear)?;
        let branch = self.conv(second, Conv::new(half, 3, 1), activation)?;
        let sum = self.add(Op::Add, &[second, branch], Linear)?;
        self.add(Op::Concat, &[first, second, sum], Linear)
    }

    /// A step down a feature pyramid: `small` is upsampled and joined to `large`, before it or
    /// after it, and a 1×1 convolution mixes the two.
    pub(crate) fn pyramid_step(
        &mut self,
        [small, large]: [NodeId; 2],
        small_first: bool,
        filters: usize,
        activation: Activation,
    ) -> Option<NodeId> {
        let factor = self.shapes[large].cols / self.shapes[small].cols;
        let upsampled = self.add(Op::Upsample { factor }, &[small], Linear)?;
        let parts = if small_first { [upsampled, large] } else { [large, upsampled] };
        let joined = self.add(Op::Concat, &parts, Linear)?;
        self.conv(joined, Conv::new(filters, 1, 1), activation)
    }

    fn bottleneck(
        &mut self,
        from: NodeId,
        wide: usize,
        activations: [Activation; 3],
    ) -> Option<NodeId> {
        let size = self.pick(&[3, 5]);
        let stride = self.pick(&[1, 1, 2]);
        let expanded = self.conv(from, Conv::new(wide, 1, 1), activations[0])?;
        let depthwise = Conv { groups: wide, ..Conv::new(wide, size, stride) };
        let filtered = self.conv(expanded, depthwise, activations[1])?;
        let projection = Conv::new(self.shapes[from].channels, 1, 1);
        let projected = self.conv(filtered, projection, activations[2])?;
        self.add(Op::Add, &[projected, from], activations[2]).or(Some(projected))
    }
}

/// A small network of odd sizes.
pub(crate) fn random_model(seed: u64) -> Model {
    let mut sizes = ChaCha8Rng::seed_from_u64(!seed);
    let mut sketch = Sketch::new(seed, sizes.random_range(1..=26), sizes.random_range(1..=26));
    let mut ends = vec![Builder::INPUT];
    while ends.len() < 8 {
        let last = ends[ends.len() - 1];
        let any = sketch.pick(&ends);
        let from = sketch.pick(&[last, last, last, any]);
        ends.extend(sketch.grow(from));
    }
    let middle = sketch.pick(&ends[..7]);
    sketch.finish(&[ends[7], middle])
}

/// Weights that keep values near one, with no neutral scale or bias for a mistake to hide behind.
pub(crate) fn with_random_weights(spec: Spec, seed: u64) -> Model {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut weights = Weights::new();
    for parameter in spec.graph.parameters(spec.input).unwrap() {
        let node = &spec.graph.nodes()[parameter.node];
        let range = match parameter.role {
            Role::Weight => {
                let outer = if matches!(node.op, Op::Local { .. }) { 3 } else { 1 };
                let bound =
                    (3.0 / parameter.shape[outer..].iter().product::<usize>() as f32).sqrt();
                -bound..bound
            }
            Role::Bias | Role::Shift | Role::Mean => -0.3..0.3,
            Role::Scale | Role::Variance => 0.7..1.3,
        };
        // Repeating a prime number of values is quick, and never gives two filters the same ones.
        let count = parameter.values();
        let drawn: Vec<f32> =
            (0..count.min(30_011)).map(|_| random.random_range(range.clone())).collect();
        let mut values = drawn.repeat(count.div_ceil(drawn.len()));
        values.truncate(count);
        let tensor = ArrayD::from_shape_vec(parameter.shape, values).unwrap();
        weights.insert(&node.name, parameter.role, tensor);
    }
    Model::new(spec, weights).unwrap()
}

/// `count` images of noise at the model's input size.
pub(crate) fn noise(model: &Model, count: usize, seed: u64) -> Array4<u8> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let ImageSize { width, height } = model.input();
    Array4::from_shape_simple_fn((count, height as usize, width as usize, 3), || random.random())
}

/// Every output of every image, in order.
pub(crate) fn outputs(backend: &dyn Backend, images: &Array4<u8>) -> Vec<Array3<f32>> {
    let mut all = Vec::new();
    backend.run(images.view(), &mut |raw| all.extend(raw.iter().map(|it| it.to_owned()))).unwrap();
    all
}

/// Checks that no value is off by more than `tolerance` times the largest in its own channel. A
/// channel that is small by chance is measured by the root mean square of its whole output.
pub(crate) fn assert_close(
    found: &[Array3<f32>],
    expected: &[Array3<f32>],
    tolerance: f32,
    case: &str,
) {
    assert_eq!(found.len(), expected.len(), "{case}");
    for (found, expected) in found.iter().zip(expected) {
        assert_eq!(found.dim(), expected.dim(), "{case}");
        let typical = expected.pow2().mean().unwrap().sqrt();
        let limits = expected.outer_iter().map(|channel| {
            tolerance * channel.fold(typical, |largest, value| largest.max(value.abs()))
        });
        let limits: Vec<f32> = limits.collect();
        for ((at, found), expected) in found.indexed_iter().zip(expected) {
            let close = (found - expected).abs() <= limits[at.0];
            assert!(close, "{case}: {found}, not {expected}, at {at:?}");
        }
    }
}
