#![doc = include_str!("../README.md")]

mod aligned;
mod anchors;
mod assign;
mod coding;
mod decode;
mod error;
mod explanation;
mod grid;
mod head;
mod labels;
mod level;
mod predictions;
mod rounding;

pub use aligned::{AlignedCell, TaskAligned};
pub use anchors::{AnchorFit, fit_anchors};
pub use assign::{Assignment, Lost, Positive, Targets, assign};
pub use coding::MAX_EXPONENT;
pub use decode::decode;
pub use error::Error;
pub use explanation::{Candidate, Explanation, Fate, Ignored};
pub use grid::{Grid, Slot};
pub use head::{BoxCoding, ClassActivation, Field, Head, Layout};
pub use labels::{Labels, unpad};
pub use level::Level;
pub use predictions::Predictions;
pub use rounding::RoundedConstants;

/// Runs the examples of the manual's page on the methods.
#[cfg(doctest)]
#[doc = include_str!("../methods.md")]
struct Methods;
