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

/// The number format that a network computes in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// The fastest format that the device runs natively without changing scores noticeably.
    #[default]
    Auto,
    /// 32-bit floats.
    F32,
    /// 16-bit floats with the range of f32.
    Bf16,
    /// IEEE half precision.
    F16,
}

impl std::str::FromStr for Precision {
    type Err = crate::Error;

    /// Reads `auto`, `f32`, `bf16` or `f16`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "f32" => Ok(Self::F32),
            "bf16" => Ok(Self::Bf16),
            "f16" => Ok(Self::F16),
            _ => Err(crate::Error::setting("the precision", "auto, f32, bf16 or f16", text)),
        }
    }
}
