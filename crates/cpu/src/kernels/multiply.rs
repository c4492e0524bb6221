//! The matrix kernel (GEMM): rows of values times one panel of packed weights.

use fearless_simd::prelude::*;

use super::activation::FusedActivation;
use super::format::Format;
use super::layout::Rows;
use super::simd::{Accuracy, Processor, Vectors, opaque, prefetch, unrolled, vectorized};

// An enum cannot be a const parameter, so each format has a number.
const FLOAT: u8 = Format::Float as u8;
const INTEGER: u8 = Format::Integer as u8;
const BF16: u8 = Format::Bf16 as u8;

/// The rows whose sums are in registers at once, which BLAS calls the micro-kernel's MR.
pub(super) const STRIP_HEIGHT: usize = 6;
/// The same for a panel of at most half the greatest width.
pub(super) const NARROW_STRIP_HEIGHT: usize = 10;

/// The left side of a product, in the format of the panel.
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
    /// `count` rows in one piece each. Integers need their `scales` set afterwards.
    pub(super) fn new(rows: Rows, count: usize) -> Self {
        Self {
            first: rows.first,
            stride_bytes: size_of::<f32>() * rows.stride,
            count,
            scales: rows,
            pieces: 1,
            piece_stride: 0,
        }
    }
}

/// The right side of a product: `depth` rows of `width` weights, with no gaps. In a 16-bit format
/// each two rows are one row of pairs, and integers end with a row of scales.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub(super) processor: Processor,
    pub(super) format: Format,
    pub(super) weights: *const f32,
    pub(super) depth: usize,
    /// In whole vectors, and at most [`Processor::widest_panel`] of them.
    pub(super) width: usize,
}

/// What becomes of a product: `rows` = `activation`(product + `bias`) + `residual`. Each starts at
/// the panel's first column.
#[derive(Clone, Copy)]
pub(super) struct Epilogue {
    pub(super) rows: Rows,
    pub(super) bias: Option<*const f32>,
    pub(super) activation: FusedActivation,
    pub(super) residual: Option<Rows>,
}

impl Epilogue {
    /// Stores the product as it is.
    pub(super) fn plain(rows: Rows) -> Self {
        Self { rows, bias: None, activation: FusedActivation::Identity, residual: None }
    }
}

/// Memory that is fetched a little at a time during products, so that it is in cache when needed.
#[derive(Clone, Copy)]
pub(super) struct Prefetch {
    pub(super) next: *const u8,
    /// The bytes to move on for each row of weights that a strip reads.
    pub(super) pace: usize,
}

struct Job<'a> {
    operand: &'a Operand,
    epilogue: &'a Epilogue,
    weights: *const f32,
    /// The words in each piece of a row.
    words: usize,
    prefetch: Prefetch,
}

/// Multiplies `operand` by `panel`, and meanwhile moves `prefetch` on.
///
/// # Safety
/// `operand` has rows of the panel's depth and format, which the processor has. `epilogue` has as
/// many rows, of the panel's width, which are the caller's to write.
#[inline]
pub(super) unsafe fn multiply(
    operand: &Operand,
    panel: Panel,
    epilogue: &Epilogue,
    prefetch: &mut Prefetch,
) {
    let words = panel.format.words(panel.depth);
    let mut job = Job {
        operand,
        epilogue,
        weights: panel.weights,
        // A division is slow enough to show in a small product.
        words: if operand.pieces == 1 { words } else { words / operand.pieces },
        prefetch: *prefetch,
    };
    // SAFETY: passed on to the caller.
    unsafe { dispatch(&panel, &mut job) };
    *prefetch = job.prefetch;
}

unsafe fn dispatch(panel: &Panel, job: &mut Job<'_>) {
    // SAFETY: as for `multiply`.
    vectorized!(panel.processor, |simd| unsafe {
        any_format(simd, panel.format, panel.width, job)
    });
}

