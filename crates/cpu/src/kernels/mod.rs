//! The code that touches a frame's values, and all of the crate's `unsafe`.
//!
//! A frame's tensors lie in one arena, which several threads write at once in interleaved pieces
//! (a run of pixels by a run of channels). Slices cannot express that, and bounds checks would
//! halve the speed of the inner loops, so kernels use raw pointers. They rest on three rules:
//!
//! 1. Every [`View`] that a step uses lies inside the arena, and no step writes where it reads.
//!    [`Program::new`] checks both, and each kernel's constructor checks that its views have the
//!    shapes that it needs.
//! 2. The tasks of a step write disjoint parts of its output, by `Task::share`, and stay within
//!    the scratch memory that their kernel asks for.
//! 3. A step starts only when every task of the step before has ended. [`Workspace`] sees to that.
//!
//! The lanes past a tensor's last channel may hold anything. No kernel mixes them with real ones.

mod activation;
mod attention;
mod bottleneck;
mod buffer;
mod convolution;
mod depthwise;
mod direct;
mod elementwise;
mod filter;
mod format;
mod kernel;
mod layout;
mod matrix;
mod movement;
mod multiply;
mod pooling;
mod product;
mod program;
mod quantize;
mod simd;
mod stem;
mod winograd;
mod workspace;

pub(crate) use activation::{is_fusible, is_piecewise_linear};
pub(crate) use attention::SelfAttention;
pub(crate) use bottleneck::Bottleneck;
pub(crate) use convolution::Convolution;
pub(crate) use depthwise::{Depthwise, has_sliding_kernel};
pub(crate) use direct::Direct;
pub(crate) use elementwise::{Arithmetic, Elementwise};
pub(crate) use filter::{Filter, Window};
pub(crate) use format::Format;
pub(crate) use kernel::Kernel;
pub(crate) use layout::{Destination, LINE, View, padded_stride};
pub(crate) use movement::{CopyChannels, Interleave, Normalize, Rearrange, Shuffle};
pub(crate) use pooling::{GlobalMean, Pooling, Reduction};
pub(crate) use program::{Program, Step};
pub(crate) use quantize::DEEPEST_INTEGER_PRODUCT;
pub(crate) use simd::Processor;
pub(crate) use stem::{Normalization, Stem};
pub(crate) use winograd::winograd;
pub(crate) use workspace::Workspace;
