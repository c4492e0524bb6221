//! From a model to an ONNX file.

mod decode;
mod file;
mod network;
mod writer;

use std::path::Path;

use gridsight_encoding::Level;
use gridsight_files::Durability;
use gridsight_model::Model;

use self::file::File;
use self::network::axes;
use self::writer::Writer;
use crate::{Error, metadata, proto};

const OPSET: i64 = 17;
/// The oldest version of the file format that goes with [`OPSET`].
const IR_VERSION: i64 = 8;
const INPUT: &str = "images";
/// Starts the name of each node that decodes, by which an import finds the heads.
pub(crate) const DECODING: &str = "decode";

/// What the exported network gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Outputs {
    /// `boxes` and `scores`, over all heads.
    #[default]
    Decoded,
    /// Each head as `[batch, channels, rows, cols]`, named `head0`, `head1` and so on. The
    /// metadata's `heads` says how to decode them.
    Raw,
    /// `output0` as `[batch, 4 + classes, boxes]`: each box's centre and size, then its scores.
    /// With its metadata, this is what tools made for Ultralytics' files expect.
    Ultralytics,
}

/// Replaces `path` with `model` as an ONNX file.
pub fn export(model: &Model, path: impl AsRef<Path>, outputs: Outputs) -> Result<(), Error> {
    let file = file(model, outputs)?;
    Ok(gridsight_files::write_with(path.as_ref(), Durability::Synced, |to| file.write(to))?)
}

/// The bytes of `model` as an ONNX file. Equal models give equal bytes.
pub fn encode(model: &Model, outputs: Outputs) -> Result<Vec<u8>, Error> {
    let file = file(model, outputs)?;
    let mut bytes = Vec::with_capacity(file.bytes);
    file.write(&mut bytes).expect("writing to memory cannot fail");
    Ok(bytes)
}

fn file(model: &Model, outputs: Outputs) -> Result<File<'_>, Error> {
    model.check_magnitudes()?;
    let Writer { graph, layers, .. } = translate(model, outputs)?;
    let mut metadata_props = metadata::Own::write(model.spec());
    metadata_props.extend(metadata::write_lineage(model.origin()));
    if outputs == Outputs::Ultralytics {
        metadata_props.extend(metadata::write_ultralytics(model.spec()));
    }
    let file = proto::Model {
        ir_version: IR_VERSION,
        producer_name: "gridsight".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: None,
        opset_import: vec![proto::OperatorSet { domain: String::new(), version: OPSET }],
        metadata_props,
    };
    File::new(model, &file, &graph, layers)
}

fn translate(model: &Model, outputs: Outputs) -> Result<Writer, Error> {
    let graph = model.graph().folded();
    let shapes = graph.shapes(model.input())?;
    let mut writer = Writer::default();
    writer.graph.name = "detector".into();
    writer.graph.input.push(proto::ValueInfo::batched(INPUT, &axes(shapes[0])));

    let mut values: Vec<String> = Vec::new();
    for (node, &shape) in graph.nodes().iter().zip(&shapes) {
        let (inputs, from) = match node.inputs.first() {
            Some(&first) => {
                (node.inputs.iter().map(|&id| values[id].as_str()).collect(), shapes[first])
            }
            None => (vec![INPUT], shape),
        };
        writer.scope.clone_from(&node.name);
        values.push(writer.layer(node, &inputs, from, shape));
    }

    writer.scope = DECODING.into();
    let heads = graph.outputs().iter().map(|output| output.node);
    if outputs == Outputs::Raw {
        for (index, node) in heads.enumerate() {
            writer.output(&format!("head{index}"), &values[node], &axes(shapes[node]));
        }
        return Ok(writer);
    }
    let levels = graph.levels(model.input())?;
    let count = levels.iter().map(Level::slots).sum();
    let (boxes, scores): (Vec<_>, Vec<_>) =
        heads.zip(&levels).map(|(node, level)| writer.decode(&values[node], level)).unzip();
    let boxes = writer.concat(&boxes, 1);
    let scores = writer.concat(&scores, 1);
    if outputs == Outputs::Ultralytics {
        let [centres, sizes] = writer.centres_and_sizes(&boxes);
        let rows = writer.concat(&[centres, sizes, scores], 2);
        let columns = writer.transpose(&rows, &[0, 2, 1]);
        writer.output("output0", &columns, &[4 + graph.classes(), count]);
        // Ultralytics' package takes a named axis to mean that the picture's size is free too.
        for value in writer.graph.input.iter_mut().chain(&mut writer.graph.output) {
            value.unname_batch();
        }
    } else {
        writer.output("boxes", &boxes, &[count, 4]);
        writer.output("scores", &scores, &[count, graph.classes()]);
    }
    Ok(writer)
}

#[cfg(test)]
mod tests {
    use gridsight_geometry::ImageSize;
    use gridsight_model::Architecture;
    use prost::Message;

    use super::*;

    #[test]
    fn a_file_names_its_outputs_and_classes_and_has_no_norm_or_split() {
        let nano = Architecture::named("nano").unwrap();
        let spec = nano.spec(vec!["a \"cat\"".into()], ImageSize::new(96, 64), None).unwrap();
        let model = Model::seeded(spec, 1).unwrap();
        for (outputs, names) in
            [(Outputs::Decoded, "boxes scores"), (Outputs::Raw, "head0 head1 head2")]
        {
            let bytes = encode(&model, outputs).unwrap();
            assert_eq!(bytes, encode(&model.folded(), outputs).unwrap());
            let file = proto::Model::decode(bytes.as_slice()).unwrap();
            let graph = file.graph.unwrap();
            let last = graph.node.iter().filter(|node| node.op_type == "Identity");
            assert!(last.map(|node| &node.output[0]).eq(names.split(' ')));
            // OpenCV before 4.8 cannot read this opset's Split.
            assert!(graph.node.iter().all(|node| node.op_type != "Split"));
            assert_eq!(file.metadata_props[0].value, r#"["a \"cat\""]"#);
        }
    }

    #[test]
    fn a_protobuf_reader_finds_each_layers_folded_tensors() {
        let nano = Architecture::named("nano").unwrap();
        let model = Model::seeded(nano.usual_spec().clone(), 1).unwrap();
        let bytes = encode(&model, Outputs::Raw).unwrap();
        let graph = proto::Model::decode(bytes.as_slice()).unwrap().graph.unwrap();
        let convolutions: Vec<_> = graph.node.iter().filter(|it| it.op_type == "Conv").collect();
        assert!(convolutions.len() > 10);
        for node in convolutions {
            let (weight, bias) = model.folded_node(node.name.split('/').next().unwrap()).unwrap();
            for (name, expected) in node.input[1..].iter().zip([weight, bias]) {
                let tensor = graph.initializer.iter().find(|it| it.name == *name).unwrap();
                let shape: Vec<_> = tensor.dims.iter().map(|&side| side as usize).collect();
                let found = gridsight_model::raw::read(&mut &tensor.raw_data[..], &shape);
                assert_eq!(found.unwrap(), expected, "{name}");
            }
        }
    }
}
