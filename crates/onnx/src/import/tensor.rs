//! The numbers that an import computes with, and the budget that they come out of.

use std::cell::Cell;

use half::f16;
use ndarray::{ArcArray, IxDyn};

use super::node::{Problem, lengths, require};
use crate::{limits, proto};

pub(super) type Array<T> = ArcArray<T, IxDyn>;

/// Floats of any width, or integers and booleans. A clone shares their memory.
#[derive(Clone)]
pub(super) enum Tensor {
    Floats(Array<f32>),
    Integers(Array<i64>),
}

/// The bytes that an import may still compute, which bounds both its time and its memory.
pub(super) struct Budget(Cell<u64>);

impl Budget {
    pub(super) fn for_file(bytes: u64) -> Self {
        Self(Cell::new(limits::WORKING_BYTES + limits::BYTES_PER_FILE_BYTE * bytes))
    }

    /// Pays for an array of `shape`, before it is made.
    pub(super) fn spend<T>(&self, shape: &[usize]) -> Result<(), Problem> {
        require(shape.len() <= limits::RANK, "a tensor has too many axes")?;
        // An empty axis counts as one, so that no product of sides can overflow later.
        let sides = shape.iter().map(|&side| side.max(1) as u64);
        let bytes = sides.fold(size_of::<T>() as u64, u64::saturating_mul);
        let left = self.0.get().checked_sub(bytes).ok_or_else(|| {
            format!("the import is over its limit of {} bytes of tensors", limits::WORKING_BYTES)
        })?;
        self.0.set(left);
        Ok(())
    }
}

/// `values` in row-major order as an array of `shape`.
pub(super) fn array<T>(shape: &[usize], values: Vec<T>) -> Result<Array<T>, Problem> {
    let count = values.len();
    Array::from_shape_vec(shape, values).map_err(|_| format!("{count} values are not {shape:?}"))
}

/// The same values in row-major order under another shape, shared if they already lie so.
pub(super) fn reshaped<T: Clone>(values: &Array<T>, shape: &[usize]) -> Result<Array<T>, Problem> {
    let packed = match values.is_standard_layout() {
        true => values.clone(),
        false => values.as_standard_layout().into_owned().into_shared(),
    };
    let unfit = |_| format!("cannot reshape {:?} to {shape:?}", values.shape());
    packed.into_shape_with_order(shape).map_err(unfit)
}

impl Tensor {
    pub(super) fn decode(stored: &proto::Tensor, budget: &Budget) -> Result<Self, Problem> {
        fn words<const N: usize, T>(bytes: &[u8], convert: impl Fn([u8; N]) -> T) -> Vec<T> {
            bytes.as_chunks().0.iter().copied().map(convert).collect()
        }
        let shape = lengths(&stored.dims)?;
        let raw = &stored.raw_data[..];
        let narrow = stored.int32_data.iter().copied();
        let floats = |values| array(&shape, values).map(Self::Floats);
        let integers = |values| array(&shape, values).map(Self::Integers);
        match stored.data_type {
            proto::FLOAT | proto::FLOAT16 | proto::DOUBLE => budget.spend::<f32>(&shape)?,
            _ => budget.spend::<i64>(&shape)?,
        }
        // Stored values that the shape does not account for are paid for too.
        budget.spend::<u8>(&[raw.len() + stored.float_data.len() + stored.int64_data.len()])?;
        budget.spend::<u8>(&[stored.double_data.len() + narrow.len()])?;
        match (stored.data_type, raw.is_empty()) {
            (proto::FLOAT, false) => floats(words(raw, f32::from_le_bytes)),
            (proto::FLOAT, true) => floats(stored.float_data.clone()),
            (proto::FLOAT16, false) => floats(words(raw, |it| f16::from_le_bytes(it).into())),
            (proto::FLOAT16, true) => {
                floats(narrow.map(|bits| f16::from_bits(bits as u16).into()).collect())
            }
            (proto::DOUBLE, false) => floats(words(raw, |it| f64::from_le_bytes(it) as f32)),
            (proto::DOUBLE, true) => {
                floats(stored.double_data.iter().map(|&it| it as f32).collect())
            }
            (proto::INT64, false) => integers(words(raw, i64::from_le_bytes)),
            (proto::INT64, true) => integers(stored.int64_data.clone()),
            (proto::INT32, false) => integers(words(raw, |it| i32::from_le_bytes(it).into())),
            (proto::BOOL, false) => integers(words(raw, |[byte]| byte.into())),
            (proto::INT32 | proto::BOOL, true) => integers(narrow.map(i64::from).collect()),
            (other, _) => Err(format!("a tensor has data type {other}, which is not supported")),
        }
    }

    pub(super) fn shape(&self) -> &[usize] {
        match self {
            Self::Floats(values) => values.shape(),
            Self::Integers(values) => values.shape(),
        }
    }

    pub(super) fn floats(&self) -> Result<&Array<f32>, Problem> {
        match self {
            Self::Floats(values) => Ok(values),
            Self::Integers(_) => Err("expected floats, found integers".into()),
        }
    }

    pub(super) fn integers(&self) -> Result<&Array<i64>, Problem> {
        match self {
            Self::Floats(_) => Err("expected integers, found floats".into()),
            Self::Integers(values) => Ok(values),
        }
    }

    /// Its one value, if it is a single float.
    pub(super) fn scalar(&self) -> Option<f32> {
        self.floats().ok().filter(|values| values.len() == 1)?.first().copied()
    }
}
