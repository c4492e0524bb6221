//! The most that an import takes on. The network must also be within
//! [`gridsight_model::limits`].

/// Bytes in a file together with its external data.
pub const FILE_BYTES: u64 = 2 << 30;
/// Nodes, and stored tensors. A YOLOv9e that was not simplified has a few thousand.
pub const NODES: usize = 65_536;
/// Axes of one tensor.
pub const RANK: usize = 8;
/// Bytes of all the tensors that an import computes, beyond [`BYTES_PER_FILE_BYTE`]. YOLOv8 at
/// 640 pixels takes about 40 MB.
pub const WORKING_BYTES: u64 = 768 << 20;
/// What each byte of a file adds to that, for widening and folding its weights.
pub const BYTES_PER_FILE_BYTE: u64 = 6;
