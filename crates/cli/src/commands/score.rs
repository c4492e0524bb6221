//! `gridsight score`, and the output that it shares with `gridsight eval`.

mod options;
mod table;

use std::path::PathBuf;

use gridsight::Evaluation;
use gridsight::data::Results;

pub(crate) use self::options::ScoringArgs;
use crate::data_args::DataArgs;

/// Score any detector's results against a dataset
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// A JSON list of {image_id, category_id, bbox, score}, or a folder of YOLO rows with scores
    #[arg(value_name = "RESULTS")]
    results: PathBuf,
    /// The results' class names, a line for each category_id [default: the dataset's own ids]
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
    /// The category_id of the first line of --names, or else of the dataset's first class
    #[arg(long, value_name = "N")]
    first_id: Option<u32>,
    #[command(flatten)]
    scoring: ScoringArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let metric = args.scoring.metric()?;
    let (dataset, results) = rayon::join(|| args.data.open_labels(), || read_results(&args));
    let dataset = dataset?;
    let evaluation = Evaluation::of_results(&results?, &dataset, args.scoring.split(&dataset)?)?;
    args.scoring.present(&evaluation, metric, &args.results)
}

fn read_results(args: &Args) -> anyhow::Result<Results> {
    let results = Results::open(&args.results)?;
    Ok(match (&args.names, args.first_id) {
        (Some(file), first_id) => results.with_names(file, first_id.unwrap_or(0))?,
        (None, Some(first_id)) => results.with_first_id(first_id),
        (None, None) => results,
    })
}
