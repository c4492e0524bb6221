//! Calling any libtorch operator by name.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr;

use tch::Tensor;
use torch_sys::C_tensor;

use super::failure::{Failure, checked};
use crate::error::Result;

unsafe extern "C" {
    fn gridsight_call(
        name: *const c_char,
        arguments: *const Argument<'_>,
        count: usize,
        results: *mut *mut C_tensor,
        wanted: usize,
    ) -> Failure;
}

/// One argument of an operator, borrowing what it points to.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Argument<'a> {
    tag: Tag,
    integer: i64,
    real: f64,
    pointer: *const c_void,
    borrow: PhantomData<&'a ()>,
}

#[repr(i64)]
#[derive(Clone, Copy)]
enum Tag {
    None,
    Tensor,
    Bool,
    Int,
    Float,
    Text,
    List,
}

impl Argument<'_> {
    pub(crate) const NONE: Self =
        Self { tag: Tag::None, integer: 0, real: 0.0, pointer: ptr::null(), borrow: PhantomData };
}

impl<'a> From<&'a Tensor> for Argument<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self { tag: Tag::Tensor, pointer: tensor.as_ptr().cast(), ..Self::NONE }
    }
}

impl From<bool> for Argument<'_> {
    fn from(value: bool) -> Self {
        Self { tag: Tag::Bool, integer: value.into(), ..Self::NONE }
    }
}

impl From<i64> for Argument<'_> {
    fn from(integer: i64) -> Self {
        Self { tag: Tag::Int, integer, ..Self::NONE }
    }
}

impl From<f64> for Argument<'_> {
    fn from(real: f64) -> Self {
        Self { tag: Tag::Float, real, ..Self::NONE }
    }
}

impl<'a> From<&'a str> for Argument<'a> {
    fn from(text: &'a str) -> Self {
        Self {
            tag: Tag::Text,
            integer: text.len() as i64,
            pointer: text.as_ptr().cast(),
            ..Self::NONE
        }
    }
}

impl<'a> From<&'a Vec<Argument<'a>>> for Argument<'a> {
    fn from(items: &'a Vec<Argument<'a>>) -> Self {
        Self {
            tag: Tag::List,
            integer: items.len() as i64,
            pointer: items.as_ptr().cast(),
            ..Self::NONE
        }
    }
}

/// `items` as a list argument, once borrowed.
pub(crate) fn list<'a>(
    items: impl IntoIterator<Item = impl Into<Argument<'a>>>,
) -> Vec<Argument<'a>> {
    items.into_iter().map(Into::into).collect()
}

/// Calls a libtorch operator by name, and gives its first result. Arguments left out take their defaults.
macro_rules! call {
    ($name:literal $(, $argument:expr)* $(,)?) => {
        $crate::bridge::call_operator($name, &[$($argument.into()),*]).map(|[result]| result)
    };
}
pub(crate) use call;

/// Calls an operator by name, and gives its first `N` results.
pub(crate) fn call_operator<const N: usize>(
    name: &CStr,
    arguments: &[Argument<'_>],
) -> Result<[Tensor; N]> {
    let mut results = [ptr::null_mut(); N];
    // SAFETY: the arguments borrow what they point to for the whole call, and on success each
    // result is a new tensor that nothing else owns.
    unsafe {
        let count = arguments.len();
        checked(gridsight_call(name.as_ptr(), arguments.as_ptr(), count, results.as_mut_ptr(), N))?;
        Ok(results.map(|result| Tensor::from_ptr(result)))
    }
}
