//! The matrix kernel: rows of values times one panel of packed weights.

use fearless_simd::prelude::*;

use super::activation::Ramp;
use super::matrix::{Format, Matrix};
use super::simd::{Vectors, prefetch, vectorized};
use super::{Rows, Task, View};

/// Weights of more bytes than this do not stay in a core's own cache from one use to the next.
const CACHED_BYTES: usize = 256 << 10;

// Formats as constants, which enums cannot be.
const FLOAT: u8 = Format::Float as u8;
const INTEGER: u8 = Format::Integer as u8;
const BF16: u8 = Format::Bf16 as u8;

/// The left side of a product, in the format of the matrix.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub(super) first: *const f32,
    /// From one row to the next. Rows of 16-bit values may start halfway through a word.
    pub(super) stride_bytes: usize,
    pub(super) count: usize,
    /// For integers, each row's scale.
    pub(super) scales: Rows,
    /// A row may be in several equal pieces, which lie `piece_stride` apart.
    pub(super) pieces: usize,
    pub(super) piece_stride: usize,
}

impl Operand {
    pub(super) fn new(rows: Rows, count: usize) -> Self {
        Self {
            first: rows.first,
            stride_bytes: 4 * rows.stride,
            count,
            scales: rows,
            pieces: 1,
            piece_stride: 0,
        }
    }
}

/// What becomes of a product: `rows` = `ramp`(product + `bias`) + `residual`. Each starts at the
/// panel's first column.
#[derive(Clone, Copy)]
pub(super) struct Sink {
    pub(super) rows: Rows,
    pub(super) bias: Option<*const f32>,
    pub(super) ramp: Option<Ramp>,
    pub(super) residual: Option<Rows>,
}

impl Sink {
    pub(super) fn plain(rows: Rows) -> Self {
        Self { rows, bias: None, ramp: None, residual: None }
    }
}

/// Memory that is fetched a little at a time during products, so that it is in cache when needed.
#[derive(Clone, Copy)]
pub(super) struct Lookahead {
    next: *const u8,
    /// The bytes to move on for each row of weights that a strip reads.
    pace: usize,
}

impl Lookahead {
    /// Fetches the weights that are stored after those in use.
    pub(super) const WEIGHTS: Option<Self> = None;

    /// Fetches what the task after this one reads from `input`, while `count` rows are multiplied
    /// by all of `matrix`. The tasks go through the input in order, `lead` pixels ahead of their
    /// outputs. If the weights are too large to stay in cache, they are fetched instead.
    pub(super) fn input(
        task: &Task,
        input: &View,
        lead: usize,
        matrix: &Matrix,
        count: usize,
    ) -> Option<Self> {
        if matrix.bytes() > CACHED_BYTES {
            return Self::WEIGHTS;
        }
        let pixels = task.share(0, input.pixels());
        let height = if 2 * matrix.panels[0].len() <= matrix.widest() { 10 } else { 6 };
        let reads = count.div_ceil(height) * matrix.word_rows();
        Some(Self {
            next: task.rows(input).at(pixels.end + lead, 0).cast(),
            pace: (4 * pixels.len() * input.stride).div_ceil(reads).min(64),
        })
    }
}

struct Job<'a> {
    operand: &'a Operand,
    sink: &'a Sink,
    weights: *const f32,
    /// The words in each piece of a row.
    words: usize,
    ahead: Lookahead,
}

/// Multiplies `operand` by one plane of one panel of `matrix`, and meanwhile moves `ahead` on.
///
/// # Safety
/// `operand` has rows of the matrix's depth and format. `sink` has as many rows, of the panel's
/// width, which are the caller's to write.
#[inline]
pub(super) unsafe fn multiply(
    matrix: &Matrix,
    [panel, plane]: [usize; 2],
    operand: &Operand,
    sink: &Sink,
    ahead: &mut Option<Lookahead>,
) {
    let (weights, width) = (matrix.plane(panel, plane), matrix.panels[panel].len());
    let words = matrix.format.words(matrix.depth);
    let next_weights = || Lookahead {
        next: weights.as_ptr_range().end.cast(),
        pace: match matrix.bytes() > CACHED_BYTES {
            true => (4 * width).div_ceil(operand.count.div_ceil(6)).min(64),
            false => 0,
        },
    };
    let mut job = Job {
        operand,
        sink,
        weights: weights.as_ptr(),
        words: if operand.pieces == 1 { words } else { words / operand.pieces },
        ahead: ahead.unwrap_or_else(next_weights),
    };
    // SAFETY: passed on to the caller.
    unsafe { dispatch(matrix, width, &mut job) };
    *ahead = ahead.and(Some(job.ahead));
}

unsafe fn dispatch(matrix: &Matrix, width: usize, job: &mut Job<'_>) {
    // SAFETY: as for `multiply`.
    vectorized!(matrix.processor, |simd| unsafe { any_format(simd, matrix.format, width, job) });
}

#[inline(always)]
unsafe fn any_format<S: Vectors>(simd: S, format: Format, width: usize, job: &mut Job<'_>) {
    // SAFETY: as for `multiply`. A matrix is only ever in a format that its processor has.
    unsafe {
        if const { S::TRAITS.fast_integers } && format == Format::Integer {
            any_width::<S, INTEGER>(simd, width, job);
        } else if const { S::BF16 } && format == Format::Bf16 {
            any_width::<S, BF16>(simd, width, job);
        } else {
            any_width::<S, FLOAT>(simd, width, job);
        }
    }
}

