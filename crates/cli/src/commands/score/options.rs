//! The choice of split and metric, and where the scores go.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use gridsight::data::{Dataset, Split};
use gridsight::metrics::{Metric, SummaryJson, VocVersion};
use gridsight::{Evaluation, files};

use super::table;
use crate::progress::note;
use crate::{Usage, output};

#[derive(clap::Args)]
pub(crate) struct ScoringArgs {
    /// The split to score [default: val, else test, else what training held out, else the first]
    #[arg(long, value_name = "NAME")]
    pub(crate) split: Option<String>,
    /// Whose rules to score by
    #[arg(long, default_value = "coco")]
    metric: MetricName,
    /// The IoU that a match must reach under VOC's rules [default: 0.5]
    #[arg(long, value_name = "IOU")]
    match_iou: Option<f64>,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
    /// Write a page with curves, the confusion matrix and the worst pictures
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MetricName {
    Coco,
    Voc07,
    Voc12,
}

impl ScoringArgs {
    /// The metric to score by. It checks the other flags too, so call it before the slow work.
    pub(crate) fn metric(&self) -> anyhow::Result<Metric> {
        output::check_report(self.report.as_deref())?;
        Ok(self.named_metric()?)
    }

    fn named_metric(&self) -> Result<Metric, Usage> {
        let iou = self.match_iou.unwrap_or(0.5);
        if !(0.0..=1.0).contains(&iou) {
            return Err(Usage("--match-iou must be from 0 to 1".into()));
        }
        match self.metric {
            MetricName::Coco if self.match_iou.is_some() => Err(Usage(
                "COCO's thresholds are fixed; --match-iou goes with --metric voc07 or voc12".into(),
            )),
            MetricName::Coco => Ok(Metric::Coco),
            MetricName::Voc07 => Ok(Metric::Voc { version: VocVersion::Voc07, iou }),
            MetricName::Voc12 => Ok(Metric::Voc { version: VocVersion::Voc12, iou }),
        }
    }

    pub(crate) fn split<'a>(&self, dataset: &'a Dataset) -> anyhow::Result<&'a Split> {
        let split = dataset.scoring_split(self.split.as_deref())?;
        let labelled = split.samples.iter().any(|sample| !sample.annotations.is_empty());
        ensure!(labelled, "the {} split has no labelled object to score against", split.name);
        Ok(split)
    }

    /// Prints the scores of the model or results at `scored`, and writes the page if one is asked
    /// for. Pictures that could not be read are an error, but only once that is done.
    pub(crate) fn present(
        &self,
        evaluation: &Evaluation,
        metric: Metric,
        scored: &Path,
    ) -> anyhow::Result<()> {
        let summary = evaluation.evaluator.summary(metric);
        for text in evaluation.notes.iter().chain(&summary.notes) {
            note(format_args!("note: {text}"));
        }
        for error in &evaluation.unreadable {
            note(format_args!("warning: {error}"));
        }
        let images = evaluation.evaluator.images();
        let failed = evaluation.failed_pictures();

        if let Some(path) = &self.report {
            let mut page = evaluation.page(&summary);
            page.title = scored.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let root = evaluation.dataset.root.display();
            page.subtitle = format!("{root}, {}", table::extent(evaluation, &summary));
            files::write(path, page.to_html())?;
            note(format_args!("wrote {}", path.display()));
        }
        let out = &mut BufWriter::new(output::stdout());
        if self.json {
            let json = SummaryJson::new(&summary, &evaluation.dataset.classes);
            serde_json::to_writer(
                &mut *out,
                &json.with_split(&evaluation.split.name, images, failed),
            )?;
            writeln!(out)?;
        } else {
            table::write(out, evaluation, &summary)?;
        }
        out.flush()?;

        ensure!(
            failed == 0,
            "{failed} of {images} pictures are missing or unreadable; their objects count as missed"
        );
        Ok(())
    }
}