#[inline(always)]
unsafe fn any_format<S: Vectors>(simd: S, format: Format, width: usize, job: &mut Job<'_>) {
    // SAFETY: as for `multiply`.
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
        ($height:tt, while |$left:ident| $more:expr) => {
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
        strips!(NARROW_STRIP_HEIGHT, while |left| left >= 14 || left == 10);
    }
    strips!(STRIP_HEIGHT, while |left| left >= 14 || matches!(left, 6 | 11 | 12));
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
    let operand = job.operand;
    let epilogue = *job.epilogue;
    let mut weights = job.weights;
    let mut ahead = job.prefetch;
    let zero = simd.splat(0.0);
    // SAFETY: as for `multiply`; the loops walk once through the rows and once through the panel.
    unsafe {
        let mut sums = [[zero; WIDTH]; HEIGHT];
        if FORMAT != INTEGER {
            sums = [load_or_zero(simd, epilogue.bias); HEIGHT];
        }
        let mut rows = [operand.first.byte_add(first_row * operand.stride_bytes); HEIGHT];
        for y in 1..HEIGHT {
            rows[y] = rows[y - 1].byte_add(operand.stride_bytes);
            // The compiler would work this out again in every round, and a narrow strip has no
            // time to spare for that.
            if WIDTH == 1 {
                rows[y] = opaque(rows[y]);
            }
        }
        for piece in 0..operand.pieces {
            let start = piece * operand.piece_stride;
            for word in start..start + job.words {
                let columns: [_; WIDTH] = load_or_zero(simd, Some(weights));
                weights = weights.add(WIDTH * S::LANES);
                if WIDTH > 1 {
                    prefetch(ahead.next);
                    ahead.next = ahead.next.wrapping_add(ahead.pace);
                }
                for y in 0..HEIGHT {
                    let value = simd.splat(rows[y].add(word).read_unaligned());
                    for x in 0..WIDTH {
                        sums[y][x] = match FORMAT {
                            INTEGER => simd.add_pair_products(sums[y][x], value, columns[x]),
                            BF16 => simd.add_bf16_products(sums[y][x], value, columns[x]),
                            _ => value.mul_add(columns[x], sums[y][x]),
                        };
                    }
                }
            }
        }
        job.prefetch = ahead;

        if FORMAT == INTEGER {
            let column_scales: [_; WIDTH] = load_or_zero(simd, Some(weights));
            let bias: [_; WIDTH] = load_or_zero(simd, epilogue.bias);
            let row_scales = operand.scales.skip(first_row, 0);
            unrolled!(for y in 0..HEIGHT {
                let row_scale = *row_scales.at(y, 0);
                for x in 0..WIDTH {
                    let whole: S::f32s = sums[y][x].bitcast::<S::i32s>().to_float();
                    sums[y][x] = (whole * row_scale).mul_add(column_scales[x], bias[x]);
                }
            });
        }
        let accuracy = if FORMAT == FLOAT { Accuracy::Full } else { Accuracy::Half };
        epilogue.activation.apply(simd, accuracy, &mut sums);
        if let Some(residual) = epilogue.residual {
            let residual = residual.skip(first_row, 0);
            for y in 0..HEIGHT {
                for x in 0..WIDTH {
                    sums[y][x] += simd.load(residual.at(y, x * S::LANES));
                }
            }
        }
        let output = epilogue.rows.skip(first_row, 0);
        for y in 0..HEIGHT {
            for x in 0..WIDTH {
                simd.store(output.at(y, x * S::LANES), sums[y][x]);
            }
        }
    }
}

/// The `WIDTH` vectors at `first`, which can be read, or else zeros.
#[inline(always)]
unsafe fn load_or_zero<S: Vectors, const WIDTH: usize>(
    simd: S,
    first: Option<*const f32>,
) -> [S::f32s; WIDTH] {
    let mut vectors = [simd.splat(0.0); WIDTH];
    if let Some(first) = first {
        for (index, vector) in vectors.iter_mut().enumerate() {
            // SAFETY: passed on to the caller.
            *vector = unsafe { simd.load(first.add(index * S::LANES)) };
        }
    }
    vectors
}
