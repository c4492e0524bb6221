//! The weights that training starts from.

use std::collections::HashMap;

use gridsight_encoding::{BoxCoding, ClassActivation, Field, Layout, Level, Slot};
use gridsight_geometry::ImageSize;
use ndarray::ArrayD;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{Activation, Error, Graph, Parameter, Role, Shape, Weights};

impl Weights {
    /// Random weights that depend on `seed` alone, on any machine.
    ///
    /// Kernels are uniform with a variance of 1/fan-in, doubled where an activation follows with
    /// no norm. A head starts with small kernels, and with biases that predict few objects,
    /// equally likely classes, and boxes in the middle of their cells.
    pub fn seeded(graph: &Graph, input: ImageSize, seed: u64) -> Result<Self, Error> {
        let mut weights = Self::new();
        weights.seed_missing(graph, input, seed)?;
        Ok(weights)
    }

    /// Adds the seeded form of each tensor that is not there yet.
    pub(crate) fn seed_missing(
        &mut self,
        graph: &Graph,
        input: ImageSize,
        seed: u64,
    ) -> Result<(), Error> {
        let shapes = graph.shapes(input)?;
        let mut biases = HashMap::new();
        for (output, level) in graph.outputs().iter().zip(graph.levels(input)?) {
            let priors = priors(&level);
            let Shape { rows, cols, .. } = shapes[output.node];
            let mut start = 0;
            for node in graph.head_layers(output) {
                let own = priors.iter().skip(start).take(shapes[node].channels);
                biases.insert(node, own.copied().collect::<Vec<f32>>());
                // A flattened map fills several of the output's channels with each of its own.
                start += shapes[node].values() / (rows * cols);
            }
        }
        for Parameter { node: id, role, shape } in graph.parameters(input)? {
            let node = &graph.nodes()[id];
            if self.get(&node.name, role).is_some() {
                continue;
            }
            let tensor = match role {
                Role::Weight => {
                    let is_bare = node.norm.is_none() && node.activation != Activation::Linear;
                    let gain: f32 = match biases.get(&id) {
                        Some(_) => 0.01,
                        None if is_bare => 2.0,
                        None => 1.0,
                    };
                    let fan_in = node.op.fan_in(shapes[node.inputs[0]]);
                    uniform(shape, (3.0 * gain / fan_in as f32).sqrt(), seed, id as u64)
                }
                Role::Bias | Role::Shift => (biases.get(&id).cloned())
                    .and_then(|priors| ArrayD::from_shape_vec(&*shape, priors).ok())
                    .unwrap_or_else(|| ArrayD::zeros(shape)),
                Role::Mean => ArrayD::zeros(shape),
                Role::Scale | Role::Variance => ArrayD::ones(shape),
            };
            self.insert(&node.name, role, tensor);
        }
        Ok(())
    }
}

/// Values from −`bound` to `bound`. Each node has its own stream, so none affects another.
fn uniform(shape: Vec<usize>, bound: f32, seed: u64, stream: u64) -> ArrayD<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(stream);
    let mut tensor = ArrayD::<f32>::zeros(shape);
    let values = tensor.as_slice_mut().expect("a new array is in standard layout");
    random.fill_bytes(bytemuck::cast_slice_mut(values));
    let step = bound / i32::MAX as f32;
    for value in values {
        *value = i32::from_le(value.to_bits() as i32) as f32 * step;
    }
    tensor
}

/// The raw output that a head should give before it has seen anything, by channel.
fn priors(Level { head, grid }: &Level) -> Vec<f32> {
    let cells = grid.rows * grid.cols;
    // A few objects a picture. Starting from ½ would spend the first steps on the background.
    let chance = (4.0 / (cells * head.boxes_per_cell()) as f32).min(0.02);
    let chance_logit = (chance / (1.0 - chance)).ln();
    let class = match head.class_activation {
        ClassActivation::Sigmoid if head.has_objectness() => -(head.classes as f32).ln(),
        ClassActivation::Sigmoid => chance_logit - (head.classes as f32).ln(),
        ClassActivation::Softmax => 0.0,
        ClassActivation::Identity => 1.0 / head.classes as f32,
    };
    let objectness = match head.layout {
        Layout::Anchored { .. } | Layout::AnchorFree { .. } => chance_logit,
        Layout::Cellwise { .. } => chance,
    };
    let box_output = |anchor: usize, index: usize| match head.coding {
        BoxCoding::Exponential { .. } | BoxCoding::Squared { .. } => 0.0,
        BoxCoding::Offsets | BoxCoding::Direct { .. } if index < 2 => 0.5,
        BoxCoding::Offsets => 0.0,
        BoxCoding::Direct { sqrt } => {
            // A cell's boxes differ in size, so that each becomes responsible for some objects.
            let size = 0.5 * (anchor + 1) as f32 / (head.boxes_per_cell() + 1) as f32;
            if sqrt { size.sqrt() } else { size }
        }
        BoxCoding::Distances { bins: 0 | 1 } => 2.0,
        // Falling logits make a box a few cells wide. Equal ones would span `bins` cells.
        BoxCoding::Distances { bins } => -0.4 * (index % bins) as f32,
    };
    let prior = |(slot, field): (Slot, Field)| match field {
        Field::Box(index) => box_output(slot.anchor, index),
        Field::Objectness => objectness,
        Field::Class(_) => class,
    };
    head.channel_fields().into_iter().map(prior).collect()
}
