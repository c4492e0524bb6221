//! Repeated work on a GPU, launched as one CUDA graph.

use tch::{Cuda, Device, Tensor};

use crate::bridge::{Recording, call};
use crate::error::Result;

/// Runs before recording, in which cuDNN picks its kernels.
const REHEARSALS: usize = 2;

/// Runs the same work over and over on new inputs. On a GPU it uploads them through pinned memory
/// without waiting, and once their shapes have held for a while, replays a recording of the work.
pub(crate) struct Replay {
    device: Device,
    autotune: bool,
    inputs: Vec<Tensor>,
    runs: usize,
    recorded: Option<(Recording, Vec<Tensor>)>,
}

impl Replay {
    /// With `autotune`, cuDNN times its kernels in the first run instead of guessing the best.
    pub(crate) fn new(device: Device, autotune: bool) -> Self {
        Self { device, autotune, inputs: Vec::new(), runs: 0, recorded: None }
    }

    /// `inputs` are on the host. `work` must do the same to every input of the same shapes, and
    /// never read a value back. The next run may overwrite the results.
    pub(crate) fn run(
        &mut self,
        inputs: &[Tensor],
        work: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Vec<Tensor>> {
        let Device::Cuda(index) = self.device else { return work(inputs) };
        if !inputs.iter().map(Tensor::size).eq(self.inputs.iter().map(Tensor::size)) {
            *self = Self::new(self.device, self.autotune);
            for input in inputs {
                self.inputs.push(Tensor::f_empty(input.size(), (input.kind(), self.device))?);
            }
        }
        for (resident, input) in self.inputs.iter().zip(inputs) {
            let _ = call!(c"aten::copy_", resident, &pinned(input)?, true)?;
        }
        self.runs += 1;
        // The switch is global, and training takes turns with validation.
        Cuda::cudnn_set_benchmark(self.autotune);
        let (recording, results) = match &mut self.recorded {
            _ if self.runs <= REHEARSALS => return work(&self.inputs),
            Some(recorded) => recorded,
            unrecorded => unrecorded.insert(Recording::of(index, || work(&self.inputs))?),
        };
        recording.play()?;
        Ok(results.iter().map(Tensor::shallow_clone).collect())
    }
}

/// A copy of `tensor` in memory that a GPU reads and writes by itself.
pub(crate) fn pinned(tensor: &Tensor) -> Result<Tensor> {
    call!(c"aten::_pin_memory", tensor)
}
