//! Backward passes written in Rust.

use std::ffi::{CString, c_void};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tch::Tensor;
use torch_sys::C_tensor;

use super::failure::{Failure, checked};
use crate::error::Result;

unsafe extern "C" {
    fn gridsight_attach(
        output: *const C_tensor,
        inputs: *const *const C_tensor,
        count: usize,
        closure: *mut c_void,
        backward: unsafe extern "C" fn(*mut c_void, *mut C_tensor, *mut c_void) -> Failure,
        free: unsafe extern "C" fn(*mut c_void),
    ) -> Failure;
    fn gridsight_set_result(results: *mut c_void, index: usize, value: *const C_tensor);
}

struct Closure<F> {
    backward: F,
    /// Holds the last failure's message while C++ copies it.
    failure: CString,
}

/// Tells autograd that `output`, which has no history yet, was computed from `inputs`.
///
/// `backward` turns the output's gradient into the inputs'. It must not hold `output`: that would
/// be a reference cycle.
pub(crate) fn with_gradient<const N: usize, F>(
    output: Tensor,
    inputs: [&Tensor; N],
    backward: F,
) -> Result<Tensor>
where
    F: Fn(&Tensor) -> Result<[Tensor; N]> + Send + 'static,
{
    // Not a view, for an activation that overwrites a view would replace its history.
    let output = output.f_data()?;
    let closure = Box::into_raw(Box::new(Closure { backward, failure: CString::default() }));
    let inputs = inputs.map(Tensor::as_ptr);
    // SAFETY: the tensors are borrowed for the call, and both functions are the closure's own.
    checked(unsafe {
        gridsight_attach(
            output.as_ptr(),
            inputs.as_ptr(),
            N,
            closure.cast(),
            run::<N, F>,
            free::<F>,
        )
    })?;
    Ok(output)
}

unsafe extern "C" fn run<const N: usize, F>(
    closure: *mut c_void,
    gradient: *mut C_tensor,
    results: *mut c_void,
) -> Failure
where
    F: Fn(&Tensor) -> Result<[Tensor; N]>,
{
    // SAFETY: the bridge passes the live closure, and lends the gradient for this call.
    let (closure, gradient) = unsafe {
        (&mut *closure.cast::<Closure<F>>(), ManuallyDrop::new(Tensor::from_ptr(gradient)))
    };
    // A panic that reached C++ would abort the process.
    let message = match catch_unwind(AssertUnwindSafe(|| (closure.backward)(&gradient))) {
        Ok(Ok(gradients)) => {
            for (index, gradient) in gradients.iter().enumerate() {
                // SAFETY: the bridge has a result for each of the `N` inputs.
                unsafe { gridsight_set_result(results, index, gradient.as_ptr()) };
            }
            return Failure::NONE;
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => "a backward pass panicked".into(),
    };
    closure.failure = CString::new(message).unwrap_or_default();
    // SAFETY: the bridge copies the message at once, while the closure lives.
    unsafe { Failure::new(&closure.failure) }
}

unsafe extern "C" fn free<F>(closure: *mut c_void) {
    // SAFETY: the bridge frees each closure once.
    drop(unsafe { Box::from_raw(closure.cast::<Closure<F>>()) });
}

#[cfg(test)]
mod tests {
    use tch::{Device, Kind};

    use super::*;
    use crate::Error;

    fn backward_error(backward: fn(&Tensor) -> Result<[Tensor; 1]>) -> Error {
        let x = Tensor::ones([1], (Kind::Float, Device::Cpu)).requires_grad_(true);
        let y = with_gradient(x.detach(), [&x], backward).unwrap();
        Tensor::f_run_backward(&[y], &[&x], false, false).unwrap_err().into()
    }

    #[test]
    fn a_panic_in_a_backward_pass_is_an_error() {
        assert!(backward_error(|_| panic!("a slip")).to_string().contains("panicked"));
    }

    #[test]
    fn running_out_of_memory_in_a_backward_pass_keeps_its_type() {
        let error = backward_error(|_| Err(Error::allocating::<f32>(1 << 40)));
        assert!(matches!(error, Error::OutOfMemory(_)), "{error}");
    }
}
