//! An ONNX graph in the making. Each method adds a node or a constant and gives its value's name.

use crate::file::Layer;
use crate::proto::{self, Attribute, Graph, Node, Tensor, ValueInfo};

#[derive(Default)]
pub(crate) struct Writer {
    /// All but the layers' weights and biases.
    pub(crate) graph: Graph,
    pub(crate) layers: Vec<Layer>,
    /// Starts each new name, so that a viewer shows which layer a node is part of.
    pub(crate) scope: String,
    names: usize,
}

impl Writer {
    fn name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("{}/{kind}_{}", self.scope, self.names)
    }

    fn node(&mut self, kind: &str, inputs: &[&str], outputs: &[String], attributes: &[Attribute]) {
        self.graph.node.push(Node {
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: outputs.into(),
            name: outputs[0].clone(),
            op_type: kind.into(),
            attribute: attributes.into(),
        });
    }

    pub(crate) fn op(&mut self, kind: &str, inputs: &[&str], attributes: &[Attribute]) -> String {
        let output = [self.name(kind)];
        self.node(kind, inputs, &output, attributes);
        let [output] = output;
        output
    }

    /// Makes `value`, which is `shape` for each picture, the output called `name`.
    pub(crate) fn output(&mut self, name: &str, value: &str, shape: &[usize]) {
        self.node("Identity", &[value], &[name.into()], &[]);
        self.graph.output.push(ValueInfo::batched(name, shape));
    }

    /// A tensor that has no values yet.
    fn tensor(&mut self, data_type: i32, shape: &[usize]) -> Tensor {
        let (name, dims) = (self.name("constant"), shape.iter().map(|&side| side as i64).collect());
        Tensor { dims, data_type, name, raw_data: Vec::new() }
    }

    fn constant(&mut self, data_type: i32, shape: &[usize], raw_data: Vec<u8>) -> String {
        let tensor = Tensor { raw_data, ..self.tensor(data_type, shape) };
        let name = tensor.name.clone();
        self.graph.initializer.push(tensor);
        name
    }

    /// The folded weight and bias of the model's node called `node`, in these shapes.
    pub(crate) fn weights(&mut self, node: &str, shapes: [&[usize]; 2]) -> [String; 2] {
        let tensors = shapes.map(|shape| self.tensor(proto::FLOAT, shape));
        let names = tensors.each_ref().map(|tensor| tensor.name.clone());
        self.layers.push(Layer { node: node.into(), tensors });
        names
    }

    pub(crate) fn floats(&mut self, shape: &[usize], values: &[f32]) -> String {
        self.constant(proto::FLOAT, shape, values.iter().flat_map(|v| v.to_le_bytes()).collect())
    }

    pub(crate) fn integers(&mut self, values: &[usize]) -> String {
        let bytes = values.iter().flat_map(|&value| (value as i64).to_le_bytes()).collect();
        self.constant(proto::INT64, &[values.len()], bytes)
    }

    /// An op of two inputs whose second is the number `constant`.
    pub(crate) fn with_scalar(&mut self, kind: &str, value: &str, constant: f32) -> String {
        let constant = self.floats(&[], &[constant]);
        self.op(kind, &[value, &constant], &[])
    }

    /// `value` with `shape` for each picture.
    pub(crate) fn reshape(&mut self, value: &str, shape: &[usize]) -> String {
        // A zero keeps the batch axis as it is.
        let shape = self.integers(&[&[0], shape].concat());
        self.op("Reshape", &[value, &shape], &[])
    }

    pub(crate) fn transpose(&mut self, value: &str, axes: &[usize]) -> String {
        self.op("Transpose", &[value], &[Attribute::integers("perm", axes)])
    }

    pub(crate) fn concat(&mut self, values: &[impl AsRef<str>], axis: usize) -> String {
        let values: Vec<&str> = values.iter().map(AsRef::as_ref).collect();
        self.op("Concat", &values, &[Attribute::integer("axis", axis)])
    }

    pub(crate) fn split<const N: usize>(
        &mut self,
        value: &str,
        axis: usize,
        sizes: [usize; N],
    ) -> [String; N] {
        let (parts, sizes) = (sizes.map(|_| self.name("Split")), self.integers(&sizes));
        self.node("Split", &[value, &sizes], &parts, &[Attribute::integer("axis", axis)]);
        parts
    }
}
