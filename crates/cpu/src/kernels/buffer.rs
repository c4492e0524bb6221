//! Floats that start on a cache line.

use std::ops::{Deref, DerefMut};

use super::layout::LINE;
use crate::error::Error;

/// Floats that start on a cache line.
pub(super) struct Buffer {
    floats: Vec<f32>,
    start: usize,
}

impl Buffer {
    /// The system hands out zeroed pages when they are first touched, so this is quick. A `length`
    /// that was computed with saturating arithmetic fails like any other that is too large.
    pub(super) fn zeroed(length: usize) -> Result<Self, Error> {
        let mut floats: Vec<f32> = bytemuck::try_zeroed_vec(length.saturating_add(LINE))
            .map_err(|()| Error::out_of_memory(length as u64))?;
        let start = (floats.as_ptr().addr() / size_of::<f32>()).wrapping_neg() % LINE;
        floats.truncate(start + length);
        Ok(Self { floats, start })
    }

    /// `values`, and zeros up to the end of the last cache line.
    pub(super) fn padded(values: &[f32]) -> Result<Self, Error> {
        let mut buffer = Self::zeroed(values.len().next_multiple_of(LINE))?;
        buffer[..values.len()].copy_from_slice(values);
        Ok(buffer)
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
