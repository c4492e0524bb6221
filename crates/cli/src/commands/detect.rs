//! `gridsight detect`.

mod folder;
mod inputs;
mod jobs;
mod list;
mod names;
mod printer;

mod saving;
mod session;
mod source;

use std::path::{Path, PathBuf};

use gridsight::data::{Dataset, OpenOptions, ResultIds, match_classes};
use gridsight::{Detector, Settings, Tiling};

use self::inputs::Inputs;
use self::printer::Printer;

use self::saving::Saving;
use self::session::Session;
use crate::Usage;
use crate::model_args::{ModelArgs, RuntimeArgs, fraction};
use crate::progress::note;

/// Find objects in pictures and videos
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Pictures, videos, folders of them, or - for a list of paths on standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,

    /// Keep boxes that score above this
    #[arg(long, default_value_t = Settings::default().score, value_parser = fraction)]
    score: f32,
    /// Drop a box that overlaps a better one by more than this
    #[arg(long, default_value_t = Settings::default().iou, value_parser = fraction)]
    iou: f32,
    /// The most boxes for a picture [default: 300, and with --tile that many for each tile]
    #[arg(long, value_name = "N")]
    max_detections: Option<usize>,
    /// Keep only these classes, by name or number
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    classes: Vec<String>,
    /// Let a box suppress boxes of other classes too
    #[arg(long, alias = "agnostic-nms")]
    across_classes: bool,
    /// Also look at overlapping tiles of N pixels, for small objects in large pictures
    #[arg(long, value_name = "N")]
    tile: Option<u32>,
    /// The fraction of a tile that its neighbour shares [default: 0.25]
    #[arg(long, value_name = "F", requires = "tile")]
    tile_overlap: Option<f32>,

    /// How to give the results
    #[arg(long, default_value = "text", help_heading = "Output")]
    format: Format,
    /// Save a copy of each input here, with its boxes drawn
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    draw: Option<PathBuf>,
    /// For --format yolo: where the labels go [default: a new folder, runs/labels]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    /// For --format coco: use this dataset's image and category ids
    #[arg(long, value_name = "DATA", help_heading = "Output")]
    data: Option<PathBuf>,
    /// Replace earlier drawings and labels. An input, or its dataset's labels, is never replaced
    #[arg(long, help_heading = "Output")]
    overwrite: bool,

    #[command(flatten)]
    runtime: RuntimeArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A short table for each picture
    Text,
    /// A line of JSON for each picture or frame
    Jsonl,
    /// One JSON list of COCO results, for `gridsight score`
    Coco,
    /// A label file for each picture, for `gridsight train`
    Yolo,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    if args.out.is_some() && args.format != Format::Yolo {
        return Err(
            Usage("--out is for --format yolo; redirect the other formats with >".into()).into()
        );
    }
    if args.data.is_some() && args.format != Format::Coco {
        return Err(Usage("--data is for --format coco".into()).into());
    }
    let detector = args.model.detector(&args.runtime)?;
    let settings = args.settings(&detector)?;
    let detector = detector.with_settings(settings).map_err(|error| Usage(error.to_string()))?;

    let open = |data| Dataset::open_labels(data, &OpenOptions::default());
    let dataset = args.data.as_ref().map(open).transpose()?;
    let labels =
        (args.format == Format::Yolo).then(|| args.out.clone().unwrap_or_else(new_label_folder));
    // Names can be made unique, and inputs kept safe, only when every input is known.
    let inputs = if args.draw.is_none() && matches!(args.format, Format::Text | Format::Jsonl) {
        Inputs::streamed(&args.inputs)
    } else {
        Inputs::named(&args.inputs, args.draw.as_deref(), labels.is_some())
    };
    let printer = match args.format {
        Format::Text => Printer::Text { answers_failures: inputs.count().is_none() },
        Format::Jsonl => Printer::Jsonl,
        Format::Yolo => Printer::Nothing,
        Format::Coco => Printer::coco(result_ids(detector.classes(), dataset.as_ref())?),
    };

    let mut other_inputs = args.model.files()?;
    other_inputs.extend(dataset.iter().flat_map(Dataset::files).map(PathBuf::from));
    let pictures: Vec<&Path> = inputs.paths().collect();
    let saving = Saving::new(args.draw, labels, args.overwrite, &pictures, other_inputs);
    Session::run(&detector, inputs, &saving, printer)
}

fn result_ids(classes: &[String], dataset: Option<&Dataset>) -> anyhow::Result<ResultIds> {
    let Some(dataset) = dataset else { return Ok(ResultIds::new(classes)) };
    let matched = match_classes(classes, &dataset.classes)?;
    for text in &matched.notes {
        note(format_args!("note: {text}"));
    }
    Ok(ResultIds::of_dataset(dataset, &matched))
}

impl Args {
    fn settings(&self, detector: &Detector) -> Result<Settings, Usage> {
        let mut classes = Vec::new();
        for wanted in self.classes.iter().map(|wanted| wanted.trim()) {
            match (detector.class_ids([wanted]), wanted.parse()) {
                (Ok(ids), _) => classes.extend(ids),
                (Err(_), Ok(id)) => classes.push(id),
                (Err(unknown), Err(_)) => return Err(Usage(unknown.to_string())),
            }
        }
        Ok(Settings {
            score: self.score,
            iou: self.iou,
            max_detections: self.max_detections.unwrap_or(Settings::default().max_detections),
            classes: (!classes.is_empty()).then_some(classes),
            across_classes: self.across_classes,
            tiling: self.tile.map(Tiling::new).map(|tiling| Tiling {
                overlap: self.tile_overlap.unwrap_or(tiling.overlap),
                max_detections: self.max_detections,
                ..tiling
            }),
        })
    }
}

/// `runs/labels`, or the first of `runs/labels-2` and so on that is not there.
fn new_label_folder() -> PathBuf {
    let mut folder = Path::new("runs").join("labels");
    let mut number = 1;
    while folder.exists() {
        number += 1;
        folder.set_file_name(format!("labels-{number}"));
    }
    folder
}
