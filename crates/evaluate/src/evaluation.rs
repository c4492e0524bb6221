//! Scoring a detector, or another detector's results, on a dataset's split.

use gridsight_data::{Dataset, Results, Sample, Split};
use gridsight_detect::{self as detect, Detections, Detector, Settings};
use gridsight_metrics::{Evaluator, Prediction, Summary};
use gridsight_report::{Mistakes, ScorePage, Thumbnail};
use rayon::prelude::*;

use crate::error::Error;
use crate::scorer::Scorer;

/// The pictures that a page shows.
const WORST_PICTURES: usize = 12;

/// A split's truths beside a detector's predictions, ready for any metric.
#[derive(Debug)]
#[non_exhaustive]
pub struct Evaluation<'a> {
    /// The dataset, whose class ids all scores use.
    pub dataset: &'a Dataset,
    /// The part of it that was scored.
    pub split: &'a Split,
    /// Gives the scores. Its images are the split's samples in order, then its lost ones.
    pub evaluator: Evaluator,
    /// Sentences for the user, about unmatched classes and results that were left out.
    pub notes: Vec<String>,
    /// Why each picture that failed to decode did so.
    pub unreadable: Vec<gridsight_image::Error>,
}

/// Runs `detector` on `split`, keeping the low scores that average precision needs.
///
/// Classes are matched by name. The objects of a class that the model lacks, and of a picture that
/// cannot be read, count as missed.
pub fn evaluate<'a>(
    detector: &Detector,
    dataset: &'a Dataset,
    split: &'a Split,
) -> Result<Evaluation<'a>, Error> {
    let settings = Settings { score: Settings::for_scoring().score, ..detector.settings().clone() };
    Evaluation::of_detector(&detector.with_settings(settings)?, dataset, split, || ())
}

impl<'a> Evaluation<'a> {
    /// As [`evaluate`], but with the detector's own score threshold, and calling `progress` after
    /// each picture.
    pub fn of_detector(
        detector: &Detector,
        dataset: &'a Dataset,
        split: &'a Split,
        mut progress: impl FnMut(),
    ) -> Result<Self, Error> {
        let mut scorer = Scorer::new(detector, &dataset.classes)?;
        let detector = scorer.detector().clone();
        let notes = scorer.notes().to_vec();
        let mut unreadable = Vec::new();
        let record = |sample: &Sample, found: Result<Detections, detect::Error>| {
            match found {
                Ok(found) => scorer.add(&sample.annotations, &found.detections),
                Err(detect::Error::Picture(error)) => {
                    scorer.add(&sample.annotations, &[]);
                    unreadable.push(error);
                }
                Err(error) => return Err(error),
            }
            progress();
            Ok(())
        };
        detector.stream(&split.samples, |sample| (&sample.path).into(), record)?;
        let evaluator = scorer.into_evaluator();
        Ok(Self { dataset, split, evaluator, notes, unreadable }.with_lost_pictures())
    }

    /// Sets any detector's `results` beside the truth. No picture is read.
    pub fn of_results(
        results: &Results,
        dataset: &'a Dataset,
        split: &'a Split,
    ) -> Result<Self, Error> {
        let matched = results.match_to(dataset, split)?;
        let mut evaluator = Evaluator::new(dataset.classes.len());
        for (sample, found) in split.samples.iter().zip(matched.by_sample) {
            let predictions: Vec<_> =
                found.iter().map(|it| Prediction::new(it.class_id, it.bounds, it.score)).collect();
            evaluator.add(&sample.annotations, &predictions);
        }
        let notes = matched.notes;
        Ok(Self { dataset, split, evaluator, notes, unreadable: Vec::new() }.with_lost_pictures())
    }

    /// Leaving out the pictures that the dataset could not open would flatter the detector.
    fn with_lost_pictures(mut self) -> Self {
        for sample in &self.split.lost {
            self.evaluator.add(&sample.annotations, &[]);
        }
        self
    }

    /// How many pictures were missing or unreadable, and had all of their objects count as missed.
    pub fn failed_pictures(&self) -> usize {
        self.unreadable.len() + self.split.lost.len()
    }

    /// A page on `summary`, which is one of this evaluation's, for the caller to give a title.
    /// It shows those of the worst pictures that can be read.
    pub fn page<'p>(&'p self, summary: &'p Summary) -> ScorePage<'p> {
        let rule = summary.metric.rule();
        let threshold = summary.threshold();
        let worst = self.evaluator.worst(rule, threshold, WORST_PICTURES);
        let worst = worst.into_par_iter().filter_map(|(image, matches)| {
            let path = &self.split.samples.get(image)?.path;
            let name = path.file_name()?.to_string_lossy().into_owned();
            Some(Mistakes { name, thumbnail: Thumbnail::open(path).ok()?, matches })
        });
        let lost = self.split.lost.iter().map(|it| format!("cannot open {}", it.path.display()));
        let failures = self.unreadable.iter().map(ToString::to_string).chain(lost);
        let failures = failures.map(|failure| format!("counted as missed: {failure}"));
        ScorePage {
            title: String::new(),
            subtitle: String::new(),
            classes: &self.dataset.classes,
            notes: self.notes.iter().chain(&summary.notes).cloned().chain(failures).collect(),
            summary,
            confusion: self.evaluator.confusion(rule, threshold),
            worst: worst.collect(),
        }
    }
}
