//! Operators that only move values. They move the indices of a feature map as well as numbers.

use std::ops::Range;

use ndarray::{ArrayD, Axis, Slice, concatenate};

use super::{Call, UNSUPPORTED};
use crate::import::node::{Problem, axis_index, lengths, require};
use crate::import::tensor::{Array, Budget, array, reshaped};
use crate::limits;
use crate::proto::Node;

/// An operator's effect on an input of one shape.
pub(in crate::import) enum Movement {
    Reshape(Vec<usize>),
    Transpose(Vec<usize>),
    /// For each output, the part of each axis that it keeps.
    Slices(Vec<Vec<Part>>),
    Concat {
        axis: usize,
    },
    Gather {
        axis: usize,
        indices: Vec<usize>,
        shape: Vec<usize>,
    },
    Expand(Vec<usize>),
    /// The shape with zeros around, and where the input lies in it.
    Pad {
        shape: Vec<usize>,
        inside: Vec<Range<usize>>,
    },
}

/// Every `step`th index of `range`, from its end if `step` is negative.
#[derive(Clone, PartialEq, Eq)]
pub(in crate::import) struct Part {
    pub(in crate::import) range: Range<usize>,
    pub(in crate::import) step: isize,
}

impl Movement {
    /// What `call` does to a first input of `shape`; `None` if it is not a movement.
    pub(in crate::import) fn of(call: Call<'_>, shape: &[usize]) -> Result<Option<Self>, Problem> {
        let axis = |default| axis_index(call.node.int("axis", default), shape.len());
        Ok(Some(match call.node.op_type.as_str() {
            "Identity" | "Dropout" => Self::Reshape(shape.into()),
            "Reshape" => Self::Reshape(reshape(call, shape)?),
            "Flatten" => {
                let at_end = call.node.int("axis", 1) == shape.len() as i64;
                let (outer, inner) = shape.split_at(if at_end { shape.len() } else { axis(1)? });
                Self::Reshape(vec![outer.iter().product(), inner.iter().product()])
            }
            "Squeeze" => Self::Reshape(squeeze(call, shape)?),
            "Unsqueeze" => Self::Reshape(unsqueeze(call, shape)?),
            "Transpose" => {
                let reversed = || Ok((0..shape.len()).rev().collect());
                let order = call.node.ints("perm").map_or_else(reversed, lengths)?;
                let is_whole = (0..shape.len()).all(|axis| order.contains(&axis));
                require(is_whole && order.len() == shape.len(), "its perm is no permutation")?;
                Self::Transpose(order)
            }
            "Slice" => Self::Slices(vec![slice(call, shape)?]),
            "Split" => Self::Slices(split(call, shape, axis(0)?)?),
            "Concat" => Self::Concat { axis: axis(0)? },
            "Gather" => {
                let axis = axis(0)?;
                let index = |at: i64| axis_index(at, shape[axis]);
                let indices = call.required_list(1, "indices")?.into_iter().map(index);
                let shape = [&shape[..axis], call.input(1)?.shape(), &shape[axis + 1..]].concat();
                Self::Gather { axis, indices: indices.collect::<Result<_, _>>()?, shape }
            }
            "Expand" => {
                Self::Expand(broadcast_shape(shape, &lengths(&call.required_list(1, "shape")?)?))
            }
            "Tile" => {
                let repeats = lengths(&call.required_list(1, "repeats")?)?;
                let only_ones_repeat = shape.iter().zip(&repeats).all(|(&a, &b)| a == 1 || b == 1);
                require(repeats.len() == shape.len() && only_ones_repeat, UNSUPPORTED)?;
                Self::Expand(broadcast_shape(shape, &repeats))
            }
            "Pad" => pad(call, shape)?,
            _ => return Ok(None),
        }))
    }

    /// How many of the node's inputs are moved. The rest say how.
    pub(in crate::import) fn operands(&self, node: &Node) -> usize {
        if matches!(self, Self::Concat { .. }) { node.input.len() } else { 1 }
    }

