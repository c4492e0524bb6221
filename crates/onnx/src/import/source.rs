//! A file's messages, decoded within limits and with their external data read in.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use prost::Message;
use prost::bytes::Bytes;

use super::order;
use crate::metadata::find;
use crate::{Error, limits, proto};

/// The operators of files whose weights or activations are integers.
const QUANTISING: [&str; 4] = ["Quantize", "Dequantize", "QLinear", "Integer"];

pub(super) struct Source {
    pub(super) graph: proto::Graph,
    pub(super) metadata: Vec<proto::Entry>,
    pub(super) opset: i64,
    /// The size of the file with its external data.
    pub(super) bytes: u64,
}

impl Source {
    /// External data is read only from within `folder`, and refused without one.
    pub(super) fn decode(bytes: Bytes, folder: Option<&Path>) -> Result<Self, Error> {
        let malformed = |cause: prost::DecodeError| Error::Malformed(cause.to_string());
        Census::decode(bytes.clone()).map_err(malformed)?.check()?;
        let mut size = bytes.len() as u64;
        let file = proto::Model::decode(bytes).map_err(malformed)?;
        let mut graph = file.graph.ok_or(Error::Malformed("it has no graph".into()))?;
        let is_quantising =
            |node: &&proto::Node| QUANTISING.iter().any(|it| node.op_type.contains(it));
        if let Some(node) = graph.node.iter().find(is_quantising) {
            return Err(node.error("the file is quantised; export the model in f32 or f16"));
        }
        graph.node = order::sorted(graph.node)?;
        for tensor in &mut graph.initializer {
            if !tensor.external_data.is_empty() {
                let left = limits::FILE_BYTES.saturating_sub(size);
                tensor.raw_data = read_external(&tensor.external_data, folder, left)?;
                size += tensor.raw_data.len() as u64;
            }
        }
        let standard = file.opset_import.iter().find(|set| is_standard(&set.domain));
        let opset = standard.ok_or(Error::Malformed("it names no opset".into()))?.version;
        Ok(Self { graph, metadata: file.metadata_props, opset, bytes: size })
    }
}

pub(super) fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn read_external(
    entries: &[proto::Entry],
    folder: Option<&Path>,
    most_bytes: u64,
) -> Result<Bytes, Error> {
    let location = find(entries, "location").unwrap_or_default();
    let refuse = |why: &str| Error::Unsupported(format!("its weights are in {location:?}, {why}"));
    let folder = folder.ok_or_else(|| refuse("so it must be opened by its path"))?;
    let path = folder.join(location);
    let unreadable = |cause| gridsight_files::Error::Read { path: path.clone(), cause };
    let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    // The second test catches links.
    if !Path::new(location).components().all(descends)
        || !(path.canonicalize().map_err(unreadable)?)
            .starts_with(folder.canonicalize().map_err(unreadable)?)
    {
        return Err(refuse("which is outside the model's folder"));
    }
    let mut file = gridsight_files::open(&path).map_err(unreadable)?;
    let available = file.metadata().map_err(unreadable)?.len();
    let number = |key, default| find(entries, key).map_or(Some(default), |text| text.parse().ok());
    let range = number("offset", 0).and_then(|offset| {
        let rest = available.checked_sub(offset)?;
        number("length", rest).filter(|&length| length <= rest).map(|length| (offset, length))
    });
    let (offset, length) = range.ok_or_else(|| refuse("which is shorter than it says"))?;
    if length > most_bytes {
        return Err(refuse(&format!("and pass the limit of {} bytes", limits::FILE_BYTES)));
    }
    let mut data = vec![0; length as usize];
    file.seek(SeekFrom::Start(offset))
        .and_then(|_| file.read_exact(&mut data))
        .map_err(unreadable)?;
    Ok(data.into())
}

/// A file's repeated messages, skipped and counted. An empty one takes two bytes in the file and
/// hundreds in memory, so they are counted before they are decoded.
#[derive(Message)]
struct Census {
    #[prost(message, required, tag = "7")]
    graph: GraphCensus,
    #[prost(message, repeated, tag = "14")]
    metadata: Vec<()>,
}

#[derive(Message)]
struct GraphCensus {
    #[prost(message, repeated, tag = "1")]
    nodes: Vec<()>,
    #[prost(message, repeated, tag = "5")]
    initializers: Vec<()>,
    #[prost(message, repeated, tag = "11")]
    inputs: Vec<()>,
    #[prost(message, repeated, tag = "12")]
    outputs: Vec<()>,
}

impl Census {
    fn check(&self) -> Result<(), Error> {
        let GraphCensus { nodes, initializers, inputs, outputs } = &self.graph;
        let lists = [nodes, initializers, inputs, outputs, &self.metadata];
        if lists.iter().all(|list| list.len() <= limits::NODES) {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "it is over the limit of {} nodes or tensors",
            limits::NODES
        )))
    }
}
