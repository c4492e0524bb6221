//! Backward passes written in Rust.

use std::ffi::{CString, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use tch::Tensor;
use torch_sys::C_tensor;

use super::{Failure, checked};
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
    failure: CString,
}

/// `output`, which has no history, as a function of `inputs`. `backward` turns the output's
/// gradient into theirs. It must not hold `output`, or neither would ever be freed.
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
    // SAFETY: the bridge passes the live closure, lends the gradient, and has a result for each
    // input. It copies a failure at once.
    unsafe {
        let closure = &mut *closure.cast::<Closure<F>>();
        match (closure.backward)(&ManuallyDrop::new(Tensor::from_ptr(gradient))) {
            Ok(gradients) => {
                for (index, gradient) in gradients.iter().enumerate() {
                    gridsight_set_result(results, index, gradient.as_ptr());
                }
                ptr::null()
            }
            Err(error) => {
                closure.failure = CString::new(error.to_string()).unwrap_or_default();
                closure.failure.as_ptr()
            }
        }
    }
}

unsafe extern "C" fn free<F>(closure: *mut c_void) {
    // SAFETY: the bridge frees each closure once.
    drop(unsafe { Box::from_raw(closure.cast::<Closure<F>>()) });
}
