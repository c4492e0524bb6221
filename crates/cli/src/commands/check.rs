//! `gridsight check`.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use gridsight::data::{CheckReport, Dataset, Sample, check};
use gridsight::files::Protected;
use gridsight::report::{DatasetPage, Exhibit, Problem, SplitCounts, Thumbnail};
use rayon::prelude::*;

use crate::data_args::DataArgs;
use crate::{output, progress};

/// Pictures shown on the page.
const SHOWN: usize = 12;

/// Count a dataset's pictures and boxes, and list what is wrong with it
///
/// The exit status is 1 if any label cannot be read, as that would stop training.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// Print the counts and every problem as JSON
    #[arg(long)]
    json: bool,
    /// Write a page with charts and sample pictures
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    output::check_report(args.report.as_deref())?;
    let mut dataset = Dataset::inspect(&args.data.data, &args.data.options())?;
    for note in &dataset.notes {
        progress::note(format_args!("note: {note}"));
    }
    if let Some(file) = &args.report {
        Protected::new(dataset.files()).check(file)?;
    }
    let bar = progress::bar("decoding", Some(dataset.samples().count() as u64));
    dataset.verify_pictures(|| bar.inc(1));
    drop(bar);

    let report = check(&dataset);
    if let Some(file) = &args.report {
        gridsight::files::write(file, page(&args.data.data, &dataset, &report).to_html())?;
        progress::note(format_args!("wrote {}", file.display()));
    }
    let mut out = BufWriter::new(output::stdout());
    if args.json {
        serde_json::to_writer(&mut out, &report)?;
        writeln!(out)?;
    } else {
        writeln!(out, "{report:#}")?;
    }
    out.flush()?;
    dataset.require_readable_labels()?;
    anyhow::ensure!(report.images > 0, "none of the pictures can be decoded");
    Ok(())
}

fn page(path: &Path, dataset: &Dataset, report: &CheckReport) -> DatasetPage {
    let inside =
        |file: &Path| file.strip_prefix(&dataset.root).unwrap_or(file).display().to_string();
    let samples: Vec<_> = dataset.samples().collect();
    let splits = report.splits.iter().map(|split| SplitCounts {
        name: split.name.into(),
        images: split.images,
        backgrounds: split.backgrounds,
        boxes_by_class: split.boxes_by_class.clone(),
    });
    let problems = report.problems.iter().map(|problem| Problem {
        place: inside(&problem.file)
            + &problem.line.map(|line| format!(":{line}")).unwrap_or_default(),
        message: problem.message.clone(),
    });
    let exhibit = |sample: &&Sample| {
        Some(Exhibit {
            caption: inside(&sample.path),
            thumbnail: Thumbnail::open(&sample.path).ok()?,
            marks: sample.annotations.iter().map(Into::into).collect(),
        })
    };
    let spread = samples.par_iter().step_by(samples.len().div_ceil(SHOWN).max(1));
    DatasetPage {
        title: path.display().to_string(),
        classes: dataset.classes.clone(),
        splits: splits.collect(),
        box_sizes: samples.iter().flat_map(|it| it.truths()).map(|it| it.rect.size()).collect(),
        boxes_by_image: samples.iter().map(|sample| sample.truths().count()).collect(),
        notes: dataset.notes.clone(),
        problems: problems.collect(),
        samples: spread.filter_map(exhibit).collect(),
    }
}
