//! Floats that start on a cache line.

use std::ops::{Deref, DerefMut};

use super::LINE;

/// Floats that start on a cache line, and are zero at first.
pub(super) struct Buffer {
    floats: Vec<f32>,
    start: usize,
}

impl Buffer {
    /// The system hands out zeroed pages when they are first touched, so this is quick.
    pub(super) fn zeroed(length: usize) -> Self {
        Self::align(vec![0.0; length + LINE])
    }

    /// `None` if the system refuses the memory.
    pub(super) fn try_zeroed(length: usize) -> Option<Self> {
        bytemuck::try_zeroed_vec(length.checked_add(LINE)?).ok().map(Self::align)
    }

    /// `values`, and zeros up to the end of the last cache line.
    pub(super) fn padded(values: &[f32]) -> Self {
        let mut buffer = Self::zeroed(values.len().next_multiple_of(LINE));
        buffer[..values.len()].copy_from_slice(values);
        buffer
    }

    fn align(mut floats: Vec<f32>) -> Self {
        let start = (floats.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % LINE;
        floats.truncate(floats.len() - LINE + start);
        Self { floats, start }
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.floats[self.start..]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.floats[self.start..]
    }
}
