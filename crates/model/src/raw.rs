//! Tensors as bare little-endian f32, which is how safetensors, Darknet and ONNX all store them.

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
    match tensor.as_slice() {
        Some(values) if cfg!(target_endian = "little") => {
            writer.write_all(bytemuck::cast_slice(values))
        }
        _ => tensor.iter().try_for_each(|value| writer.write_all(&value.to_le_bytes())),
    }
}
