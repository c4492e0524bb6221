//! Safetensors files, streamed so that no tensor is ever held twice.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use ndarray::ArrayD;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use crate::error::within;
use crate::{Error, limits, raw};

/// Bytes of the number that gives the header's length.
const PREFIX: u64 = 8;

/// An open safetensors file whose header agrees with its length.
pub(crate) struct TensorFile<R> {
    reader: R,
    header: Metadata,
    data_start: u64,
}

/// Opens `path` and hands it to `read`. Every error names the file.
pub(crate) fn open<T>(
    path: &Path,
    read: impl FnOnce(TensorFile<File>) -> Result<T, Error>,
) -> Result<T, Error> {
    let unreadable = |cause| gridsight_files::Error::Read { path: path.into(), cause };
    let file = File::open(path).map_err(unreadable)?;
    TensorFile::new(file).and_then(read).map_err(|error| error.in_file(path))
}

fn broken(cause: impl ToString) -> Error {
    Error::Safetensors(cause.to_string())
}

impl<R: Read + Seek> TensorFile<R> {
    pub(crate) fn new(mut reader: R) -> Result<Self, Error> {
        let length = reader.seek(SeekFrom::End(0)).map_err(broken)?;
        if length < PREFIX {
            return Err(broken(format!("it has only {length} bytes")));
        }
        let mut prefix = [0; PREFIX as usize];
        reader.rewind().and_then(|()| reader.read_exact(&mut prefix)).map_err(broken)?;
        let header_bytes = u64::from_le_bytes(prefix);
        if header_bytes > limits::HEADER_BYTES.min(length - PREFIX) {
            let limit = limits::HEADER_BYTES;
            return Err(broken(format!(
                "it has {length} bytes and claims a header of {header_bytes} (the limit is {limit})"
            )));
        }
        let mut header = vec![0; header_bytes as usize];
        reader.read_exact(&mut header).map_err(broken)?;
        let header: Metadata = serde_json::from_slice(&header).map_err(broken)?;
        let data_start = PREFIX + header_bytes;
        let expected = data_start.saturating_add(header.data_len() as u64);
        if expected != length {
            return Err(broken(format!("it has {length} bytes, but its header needs {expected}")));
        }
        Ok(Self { reader, header, data_start })
    }

    pub(crate) fn metadata(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.header.offset_keys()
    }

    /// The tensor's shape, known without reading it.
    pub(crate) fn shape(&self, name: &str) -> Option<&[usize]> {
        Some(&self.header.info(name)?.shape)
    }

    pub(crate) fn read(&mut self, name: &str) -> Result<ArrayD<f32>, Error> {
        let info = self.header.info(name).ok_or_else(|| broken(format!("it has no {name}")))?;
        if info.dtype != Dtype::F32 {
            return Err(Error::Metadata(format!("{name} is {}, not F32", info.dtype)));
        }
        let (start, end) = info.data_offsets;
        within("the size of one tensor", (end - start) / size_of::<f32>(), limits::PARAMETERS)?;
        self.reader.seek(SeekFrom::Start(self.data_start + start as u64)).map_err(broken)?;
        raw::read(&mut self.reader, &info.shape).map_err(broken)
    }
}

/// Writes `tensors` in order. With a single metadata entry, equal input gives equal bytes.
pub(crate) fn write(
    writer: &mut dyn Write,
    metadata: (String, String),
    tensors: &[(String, &ArrayD<f32>)],
) -> io::Result<()> {
    let mut end = 0;
    let describe = |(name, tensor): &(String, &ArrayD<f32>)| {
        let start = end;
        end += tensor.len() * size_of::<f32>();
        let shape = tensor.shape().into();
        (name.clone(), TensorInfo { dtype: Dtype::F32, shape, data_offsets: (start, end) })
    };
    let infos = tensors.iter().map(describe).collect();
    let header = Metadata::new(Some([metadata].into_iter().collect()), infos)
        .map_err(|error| io::Error::other(error.to_string()))?;
    let mut header = serde_json::to_vec(&header)?;
    header.resize(header.len().next_multiple_of(PREFIX as usize), b' ');
    if header.len() as u64 > limits::HEADER_BYTES {
        let limit = limits::HEADER_BYTES;
        return Err(io::Error::other(format!("its header is over the limit of {limit} bytes")));
    }
    writer.write_all(&(header.len() as u64).to_le_bytes())?;
    writer.write_all(&header)?;
    tensors.iter().try_for_each(|(_, tensor)| raw::write(writer, tensor))
}
