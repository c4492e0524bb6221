//! `gridsight info`: a network's layers, shapes and costs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use gridsight::encoding::{BoxCoding, Grid, Head};
use gridsight::geometry::{Overlap, ResizeMode};
use gridsight::model::{
    Activation, Architecture, Model, ModelKind, Op, Spec, lineage, numbered_classes,
};
use gridsight::onnx::Conventions;
use gridsight::{Fit, darknet};
use serde::Serialize;

use crate::model_args::{COLORS, FITS, ModelArgs, SCALES, word_for};
use crate::output;
use crate::progress::{note, printable};

/// Show a model's layers, shapes, parameters and FLOPs
#[derive(clap::Args)]
#[command(mut_arg("model", |model| model.value_name("MODEL|NAME").help(
    "A model's file or name, an architecture's .toml, or a built-in architecture"
)))]
#[command(after_help = format!("Built-in architectures: {}", Architecture::names().join(", ")))]
pub(crate) struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Size the heads for this many classes [default: the model's own]
    #[arg(long, value_name = "N")]
    classes: Option<std::num::NonZeroU16>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Summary<'a> {
    /// Without batch norm's running statistics.
    parameters: usize,
    /// Two for each multiply-add with a weight, for one picture.
    flops: u64,
    width: u32,
    height: u32,
    stride: u32,
    /// As `--fit` calls it.
    resize: &'static str,
    /// Absent where pictures are stretched.
    padding: Option<u8>,
    /// How an ONNX file takes its pictures.
    #[serde(flatten)]
    file: Option<FileInput>,
    /// Whether boxes need suppression.
    nms: bool,
    overlap: Overlap,
    classes: &'a [String],
    /// The pretrained model that its training began with, and the licence of those weights.
    base_model: Option<&'a String>,
    license: Option<&'a String>,
    heads: Vec<HeadRow<'a>>,
    layers: Vec<LayerRow<'a>>,
}

#[derive(Serialize)]
struct FileInput {
    family: String,
    colors: &'static str,
    scale: &'static str,
}

#[derive(Serialize)]
struct HeadRow<'a> {
    layer: &'a str,
    rows: usize,
    cols: usize,
    #[serde(flatten)]
    head: Head,
}

#[derive(Serialize)]
struct LayerRow<'a> {
    name: &'a str,
    op: Op,
    inputs: Vec<&'a str>,
    norm: bool,
    activation: Activation,
    /// Channels, rows and columns.
    shape: [usize; 3],
    parameters: usize,
    flops: u64,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let Opened { mut spec, conventions, origin } = open(&args.model)?;
    if let Some(count) = args.classes {
        spec = spec.reheaded(numbered_classes(count.get().into()), spec.input, None)?;
    }
    let summary = Summary::of(&spec, conventions, &origin)?;
    let mut out = io::BufWriter::new(output::stdout());
    if args.json {
        serde_json::to_writer(&mut out, &summary)?;
        writeln!(out)?;
    } else {
        summary.write_layers(&mut out)?;
        summary.write_totals(&mut out)?;
    }
    Ok(out.flush()?)
}

struct Opened {
    spec: Spec,
    conventions: Option<Conventions>,
    origin: BTreeMap<String, String>,
}

fn open(args: &ModelArgs) -> anyhow::Result<Opened> {
    let path = args.path()?;
    let options = args.options();
    let kind = options.kind_of(path)?;
    if kind == ModelKind::Onnx {
        let loaded = args.loaded()?;
        let origin = loaded.model.origin().clone();
        return Ok(Opened {
            spec: loaded.model.into_parts().0,
            conventions: loaded.conventions,
            origin,
        });
    }
    let Some(architecture) = Architecture::find(path)? else {
        let spec = gridsight::load_spec(path, &options)?;
        if kind == ModelKind::Darknet
            && options.names.is_none()
            && let Some(text) = darknet::note_on_names(path, spec.classes.len())
        {
            note(format_args!("note: {text}"));
        }
        let origin = match kind {
            ModelKind::Safetensors => Model::read_origin(path)?,
            _ => BTreeMap::new(),
        };
        return Ok(Opened { spec, conventions: None, origin });
    };
    let input = options.size.unwrap_or(architecture.input());
    let spec = architecture.spec(architecture.usual_spec().classes.clone(), input, None)?;
    let spec = Spec { resize: options.resize(spec.resize), ..spec };
    Ok(Opened { spec, conventions: None, origin: BTreeMap::new() })
}

