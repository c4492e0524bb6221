//! Self-attention, from its two matrix products and the softmax between them.

use gridsight_model::{Attention, NodeId, Op};
use ndarray::Ix4;

use super::moved::{Moved, index, source};
use super::{Step, Value};
use crate::import::node::{Problem, require};

const UNKNOWN: &str = "only the self-attention of YOLOv10, YOLO11 and YOLO26 is supported";

/// Each query times each key, as `[1, heads, places, places]`.
#[derive(Clone)]
pub(in crate::import) struct Affinities {
    pub(super) shape: Vec<usize>,
    /// The layer that gives the queries, keys and values.
    layer: NodeId,
    attention: Attention,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Products,
    /// After the softmax over the keys.
    Weights,
    /// With a column for each query.
    TransposedWeights,
}

impl Step<'_> {
    /// Queries as `[1, heads, places, channels]` times keys as `[1, heads, channels, places]`.
    pub(super) fn start_attention(&mut self) -> Result<Value, Problem> {
        let (Value::Moved(queries), Value::Moved(keys)) = (self.value(0)?, self.value(1)?) else {
            return Err(UNKNOWN.into());
        };
        let &[1, heads, key_channels, places] = keys.indices.shape() else {
            return Err(UNKNOWN.into());
        };
        let (layer, _) = keys.indices.first().and_then(|&first| source(first)).ok_or(UNKNOWN)?;
        let shape = self.draft.shape(layer);
        require(shape.rows * shape.cols == places && queries.indices.ndim() == 4, UNKNOWN)?;
        let value_channels =
            (shape.channels / heads).checked_sub(2 * key_channels).ok_or(UNKNOWN)?;
        let attention =
            Attention { heads, key_channels, value_channels, scale: queries.scale * keys.scale };
        let affinities = Affinities {
            shape: vec![1, heads, places, places],
            layer,
            attention,
            stage: Stage::Products,
        };
        let indices = queries.indices.clone().permuted_axes(&[0, 1, 3, 2][..]);
        self.check_part(&affinities, &Moved { indices, scale: 1.0 }, 0, key_channels)?;
        self.check_part(&affinities, keys, key_channels, key_channels)?;
        Ok(Value::Affinities(affinities))
    }

    pub(super) fn continue_attention(&mut self) -> Result<Value, Problem> {
        let node = self.call.node;
        let operator = node.op_type.as_str();
        let (mut next, other) = match self.values {
            [Some(Value::Affinities(affinities))] => (affinities.clone(), None),
            [Some(Value::Affinities(affinities)), Some(Value::Constant(factor))] => {
                (affinities.clone(), factor.scalar())
            }
            [Some(Value::Moved(values)), Some(Value::Affinities(weights))]
                if operator == "MatMul" =>
            {
                return self.finish_attention(values, weights);
            }
            _ => return Err(UNKNOWN.into()),
        };
        let default_axis = if self.call.context.opset < 13 { 1 } else { -1 };
        match (next.stage, operator, other) {
            (_, "Cast" | "Identity", None) => {}
            (Stage::Products, "Mul", Some(factor)) => next.attention.scale *= factor,
            (Stage::Products, "Div", Some(divisor)) => next.attention.scale /= divisor,
            (Stage::Products, "Softmax", None)
                if matches!(node.int("axis", default_axis), -1 | 3) =>
            {
                next.stage = Stage::Weights;
            }
            (Stage::Weights, "Transpose", None) if node.ints("perm") == Some(&[0, 1, 3, 2]) => {
                next.stage = Stage::TransposedWeights;
            }
            _ => return Err(UNKNOWN.into()),
        }
        Ok(Value::Affinities(next))
    }

    fn finish_attention(&mut self, values: &Moved, weights: &Affinities) -> Result<Value, Problem> {
        let Affinities { layer, attention, stage, .. } = *weights;
        require(stage == Stage::TransposedWeights && values.scale == 1.0, UNKNOWN)?;
        self.check_part(weights, values, 2 * attention.key_channels, attention.value_channels)?;
        let id = self.draft.op(Op::Attention(attention), &[layer])?;
        Ok(Value::shaped(id, values.indices.shape().into()))
    }

    /// Checks that `part` is `count` channels from `first` on of each head.
    fn check_part(
        &self,
        of: &Affinities,
        part: &Moved,
        first: usize,
        count: usize,
    ) -> Result<(), Problem> {
        let places = of.shape[2];
        require(part.indices.shape() == [1, of.attention.heads, count, places], UNKNOWN)?;
        self.call.context.budget.spend::<i64>(part.indices.shape())?;
        let indices = part.indices.view().into_dimensionality::<Ix4>().map_err(|_| UNKNOWN)?;
        let is_in_place = indices.indexed_iter().all(|((_, head, channel, place), &found)| {
            let channel = head * of.attention.head_channels() + first + channel;
            found == index(of.layer, channel * places + place)
        });
        require(is_in_place, UNKNOWN)
    }
}
