//! An ONNX graph in the making. Each method adds a node or a constant and gives its value's name.

use std::ops::Range;

use super::file::Layer;
use crate::proto::{self, Attribute, Graph, Node, Tensor, ValueInfo};

#[derive(Default)]
pub(super) struct Writer {
    /// All but the layers' weights and biases.
    pub(super) graph: Graph,
    pub(super) layers: Vec<Layer>,
    /// Starts each new name, so that a viewer shows which layer a node is part of.
    pub(super) scope: String,
    names: usize,
}

impl Writer {
    fn name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("{}/{kind}_{}", self.scope, self.names)
    }

    fn node(&mut self, kind: &str, inputs: &[&str], output: &str, attributes: &[Attribute]) {
        self.graph.node.push(Node {
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![output.into()],
            name: output.into(),
            op_type: kind.into(),
            attribute: attributes.into(),
            domain: String::new(),
        });
    }

    pub(super) fn op(&mut self, kind: &str, inputs: &[&str], attributes: &[Attribute]) -> String {
        let output = self.name(kind);
        self.node(kind, inputs, &output, attributes);
        output
    }

    /// Makes `value`, which is `shape` for each picture, the output called `name`.
    pub(super) fn output(&mut self, name: &str, value: &str, shape: &[usize]) {
        self.node("Identity", &[value], name, &[]);
        self.graph.output.push(ValueInfo::batched(name, shape));
    }

    /// A tensor that has no values yet.
    fn tensor(&mut self, data_type: i32, shape: &[usize]) -> Tensor {
        let dims = shape.iter().map(|&side| side as i64).collect();
        Tensor { dims, data_type, name: self.name("constant"), ..Tensor::default() }
    }

    fn constant(&mut self, data_type: i32, shape: &[usize], raw_data: Vec<u8>) -> String {
        let tensor = Tensor { raw_data: raw_data.into(), ..self.tensor(data_type, shape) };
        let name = tensor.name.clone();
        self.graph.initializer.push(tensor);
        name
    }

    /// The folded weight and bias of the model's node called `node`, in these shapes.
    pub(super) fn weights(&mut self, node: &str, shapes: [&[usize]; 2]) -> [String; 2] {
        let tensors = shapes.map(|shape| self.tensor(proto::FLOAT, shape));
        let names = tensors.each_ref().map(|tensor| tensor.name.clone());
        self.layers.push(Layer { node: node.into(), tensors });
        names
    }

    pub(super) fn floats(&mut self, shape: &[usize], values: &[f32]) -> String {
        self.constant(proto::FLOAT, shape, values.iter().flat_map(|v| v.to_le_bytes()).collect())
    }

    pub(super) fn integers(&mut self, values: &[usize]) -> String {
        let bytes = values.iter().flat_map(|&value| (value as i64).to_le_bytes()).collect();
        self.constant(proto::INT64, &[values.len()], bytes)
    }

    /// An op of two inputs whose second is the number `constant`.
    pub(super) fn with_scalar(&mut self, kind: &str, value: &str, constant: f32) -> String {
        let constant = self.floats(&[], &[constant]);
        self.op(kind, &[value, &constant], &[])
    }

    /// `value` with `shape` for each picture.
    pub(super) fn reshape(&mut self, value: &str, shape: &[usize]) -> String {
        // A zero keeps the batch axis as it is.
        let shape = self.integers(&[&[0], shape].concat());
        self.op("Reshape", &[value, &shape], &[])
    }

    pub(super) fn transpose(&mut self, value: &str, axes: &[usize]) -> String {
        self.op("Transpose", &[value], &[Attribute::integers("perm", axes)])
    }

    pub(super) fn concat(&mut self, values: &[impl AsRef<str>], axis: usize) -> String {
        let values: Vec<&str> = values.iter().map(AsRef::as_ref).collect();
        self.op("Concat", &values, &[Attribute::integer("axis", axis)])
    }

    pub(super) fn split<const N: usize>(
        &mut self,
        value: &str,
        axis: usize,
        sizes: [usize; N],
    ) -> [String; N] {
        // Slices, since OpenCV before 4.8 cannot read this opset's Split.
        let mut start = 0;
        sizes.map(|size| {
            start += size;
            self.slice(value, axis, start - size..start)
        })
    }

    pub(super) fn slice(&mut self, value: &str, axis: usize, range: Range<usize>) -> String {
        let [start, end, axis] = [range.start, range.end, axis].map(|n| self.integers(&[n]));
        self.op("Slice", &[value, &start, &end, &axis], &[])
    }
}
