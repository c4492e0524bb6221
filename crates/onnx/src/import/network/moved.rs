//! Layers' values in other places: slices, concatenations, shuffles and rearrangements.
//!
//! A reshape or a transpose is applied to the values' indices. When a layer reads the result, the
//! indices show which op it amounts to.

use gridsight_model::{NodeId, Op, Rearrangement, Shape};

use super::{Map, Step, Value};
use crate::import::draft::Draft;
use crate::import::evaluate::Movement;
use crate::import::node::Problem;
use crate::import::tensor::{Array, Budget, array};

/// The index that stands for a zero.
pub(super) const ZERO: i64 = -1;
const UNKNOWN: &str = "its input has been rearranged in a way that is not supported";

/// Values of layers, times `scale`.
#[derive(Clone)]
pub(in crate::import) struct Moved {
    /// For each value, its [`index`] or [`ZERO`].
    pub(super) indices: Array<i64>,
    pub(super) scale: f32,
}

/// Stands for the value of `layer` at `position`, flattened as `[channel][row][col]`.
pub(super) fn index(layer: NodeId, position: usize) -> i64 {
    (layer as i64) << 32 | position as i64
}

/// The layer and position that `index` stands for; `None` for a zero.
pub(super) fn source(index: i64) -> Option<(NodeId, usize)> {
    (index != ZERO).then_some(((index >> 32) as NodeId, index as u32 as usize))
}

impl Value {
    /// The layer that gives this value, which is `[1, channels, rows, cols]`.
    pub(in crate::import) fn to_layer(
        &self,
        draft: &mut Draft,
        budget: &Budget,
    ) -> Result<NodeId, Problem> {
        if let Some(layer) = self.as_layer(draft) {
            return layer;
        }
        let Moved { indices, scale } = self.to_moved(budget)?;
        let &[1, channels, rows, cols] = indices.shape() else { return Err(UNKNOWN.into()) };
        budget.spend::<i64>(indices.shape())?;
        let shape = Shape::new(channels, rows, cols);
        let packed = indices.as_standard_layout();
        let indices = packed.as_slice().filter(|it| !it.is_empty()).ok_or(UNKNOWN)?;
        let layer = match whole_planes(draft, indices, shape) {
            Some(planes) => join_planes(draft, &planes)?,
            None => rearrangement(draft, indices, shape, budget)?,
        };
        if scale == 1.0 { Ok(layer) } else { draft.op(Op::Scale { factor: scale }, &[layer]) }
    }

    /// Its layer, if it is a map in that layer's own shape.
    fn as_layer(&self, draft: &Draft) -> Option<Result<NodeId, Problem>> {
        let Self::Map(Map { shape, layer, .. }) = self else { return None };
        let is_reshaped = |&id: &NodeId| Self::of_layer(draft, id).shape() != shape;
        (!layer.as_ref().is_ok_and(is_reshaped)).then(|| layer.clone())
    }

    pub(super) fn to_moved(&self, budget: &Budget) -> Result<Moved, Problem> {
        match self {
            Self::Moved(moved) => Ok(moved.clone()),
            Self::Map(Map { shape, layer, .. }) => {
                let layer = layer.clone()?;
                budget.spend::<i64>(shape)?;
                let indices = (0..shape.iter().product()).map(|position| index(layer, position));
                Ok(Moved { indices: array(shape, indices.collect())?, scale: 1.0 })
            }
            Self::Constant(_) | Self::Stack(_) | Self::Affinities(_) => {
                Err("expected a feature map".into())
            }
        }
    }
}

