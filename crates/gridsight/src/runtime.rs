//! Choosing what runs a network.

use std::str::FromStr;

use gridsight_cpu::CpuBackend;
use gridsight_detect::{Backend, Detector, Precision};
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
pub enum Engine {
    /// libtorch on a GPU, and the native engine on the CPU.
    #[default]
    Auto,
    /// The pure-Rust CPU engine.
    Native,
    /// libtorch, which needs the `torch` feature.
    Torch,
}

/// Where a network runs. Parsed from `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Device {
    /// The first GPU, if there is one that this build can use, and otherwise the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The NVIDIA GPU with this index. It needs the `torch` feature.
    Cuda(usize),
}

impl Runtime {
    /// Prepares `model` to run. The detector keeps its own copy of what it needs.
    pub fn detector(self, model: &Model) -> Result<Detector, Error> {
        let backend = match (self.backend, self.device) {
            (Engine::Native, Device::Cuda(_)) => return Err(Error::NativeOnGpu),
            (Engine::Torch, _) | (Engine::Auto, Device::Cuda(_)) => self.torch(model)?,
            #[cfg(feature = "torch")]
            (Engine::Auto, Device::Auto)
                if gridsight_torch::DeviceChoice::Auto.resolve(0)?.is_cuda() =>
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
        use gridsight_torch::{DeviceChoice, TorchBackend};
        let choice = match self.device {
            Device::Auto => DeviceChoice::Auto,
            Device::Cpu => DeviceChoice::Cpu,
            Device::Cuda(index) => DeviceChoice::Cuda(Some(index)),
        };
        Ok(Box::new(TorchBackend::new(model, choice.resolve(0)?, self.precision)?))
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
            _ => Err(Error::Name("auto, native or torch")),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => (text.strip_prefix("cuda:").and_then(|index| index.parse().ok()))
                .map(Self::Cuda)
                .ok_or(Error::Name("auto, cpu, cuda or cuda:N")),
        }
    }
}