impl<'a> Summary<'a> {
    fn of(
        spec: &'a Spec,
        conventions: Option<Conventions>,
        origin: &'a BTreeMap<String, String>,
    ) -> anyhow::Result<Self> {
        let Spec { graph, classes, input, resize, overlap } = spec;
        let name = |id: usize| graph.nodes()[id].name.as_str();
        let costs = graph.shapes(*input)?.into_iter().zip(graph.flops(*input)?);
        let mut layers: Vec<LayerRow> = (graph.nodes().iter().zip(costs))
            .map(|(node, (shape, flops))| LayerRow {
                name: &node.name,
                op: node.op,
                inputs: node.inputs.iter().copied().map(name).collect(),
                norm: node.norm.is_some(),
                activation: node.activation,
                shape: [shape.channels, shape.rows, shape.cols],
                parameters: 0,
                flops,
            })
            .collect();
        for parameter in graph.parameters(*input)?.iter().filter(|p| p.role.is_learned()) {
            layers[parameter.node].parameters += parameter.values();
        }
        let heads = graph.outputs().iter().zip(graph.levels(*input)?).map(|(output, level)| {
            let Grid { rows, cols, .. } = level.grid;
            HeadRow { layer: name(output.node), rows, cols, head: level.head }
        });
        let is_padded = *resize != ResizeMode::Stretch;
        Ok(Self {
            parameters: layers.iter().map(|layer| layer.parameters).sum(),
            flops: layers.iter().map(|layer| layer.flops).sum(),
            width: input.width,
            height: input.height,
            stride: graph.stride(),
            resize: word_for(
                FITS,
                if is_padded { Fit::Letterbox(resize.alignment()) } else { Fit::Stretch },
            ),
            padding: is_padded.then(|| resize.padding()),
            file: conventions.map(|Conventions { family, colors, scale, .. }| FileInput {
                family: family.to_string(),
                colors: word_for(COLORS, colors),
                scale: word_for(SCALES, scale),
            }),
            nms: graph.needs_nms(),
            overlap: *overlap,
            classes,
            base_model: origin.get(lineage::BASE_MODEL),
            license: origin.get(lineage::LICENSE),
            heads: heads.collect(),
            layers,
        })
    }

    fn write_layers(&self, out: &mut impl Write) -> io::Result<()> {
        let mut rows =
            vec![["layer", "op", "output", "parameters", "MFLOPs", "reads"].map(String::from)];
        for (index, layer) in self.layers.iter().enumerate() {
            let mut op = layer.op.to_string() + if layer.norm { ", norm" } else { "" };
            if layer.activation != Activation::Linear {
                op = format!("{op}, {}", word(layer.activation));
            }
            let is_chained = index == 0 || layer.inputs == [self.layers[index - 1].name];
            let if_weighted =
                |text: String| if layer.parameters > 0 { text } else { String::new() };
            rows.push([
                printable(layer.name),
                op,
                layer.shape.map(|side| side.to_string()).join("×"),
                if_weighted(indicatif::HumanCount(layer.parameters as u64).to_string()),
                if_weighted(format!("{:.1}", layer.flops as f64 / 1e6)),
                if is_chained { String::new() } else { printable(&layer.inputs.join(", ")) },
            ]);
        }
        let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let [a, b, c, d, e] = std::array::from_fn(|column| widest(column).unwrap_or_default());
        for [name, op, shape, parameters, flops, reads] in &rows {
            let line =
                format!("{name:a$}  {op:b$}  {shape:>c$}  {parameters:>d$}  {flops:>e$}  {reads}");
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }

    fn write_totals(&self, out: &mut impl Write) -> io::Result<()> {
        const SHOWN_CLASSES: usize = 8;
        let padding = self.padding.map(|byte| format!(", padded with {byte}")).unwrap_or_default();
        writeln!(out, "\ninput       {}x{}, {}{padding}", self.width, self.height, self.resize)?;
        if let Some(FileInput { family, colors, scale }) = &self.file {
            writeln!(out, "family      {family}: colors {colors}, scale {scale}")?;
        }
        for (label, text) in [("based on", self.base_model), ("licence", self.license)] {
            if let Some(text) = text {
                writeln!(out, "{label:12}{}", printable(text))?;
            }
        }
        let names = printable(&self.classes[..self.classes.len().min(SHOWN_CLASSES)].join(", "));
        let more = if self.classes.len() > SHOWN_CLASSES { ", …" } else { "" };
        writeln!(out, "classes     {}: {names}{more}", self.classes.len())?;
        for HeadRow { layer, rows, cols, head } in &self.heads {
            let anchors = head.anchors().iter().map(|a| format!("{:.0}x{:.0}", a.width, a.height));
            let anchors = anchors.collect::<Vec<_>>().join(" ");
            let boxes = match head.coding {
                BoxCoding::Exponential { .. } => format!("anchors {anchors}"),
                BoxCoding::Squared { .. } => format!("anchors {anchors}, squared coding"),
                BoxCoding::Offsets => "anchor-free, offsets".into(),
                BoxCoding::Distances { bins: 1 } => "anchor-free, distances".into(),
                BoxCoding::Distances { bins } => format!("anchor-free, distances from {bins} bins"),
                BoxCoding::Direct { .. } => format!("{} boxes each", head.boxes_per_cell()),
            };
            let nms = if head.needs_nms() { "" } else { ", no NMS" };
            writeln!(out, "head        {}: {rows}×{cols} cells, {boxes}{nms}", printable(layer))?;
        }
        writeln!(out, "parameters  {}", indicatif::HumanCount(self.parameters as u64))?;
        writeln!(out, "GFLOPs      {:.3}", self.flops as f64 / 1e9)
    }
}

/// A choice as files spell it.
fn word(choice: impl Serialize) -> String {
    serde_json::json!(choice).as_str().unwrap_or_default().into()
}
