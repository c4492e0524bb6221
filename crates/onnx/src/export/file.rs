//! The bytes of an ONNX file. Weights are folded and written a layer at a time, so that the model
//! is never held twice.
//!
//! Protobuf puts each message's length before it, and takes its fields in any order. So the graph
//! ends the file, the weights end the graph, and each tensor ends with its values.

use std::io::{self, Write};

use gridsight_model::{Model, raw};
use prost::Message;

use crate::Error;
use crate::proto::{self, Tensor};

// The numbers of the fields that are written by hand.
const MODEL_GRAPH: u8 = 7;
const GRAPH_INITIALIZER: u8 = 5;
const TENSOR_RAW_DATA: u8 = 9;

/// The weight and bias of one of the model's nodes, without their values.
pub(super) struct Layer {
    pub(super) node: String,
    pub(super) tensors: [Tensor; 2],
}

/// A file that is known to be within ONNX's limit, and is not yet written.
pub(super) struct File<'a> {
    model: &'a Model,
    /// All that comes before the first layer's weight.
    start: Vec<u8>,
    layers: Vec<Layer>,
    pub(super) bytes: usize,
}

impl<'a> File<'a> {
    /// `file` with its `graph`, to which `layers` add the tensors of `model`.
    pub(super) fn new(
        model: &'a Model,
        file: &proto::Model,
        graph: &proto::Graph,
        layers: Vec<Layer>,
    ) -> Result<Self, Error> {
        let tensors = layers.iter().flat_map(|layer| &layer.tensors);
        let rest = tensors.map(|tensor| initializer(tensor).len() + value_bytes(tensor)).sum();
        let start =
            [file.encode_to_vec(), field(MODEL_GRAPH, graph.encode_to_vec(), rest)].concat();
        match start.len() + rest {
            bytes if bytes > i32::MAX as usize => Err(Error::TooLarge(bytes)),
            bytes => Ok(Self { model, start, layers, bytes }),
        }
    }

    pub(super) fn write(&self, writer: &mut dyn Write) -> io::Result<()> {
        writer.write_all(&self.start)?;
        for Layer { node, tensors } in &self.layers {
            let (weight, bias) = self.model.folded_node(node).expect("a model has all its tensors");
            for (tensor, values) in tensors.iter().zip([weight, bias]) {
                writer.write_all(&initializer(tensor))?;
                raw::write(writer, &values)?;
            }
        }
        Ok(())
    }
}

/// A graph's field for `tensor`, up to its values.
fn initializer(tensor: &Tensor) -> Vec<u8> {
    let values = value_bytes(tensor);
    let start = [tensor.encode_to_vec(), field(TENSOR_RAW_DATA, Vec::new(), values)].concat();
    field(GRAPH_INITIALIZER, start, values)
}

fn value_bytes(tensor: &Tensor) -> usize {
    tensor.dims.iter().product::<i64>() as usize * size_of::<f32>()
}

/// The beginning of a field that holds `start` and then `rest` more bytes. `number` is below 16.
fn field(number: u8, start: Vec<u8>, rest: usize) -> Vec<u8> {
    const HAS_LENGTH: u8 = 2;
    let mut bytes = vec![number << 3 | HAS_LENGTH];
    prost::encode_length_delimiter(start.len() + rest, &mut bytes).expect("a vector grows");
    bytes.extend(start);
    bytes
}
