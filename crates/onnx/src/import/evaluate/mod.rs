//! A small interpreter: it folds a file's constants, and runs its decoding tail on probes.

mod elementwise;
mod movement;
mod products;

use ndarray::{arr0, arr1};

pub(super) use self::elementwise::is_elementwise;
pub(super) use self::movement::Movement;
use super::node::{Problem, axis_index, lengths, require};
use super::source::is_standard;
use super::tensor::{Array, Budget, Tensor, array, reshaped};
use crate::proto::{self, Node};

pub(super) const UNSUPPORTED: &str = "this operator is not supported here";

/// What an operator needs to know of its file.
pub(super) struct Context {
    pub(super) opset: i64,
    /// The batch size that the file was made for. An import always runs one picture.
    pub(super) batch: usize,
    pub(super) budget: Budget,
}

/// A node with those of its inputs that are numbers.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) node: &'a Node,
    pub(super) inputs: &'a [Option<Tensor>],
    pub(super) context: &'a Context,
}

impl<'a> Call<'a> {
    pub(super) fn optional(self, index: usize) -> Result<Option<&'a Tensor>, Problem> {
        match self.node.input.get(index) {
            Some(name) if !name.is_empty() => self.input(index).map(Some),
            _ => Ok(None),
        }
    }

    pub(super) fn input(self, index: usize) -> Result<&'a Tensor, Problem> {
        let input = self.inputs.get(index).and_then(Option::as_ref);
        input.ok_or_else(|| format!("its input {index} must be a constant"))
    }

    /// A short list, which later opsets give as an input and earlier ones as an attribute.
    pub(super) fn list(self, index: usize, attribute: &str) -> Result<Option<Vec<i64>>, Problem> {
        let Some(input) = self.optional(index)? else {
            return Ok(self.node.ints(attribute).map(<[i64]>::to_vec));
        };
        self.context.budget.spend::<i64>(input.shape())?;
        Ok(Some(input.integers()?.iter().copied().collect()))
    }

    pub(super) fn required_list(self, index: usize, attribute: &str) -> Result<Vec<i64>, Problem> {
        self.list(index, attribute)?.ok_or_else(|| format!("it has no {attribute}"))
    }

    /// The node's outputs.
    pub(super) fn evaluate(self) -> Result<Vec<Tensor>, Problem> {
        require(is_standard(&self.node.domain), UNSUPPORTED)?;
        if let Some(Some(data)) = self.inputs.first()
            && let Some(movement) = Movement::of(self, data.shape())?
        {
            return self.moved(&movement);
        }
        let output = match self.node.op_type.as_str() {
            "Constant" => self.constant()?,
            "ConstantOfShape" => self.constant_of_shape()?,
            "Range" => self.range()?,
            "Cast" => self.cast(self.node.int("to", 0) as i32)?,
            "CastLike" => match self.input(1)? {
                Tensor::Floats(_) => self.cast(proto::FLOAT)?,
                Tensor::Integers(_) => self.cast(proto::INT64)?,
            },
            "ScatterND" => self.scatter()?,
            "Softmax" => self.softmax()?,
            "MatMul" => self.matrix_product()?,
            "Conv" => self.weighted_sum_of_channels()?,
            "ReduceSum" => self.sum()?,
            "Where" => self.choice()?,
            _ => self.elementwise()?,
        };
        Ok(vec![output])
    }

    /// What a Shape node gives for an input of `shape`.
    pub(super) fn shape_of(self, shape: &[usize]) -> Tensor {
        let rank = shape.len() as i64;
        let bound =
            |at: i64| (if at < 0 { at.saturating_add(rank) } else { at }).clamp(0, rank) as usize;
        let kept = bound(self.node.int("start", 0))..bound(self.node.int("end", rank));
        let sides: Vec<i64> = kept.map(|axis| shape[axis] as i64).collect();
        Tensor::Integers(arr1(&sides).into_dyn().into_shared())
    }

    fn moved(self, movement: &Movement) -> Result<Vec<Tensor>, Problem> {
        let budget = &self.context.budget;
        let data = (0..movement.operands(self.node)).map(|index| self.input(index));
        Ok(match self.input(0)? {
            Tensor::Floats(_) => {
                let arrays: Vec<_> =
                    data.map(|it| it?.floats().cloned()).collect::<Result<_, _>>()?;
                movement.apply(&arrays, 0.0, budget)?.into_iter().map(Tensor::Floats).collect()
            }
            Tensor::Integers(_) => {
                let arrays: Vec<_> =
                    data.map(|it| it?.integers().cloned()).collect::<Result<_, _>>()?;
                movement.apply(&arrays, 0, budget)?.into_iter().map(Tensor::Integers).collect()
            }
        })
    }

    fn constant(self) -> Result<Tensor, Problem> {
        let attribute = self.node.attribute.first().ok_or("it has no value")?;
        let proto::Attribute { float, int, floats, ints, .. } = attribute;
        Ok(match (attribute.name.as_str(), &attribute.tensor) {
            ("value", Some(stored)) => Tensor::decode(stored, &self.context.budget)?,
            ("value_float", _) => Tensor::Floats(array(&[], vec![float.unwrap_or(0.0)])?),
            ("value_floats", _) => Tensor::Floats(array(&[floats.len()], floats.clone())?),
            ("value_int", _) => Tensor::Integers(array(&[], vec![int.unwrap_or(0)])?),
            ("value_ints", _) => Tensor::Integers(array(&[ints.len()], ints.clone())?),
            _ => return Err("its kind of value is not supported".into()),
        })
    }

    fn constant_of_shape(self) -> Result<Tensor, Problem> {
        let value = match self.node.attribute("value") {
            Some(_) => self.constant()?,
            None => Tensor::Floats(arr0(0.0).into_dyn().into_shared()),
        };
        let shape = lengths(&self.required_list(0, "shape")?)?;
        let inputs = [Some(value)];
        let filled = Call { inputs: &inputs, ..self }.moved(&Movement::Expand(shape))?;
        filled.into_iter().next().ok_or_else(|| UNSUPPORTED.into())
    }

    fn range(self) -> Result<Tensor, Problem> {
        let number = |index: usize| match self.input(index)? {
            Tensor::Floats(values) if values.len() == 1 => Ok(f64::from(values.sum())),
            Tensor::Integers(values) if values.len() == 1 => Ok(values.sum() as f64),
            _ => Err(Problem::from("its bounds must be single numbers")),
        };
        let start = number(0)?;
        let step = number(2)?;
        let count = ((number(1)? - start) / step).ceil() as usize;
        self.context.budget.spend::<f64>(&[count])?;
        let values = (0..count).map(|index| start + index as f64 * step);
        Ok(match self.input(0)? {
            Tensor::Floats(_) => {
                Tensor::Floats(array(&[count], values.map(|it| it as f32).collect())?)
            }
            Tensor::Integers(_) => {
                Tensor::Integers(array(&[count], values.map(|it| it as i64).collect())?)
            }
        })
    }

    /// Floats of every width are computed in f32.
    fn cast(self, to: i32) -> Result<Tensor, Problem> {
        let input = self.input(0)?;
        let pay = || self.context.budget.spend::<i64>(input.shape());
        Ok(match (input, to) {
            (Tensor::Floats(_), _) if is_float(to) => input.clone(),
            (Tensor::Integers(_), proto::INT32 | proto::INT64) => input.clone(),
            (Tensor::Integers(values), _) if is_float(to) => {
                pay()?;
                Tensor::Floats(values.mapv(|value| value as f32).into_shared())
            }
            (Tensor::Floats(values), proto::INT32 | proto::INT64) => {
                pay()?;
                Tensor::Integers(values.mapv(|value| value as i64).into_shared())
            }
            _ => return Err(format!("a cast to data type {to} is not supported")),
        })
    }

    /// What PyTorch makes of an assignment to part of a tensor.
    fn scatter(self) -> Result<Tensor, Problem> {
        require(self.node.text("reduction", "none") == "none", UNSUPPORTED)?;
        let data = self.input(0)?.floats()?;
        let indices = self.input(1)?.integers()?;
        let updates = self.input(2)?.floats()?;
        let depth =
            indices.shape().last().copied().filter(|depth| (1..=data.ndim()).contains(depth));
        let depth = depth.ok_or("its indices do not fit its data")?;
        let (indexed, rest) = data.shape().split_at(depth);
        let run: usize = rest.iter().product();
        let count = indices.len() / depth;
        self.context.budget.spend::<f32>(data.shape())?;
        self.context.budget.spend::<i64>(indices.shape())?;
        self.context.budget.spend::<f32>(&[count, run])?;
        let indices: Array<i64> = reshaped(indices, &[count, depth])?;
        let updates = reshaped(updates, &[count, run])?;
        let mut values: Vec<f32> = data.iter().copied().collect();
        for (index, update) in indices.outer_iter().zip(updates.outer_iter()) {
            let mut start = 0;
            for (&at, &side) in index.iter().zip(indexed) {
                start = start * side + axis_index(at, side)?;
            }
            for (value, &new) in values[start * run..].iter_mut().zip(&update) {
                *value = new;
            }
        }
        array(data.shape(), values).map(Tensor::Floats)
    }
}

pub(super) fn is_float(data_type: i32) -> bool {
    matches!(data_type, proto::FLOAT | proto::FLOAT16 | proto::DOUBLE)
}
