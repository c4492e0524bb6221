//! `gridsight anchors`: anchors that suit a dataset's boxes.

use std::io::Write;

use gridsight::ImageSize;
use gridsight::encoding::AnchorFit;
use gridsight::geometry::{ResizeMode, Size};
use gridsight::loader::Samples;
use gridsight::recipe::{Context, Recipe};

use crate::data_args::DataArgs;

/// The coarsest stride of the built-in networks, which a chosen input is a multiple of.
const STRIDE: u32 = 32;

/// Fit anchors to a dataset's training boxes, by k-means on IoU
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// How many anchors, over all levels
    #[arg(long, value_name = "N", default_value_t = 9, value_parser = clap::value_parser!(u8).range(1..))]
    count: u8,
    /// The network's input size [default: the one that train would choose with no time limit]
    #[arg(long, value_name = "N|WxH")]
    size: Option<ImageSize>,
    /// Stretch pictures to the input, as most Darknet cfgs do, instead of letterboxing them
    #[arg(long)]
    stretch: bool,
    /// Decides the clustering and any held-out pictures, as in train
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let dataset = args.data.open_labels()?;
    dataset.require_readable_labels()?;
    let train = dataset.training_splits(args.seed.into())?.train;
    let boxes: usize = train.samples.iter().map(|sample| sample.truths().count()).sum();
    let source = Samples::new(dataset.classes, train.samples);
    let resize = if args.stretch { ResizeMode::Stretch } else { ResizeMode::Letterbox };
    let recipe = Recipe { size: args.size, seed: args.seed, ..Recipe::default() };
    let input = recipe.choose_input(STRIDE, resize, &Context::new(&source));
    let fit = recipe.choose_anchors(args.count.into(), input, resize, &source)?;

    let mut out = crate::output::stdout();
    let AnchorFit { anchors, mean_iou, unfitted } = &fit;
    if args.json {
        let report = serde_json::json!({
            "size": input, "boxes": boxes,
            "anchors": anchors, "mean_iou": mean_iou, "unfitted": unfitted,
        });
        return Ok(writeln!(out, "{report}")?);
    }
    let list =
        |write: fn(&Size) -> String| anchors.iter().map(write).collect::<Vec<_>>().join(", ");
    writeln!(out, "Boxes      {boxes} of the training pictures, at an input of {input}")?;
    writeln!(out, "Mean IoU   {mean_iou:.3}, of each box with its best anchor")?;
    writeln!(
        out,
        "Unfitted   {:.1}% have an IoU under {} with every anchor",
        unfitted * 100.0,
        AnchorFit::FITS
    )?;
    writeln!(
        out,
        "For TOML   anchors = [{}]",
        list(|it| format!("[{:.1}, {:.1}]", it.width, it.height))
    )?;
    writeln!(
        out,
        "For a cfg  anchors = {}",
        list(|it| format!("{:.1},{:.1}", it.width, it.height))
    )?;
    Ok(())
}
