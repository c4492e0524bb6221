//! What a loader is set up with.

use gridsight_geometry::{ImageSize, ResizeMode};

use crate::error::{Error, require};

/// The longest side that an input may have.
const LONGEST_SIDE: u32 = 16_384;
/// The most bytes that a batch's pictures may take.
const LARGEST_BATCH: u64 = 1 << 34;

/// What stays the same for a whole run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Settings {
    /// The training size. Pictures are kept no larger than they would be in such an input.
    pub input: ImageSize,
    /// How a picture is fitted to the input before it is varied.
    pub resize: ResizeMode,
    /// Samples in each step, over all ranks; a multiple of `ranks`.
    pub batch: usize,
    /// The root of every random choice.
    pub seed: u64,
    /// The most bytes of decoded pictures to keep.
    pub cache_bytes: usize,
    /// Which of `ranks` equal slices of each batch this loader builds.
    pub rank: usize,
    /// How many processes share each batch.
    pub ranks: usize,
    /// Threads that build batches; 0 for one on each core.
    pub threads: usize,
}

impl Settings {
    /// Letterboxed batches for one process, with seed 0 and a cache of 1 GiB.
    pub fn new(input: ImageSize, batch: usize) -> Self {
        let resize = ResizeMode::Letterbox;
        Self { input, resize, batch, seed: 0, cache_bytes: 1 << 30, rank: 0, ranks: 1, threads: 0 }
    }

    pub(crate) fn check_input(&self, input: ImageSize) -> Result<(), Error> {
        let fits = [input.width, input.height].iter().all(|side| (1..=LONGEST_SIDE).contains(side));
        require(fits, "input", input, format!("from 1 to {LONGEST_SIDE} pixels a side"))?;
        let most = LARGEST_BATCH / (input.pixels() as u64 * 3);
        let fits = (1..=most).contains(&(self.batch as u64));
        require(fits, "batch", self.batch, format!("from 1 to {most} at {input}"))
    }
}