    /// Moves `inputs`, the first of which has the shape that this was made for.
    pub(in crate::import) fn apply<T: Clone>(
        &self,
        inputs: &[Array<T>],
        zero: T,
        budget: &Budget,
    ) -> Result<Vec<Array<T>>, Problem> {
        let input = &inputs[0];
        let output = match self {
            Self::Reshape(shape) if input.is_standard_layout() => reshaped(input, shape)?,
            Self::Reshape(shape) => {
                budget.spend::<T>(shape).and_then(|()| reshaped(input, shape))?
            }
            Self::Transpose(order) => input.clone().permuted_axes(&order[..]),
            Self::Slices(outputs) => {
                return Ok(outputs.iter().map(|it| sliced(input, it)).collect());
            }
            Self::Concat { axis } => {
                for input in inputs {
                    budget.spend::<T>(input.shape())?;
                }
                let views: Vec<_> = inputs.iter().map(|input| input.view()).collect();
                require(views.iter().all(|it| it.ndim() == input.ndim()), "its ranks differ")?;
                concatenate(Axis(*axis), &views).map_err(|_| "its shapes differ")?.into_shared()
            }
            Self::Gather { axis, indices, shape } => {
                budget.spend::<T>(shape)?;
                budget.spend::<T>(input.shape())?;
                gather(input, *axis, indices).and_then(|values| reshaped(&values, shape))?
            }
            Self::Expand(shape) => {
                budget.spend::<T>(shape)?;
                input.broadcast(&shape[..]).ok_or("cannot broadcast")?.to_shared()
            }
            Self::Pad { shape, inside } => {
                budget.spend::<T>(shape)?;
                let mut padded = ArrayD::from_elem(&shape[..], zero);
                padded.slice_each_axis_mut(|it| inside[it.axis.0].clone().into()).assign(input);
                padded.into_shared()
            }
        };
        Ok(vec![output])
    }
}

/// The shape that two broadcast to, if they do.
pub(super) fn broadcast_shape(a: &[usize], b: &[usize]) -> Vec<usize> {
    let side = |shape: &[usize], back| shape.len().checked_sub(back).map_or(1, |axis| shape[axis]);
    let joint = |back| if side(a, back) == 1 { side(b, back) } else { side(a, back) };
    (1..=a.len().max(b.len())).rev().map(joint).collect()
}

fn sliced<T>(input: &Array<T>, parts: &[Part]) -> Array<T> {
    let mut output = input.clone();
    output.slice_each_axis_inplace(|axis| {
        let Part { range, step } = &parts[axis.axis.0];
        Slice::from(range.clone()).step_by(*step)
    });
    output
}

fn gather<T: Clone>(input: &Array<T>, axis: usize, indices: &[usize]) -> Result<Array<T>, Problem> {
    let shape = input.shape();
    let outer: usize = shape[..axis].iter().product();
    let inner: usize = shape[axis + 1..].iter().product();
    let packed = input.as_standard_layout();
    let values = packed.as_slice().ok_or(UNSUPPORTED)?;
    let mut gathered = Vec::with_capacity(outer * indices.len() * inner);
    for block in 0..outer {
        for index in indices {
            gathered.extend_from_slice(&values[(block * shape[axis] + index) * inner..][..inner]);
        }
    }
    array(&[gathered.len()], gathered)
}

fn reshape(call: Call<'_>, shape: &[usize]) -> Result<Vec<usize>, Problem> {
    let mut wanted = call.required_list(1, "shape")?;
    require(wanted.len() <= limits::RANK, "a tensor has too many axes")?;
    if shape.first() == Some(&1) && wanted.first() == Some(&(call.context.batch as i64)) {
        wanted[0] = 1;
    }
    let free = wanted.iter().position(|&side| side == -1);
    for (axis, side) in wanted.iter_mut().enumerate() {
        if *side == 0 && call.node.int("allowzero", 0) == 0 {
            *side = shape.get(axis).map_or(0, |&side| side as i64);
        } else if Some(axis) == free {
            *side = 1;
        }
    }
    let mut sides = lengths(&wanted)?;
    let count: usize = shape.iter().product();
    let product = |sides: &[usize]| sides.iter().fold(1, |all: usize, &it| all.saturating_mul(it));
    if let Some(axis) = free {
        sides[axis] = count / product(&sides).max(1);
    }
    if product(&sides) != count || count == 0 {
        return Err(format!("cannot reshape {shape:?} to {sides:?}"));
    }
    Ok(sides)
}

fn axis_indices(axes: &[i64], rank: usize) -> Result<Vec<usize>, Problem> {
    require(rank <= limits::RANK && axes.len() <= rank, "a tensor has too many axes")?;
    axes.iter().map(|&axis| axis_index(axis, rank)).collect()
}

