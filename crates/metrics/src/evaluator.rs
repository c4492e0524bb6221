//! The truths and predictions gathered so far, and the walk over them that every score shares.

use gridsight_geometry::Annotation;
use rayon::prelude::*;

use crate::Prediction;
use crate::prediction::Rank;

/// Gathers images, then scores them in any number of ways.
///
/// Equal scores rank in the order in which they were added. pycocotools takes images by ascending
/// id, so add them in that order to get its figures to the last digit.
#[derive(Debug, Clone)]
pub struct Evaluator {
    classes: usize,
    /// By image, then class.
    truths: Vec<Annotation>,
    /// By image, then class, then falling score.
    predictions: Vec<Prediction>,
    /// Where each image starts in `truths` and in `predictions`, and where the last one ends.
    starts: Vec<(usize, usize)>,
}

impl Evaluator {
    /// An empty evaluator for the class ids `0..classes`.
    pub fn new(classes: usize) -> Self {
        Self { classes, truths: Vec::new(), predictions: Vec::new(), starts: vec![(0, 0)] }
    }

    /// Adds one image. Add those with no truth or no prediction too.
    ///
    /// Boxes of a class past the evaluator's count take no part in any score.
    pub fn add(&mut self, truths: &[Annotation], predictions: &[Prediction]) {
        let first_truth = self.truths.len();
        self.truths.extend(truths.iter().filter(|truth| truth.class_id < self.classes));
        self.truths[first_truth..].sort_by_key(|truth| truth.class_id);

        let first_prediction = self.predictions.len();
        self.predictions.extend(predictions.iter().filter(|found| found.class_id < self.classes));
        let added = &mut self.predictions[first_prediction..];
        added.sort_by_key(|found| found.class_id);
        for class in added.chunk_by_mut(|a, b| a.class_id == b.class_id) {
            class.sort_by_key(|found| Rank::of(found.score));
        }
        self.starts.push((self.truths.len(), self.predictions.len()));
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The number of images added.
    pub fn images(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn truths(&self) -> &[Annotation] {
        &self.truths
    }

    /// The classes that have a truth or a prediction in `image`, in ascending order.
    pub(crate) fn groups(&self, image: usize) -> impl Iterator<Item = Group<'_>> {
        let (first_truth, first_prediction) = self.starts[image];
        let (truths_end, predictions_end) = self.starts[image + 1];
        let mut truths = &self.truths[first_truth..truths_end];
        let mut predictions = &self.predictions[first_prediction..predictions_end];
        std::iter::from_fn(move || {
            let next =
                [truths.first().map(|t| t.class_id), predictions.first().map(|p| p.class_id)];
            let class_id = next.into_iter().flatten().min()?;
            let truth_count = truths.iter().take_while(|t| t.class_id == class_id).count();
            let found_count = predictions.iter().take_while(|p| p.class_id == class_id).count();
            Some(Group {
                class_id,
                truths: truths.split_off(..truth_count)?,
                predictions: predictions.split_off(..found_count)?,
            })
        })
    }

    /// Judges every group, then hands each class's judged predictions to `finish`, best first.
    ///
    /// `judge` appends a rank and a verdict for each prediction that counts, and is given working
    /// memory of type `S` to reuse. Both steps run in parallel.
    pub(crate) fn rank<S: Default, V: Copy + Send + Sync, R: Send>(
        &self,
        judge: impl Fn(&mut S, Group<'_>, &mut Vec<(Rank, V)>) + Sync,
        finish: impl Fn(usize, Vec<(Rank, V)>) -> R + Sync,
    ) -> Vec<R> {
        let parts = rayon::current_num_threads();
        let judged: Vec<Vec<Vec<(Rank, V)>>> = (0..parts)
            .into_par_iter()
            .map(|part| {
                let mut scratch = S::default();
                let mut by_class = vec![Vec::new(); self.classes];
                let images = self.images() * part / parts..self.images() * (part + 1) / parts;
                for group in images.flat_map(|image| self.groups(image)) {
                    judge(&mut scratch, group, &mut by_class[group.class_id]);
                }
                for verdicts in &mut by_class {
                    verdicts.sort_by_key(|&(rank, _)| rank);
                }
                by_class
            })
            .collect();
        (0..self.classes)
            .into_par_iter()
            .map(|class_id| {
                let runs: Vec<&[_]> = judged.iter().map(|part| &part[class_id][..]).collect();
                // A stable sort finds the sorted runs, and only merges them.
                let mut ranked = runs.concat();
                ranked.sort_by_key(|&(rank, _)| rank);
                finish(class_id, ranked)
            })
            .collect()
    }
}

/// One class in one image.
#[derive(Clone, Copy)]
pub(crate) struct Group<'a> {
    pub class_id: usize,
    /// In the order given.
    pub truths: &'a [Annotation],
    /// Best first.
    pub predictions: &'a [Prediction],
}
