//! `gridsight eval`.

use gridsight::evaluation::choose_split;
use gridsight::{Evaluation, Settings, Tiling};

use super::score::ScoringArgs;
use crate::data_args::DataArgs;
use crate::model_args::{ModelArgs, RuntimeArgs, fraction};
use crate::progress;

/// Score a model on a dataset
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    scoring: ScoringArgs,
    /// Keep boxes that score above this
    #[arg(long, default_value_t = Settings::for_scoring().score, value_parser = fraction)]
    #[arg(help_heading = "Detection")]
    score: f32,
    /// Drop a box that overlaps a better one of its class by more than this
    #[arg(long, default_value_t = Settings::for_scoring().iou, value_parser = fraction)]
    #[arg(help_heading = "Detection")]
    iou: f32,
    /// The most boxes kept for a picture, or for each tile
    #[arg(long, default_value_t = Settings::for_scoring().max_detections, value_name = "N")]
    #[arg(help_heading = "Detection")]
    max_detections: usize,
    /// Also look at overlapping tiles of N pixels, as `detect --tile` does
    #[arg(long, value_name = "N", help_heading = "Detection")]
    tile: Option<u32>,
    #[command(flatten)]
    runtime: RuntimeArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let Args { score, iou, max_detections, .. } = args;
    let metric = args.scoring.metric()?;
    let tiling = args.tile.map(Tiling::new);
    let settings = Settings { score, iou, max_detections, tiling, ..Settings::for_scoring() };
    let model = args.model.load()?;
    let detector = args.runtime.runtime().detector(&model)?.with_settings(settings)?;
    let dataset = args.data.open()?;
    let chosen = choose_split(&dataset, args.scoring.split.as_deref(), &model)?;
    drop(model);
    if let Some(note) = &chosen.note {
        progress::note(format_args!("note: {note}"));
    }
    if let Some(warning) = &chosen.warning {
        progress::note(format_args!("warning: {warning}"));
    }
    let split = &*chosen.split;

    let bar = progress::bar(&split.name, Some(split.samples.len() as u64));
    let evaluation = Evaluation::of_detector(&detector, &dataset, split, || bar.inc(1))?;
    drop(bar);
    args.scoring.present(&evaluation, metric, &args.model.model)
}
