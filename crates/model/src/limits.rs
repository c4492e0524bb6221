//! The largest networks and files that are accepted. Anything larger is refused before its
//! memory is taken.

/// Nodes in a graph. YOLOv4 has about 150.
pub const NODES: usize = 4096;
/// Inputs of one node, outputs of a graph, and anchors or boxes of one cell.
pub const BRANCHES: usize = 256;
/// Bytes in a node's name.
pub const NAME_BYTES: usize = 256;
/// Classes.
pub const CLASSES: usize = 65_536;
/// Channels of one node.
pub const CHANNELS: usize = 1 << 20;
/// A kernel's side, and any stride, padding, dilation or enlargement.
pub const WINDOW: usize = 255;
/// Pixels along either side of the input.
pub const INPUT_SIDE: u32 = 8192;
/// Values of one node for one picture: 1 GiB of f32.
pub const NODE_VALUES: usize = 1 << 28;
/// Places in a map that attention runs on, whose time grows with their square. YOLO11 at
/// 3840×2176 has 8,160.
pub const ATTENTION_PLACES: usize = 1 << 14;
/// Values of all nodes together for one picture. YOLOv3 at 3840×2176 has about 2.3 billion.
pub const GRAPH_VALUES: u64 = 1 << 32;
/// Stored numbers in a model. The YOLOv1 paper's network has 272 million.
pub const PARAMETERS: usize = 400_000_000;
/// Bytes in a model file's header.
pub const HEADER_BYTES: u64 = 16 << 20;
/// Bytes in a text that describes a network or names its classes.
pub const TEXT_BYTES: u64 = 4 << 20;
