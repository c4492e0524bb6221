//! Scoring a detector, or another detector's results, on a dataset's split.

use gridsight_data::{Dataset, Results, Sample, Split, match_classes};
use gridsight_detect::{self as detect, Detector, Settings};
use gridsight_metrics::{Evaluator, Prediction, Summary};
use gridsight_report::{Mistakes, ScorePage, Thumbnail};
use rayon::prelude::*;

use crate::Error;

/// The pictures that a page shows.
const WORST_PICTURES: usize = 12;

/// A split's truths beside a detector's predictions, ready for any metric.
#[derive(Debug)]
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
///
/// ```no_run
/// use gridsight::data::{Dataset, OpenOptions};
///
/// let detector = gridsight::open("best.safetensors")?;
/// let dataset = Dataset::open("data/bccd", &OpenOptions::default())?;
/// let evaluation = gridsight::evaluate(&detector, &dataset, dataset.scoring_split(None)?)?;
/// println!("AP {:?}", evaluation.evaluator.coco().ap);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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
        let classes = match_classes(detector.classes(), &dataset.classes)?;
        let to_dataset = &classes.to_dataset;
        // Classes that cannot be scored must not use up a picture's allowance of boxes.
        let mut settings = detector.settings().clone();
        if to_dataset.contains(&None) {
            let wanted = settings.classes.get_or_insert_with(|| (0..to_dataset.len()).collect());
            wanted.retain(|&class_id| to_dataset[class_id].is_some());
        }

        let mut evaluation = Self::new(dataset, split, classes.notes);
        let record = |sample: &Sample, found: Result<detect::Detections, detect::Error>| {
            let mut predictions = Vec::new();
            match found {
                Ok(found) => predictions.extend(found.into_iter().filter_map(|found| {
                    Some(Prediction { class_id: to_dataset[found.class_id]?, ..found.into() })
                })),
                Err(detect::Error::Picture(error)) => evaluation.unreadable.push(error),
                Err(error) => return Err(error),
            }
            evaluation.evaluator.add(&sample.annotations, &predictions);
            progress();
            Ok(())
        };
        let detector = detector.with_settings(settings)?;
        detector.stream(&split.samples, |sample| (&sample.path).into(), record)?;
        Ok(evaluation.with_lost_pictures())
    }

    /// Sets any detector's `results` beside the truth. No picture is read.
    pub fn of_results(
        results: &Results,
        dataset: &'a Dataset,
        split: &'a Split,
    ) -> Result<Self, Error> {
        let matched = results.match_to(dataset, split)?;
        let mut evaluation = Self::new(dataset, split, matched.notes);
        let mut predictions = Vec::new();
        for (sample, found) in split.samples.iter().zip(matched.by_sample) {
            predictions.clear();
            predictions
                .extend(found.iter().map(|f| Prediction::new(f.class_id, f.bounds, f.score)));
            evaluation.evaluator.add(&sample.annotations, &predictions);
        }
        Ok(evaluation.with_lost_pictures())
    }

    fn new(dataset: &'a Dataset, split: &'a Split, notes: Vec<String>) -> Self {
        let evaluator = Evaluator::new(dataset.classes.len());
        Self { dataset, split, evaluator, notes, unreadable: Vec::new() }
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
        let (rule, threshold) = (summary.metric.rule(), summary.threshold());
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
            notes: self.notes.iter().cloned().chain(failures).collect(),
            summary,
            confusion: self.evaluator.confusion(rule, threshold),
            worst: worst.collect(),
        }
    }
}
