//! Tensors as bare little-endian f32, which is how safetensors, Darknet and ONNX all store them.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use ndarray::ArrayD;

/// Reads a tensor of `shape` straight into its own memory. The caller bounds `shape`.
pub fn read(reader: &mut (impl Read + ?Sized), shape: &[usize]) -> io::Result<ArrayD<f32>> {
    let mut values = vec![0f32; shape.iter().product()];
    reader.read_exact(bytemuck::cast_slice_mut(&mut values))?;
    if cfg!(target_endian = "big") {
        values.iter_mut().for_each(|value| *value = f32::from_le_bytes(value.to_ne_bytes()));
    }
    ArrayD::from_shape_vec(shape, values).map_err(io::Error::other)
}

/// Writes a tensor's values with the last axis fastest.
pub fn write(writer: &mut (impl Write + ?Sized), tensor: &ArrayD<f32>) -> io::Result<()> {
    writer.write_all(&bytes(tensor))
}

/// The bytes that [`write()`] writes, borrowed if the tensor already lies so in memory.
pub(crate) fn bytes(tensor: &ArrayD<f32>) -> Cow<'_, [u8]> {
    match tensor.as_slice() {
        Some(values) if cfg!(target_endian = "little") => bytemuck::cast_slice(values).into(),
        _ => tensor.iter().flat_map(|value| value.to_le_bytes()).collect(),
    }
}
