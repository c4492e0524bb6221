//! The code that touches a frame's values, and all of the crate's `unsafe`.
//!
//! A frame's tensors lie in one arena, which several threads write at once in interleaved pieces
//! (a run of pixels by a run of channels). Slices cannot express that, and bounds checks would
//! halve the speed of the inner loops, so kernels use raw pointers. They rest on three rules:
//!
//! 1. Every [`View`] lies inside the arena, with its channels rounded up to whole vectors, and no
//!    step's output overlaps what that step reads. `plan::arena` sees to both.
//! 2. The tasks of a step write disjoint parts of its output, by [`Task::share`], and stay within
//!    the scratch memory that their kernel asks for.
//! 3. A step starts only when every task of the step before has ended. [`Workspace`] sees to that.
//!
//! The lanes past a tensor's last channel may hold anything. No kernel mixes them with real ones.

mod activation;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod bottleneck;
mod buffer;
mod convolution;
mod depthwise;
mod elementwise;
mod filter;
mod matrix;
mod movement;
mod multiply;
mod pooling;
mod product;
mod quantize;
mod simd;
mod stem;
mod winograd;
mod workspace;

use std::ops::Range;

use gridsight_model::{Activation, Shape};

pub(crate) use activation::is_ramp;
pub(crate) use bottleneck::Bottleneck;
pub(crate) use convolution::Convolution;
pub(crate) use depthwise::{Depthwise, has_sliding_kernel};
pub(crate) use elementwise::{Arithmetic, Elementwise};
pub(crate) use filter::{Filter, Window};
pub(crate) use matrix::Format;
pub(crate) use movement::{CopyChannels, Normalize, Rearrange};
pub(crate) use pooling::{MaxPool, Mean};
pub(crate) use simd::Processor;
pub(crate) use stem::{Pixels, Stem};
pub(crate) use winograd::winograd;
pub(crate) use workspace::{Program, Step, Workspace};

/// The floats in a cache line, and in the widest vector.
pub(crate) const LINE: usize = 16;

/// The distance at which to lay out rows of `floats`: whole cache lines, and never a large power
/// of two, which would crowd the rows into a few cache sets.
pub(crate) fn spaced(floats: usize) -> usize {
    let lines = floats.div_ceil(LINE);
    LINE * (lines + usize::from(lines.is_multiple_of(16)))
}

/// A tensor's place in the arena, as `[rows][cols][channels]`, in floats.
#[derive(Debug, Clone, Copy)]
pub(crate) struct View {
    pub(crate) offset: usize,
    /// From one pixel to the next.
    pub(crate) stride: usize,
    pub(crate) shape: Shape,
}

impl View {
    fn pixels(&self) -> usize {
        self.shape.rows * self.shape.cols
    }
}

/// Where a step's values go: they are added to `residual`, put through `then`, and stored.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Destination {
    pub(crate) view: View,
    pub(crate) residual: Option<View>,
    pub(crate) then: Activation,
}

/// Evenly spaced rows of floats. A row is usually one pixel's channels.
#[derive(Debug, Clone, Copy)]
struct Rows {
    first: *mut f32,
    stride: usize,
}

impl Rows {
    #[inline(always)]
    fn at(self, row: usize, column: usize) -> *mut f32 {
        self.first.wrapping_add(row * self.stride + column)
    }

    #[inline(always)]
    fn skip(self, rows: usize, columns: usize) -> Self {
        Self { first: self.at(rows, columns), ..self }
    }
}

/// One step of a program.
pub(crate) trait Kernel: Send + Sync {
    /// Into how many parts to cut the work for `threads`, along two axes of the kernel's choice.
    fn split(&self, threads: usize) -> [usize; 2] {
        [threads, 1]
    }

    /// The floats of scratch memory that each thread needs.
    fn scratch(&self) -> usize {
        0
    }

    /// The floats that this step hands to the next outside the arena.
    fn handover(&self) -> usize {
        0
    }

    /// The multiplications of one frame.
    fn multiplications(&self) -> usize {
        0
    }

    /// Does one part of the work.
    ///
    /// # Safety
    /// The module's rules hold, and `task.parts` came from [`Self::split`].
    unsafe fn run(&self, task: &Task);
}

/// One part of a step, and the memory that it works in.
pub(crate) struct Task {
    part: [usize; 2],
    parts: [usize; 2],
    /// Whether this thread has just done the step's previous task, and left its scratch memory.
    follows: bool,
    image: *const u8,
    arena: *mut f32,
    handover: *mut f32,
    scratch: *mut f32,
}

impl Task {
    /// This task's share of `total` items along `axis`. It may be empty.
    fn share(&self, axis: usize, total: usize) -> Range<usize> {
        let (part, parts) = (self.part[axis], self.parts[axis]);
        part * total / parts..(part + 1) * total / parts
    }

    fn rows(&self, view: &View) -> Rows {
        Rows { first: self.arena.wrapping_add(view.offset), stride: view.stride }
    }
}

/// Cuts `range` into the fewest runs of at most `most` items, of nearly equal length.
fn even_runs(range: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let (start, total) = (range.start, range.len());
    let runs = total.div_ceil(most);
    (0..runs).map(move |run| start + run * total / runs..start + (run + 1) * total / runs)
}

/// Splits a product of `rows` by `panels` into tasks of at most `most_rows`. Threads share out
/// the rows while each gets `least_rows`, and then the panels, which repeats the work on the rows.
fn split_product(
    [rows, panels]: [usize; 2],
    [least_rows, most_rows]: [usize; 2],
    threads: usize,
) -> [usize; 2] {
    let blocks = rows.div_ceil(most_rows);
    let even = blocks.next_multiple_of(threads);
    if rows / even >= least_rows || blocks >= threads {
        return [even.min(rows), 1];
    }
    let blocks = (rows / least_rows).clamp(blocks, threads);
    [blocks, threads.div_ceil(blocks).min(panels)]
}
