//! Inference on libtorch.
#![allow(unsafe_code)]

use std::sync::{Mutex, MutexGuard, PoisonError};

use gridsight_backend::{Backend, BackendError, Precision};
use gridsight_model::{Model, Shape};
use ndarray::{ArrayView3, ArrayView4};
use tch::{Device, Kind, Tensor};

use crate::binding::Mode;
use crate::bridge::values;
use crate::contention::Contention;
use crate::device::Compute;
use crate::error::Result;
use crate::layers::Layers;
use crate::replay::{Replay, pinned};
use crate::transfer::tensor;

/// A [`Backend`] on libtorch, with batch norm folded. On a CPU its convolutions are prepacked and
/// fused; on a GPU a repeated batch size runs as one CUDA graph.
///
/// Callers take turns at the network, since libtorch spreads each one over the whole device. They
/// read their outputs at the same time.
pub struct TorchBackend {
    device: Device,
    outputs: Vec<Shape>,
    contention: Contention,
    runner: Mutex<Runner>,
}

struct Runner {
    compute: Compute,
    layers: Layers,
    replay: Replay<Tensor, 1>,
    records: bool,
    /// The model, while it runs in an f16 that nobody asked for and may need to be bound again.
    fallback: Option<Model>,
    /// Pinned memory for a GPU's outputs, when no caller is reading it.
    spare: Option<Tensor>,
}

impl TorchBackend {
    /// Prepares `model` for its own input size.
    ///
    /// On a GPU, `Auto` is f16. If a batch then overflows, it and all later ones are run in f32.
    pub fn new(model: &Model, device: Device, precision: Precision) -> Result<Self> {
        let compute = Compute::for_inference(device, precision)?;
        let mut runner = Runner::new(model, compute)?;
        if precision == Precision::Auto && compute.kind == Kind::Half {
            runner.fallback = Some(model.clone());
        }
        let shapes = model.graph().shapes(model.input())?;
        Ok(Self {
            device,
            outputs: model.graph().outputs().iter().map(|output| shapes[output.node]).collect(),
            contention: Contention::new(device),
            runner: Mutex::new(runner),
        })
    }

    /// Never records a CUDA graph, which takes time and memory that only many batches repay. For a
    /// backend that is used briefly, as in validation.
    pub fn without_cuda_graph(self) -> Self {
        self.runner().never_record();
        self
    }

    fn runner(&self) -> MutexGuard<'_, Runner> {
        self.runner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Runner {
    fn new(model: &Model, compute: Compute) -> Result<Self> {
        Ok(Self {
            compute,
            layers: Layers::new(model, compute, 1, |_, _| None)?,
            replay: Replay::new(compute, false),
            records: true,
            fallback: None,
            spare: None,
        })
    }

    fn never_record(&mut self) {
        self.records = false;
        self.replay.never_record();
    }

    /// The outputs on the host, as [`flatten`] lays them out. Nothing else shares their memory.
    fn run(&mut self, images: &Tensor) -> Result<Tensor> {
        let forward =
            |images: &Tensor| Ok([flatten(&self.layers.forward(images, Mode::default())?)?]);
        // SAFETY: the layers own all that `forward` uses, and are only replaced with the replay.
        let [flat] = unsafe { self.replay.run(images, forward) }?;
        // A sum of f16 values in f32 is finite exactly when they all are.
        if let Some(model) = &self.fallback
            && !flat.f_sum(None)?.f_double_value(&[])?.is_finite()
        {
            let mut wider = Self::new(model, Compute { kind: Kind::Float, ..self.compute })?;
            if !self.records {
                wider.never_record();
            }
            *self = wider;
            return self.run(images);
        }
        self.download(flat)
    }

    fn download(&mut self, flat: Tensor) -> Result<Tensor> {
        if flat.device() == Device::Cpu {
            return Ok(flat);
        }
        match self.spare.take() {
            Some(mut host) if host.size() == flat.size() => {
                host.f_copy_(&flat)?;
                Ok(host)
            }
            _ => pinned(&flat.f_to_device(Device::Cpu)?),
        }
    }
}

/// Outputs as one new f32 tensor, with a row for each picture that holds each output in turn as
/// `[rows, cols, channels]`.
fn flatten(outputs: &[Tensor]) -> Result<Tensor> {
    let mut rows = Vec::new();
    for output in outputs {
        rows.push(output.f_permute([0, 2, 3, 1])?.f_flatten(1, -1)?);
    }
    Ok(Tensor::f_cat(&rows, 1)?.f_to_kind(Kind::Float)?)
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
        let results = {
            let mut runner = self.runner();
            let _confined = self.contention.confine();
            runner.run(&tensor(images)?)?
        };
        // SAFETY: nothing else has this tensor's memory until it is handed back below.
        let mut rest = unsafe { values::<f32>(&results) };
        for _ in 0..batch {
            let mut views = Vec::with_capacity(self.outputs.len());
            for shape in &self.outputs {
                let view = ArrayView3::from_shape((shape.rows, shape.cols, shape.channels), rest)?;
                views.push(view.permuted_axes([2, 0, 1]));
                rest = &rest[shape.values()..];
            }
            each(&views);
        }
        if self.device.is_cuda() {
            self.runner().spare = Some(results);
        }
        Ok(())
    }

