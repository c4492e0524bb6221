//! IVF, the simplest container that gives each frame a time. It carries frames to ffmpeg.

/// Exact for the usual frame rates, and within what MPEG-4 Part 2 allows.
pub(crate) const TICKS_PER_SECOND: u32 = 60_000;

/// Starts a stream of RGB frames.
pub(crate) fn stream_header(width: u16, height: u16) -> Vec<u8> {
    let version = 0_u16.to_le_bytes();
    let header_length = 32_u16.to_le_bytes();
    let unknown_frame_count = [0; 8];
    let fields: [&[u8]; _] = [
        b"DKIF",
        &version,
        &header_length,
        b"RGB\x18",
        &width.to_le_bytes(),
        &height.to_le_bytes(),
        &TICKS_PER_SECOND.to_le_bytes(),
        &1_u32.to_le_bytes(),
        &unknown_frame_count,
    ];
    fields.concat()
}

/// Starts a frame of `length` bytes.
pub(crate) fn frame_header(length: u32, ticks: u64) -> Vec<u8> {
    [&length.to_le_bytes()[..], &ticks.to_le_bytes()].concat()
}