impl Step<'_> {
    pub(super) fn movement(&mut self, movement: &Movement) -> Result<Vec<Value>, Problem> {
        let count = movement.operands(self.call.node);
        let operands: Vec<_> =
            (0..count).map(|index| self.value(index)).collect::<Result<_, _>>()?;
        if let Some(layers) = self.on_whole_channels(movement, &operands)? {
            return Ok(layers.into_iter().map(|id| Value::of_layer(self.draft, id)).collect());
        }
        if let Movement::Concat { axis: 0 } = movement
            && let Some(stack) = self.stack(&operands)
        {
            return Ok(vec![stack]);
        }
        if let (Movement::Reshape(shape), Value::Map(map)) = (movement, operands[0]) {
            return Ok(vec![Value::shaped(map.layer.clone()?, shape.clone())]);
        }
        let budget = &self.call.context.budget;
        // A reshape starts the next layer's spelling, so a whole layer before it is settled now.
        if let (Movement::Reshape(shape), Value::Moved(_)) = (movement, operands[0])
            && shape != operands[0].shape()
            && let Ok(layer) = operands[0].to_layer(self.draft, budget)
        {
            return Ok(vec![Value::shaped(layer, shape.clone())]);
        }
        let moved: Vec<_> =
            operands.iter().map(|it| it.to_moved(budget)).collect::<Result<_, _>>()?;
        let scale = moved[0].scale;
        if moved.iter().any(|other| other.scale != scale) {
            return Err(UNKNOWN.into());
        }
        let indices: Vec<_> = moved.into_iter().map(|moved| moved.indices).collect();
        let outputs = movement.apply(&indices, ZERO, budget)?.into_iter();
        Ok(outputs.map(|indices| Value::Moved(Moved { indices, scale })).collect())
    }

    /// The usual splits and concatenations, which need no indices.
    fn on_whole_channels(
        &mut self,
        movement: &Movement,
        operands: &[&Value],
    ) -> Result<Option<Vec<NodeId>>, Problem> {
        let shape = operands[0].shape();
        let is_on_channels = match movement {
            Movement::Concat { axis } => *axis == 1,
            Movement::Slices(outputs) => outputs.iter().all(|parts| {
                let is_whole = |axis: usize| axis == 1 || parts[axis].range == (0..shape[axis]);
                (0..shape.len()).all(|axis| parts[axis].step == 1 && is_whole(axis))
            }),
            _ => false,
        };
        if !is_on_channels || shape.len() != 4 {
            return Ok(None);
        }
        // What is no layer yet, such as a part of YOLOX's first one, goes on as indices.
        let budget = &self.call.context.budget;
        let layers = operands.iter().map(|operand| operand.to_layer(self.draft, budget));
        let Ok(layers) = layers.collect::<Result<Vec<_>, _>>() else { return Ok(None) };
        let Movement::Slices(outputs) = movement else {
            return Ok(Some(vec![self.draft.op(Op::Concat, &layers)?]));
        };
        let ranges = outputs.iter().map(|parts| &parts[1].range);
        let slices = ranges.map(|range| slice(self.draft, layers[0], range.start, range.len()));
        slices.collect::<Result<_, _>>().map(Some)
    }
}

fn slice(draft: &mut Draft, id: NodeId, start: usize, channels: usize) -> Result<NodeId, Problem> {
    if channels == draft.shape(id).channels {
        Ok(id)
    } else {
        draft.op(Op::Slice { start, channels }, &[id])
    }
}

/// Each channel's layer and channel there, if every one is a whole channel of some layer.
fn whole_planes(draft: &Draft, indices: &[i64], shape: Shape) -> Option<Vec<(NodeId, usize)>> {
    let area = shape.rows * shape.cols;
    let plane = |indices: &[i64]| {
        let (layer, position) = source(indices[0])?;
        let Shape { rows, cols, .. } = draft.shape(layer);
        let is_whole = (rows, cols) == (shape.rows, shape.cols)
            && position.is_multiple_of(area)
            && indices.iter().zip(indices[0]..).all(|(&found, expected)| found == expected);
        is_whole.then_some((layer, position / area))
    };
    indices.chunks(area).map(plane).collect()
}

fn join_planes(draft: &mut Draft, planes: &[(NodeId, usize)]) -> Result<NodeId, Problem> {
    if let Some((layer, groups)) = shuffle(draft, planes) {
        return draft.op(Op::Shuffle { groups }, &[layer]);
    }
    let mut slices = Vec::new();
    for run in planes.chunk_by(|a, b| (a.0, a.1 + 1) == *b) {
        let (layer, start) = run[0];
        slices.push(slice(draft, layer, start, run.len())?);
    }
    if let [only] = slices[..] { Ok(only) } else { draft.op(Op::Concat, &slices) }
}

/// The layer that `planes` are a channel shuffle of, and its groups.
fn shuffle(draft: &Draft, planes: &[(NodeId, usize)]) -> Option<(NodeId, usize)> {
    let (layer, group_size) = *planes.get(1)?;
    let channels = draft.shape(layer).channels;
    let groups =
        channels.checked_div(group_size).filter(|groups| groups * group_size == channels)?;
    let expected = (0..channels).map(|at| (layer, at % groups * group_size + at / groups));
    (group_size > 1 && planes.iter().copied().eq(expected)).then_some((layer, groups))
}

fn rearrangement(
    draft: &mut Draft,
    indices: &[i64],
    shape: Shape,
    budget: &Budget,
) -> Result<NodeId, Problem> {
    use Rearrangement::{Reorg, ReverseReorg, SpaceToDepth, Spread};
    let (layer, _) = source(indices[0]).ok_or(UNKNOWN)?;
    let from = draft.shape(layer);
    let orders = match from.rows > shape.rows {
        true => [SpaceToDepth, Reorg].map(|order| order(from.rows / shape.rows)),
        false => [ReverseReorg, Spread].map(|order| order(shape.rows / from.rows)),
    };
    for order in orders {
        let Ok(id) = draft.op(Op::Rearrange { order }, &[layer]) else { continue };
        if draft.shape(id) != shape {
            continue;
        }
        budget.spend::<i64>(&[indices.len()])?;
        let sources = order.sources(from).into_iter();
        let expected = sources.map(|at| at.map_or(ZERO, |at| index(layer, at as usize)));
        if expected.eq(indices.iter().copied()) {
            return Ok(id);
        }
    }
    Err(UNKNOWN.into())
}
