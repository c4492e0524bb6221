//! Each op as one or more sections. What Darknet lacks is built from 1×1 convolutions.

use std::fmt::Display;

use gridsight_model::{Activation, Conv, NodeId, Op, Pool, Rearrangement, Shape};
use ndarray::{Array1, Array2};

use super::{Tensor, Writer, listed};
use crate::Error;
use crate::cfg::ACTIVATIONS;
use crate::weights::Storage;

/// Darknet's name for `activation`, if it has one.
fn name_of(activation: Activation) -> Option<&'static str> {
    ACTIVATIONS.iter().find(|(_, known)| *known == activation).map(|(name, _)| *name)
}

impl Writer<'_> {
    /// Writes node `id`, so that the last section holds its values.
    pub(super) fn node(&mut self, id: NodeId) -> Result<(), Error> {
        let node = &self.model.graph().nodes()[id];
        let wanted =
            if self.can_apply_logistic(id) { Activation::Logistic } else { node.activation };
        let takes_any =
            matches!(node.op, Op::Conv(_) | Op::Dense { .. } | Op::Local { .. } | Op::Add);
        let fused = name_of(wanted).filter(|_| takes_any);
        self.op(id, fused.unwrap_or("linear"))?;
        if fused.is_none() {
            self.activate(self.shapes[id].channels, wanted);
        }
        Ok(())
    }

    fn op(&mut self, id: NodeId, activation: &str) -> Result<(), Error> {
        let node = &self.model.graph().nodes()[id];
        let inputs = &node.inputs;
        let shape = self.shapes[id];
        let is_normed = u8::from(node.norm.is_some());
        let activation = ("activation", &activation as _);
        // A slice may be a route, which names its input itself.
        if let [input] = inputs[..]
            && !matches!(node.op, Op::Slice { .. })
        {
            self.go_to(input);
        }
        match node.op {
            Op::Input { mean, std } => self.input(mean, std),
            Op::Conv(Conv { filters, size, stride, padding, dilation, groups }) => {
                if dilation > 1 && (size % 2 == 0 || padding != dilation * (size / 2)) {
                    return Err(self.refuse(id, "a dilated convolution must keep its input's size"));
                }
                let padding = padding / dilation;
                let mut entries: Vec<(&str, &dyn Display)> =
                    vec![("batch_normalize", &is_normed), ("filters", &filters), ("size", &size)];
                entries.extend(strides(&stride));
                entries.push(if padding == size / 2 { ("pad", &1) } else { ("padding", &padding) });
                if dilation > 1 {
                    entries.push(("dilation", &dilation));
                }
                if groups > 1 {
                    entries.push(("groups", &groups));
                }
                entries.push(activation);
                self.section("convolutional", &entries);
                self.store(node, Storage::Convolutional { flipped: false });
            }
            Op::Local { filters, size, stride, padding } => {
                if padding > 0 && 2 * padding + 1 != size {
                    return Err(self.refuse(id, "its padding must be 0, or half of an odd size"));
                }
                self.section(
                    "local",
                    &[
                        ("filters", &filters),
                        ("size", &size),
                        ("stride", &stride),
                        ("pad", &padding),
                        activation,
                    ],
                );
                self.store(node, Storage::Local);
            }
            Op::Dense { outputs } => {
                let norm = ("batch_normalize", &is_normed as _);
                self.section("connected", &[norm, ("output", &outputs), activation]);
                self.store(node, Storage::Connected);
            }
            Op::MaxPool(Pool { size, stride, pad_before, pad_after }) => {
                let padding = pad_before + pad_after;
                if pad_before != padding / 2 {
                    return Err(self.refuse(id, "its padding must be split evenly between sides"));
                }
                let window = vec![("size", &size as _), ("padding", &padding as _)];
                self.section("maxpool", &[window, strides(&stride)].concat());
            }
            Op::AveragePool { .. } | Op::Shuffle { .. } | Op::Attention(_) => {
                return Err(self.refuse(id, "no section does what it does"));
            }
            Op::GlobalMean => self.section("avgpool", &[]),
            Op::Upsample { factor } => self.section("upsample", &[("stride", &factor)]),
            Op::Concat => {
                let layers = listed(inputs.iter().map(|&input| self.place(input)));
                self.section("route", &[("layers", &layers)]);
            }
            Op::Slice { start, channels } => self.slice(inputs[0], start, channels),
            Op::Add => {
                // If either input is the last section, no route to it is needed.
                let [mut previous, mut from] = [inputs[0], inputs[1]];
                if self.current == self.places[from] {
                    std::mem::swap(&mut previous, &mut from);
                }
                self.go_to(previous);
                self.section("shortcut", &[("from", &self.place(from)), activation]);
            }
            Op::Multiply => {
                self.go_to(inputs[1]);
                let gate = self.shapes[inputs[1]];
                let from = ("from", &self.place(inputs[0]) as _);
                if gate == shape {
                    self.section("sam", &[from]);
                } else if gate == Shape::new(shape.channels, 1, 1) {
                    self.section("scale_channels", &[from]);
                } else {
                    self.section("scale_channels", &[from, ("scale_wh", &1)]);
                }
            }
            Op::Scale { factor } => self.affine(shape.channels, factor, 0.0, "linear"),
            Op::Rearrange { order } => match order {
                Rearrangement::Reorg(stride) => self.section("reorg", &[("stride", &stride)]),
                Rearrangement::ReverseReorg(stride) => {
                    self.section("reorg", &[("stride", &stride), ("reverse", &1)]);
                }
                Rearrangement::SpaceToDepth(stride) => {
                    self.section("reorg3d", &[("stride", &stride)])
                }
                Rearrangement::Spread(_) => {
                    return Err(self.refuse(id, "no section only spreads values apart"));
                }
            },
            Op::Dropout { probability } => {
                self.section("dropout", &[("probability", &probability)])
            }
        }
        Ok(())
    }

    /// Darknet feeds byte/255 to the first section alone. Anything else takes a convolution.
    fn input(&mut self, mean: [f32; 3], std: [f32; 3]) {
        let nodes = self.model.graph().nodes();
        let is_read_once = nodes.iter().skip(2).all(|node| !node.inputs.contains(&0));
        let starts_plainly = matches!(nodes.get(1).map(|node| node.op), Some(Op::Conv(_)));
        if (mean, std) != ([0.0; 3], [1.0; 3]) || !is_read_once || !starts_plainly {
            let matrix = Array2::from_diag(&ndarray::arr1(&std.map(f32::recip)));
            self.pointwise(matrix, 1, (0..3).map(|c| -mean[c] / std[c]).collect(), "linear");
        }
    }

    fn slice(&mut self, input: NodeId, start: usize, channels: usize) {
        let all = self.shapes[input].channels;
        if all.is_multiple_of(channels) && start.is_multiple_of(channels) {
            let layer = self.place(input);
            let groups = all / channels;
            let group = start / channels;
            self.section("route", &[("layers", &layer), ("groups", &groups), ("group_id", &group)]);
        } else {
            self.go_to(input);
            let picks =
                Array2::from_shape_fn((channels, all), |(to, from)| f32::from(from == start + to));
            self.pointwise(picks, 1, vec![0.0; channels], "linear");
        }
    }

    /// Applies `activation` to the last section's values.
    pub(super) fn activate(&mut self, channels: usize, activation: Activation) {
        match name_of(activation) {
            Some("linear") => {}
            Some(name) => self.affine(channels, 1.0, 0.0, name),
            None => {
                // The hard sigmoid is relu(1 − relu(½ − x/6)).
                let x = self.sections - 1;
                self.affine(channels, -1.0 / 6.0, 0.5, "relu");
                self.affine(channels, -1.0, 1.0, "relu");
                if activation == Activation::HardSwish {
                    self.section("sam", &[("from", &x)]);
                }
            }
        }
    }

    /// `activation` of `gain`·x + `offset`, for each value.
    fn affine(&mut self, channels: usize, gain: f32, offset: f32, activation: &str) {
        let gains = Array2::from_elem((channels, 1), gain);
        self.pointwise(gains, channels, vec![offset; channels], activation);
    }

    /// A 1×1 convolution by `matrix`, which is `[filters, inputs / groups]`.
    fn pointwise(&mut self, matrix: Array2<f32>, groups: usize, bias: Vec<f32>, activation: &str) {
        let size = [("filters", &bias.len() as _), ("size", &1 as _), ("stride", &1 as _)];
        let rest = [("groups", &groups as _), ("activation", &activation as _)];
        self.section("convolutional", &[&size[..], &rest].concat());
        let tensors = [Array1::from(bias).into_dyn(), matrix.into_dyn()];
        self.tensors.extend(tensors.map(Tensor::new));
    }
}

fn strides([y, x]: &[usize; 2]) -> Vec<(&'static str, &dyn Display)> {
    if y == x { vec![("stride", y)] } else { vec![("stride_y", y), ("stride_x", x)] }
}
