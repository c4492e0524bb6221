//! A convolution's gradients, as jobs that never wait for each other.
//!
//! oneDNN's own threads meet at barriers in the middle of the weights' gradient, and spin there
//! with no limit. If one of them is waiting for a CPU, each barrier costs a whole time slice. So
//! each thread runs that operator alone, on some of the pictures and some of the filters.

use std::ops::Range;

use gridsight_model::Conv;
use tch::Tensor;

use super::split::Sizes;
use super::{shape, to_nchw, to_nhwc};
use crate::bridge::{OpenMp, call_operator, list, on_team, with_gradient};
use crate::error::Result;

/// Tells autograd that `y`, which has no history yet, is the convolution of `x` with `weight`,
/// plus `bias`.
pub(crate) fn with_conv_gradient(
    y: Tensor,
    x: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    conv: Conv,
    open_mp: OpenMp,
) -> Result<Tensor> {
    let wanted = Wanted { x: x.requires_grad(), weight: true, bias: bias.is_some() };
    let saved = Saved { x: x.f_detach()?, weight: weight.f_detach()?, conv, wanted, open_mp };
    with_gradient(y, [x, weight, bias.unwrap_or(&Tensor::new())], move |grad_y| {
        let Gradients { x, weight, bias } = saved.backward(grad_y)?;
        Ok([x, weight, bias])
    })
}

/// Which gradients to compute.
#[derive(Clone, Copy)]
struct Wanted {
    x: bool,
    weight: bool,
    bias: bool,
}

/// Those that were not wanted are undefined.
#[derive(Default)]
struct Gradients {
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
}

struct Saved {
    x: Tensor,
    weight: Tensor,
    conv: Conv,
    wanted: Wanted,
    open_mp: OpenMp,
}

/// One call of libtorch's operator.
struct Job {
    x: Tensor,
    weight: Tensor,
    grad_y: Tensor,
    conv: Conv,
    wanted: Wanted,
}

impl Saved {
    fn backward(&self, grad_y: &Tensor) -> Result<Gradients> {
        let [batch, filters, rows, cols] = shape(grad_y)?;
        let sizes = Sizes {
            batch,
            filters,
            inputs_per_picture: self.x.numel() / batch,
            outputs_per_filter: rows * cols,
            weights_per_filter: self.weight.numel() / filters,
        };
        let threads = tch::get_num_threads() as usize;
        let for_x = self.job(grad_y, Wanted { x: true, weight: false, bias: false });
        let for_weight = self.job(grad_y, Wanted { x: false, ..self.wanted });
        if self.wanted.x && sizes.is_quicker_side_by_side(threads) {
            let mut results = self.run_apart(vec![for_x, for_weight])?;
            let x = std::mem::take(&mut results[0].x);
            return Ok(Gradients { x, ..results.remove(1) });
        }
        // The input's gradient has no barrier, so oneDNN may share it out itself.
        let x = if self.wanted.x { for_x.run()?.x } else { Tensor::new() };

        let split = sizes.best_split(threads, self.conv.groups == 1);
        let mut jobs = Vec::new();
        for filters in &split.filters {
            for pictures in &split.pictures {
                jobs.push(for_weight.part(pictures, filters)?);
            }
        }
        let mut weights = Vec::new();
        let mut biases = Vec::new();
        for part in self.run_apart(jobs)? {
            weights.push(to_nhwc(&part.weight)?);
            biases.push(part.bias);
        }
        let picture_parts = split.pictures.len();
        let weight = to_nchw(combine(&weights, picture_parts)?)?;
        let bias = if self.wanted.bias { combine(&biases, picture_parts)? } else { Tensor::new() };
        Ok(Gradients { x, weight, bias })
    }

    fn job(&self, grad_y: &Tensor, wanted: Wanted) -> Job {
        Job {
            x: self.x.shallow_clone(),
            weight: self.weight.shallow_clone(),
            grad_y: grad_y.shallow_clone(),
            conv: self.conv,
            wanted,
        }
    }

    /// Runs the jobs at the same time, each on one thread.
    fn run_apart(&self, jobs: Vec<Job>) -> Result<Vec<Gradients>> {
        let open_mp = self.open_mp;
        let mut results: Vec<_> = jobs.iter().map(|_| Gradients::default()).collect();
        on_team(jobs.into_iter().zip(&mut results), |(job, result)| {
            *result = open_mp.with_threads(1, || job.run())?;
            Ok(())
        })?;
        Ok(results)
    }
}

impl Job {
    fn part(&self, pictures: &Range<usize>, filters: &Range<usize>) -> Result<Self> {
        let narrow = |tensor: &Tensor, axis, range: &Range<usize>| {
            tensor.f_narrow(axis, range.start as i64, range.len() as i64)
        };
        Ok(Self {
            x: narrow(&self.x, 0, pictures)?,
            weight: narrow(&self.weight, 0, filters)?,
            grad_y: narrow(&narrow(&self.grad_y, 0, pictures)?, 1, filters)?,
            ..*self
        })
    }

    fn run(&self) -> Result<Gradients> {
        let Self { conv, wanted, .. } = *self;
        let pair = |values: [usize; 2]| list(values.map(|value| value as i64));
        let bias_shape = list([self.weight.size()[0]]);
        let transposed = false;
        let output_padding = pair([0; 2]);
        let [x, weight, bias] = call_operator(
            c"aten::convolution_backward",
            &[
                (&self.grad_y).into(),
                (&self.x).into(),
                (&self.weight).into(),
                (&bias_shape).into(),
                (&pair(conv.stride)).into(),
                (&pair([conv.padding; 2])).into(),
                (&pair([conv.dilation; 2])).into(),
                transposed.into(),
                (&output_padding).into(),
                (conv.groups as i64).into(),
                (&list([wanted.x, wanted.weight, wanted.bias])).into(),
            ],
        )?;
        // libtorch may give a bias's gradient unasked.
        Ok(Gradients { x, weight, bias: if wanted.bias { bias } else { Tensor::new() } })
    }
}

/// Adds up each `picture_parts` of `parts`, in f32, and joins the sums along the filters.
fn combine(parts: &[Tensor], picture_parts: usize) -> Result<Tensor> {
    let mut sums = Vec::new();
    for same_filters in parts.chunks(picture_parts) {
        sums.push(match same_filters {
            [only] => only.shallow_clone(),
            [first, second] => first.f_add(second)?,
            _ => Tensor::f_stack(same_filters, 0)?.f_sum_dim_intlist(0, false, None)?,
        });
    }
    Ok(if sums.len() == 1 { sums.remove(0) } else { Tensor::f_cat(&sums, 0)? })
}