#[inline(always)]
unsafe fn any_width<S: Vectors, const FORMAT: u8>(simd: S, width: usize, job: &mut Job<'_>) {
    // SAFETY: as for `multiply`. The constants keep impossible widths from being compiled.
    unsafe {
        let vectors = width / S::LANES;
        if const { S::TRAITS.widest_panel >= 4 } && vectors == 4 {
            all_rows::<S, FORMAT, 4>(simd, job);
        } else if const { S::TRAITS.widest_panel >= 3 } && vectors == 3 {
            all_rows::<S, FORMAT, 3>(simd, job);
        } else if vectors == 2 {
            all_rows::<S, FORMAT, 2>(simd, job);
        } else {
            all_rows::<S, FORMAT, 1>(simd, job);
        }
    }
}

/// Covers the rows with strips, as tall as the registers allow. Short strips cannot keep the
/// processor busy, so the last rows are shared out as strips of five and four.
#[inline(always)]
unsafe fn all_rows<S: Vectors, const FORMAT: u8, const WIDTH: usize>(simd: S, job: &mut Job<'_>) {
    let count = job.operand.count;
    let mut row = 0;
    macro_rules! strips {
        ($height:literal, while |$left:ident| $more:expr) => {
            // A function for each shape gives it all the registers, and compiles faster.
            if { let $left = count - row; $more } {
                out_of_line(simd, #[inline(always)] || while { let $left = count - row; $more } {
                    // SAFETY: as for `multiply`; each condition leaves at least `$height` rows.
                    unsafe { strip::<S, FORMAT, $height, WIDTH>(simd, job, row) };
                    row += $height;
                });
            }
        };
    }
    if const { 2 * WIDTH <= S::TRAITS.widest_panel } {
        strips!(10, while |left| left >= 14 || left == 10);
    }
    strips!(6, while |left| left >= 14 || matches!(left, 6 | 11 | 12));
    strips!(5, while |left| left >= 5 && left != 8);
    strips!(4, while |left| left >= 4);
    strips!(1, while |left| left >= 1);
}

#[inline(never)]
fn out_of_line<S: Vectors>(simd: S, work: impl FnOnce()) {
    simd.vectorize(work);
}

/// `HEIGHT` rows by `WIDTH` vectors of the product, summed in registers.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "constant ranges unroll into registers")]
unsafe fn strip<S: Vectors, const FORMAT: u8, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    job: &mut Job<'_>,
    first_row: usize,
) {
    let (operand, sink) = (job.operand, *job.sink);
    let zero = simd.splat(0.0);
    let (mut weights, mut ahead) = (job.weights, job.ahead);
    // SAFETY: as for `multiply`; the loops walk once through the rows and once through the plane.
    unsafe {
        let mut bias = [zero; WIDTH];
        if let Some(first) = sink.bias {
            for x in 0..WIDTH {
                bias[x] = simd.load(first.add(x * S::LANES));
            }
        }
        let mut sums = [if FORMAT == INTEGER { [zero; WIDTH] } else { bias }; HEIGHT];
        let mut values = operand.first.byte_add(first_row * operand.stride_bytes);
        for _ in 0..operand.pieces {
            for word in 0..job.words {
                let mut columns = [zero; WIDTH];
                for x in 0..WIDTH {
                    columns[x] = simd.load(weights.add(x * S::LANES));
                }
                weights = weights.add(WIDTH * S::LANES);
                if WIDTH > 1 {
                    prefetch(ahead.next);
                    ahead.next = ahead.next.wrapping_add(ahead.pace);
                }
                for y in 0..HEIGHT {
                    let value = simd.splat(
                        values.add(word).byte_add(y * operand.stride_bytes).read_unaligned(),
                    );
                    for x in 0..WIDTH {
                        sums[y][x] = match FORMAT {
                            INTEGER => simd.add_pair_products(sums[y][x], value, columns[x]),
                            BF16 => simd.add_bf16_products(sums[y][x], value, columns[x]),
                            _ => value.mul_add(columns[x], sums[y][x]),
                        };
                    }
                }
            }
            values = values.wrapping_add(operand.piece_stride);
        }
        job.ahead = ahead;

        macro_rules! each_sum {
            (|$sum:ident, $y:ident, $column:ident| $body:expr) => {
                for y in 0..HEIGHT {
                    for x in 0..WIDTH {
                        let ($sum, $y, $column) = (&mut sums[y][x], first_row + y, x * S::LANES);
                        $body;
                    }
                }
            };
        }
        if FORMAT == INTEGER {
            each_sum!(|sum, row, column| {
                let whole: S::f32s = sum.bitcast::<S::i32s>().to_float();
                let offset = sink.bias.map_or(
                    zero,
                    #[inline(always)]
                    |bias| simd.load(bias.add(column)),
                );
                *sum = (whole * *operand.scales.at(row, 0))
                    .mul_add(simd.load(weights.add(column)), offset);
            });
        }
        if let Some(ramp) = sink.ramp {
            each_sum!(|sum, _row, _column| *sum = ramp.apply(simd, *sum));
        }
        if let Some(residual) = sink.residual {
            each_sum!(|sum, row, column| *sum += simd.load(residual.at(row, column)));
        }
        each_sum!(|sum, row, column| simd.store(sink.rows.at(row, column), *sum));
    }
}
