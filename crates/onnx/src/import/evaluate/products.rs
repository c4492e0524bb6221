//! The softmaxes and sums with which tails turn bins into distances.

use ndarray::{Axis, Ix2, Ix3};

use super::{Call, UNSUPPORTED};
use crate::import::node::{Problem, axis_index, require};
use crate::import::tensor::{Array, Tensor, reshaped};

impl Call<'_> {
    pub(super) fn softmax(self) -> Result<Tensor, Problem> {
        let input = self.input(0)?.floats()?;
        let shape = input.shape();
        self.context.budget.spend::<f32>(shape)?;
        let is_flattening = self.context.opset < 13;
        let axis = self.node.int("axis", if is_flattening { 1 } else { -1 });
        let axis = axis_index(axis, shape.len())?;
        // Before opset 13, the softmax is over this axis and all after it.
        let end = if is_flattening { shape.len() } else { axis + 1 };
        let sides =
            [&shape[..axis], &shape[axis..end], &shape[end..]].map(|it| it.iter().product());
        let blocks = reshaped(input, &sides)?.into_dimensionality::<Ix3>();
        // Probes are small numbers, so their powers need no guard against overflow.
        let mut powers = blocks.map_err(|error| error.to_string())?.mapv(f32::exp);
        powers /= &powers.sum_axis(Axis(1)).insert_axis(Axis(1));
        reshaped(&powers.into_dyn().into_shared(), shape).map(Tensor::Floats)
    }

    /// MatMul, where the right side is one matrix or vector.
    pub(super) fn matrix_product(self) -> Result<Tensor, Problem> {
        self.product(self.input(0)?.floats()?, self.input(1)?.floats()?).map(Tensor::Floats)
    }

    /// A 1×1 convolution with one filter and no bias.
    pub(super) fn weighted_sum_of_channels(self) -> Result<Tensor, Problem> {
        let input = self.input(0)?.floats()?;
        let weights = self.input(1)?.floats()?;
        let (&[batch, _, rows, cols], &[1, bins, 1, 1]) = (input.shape(), weights.shape()) else {
            return Err(UNSUPPORTED.into());
        };
        let is_all =
            |name, value| self.node.ints(name).unwrap_or(&[]).iter().all(|&it| it == value);
        let is_plain = self.optional(2)?.is_none() && is_all("strides", 1) && is_all("pads", 0);
        require(is_plain, UNSUPPORTED)?;
        let channels_last = input.clone().permuted_axes(&[0, 2, 3, 1][..]);
        let sums = self.product(&channels_last, &reshaped(weights, &[bins])?)?;
        reshaped(&sums, &[batch, 1, rows, cols]).map(Tensor::Floats)
    }

    /// ReduceSum over one axis.
    pub(super) fn sum(self) -> Result<Tensor, Problem> {
        let input = self.input(0)?.floats()?;
        let [axis] = self.required_list(1, "axes")?[..] else { return Err(UNSUPPORTED.into()) };
        let axis = Axis(axis_index(axis, input.ndim())?);
        self.context.budget.spend::<f32>(input.shape())?;
        let sums = input.sum_axis(axis).into_shared();
        Ok(Tensor::Floats(if self.node.int("keepdims", 1) == 0 {
            sums
        } else {
            sums.insert_axis(axis)
        }))
    }

    fn product(self, left: &Array<f32>, right: &Array<f32>) -> Result<Array<f32>, Problem> {
        let (Some((&inner, outer)), Some((&first, rest))) =
            (left.shape().split_last(), right.shape().split_first())
        else {
            return Err(UNSUPPORTED.into());
        };
        require(inner == first && rest.len() <= 1, UNSUPPORTED)?;
        let rows = outer.iter().product();
        let cols = rest.iter().product();
        self.context.budget.spend::<f32>(&[rows, inner, cols])?;
        let matrix = |values: &Array<f32>, shape: [usize; 2]| {
            reshaped(values, &shape)?
                .into_dimensionality::<Ix2>()
                .map_err(|error| error.to_string())
        };
        let product = matrix(left, [rows, inner])?.dot(&matrix(right, [inner, cols])?);
        reshaped(&product.into_dyn().into_shared(), &[outer, rest].concat())
    }
}
