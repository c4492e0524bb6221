//! Max pooling over 2×2 blocks. libtorch would write an i64 beside each value, to say where it was.

use std::mem::MaybeUninit;

use tch::Tensor;

use super::{MIN_JOB_VALUES, accept, shape, to_nchw, to_nhwc, typed, vectorized};
use crate::bridge::{Number, on_team, values, with_gradient, written};
use crate::error::Result;
use crate::transfer::dims;

/// Channels that are worked on together.
const LANES: usize = 16;

/// Whether [`max_pool_2x2`] can work on `x`.
pub(crate) fn can_pool_2x2(x: &Tensor) -> bool {
    let fits = |[_, channels, rows, cols]: [usize; 4]| {
        channels % LANES == 0 && rows % 2 == 0 && cols % 2 == 0
    };
    accept(x) && shape(x).is_ok_and(fits)
}

/// The largest of each 2×2 block. Of equal values, the first gets the gradient.
pub(crate) fn max_pool_2x2(x: &Tensor) -> Result<Tensor> {
    typed!(x.kind(), forward(x))
}

/// Two rows of input pixels, which make one row of output. A group is [`LANES`] channels.
#[derive(Clone, Copy)]
struct Band {
    cols: usize,
    groups: usize,
}

impl Band {
    /// Its output groups.
    fn outputs(self) -> usize {
        self.cols / 2 * self.groups
    }

    /// The output groups in a job. A job is a whole number of bands.
    fn job(self) -> usize {
        (MIN_JOB_VALUES / LANES / 4).next_multiple_of(self.outputs())
    }

    /// Calls `each` with each of the first `count` output groups, and its four input groups.
    #[inline(always)]
    fn for_each_block(self, count: usize, mut each: impl FnMut(usize, [usize; 4])) {
        let row = self.cols * self.groups;
        let mut output = 0;
        for band in 0..count / self.outputs() {
            for col in 0..self.cols / 2 {
                for group in 0..self.groups {
                    let first = 2 * (band * row + col * self.groups) + group;
                    each(
                        output,
                        [first, first + self.groups, first + row, first + row + self.groups],
                    );
                    output += 1;
                }
            }
        }
    }
}

#[inline(always)]
fn largest<T: Number>(block: [&[T; LANES]; 4], lane: usize) -> f32 {
    let larger = |a: f32, b: f32| if a > b || a.is_nan() { a } else { b };
    let [a, b, c, d] = block;
    larger(larger(a[lane].widen(), b[lane].widen()), larger(c[lane].widen(), d[lane].widen()))
}

/// Gives each lane's gradient to the first corner of `block` that holds the maximum.
#[inline(always)]
fn route<T: Number>(block: [&[T; LANES]; 4], grad_y: &[T; LANES]) -> [[T; LANES]; 4] {
    let zero = T::narrow(0.0);
    let mut grad_x = [[zero; LANES]; 4];
    for lane in 0..LANES {
        let maximum = largest(block, lane);
        let mut unclaimed = grad_y[lane];
        for corner in 0..4 {
            // Selects, with no early exit, so that the loop vectorizes.
            let wins = block[corner][lane].widen() == maximum;
            grad_x[corner][lane] = if wins { unclaimed } else { zero };
            unclaimed = if wins { zero } else { unclaimed };
        }
    }
    grad_x
}

fn forward<T: Number>(input: &Tensor) -> Result<Tensor> {
    let x = to_nhwc(input)?;
    let [batch, rows, cols, channels] = shape(&x)?;
    let band = Band { cols, groups: channels / LANES };
    // SAFETY: it is only read here.
    let inputs = unsafe { values::<T>(&x) }.as_chunks().0.chunks(4 * band.job());
    let write = |y: &mut [MaybeUninit<T>]| {
        on_team(y.as_chunks_mut::<LANES>().0.chunks_mut(band.job()).zip(inputs), |(y, x)| {
            vectorized!(|_| band.for_each_block(
                y.len(),
                #[inline(always)]
                |output, [a, b, c, d]| {
                    let block = [&x[a], &x[b], &x[c], &x[d]];
                    let mut maxima = x[a];
                    for (lane, maximum) in maxima.iter_mut().enumerate() {
                        *maximum = T::narrow(largest(block, lane));
                    }
                    y[output].write_copy_of_slice(&maxima);
                }
            ));
            Ok(())
        })
    };
    // SAFETY: the channels are whole groups and each job is whole bands, so every value is set.
    let y = unsafe { written(&dims(&[batch, rows / 2, cols / 2, channels]), write) }?;
    with_gradient(to_nchw(y)?, [input], move |grad_y| Ok([backward::<T>(&x, grad_y, band)?]))
}

fn backward<T: Number>(x: &Tensor, grad_y: &Tensor, band: Band) -> Result<Tensor> {
    let grad_y = to_nhwc(grad_y)?;
    // SAFETY: they are only read here.
    let (inputs, gradients) = unsafe { (values::<T>(x), values::<T>(&grad_y)) };
    assert_eq!(inputs.len(), 4 * gradients.len());
    let inputs = inputs.as_chunks().0.chunks(4 * band.job());
    let gradients = gradients.as_chunks::<LANES>().0.chunks(band.job());
    let write = |grad_x: &mut [MaybeUninit<T>]| {
        let results = grad_x.as_chunks_mut::<LANES>().0.chunks_mut(4 * band.job());
        on_team(results.zip(inputs).zip(gradients), |((grad_x, x), grad_y)| {
            vectorized!(|_| band.for_each_block(
                grad_y.len(),
                #[inline(always)]
                |output, [a, b, c, d]| {
                    let shares = route([&x[a], &x[b], &x[c], &x[d]], &grad_y[output]);
                    for (corner, share) in [a, b, c, d].into_iter().zip(&shares) {
                        grad_x[corner].write_copy_of_slice(share);
                    }
                }
            ));
            Ok(())
        })
    };
    // SAFETY: the rows and columns are even, so every value is a corner of some block.
    to_nchw(unsafe { written(&x.size(), write) }?)
}
