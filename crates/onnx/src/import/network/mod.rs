//! From the nodes of a file's network to layers.
//!
//! Exporters spell one layer in many ways, so nothing here matches a sequence of operators.
//! Each value is followed as what it is, and recognised by its effect when a layer reads it.

mod activation;
mod attention;
mod layers;
mod moved;
mod stack;
mod weighted;

use gridsight_model::NodeId;

use self::activation::Curve;
use self::attention::Affinities;
use self::moved::Moved;
use self::stack::Stack;
use super::draft::Draft;
use super::evaluate::{Call, Movement, UNSUPPORTED, is_elementwise, is_float};
use super::node::{Problem, require};
use super::source::is_standard;
use super::tensor::Tensor;

/// What a name in the file stands for.
#[derive(Clone)]
pub(super) enum Value {
    /// Numbers that do not depend on the picture.
    Constant(Tensor),
    Map(Map),
    Moved(Moved),
    Stack(Stack),
    Affinities(Affinities),
}

/// A layer's values in their own order, or an elementwise function of them.
#[derive(Clone)]
pub(super) struct Map {
    /// The shape in the file, which may differ from the layer's.
    shape: Vec<usize>,
    /// The layer that gives these values. There is none halfway through an activation.
    layer: Result<NodeId, Problem>,
    /// The earlier layers that this is an elementwise function of, the earliest first.
    curves: Vec<Curve>,
}

impl Value {
    /// A layer, as `[1, channels, rows, cols]`.
    pub(super) fn of_layer(draft: &Draft, id: NodeId) -> Self {
        let shape = draft.shape(id);
        Self::shaped(id, vec![1, shape.channels, shape.rows, shape.cols])
    }

    fn shaped(id: NodeId, shape: Vec<usize>) -> Self {
        Self::Map(Map { shape, layer: Ok(id), curves: Vec::new() })
    }

    pub(super) fn shape(&self) -> &[usize] {
        match self {
            Self::Constant(tensor) => tensor.shape(),
            Self::Map(map) => &map.shape,
            Self::Moved(moved) => moved.indices.shape(),
            Self::Stack(stack) => &stack.shape,
            Self::Affinities(affinities) => &affinities.shape,
        }
    }
}

/// One node that depends on the picture.
pub(super) struct Step<'a> {
    pub(super) call: Call<'a>,
    /// All of its inputs; `None` for those that it leaves out.
    pub(super) values: &'a [Option<Value>],
    pub(super) draft: &'a mut Draft,
}

impl<'a> Step<'a> {
    /// The node's outputs.
    pub(super) fn translate(&mut self) -> Result<Vec<Value>, Problem> {
        let node = self.call.node;
        require(is_standard(&node.domain), UNSUPPORTED)?;
        self.draft.name_after(node.label());
        if self.values.iter().flatten().any(|value| matches!(value, Value::Affinities(_))) {
            return Ok(vec![self.continue_attention()?]);
        }
        if let Some(movement) = Movement::of(self.call, self.value(0)?.shape())? {
            return self.movement(&movement);
        }
        let layer = match node.op_type.as_str() {
            "Cast" if is_float(node.int("to", 0) as i32) => {
                return Ok(vec![self.value(0)?.clone()]);
            }
            "Gemm" => return Ok(vec![self.dense()?]),
            "MatMul" if self.call.input(0).is_ok() => return Ok(vec![self.local()?]),
            "MatMul" => return Ok(vec![self.start_attention()?]),
            "ReduceMean" => return Ok(vec![self.mean()?]),
            "Conv" => self.convolution()?,
            "BatchNormalization" => self.batch_norm()?,
            "ReduceSum" => self.sum_of_stack()?,
            "MaxPool" => self.max_pool()?,
            "AveragePool" => self.average_pool()?,
            "GlobalAveragePool" => self.global_mean()?,
            "Resize" | "Upsample" => self.upsample()?,
            _ if is_elementwise(node) => return Ok(vec![self.elementwise()?]),
            _ => return Err(UNSUPPORTED.into()),
        };
        Ok(vec![Value::of_layer(self.draft, layer)])
    }

    fn value(&self, index: usize) -> Result<&'a Value, Problem> {
        let value = self.values.get(index).and_then(Option::as_ref);
        value.ok_or_else(|| format!("it has no input {index}"))
    }

    /// The layer that gives input `index`, which is `[1, channels, rows, cols]`.
    fn layer(&mut self, index: usize) -> Result<NodeId, Problem> {
        self.value(index)?.to_layer(self.draft, &self.call.context.budget)
    }
}