    fn describe(&self) -> String {
        format!("libtorch on {}", self.runner().compute)
    }

    fn has_own_threads(&self) -> bool {
        true
    }

    fn preferred_batch(&self) -> usize {
        if self.device.is_cuda() { 16 } else { 1 }
    }
}

#[cfg(test)]
mod tests {
    use gridsight_encoding::Head;
    use gridsight_geometry::{ImageSize, Overlap, ResizeMode, Size};
    use gridsight_model::{Builder, Conv, Op, Spec};
    use ndarray::Array4;

    use super::*;

    /// A model whose activations pass f16's largest number on the way to small outputs.
    fn overflowing() -> Model {
        let mut net = Builder::new();
        let huge = net.op("up", Op::Scale { factor: 1e6 }, &[Builder::INPUT]);
        let small = net.op("down", Op::Scale { factor: 1e-6 }, &[huge]);
        let head = Head::v3([Size::new(4.0, 4.0)], 1);
        let last = net.op("head", Op::Conv(Conv::new(head.channels(), 1, 1)), &[small]);
        net.output(last, head);
        let spec = Spec {
            graph: net.finish().unwrap(),
            classes: vec!["a".into()],
            input: ImageSize::square(8),
            resize: ResizeMode::Stretch,
            overlap: Overlap::Iou,
        };
        Model::seeded(spec, 1).unwrap()
    }

    fn outputs(backend: &TorchBackend) -> Vec<f32> {
        let mut found = Vec::new();
        let white = Array4::from_elem((1, 8, 8, 3), 255);
        backend.run(white.view(), &mut |outputs| found.extend(outputs[0])).unwrap();
        found
    }

    #[test]
    fn an_f16_that_nobody_asked_for_gives_way_to_f32_when_it_overflows() {
        let model = overflowing();
        let backend = |precision| TorchBackend::new(&model, Device::Cpu, precision).unwrap();
        let half = backend(Precision::F16);
        assert!(!outputs(&half).iter().all(|value| value.is_finite()));

        // As `Auto` leaves it on a GPU.
        half.runner().fallback = Some(model.clone());
        assert_eq!(outputs(&half), outputs(&backend(Precision::F32)));
        assert_eq!(half.describe(), "libtorch on cpu, f32");
    }

    #[test]
    fn a_callback_may_run_the_backend_again() {
        let backend = TorchBackend::new(&overflowing(), Device::Cpu, Precision::F32).unwrap();
        let black = Array4::zeros((1, 8, 8, 3));
        let mut check = |own: &[ArrayView3<'_, f32>]| {
            let before: Vec<_> = own[0].iter().copied().collect();
            assert_ne!(outputs(&backend), before);
            assert!(own[0].iter().eq(&before));
        };
        backend.run(black.view(), &mut check).unwrap();
    }
}
