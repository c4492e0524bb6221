//! What the readers of all formats share, from a parsed file to samples.
//!
//! A format parses its text into [`labels::Labels`]. Then [`per_picture`] or [`listing`] finds the
//! pictures, and [`sample`] fits the boxes to each picture and looks them over.

pub(crate) mod audit;
pub(crate) mod fit;
pub(crate) mod labels;
pub(crate) mod listing;
pub(crate) mod log;
pub(crate) mod lookup;
pub(crate) mod members;
pub(crate) mod part;
pub(crate) mod per_picture;
pub(crate) mod probe;
pub(crate) mod reader;
pub(crate) mod request;
pub(crate) mod sample;
pub(crate) mod shapes;
