//! From a picture to boxes, on any backend.

mod backend;

pub use backend::{Backend, BackendError, Precision};