fn squeeze(call: Call<'_>, shape: &[usize]) -> Result<Vec<usize>, Problem> {
    let axes = call.list(1, "axes")?.map(|axes| axis_indices(&axes, shape.len())).transpose()?;
    let is_dropped =
        |axis: usize| shape[axis] == 1 && axes.as_ref().is_none_or(|it| it.contains(&axis));
    Ok((0..shape.len()).filter(|&axis| !is_dropped(axis)).map(|axis| shape[axis]).collect())
}

fn unsqueeze(call: Call<'_>, shape: &[usize]) -> Result<Vec<usize>, Problem> {
    let axes = call.required_list(1, "axes")?;
    let rank = shape.len() + axes.len();
    let axes = axis_indices(&axes, rank)?;
    let mut old = shape.iter().copied();
    Ok((0..rank)
        .map(|axis| if axes.contains(&axis) { 1 } else { old.next().unwrap_or(1) })
        .collect())
}

fn whole(shape: &[usize]) -> Vec<Part> {
    shape.iter().map(|&side| Part { range: 0..side, step: 1 }).collect()
}

fn slice(call: Call<'_>, shape: &[usize]) -> Result<Vec<Part>, Problem> {
    let starts = call.required_list(1, "starts")?;
    let ends = call.required_list(2, "ends")?;
    let axes = call.list(3, "axes")?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = call.list(4, "steps")?.unwrap_or_else(|| vec![1; starts.len()]);
    let agree = [&ends, &axes, &steps].iter().all(|list| list.len() == starts.len());
    require(agree && !steps.contains(&0), "its starts, ends, axes and steps do not agree")?;
    let mut parts = whole(shape);
    for (index, axis) in axis_indices(&axes, shape.len())?.into_iter().enumerate() {
        let side = shape[axis] as i64;
        let from_front = |at: i64| if at < 0 { at.saturating_add(side) } else { at };
        let step = steps[index].clamp(-side.max(1), side.max(1));
        let [start, end] = match (from_front(starts[index]), from_front(ends[index])) {
            (start, end) if step > 0 => [start, end],
            (start, end) => [end.saturating_add(1), start.saturating_add(1)],
        };
        let start = start.clamp(0, side);
        parts[axis] =
            Part { range: start as usize..end.clamp(start, side) as usize, step: step as isize };
    }
    Ok(parts)
}

fn split(call: Call<'_>, shape: &[usize], axis: usize) -> Result<Vec<Vec<Part>>, Problem> {
    let outputs = call.node.output.len();
    require((1..=gridsight_model::limits::BRANCHES).contains(&outputs), "it has too many outputs")?;
    let side = shape[axis];
    let sizes = call
        .list(1, "split")?
        .map_or(Ok(vec![side.div_ceil(outputs); outputs]), |it| lengths(&it))?;
    require(sizes.len() == outputs, "its sizes and its outputs do not agree")?;
    let mut start: usize = 0;
    let next = |size: usize| {
        let mut parts = whole(shape);
        parts[axis].range = start..start.saturating_add(size).min(side);
        start = parts[axis].range.end;
        parts
    };
    Ok(sizes.into_iter().map(next).collect())
}

fn pad(call: Call<'_>, shape: &[usize]) -> Result<Movement, Problem> {
    let pads = lengths(&call.required_list(1, "pads")?)?;
    let value = call.optional(2)?.map_or(Some(call.node.float("value", 0.0)), |it| it.scalar());
    let is_zeros = call.node.text("mode", "constant") == "constant" && value == Some(0.0);
    let is_whole = pads.len() == 2 * shape.len() && call.optional(3)?.is_none();
    require(is_zeros && is_whole, "only padding with zeros is supported")?;
    // PyTorch writes such a Pad before each average pool.
    if pads.iter().all(|&pad| pad == 0) {
        return Ok(Movement::Reshape(shape.into()));
    }
    let (before, after) = pads.split_at(shape.len());
    let inside: Vec<_> =
        before.iter().zip(shape).map(|(&at, &side)| at..at.saturating_add(side)).collect();
    let shape =
        inside.iter().zip(after).map(|(range, &after)| range.end.saturating_add(after)).collect();
    Ok(Movement::Pad { shape, inside })
}
