//! Choosing what runs a network.

use std::str::FromStr;

use gridsight_cpu::CpuBackend;
use gridsight_detect::{Backend, Detector, Device, Precision};
use gridsight_model::Model;

use crate::Error;

/// What runs a network, where, and in which number format. The default is the fastest there is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Runtime {
    /// What runs it.
    pub backend: Engine,
    /// Where.
    pub device: Device,
    /// In which number format.
    pub precision: Precision,
}

/// One of the built-in backends. Parsed from `auto`, `native` or `torch`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// libtorch on a GPU, and the native engine on the CPU.
    #[default]
    Auto,
    /// The pure-Rust CPU engine.
    Native,
    /// libtorch, which needs the `torch` feature.
    Torch,
}

impl Runtime {
    /// Prepares `model` to run. The detector keeps its own copy of what it needs.
    pub fn detector(self, model: &Model) -> Result<Detector, Error> {
        let backend = match (self.backend, self.device) {
            (Engine::Native, Device::Cuda(_)) => return Err(Error::NativeOnGpu),
            (Engine::Torch, _) | (Engine::Auto, Device::Cuda(_)) => self.torch(model)?,
            #[cfg(feature = "torch")]
            (Engine::Auto, Device::Auto)
                if gridsight_torch::select_device(Device::Auto, 0)?.is_cuda() =>
            {
                self.torch(model)?
            }
            (Engine::Native | Engine::Auto, Device::Auto | Device::Cpu) => {
                let options =
                    gridsight_cpu::Options { precision: self.precision, ..Default::default() };
                Box::new(CpuBackend::new(model, &options)?)
            }
        };
        Ok(Detector::new(model.spec(), backend))
    }

    #[cfg(feature = "torch")]
    fn torch(self, model: &Model) -> Result<Box<dyn Backend>, Error> {
        let device = gridsight_torch::select_device(self.device, 0)?;
        Ok(Box::new(gridsight_torch::TorchBackend::new(model, device, self.precision)?))
    }

    #[cfg(not(feature = "torch"))]
    fn torch(self, _: &Model) -> Result<Box<dyn Backend>, Error> {
        Err(Error::NoTorch(if self.backend == Engine::Torch {
            "the torch backend"
        } else {
            "a GPU"
        }))
    }
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "auto" => Ok(Self::Auto),
            "native" => Ok(Self::Native),
            "torch" => Ok(Self::Torch),
            _ => Err(Error::UnknownEngine(text.into())),
        }
    }
}
