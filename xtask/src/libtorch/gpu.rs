//! Whether this machine has a GPU that PyTorch's wheels can use.

use std::process::Command;

use super::VERSION;
use crate::process;

/// The first NVIDIA driver that runs CUDA 13, which the wheels are built for.
const OLDEST_DRIVER: u32 = 580;
/// The wheels hold no kernels for cards of a lower compute capability.
const OLDEST_CARD: f32 = if cfg!(target_arch = "aarch64") { 8.0 } else { 7.5 };

#[derive(Debug, PartialEq)]
pub(super) enum Gpu {
    Absent,
    Usable,
    /// With what is wrong, and what to do about it.
    Unusable(String),
}

impl Gpu {
    pub(super) fn of_this_machine() -> Self {
        // One field at a time, since an old nvidia-smi fails on one that it does not know.
        let ask = |field| {
            let query = [&format!("--query-gpu={field}"), "--format=csv,noheader"];
            process::probe(Command::new("nvidia-smi").args(query)).unwrap_or_default()
        };
        Self::from_answers(&ask("driver_version"), &ask("compute_cap"))
    }

    /// Each of nvidia-smi's answers has a line for each card.
    fn from_answers(drivers: &str, capabilities: &str) -> Self {
        let major = drivers.split('.').next().unwrap_or_default();
        let Ok(driver) = major.parse::<u32>() else { return Self::Absent };
        let capabilities = capabilities.lines().filter_map(|line| line.trim().parse().ok());
        // The card comes first, as no new driver would help an old one.
        if let Some(best) = capabilities.reduce(f32::max)
            && best < OLDEST_CARD
        {
            return Self::Unusable(format!(
                "this GPU has compute capability {best:.1}, and PyTorch's usual wheel needs \
                 {OLDEST_CARD:.1}. To use it, set LIBTORCH to the `torch` folder of PyTorch \
                 {VERSION}'s cu126 wheel"
            ));
        }
        if driver < OLDEST_DRIVER {
            return Self::Unusable(format!(
                "CUDA 13 needs NVIDIA's driver {OLDEST_DRIVER}, and this is {driver}. To use the \
                 GPU, update it or set LIBTORCH to a PyTorch {VERSION} built for an older CUDA"
            ));
        }
        Self::Usable
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuda_needs_both_a_new_card_and_a_new_driver() {
        assert_eq!(Gpu::from_answers("", ""), Gpu::Absent);
        assert_eq!(Gpu::from_answers("580.65.06", "12.0"), Gpu::Usable);
        assert_eq!(Gpu::from_answers("580.65.06\n580.65.06", "6.1\n8.6"), Gpu::Usable);
        for (driver, card, advice) in [
            ("580.65.06", "7.0", "cu126"),
            ("535.104.05", "6.1", "cu126"),
            ("535.104.05", "8.6", "update it"),
            ("470.57.02", "", "update it"),
        ] {
            let gpu = Gpu::from_answers(driver, card);
            assert!(matches!(&gpu, Gpu::Unusable(text) if text.contains(advice)), "{gpu:?}");
        }
    }
}
