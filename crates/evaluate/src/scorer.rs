//! Setting a detector's boxes beside the truth, one picture at a time.

use gridsight_data::{ClassMatch, match_classes};
use gridsight_detect::Detector;
use gridsight_geometry::{Annotation, Detection};
use gridsight_metrics::{Evaluator, Prediction};

use crate::error::Error;

/// Gathers a detector's boxes under the classes of the labels, which are matched by name.
#[derive(Debug)]
pub struct Scorer {
    detector: Detector,
    classes: ClassMatch,
    evaluator: Evaluator,
}

impl Scorer {
    /// A scorer for labels that index `classes`. It is an error if the detector has none of them.
    pub fn new(detector: &Detector, classes: &[String]) -> Result<Self, Error> {
        detector.spec().validate()?;
        let matched = match_classes(detector.classes(), classes)?;
        let to_dataset = &matched.to_dataset;
        // Classes that cannot be scored must not use up a picture's allowance of boxes.
        let mut settings = detector.settings().clone();
        if to_dataset.contains(&None) {
            let wanted = settings.classes.get_or_insert_with(|| (0..to_dataset.len()).collect());
            wanted.retain(|&class_id| to_dataset[class_id].is_some());
        }
        let detector = detector.with_settings(settings)?;
        Ok(Self { detector, classes: matched, evaluator: Evaluator::new(classes.len()) })
    }

    /// The detector to run: the given one, without the classes that the labels lack.
    pub fn detector(&self) -> &Detector {
        &self.detector
    }

    /// Sentences for the user about the classes that found no match.
    pub fn notes(&self) -> &[String] {
        &self.classes.notes
    }

    /// Adds a picture. Add one that cannot be read too, with nothing `found`: leaving it out would
    /// flatter the detector.
    pub fn add(&mut self, truths: &[Annotation], found: &[Detection]) {
        let prediction = |&found: &Detection| {
            let class_id = (*self.classes.to_dataset.get(found.class_id)?)?;
            Some(Prediction { class_id, ..found.into() })
        };
        let predictions: Vec<_> = found.iter().filter_map(prediction).collect();
        self.evaluator.add(truths, &predictions);
    }

    /// The pictures so far, in the order in which they were added, ready for any metric.
    pub fn into_evaluator(self) -> Evaluator {
        self.evaluator
    }
}
