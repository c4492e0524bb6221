//! Repeated work on a GPU, launched as one CUDA graph.
#![allow(unsafe_code)]

use tch::{Device, Kind, Tensor};

use crate::bridge::{CudnnFlags, CudnnGuard, Recording, call};
use crate::device::Compute;
use crate::error::Result;

/// Runs before the first recording, in which cuDNN picks its kernels.
const WARM_UP_RUNS: usize = 2;
/// Recording waits for the device and empties libtorch's cache. So each recording doubles the runs
/// that the next shapes must hold for, up to this many.
const MAX_WARM_UP_RUNS: usize = 64;

/// The tensors that change from one run to the next.
pub(crate) trait Inputs: Sized {
    /// Each of them, always in the same order.
    fn tensors(&self) -> Vec<&Tensor>;
    /// The same inputs, with each tensor passed through `change`.
    fn map(&self, change: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<Self>;
}

impl Inputs for Tensor {
    fn tensors(&self) -> Vec<&Tensor> {
        vec![self]
    }

    fn map(&self, change: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<Self> {
        change(self)
    }
}

/// Runs the same work over and over on new inputs. On a GPU it uploads them through pinned memory
/// without waiting, and once their shapes have held for a while, replays a recording of the work.
pub(crate) struct Replay<I, const RESULTS: usize> {
    device: Device,
    cudnn: CudnnFlags,
    warm_up_runs: usize,
    /// The inputs' copies on the device, and how many runs have had their shapes.
    inputs: Option<I>,
    runs: usize,
    /// The recording, and the tensors that it writes its results to.
    recorded: Option<(Recording, [Tensor; RESULTS])>,
}

impl<I: Inputs, const RESULTS: usize> Replay<I, RESULTS> {
    /// With `autotune`, cuDNN times its kernels in the first run instead of guessing the best.
    pub(crate) fn new(compute: Compute, autotune: bool) -> Self {
        Self {
            device: compute.device,
            cudnn: CudnnFlags { benchmark: autotune, tf32: compute.kind != Kind::Float },
            warm_up_runs: WARM_UP_RUNS,
            inputs: None,
            runs: 0,
            recorded: None,
        }
    }

    pub(crate) fn never_record(&mut self) {
        self.warm_up_runs = usize::MAX;
    }

    /// `inputs` are on the host. `work` must do the same to every input of the same shapes, and
    /// never read a value back. The next run may overwrite the results.
    ///
    /// # Safety
    /// A recording keeps addresses, not tensors. So every tensor that `work` has captured, in this
    /// run or an earlier one, must still be alive.
    pub(crate) unsafe fn run(
        &mut self,
        inputs: &I,
        work: impl FnOnce(&I) -> Result<[Tensor; RESULTS]>,
    ) -> Result<[Tensor; RESULTS]> {
        let Device::Cuda(gpu) = self.device else { return work(inputs) };
        let shapes =
            |inputs: &I| inputs.tensors().into_iter().map(Tensor::size).collect::<Vec<_>>();
        if self.inputs.as_ref().is_some_and(|resident| shapes(resident) != shapes(inputs)) {
            self.recorded = None;
            self.inputs = None;
            self.runs = 0;
        }
        let on_gpu = |like: &Tensor| Ok(Tensor::f_empty(like.size(), (like.kind(), self.device))?);
        let resident = match &mut self.inputs {
            Some(resident) => resident,
            none => none.insert(inputs.map(&on_gpu)?),
        };
        for (resident, input) in resident.tensors().into_iter().zip(inputs.tensors()) {
            let non_blocking = true;
            let _ = call!(c"aten::copy_", resident, &pinned(input)?, non_blocking)?;
        }
        self.runs += 1;
        let (recording, results) = match &mut self.recorded {
            Some(recorded) => recorded,
            none => {
                let _flags = CudnnGuard::set(self.cudnn)?;
                if self.runs <= self.warm_up_runs {
                    return work(resident);
                }
                self.warm_up_runs = (2 * self.warm_up_runs).min(MAX_WARM_UP_RUNS);
                none.insert(Recording::of(gpu, || work(resident))?)
            }
        };
        // SAFETY: the inputs outlive the recording, and the caller vouches for the other tensors.
        unsafe { recording.play() }?;
        Ok(results.each_ref().map(Tensor::shallow_clone))
    }
}

/// A copy of `tensor` in memory that a GPU reads and writes by itself.
pub(crate) fn pinned(tensor: &Tensor) -> Result<Tensor> {
    call!(c"aten::_pin_memory", tensor)
}
