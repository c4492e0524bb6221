//! Layers stacked along a new axis and then summed over it, as in YOLOv9e.

use gridsight_model::{NodeId, Op};

use super::{Step, Value};
use crate::import::evaluate::UNSUPPORTED;
use crate::import::node::{Problem, require};

/// Layers of one shape, as `[layers, 1, channels, rows, cols]`.
#[derive(Clone)]
pub(in crate::import) struct Stack {
    pub(super) shape: Vec<usize>,
    layers: Vec<NodeId>,
}

impl Step<'_> {
    /// `operands` joined along their first axis, if each is a whole layer under a new one.
    pub(super) fn stack(&self, operands: &[&Value]) -> Option<Value> {
        let mut layers = Vec::new();
        for operand in operands {
            let Value::Map(map) = operand else { return None };
            let layer = *map.layer.as_ref().ok()?;
            let own = self.draft.shape(layer);
            if map.shape != [1, 1, own.channels, own.rows, own.cols] {
                return None;
            }
            layers.push(layer);
        }
        let shape = [&[layers.len()], &operands.first()?.shape()[1..]].concat();
        Some(Value::Stack(Stack { shape, layers }))
    }

    pub(super) fn sum_of_stack(&mut self) -> Result<NodeId, Problem> {
        let Value::Stack(stack) = self.value(0)? else { return Err(UNSUPPORTED.into()) };
        let axes = self.call.required_list(1, "axes")?;
        require(axes == [0] && self.call.node.int("keepdims", 1) == 0, UNSUPPORTED)?;
        let mut sum = stack.layers[0];
        for &layer in &stack.layers[1..] {
            sum = self.draft.op(Op::Add, &[sum, layer])?;
        }
        Ok(sum)
    }
}
