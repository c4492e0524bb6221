//! Inference on libtorch.

use std::sync::{Mutex, PoisonError};

use gridsight_detect::{Backend, BackendError, Precision};
use gridsight_model::{Model, Shape};
use ndarray::{ArrayView3, ArrayView4};
use tch::{Device, Tensor};

use crate::bridge::values;
use crate::device::Compute;
use crate::error::Result;
use crate::layers::{Layers, flatten};
use crate::replay::{Replay, pinned};
use crate::site::Mode;
use crate::transfer::tensor;

/// A [`Backend`] on libtorch, with batch norm folded. On a CPU its convolutions are prepacked and
/// fused; on a GPU a repeated batch size runs as one CUDA graph.
///
/// Callers take turns, since libtorch spreads each one over the whole device.
pub struct TorchBackend {
    compute: Compute,
    outputs: Vec<Shape>,
    runner: Mutex<Runner>,
}

struct Runner {
    layers: Layers,
    replay: Replay,
    /// The last batch's outputs on the host, as [`flatten`] lays them out.
    results: Tensor,
}

impl TorchBackend {
    /// Prepares `model` for its own input size.
    pub fn new(model: &Model, device: Device, precision: Precision) -> Result<Self> {
        let compute = Compute::for_inference(device, precision)?;
        let shapes = model.graph().shapes(model.input())?;
        let outputs = model.graph().outputs().iter().map(|output| shapes[output.node]).collect();
        let layers = Layers::new(model, compute, 1, |_, _| None)?;
        let runner = Runner { layers, replay: Replay::new(device, false), results: Tensor::new() };
        Ok(Self { compute, outputs, runner: Mutex::new(runner) })
    }
}

impl Runner {
    fn run(&mut self, images: ArrayView4<'_, u8>) -> Result<&[f32]> {
        let forward = |inputs: &[Tensor]| {
            Ok(vec![flatten(&self.layers.forward(&inputs[0], Mode::default())?)?])
        };
        let flat = self.replay.run(&[tensor(images)?], forward)?.remove(0);
        if flat.device() == Device::Cpu {
            self.results = flat;
        } else if self.results.defined() && self.results.size() == flat.size() {
            self.results.f_copy_(&flat)?;
        } else {
            self.results = pinned(&flat.f_to_device(Device::Cpu)?)?;
        }
        Ok(values(&self.results))
    }
}

impl Backend for TorchBackend {
    fn run(
        &self,
        images: ArrayView4<'_, u8>,
        each: &mut dyn FnMut(&[ArrayView3<'_, f32>]),
    ) -> std::result::Result<(), BackendError> {
        let batch = images.dim().0;
        if batch == 0 {
            return Ok(());
        }
        let mut runner = self.runner.lock().unwrap_or_else(PoisonError::into_inner);
        let mut rest = runner.run(images)?;
        for _ in 0..batch {
            let mut views = Vec::with_capacity(self.outputs.len());
            for shape in &self.outputs {
                let view = ArrayView3::from_shape((shape.rows, shape.cols, shape.channels), rest)?;
                views.push(view.permuted_axes([2, 0, 1]));
                rest = &rest[shape.values()..];
            }
            each(&views);
        }
        Ok(())
    }

    fn describe(&self) -> String {
        format!("libtorch on {}", self.compute)
    }

    fn has_own_threads(&self) -> bool {
        true
    }

    fn preferred_batch(&self) -> usize {
        if self.compute.device.is_cuda() { 16 } else { 1 }
    }
}
