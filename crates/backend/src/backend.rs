//! The interface between detection and whatever runs the network.

use ndarray::{ArrayView3, ArrayView4};

/// Why a backend could not run.
pub type BackendError = Box<dyn std::error::Error + Send + Sync>;

/// Runs one model's network at that model's input size. Many threads may call it at once.
pub trait Backend: Send + Sync {
    /// Runs `images`, which are RGB bytes as `[batch, rows, cols, 3]` in standard layout.
    ///
    /// Calls `each` once for every image, in order, with its raw outputs in the graph's order,
    /// each `[channels, rows, cols]` with any strides. The views borrow the backend's own memory,
    /// so that a frame needs no allocation. An empty batch makes no call.
    fn run(
        &self,
        images: ArrayView4<'_, u8>,
        each: &mut dyn FnMut(&[ArrayView3<'_, f32>]),
    ) -> Result<(), BackendError>;

    /// The engine, device and precision, for people to read: `native AVX-512, bf16`.
    fn describe(&self) -> String;

    /// The batch size that runs fastest for each image.
    fn preferred_batch(&self) -> usize {
        1
    }

    /// Whether one call fills the device by itself, as on a GPU or with OpenMP.
    ///
    /// If so, a stream of pictures makes its calls in turn from one thread. If not, it makes one
    /// call on each core, and gives each its share of the cores as the current rayon pool.
    fn has_own_threads(&self) -> bool {
        false
    }
}
