//! Max pooling over 2×2 blocks. libtorch would write an i64 beside each value, to say where it was.

use tch::Tensor;

use super::{LEAST_JOB, pixels, planes, shape, takes, typed, vectorized};
use crate::bridge::{Number, in_parallel, values, with_gradient, written};
use crate::error::Result;
use crate::transfer::dims;

/// Channels that are worked on together.
const LANES: usize = 16;

/// Whether [`halve`] can work on `x`.
pub(crate) fn can_halve(x: &Tensor) -> bool {
    let fits = |[_, channels, rows, cols]: [usize; 4]| {
        channels % LANES == 0 && rows % 2 == 0 && cols % 2 == 0
    };
    takes(x) && shape(x).is_ok_and(fits)
}

/// The largest of each 2×2 block. Of equal values, the first gets the gradient.
pub(crate) fn halve(x: &Tensor) -> Result<Tensor> {
    typed!(x.kind(), forward(x))
}

/// Two rows of pixels, in groups of [`LANES`] channels.
#[derive(Clone, Copy)]
struct Band {
    cols: usize,
    groups: usize,
}

impl Band {
    fn outputs(self) -> usize {
        self.cols / 2 * self.groups
    }

    /// The output groups in a job, which is whole bands.
    fn job(self) -> usize {
        (LEAST_JOB / LANES / 4).next_multiple_of(self.outputs())
    }

    /// Calls `each` with each of the first `count` output groups, and its four input groups.
    #[inline(always)]
    fn for_each_block(self, count: usize, mut each: impl FnMut(usize, [usize; 4])) {
        let (mut output, row) = (0, self.cols * self.groups);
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

fn forward<T: Number>(input: &Tensor) -> Result<Tensor> {
    let x = pixels(input)?;
    let [batch, rows, cols, channels] = shape(&x)?;
    let band = Band { cols, groups: channels / LANES };
    let inputs = values::<T>(&x).as_chunks().0.chunks(4 * band.job());
    let y = written(&dims(&[batch, rows / 2, cols / 2, channels]), |y: &mut [T]| {
        in_parallel(y.as_chunks_mut::<LANES>().0.chunks_mut(band.job()).zip(inputs), |(y, x)| {
            vectorized!(|_| band.for_each_block(
                y.len(),
                #[inline(always)]
                |output, [a, b, c, d]| {
                    let (block, mut maxima) = ([&x[a], &x[b], &x[c], &x[d]], x[a]);
                    for (lane, maximum) in maxima.iter_mut().enumerate() {
                        *maximum = T::narrow(largest(block, lane));
                    }
                    y[output] = maxima;
                }
            ))
        });
    })?;
    with_gradient(planes(y)?, [input], move |gradient| Ok([backward::<T>(&x, gradient, band)?]))
}

fn backward<T: Number>(x: &Tensor, gradient: &Tensor, band: Band) -> Result<Tensor> {
    let gradient = pixels(gradient)?;
    let inputs = values::<T>(x).as_chunks().0.chunks(4 * band.job());
    let gradients = values::<T>(&gradient).as_chunks::<LANES>().0.chunks(band.job());
    planes(written(&x.size(), |of_x: &mut [T]| {
        let jobs = of_x.as_chunks_mut().0.chunks_mut(4 * band.job()).zip(inputs).zip(gradients);
        in_parallel(jobs, |((of_x, x), gradient)| {
            vectorized!(|_| band.for_each_block(
                gradient.len(),
                #[inline(always)]
                |output, [a, b, c, d]| {
                    let (block, mut shares) =
                        ([&x[a], &x[b], &x[c], &x[d]], [[T::narrow(0.0); LANES]; 4]);
                    for lane in 0..LANES {
                        let (maximum, mut left) = (largest(block, lane), gradient[output][lane]);
                        for corner in 0..4 {
                            let (wins, none) =
                                (block[corner][lane].widen() == maximum, shares[corner][lane]);
                            (shares[corner][lane], left) =
                                if wins { (left, none) } else { (none, left) };
                        }
                    }
                    [of_x[a], of_x[b], of_x[c], of_x[d]] = shares;
                }
            ))
        });
    })?)
}
