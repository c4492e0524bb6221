//! The largest pictures that are decoded.

/// The most pixels that an encoded picture may hold.
pub const MAX_PIXELS: usize = 200_000_000;
/// The most pixels along either side of an encoded picture.
pub const MAX_SIDE: u32 = 65_535;
/// The most bytes that a picture may take, as a file or as decoded samples.
pub const MAX_BYTES: u64 = 1 << 30;
