//! Keeps `report.html` up to date.

use std::path::Path;

use gridsight_geometry::{Detection, ImageSize, Placement, ResizeMode};
use gridsight_image::Picture;
use gridsight_loader::{Batch, Source};
use gridsight_recipe::Recipe;
use gridsight_report::{Comparison, Epoch, Exhibit, Mark, Thumbnail, TrainingPage};

use crate::error::Result;
use crate::event::Ending;
use crate::position::Position;

const AUGMENTED_SAMPLES: usize = 8;
const COMPARISONS: usize = 6;
/// The box that a compared picture is fitted to.
const SHOWN_SIZE: ImageSize = ImageSize::square(480);
/// As `detect` has it by default.
const SHOWN_SCORE: f32 = 0.25;

pub(crate) struct Page {
    page: TrainingPage,
    /// For each comparison, its validation picture and how that was shrunk.
    compared: Vec<(usize, Placement)>,
    shows_mosaics: bool,
}

impl Page {
    pub(crate) fn new(
        folder: &Path,
        recipe: &Recipe,
        compute: String,
        loss_terms: &[String],
        validation: &dyn Source,
    ) -> Self {
        let settings = [("device".into(), compute)].into_iter().chain(recipe.entries());
        let mut page = TrainingPage {
            title: folder.file_name().unwrap_or_default().to_string_lossy().into(),
            settings: settings.collect(),
            classes: validation.classes().into(),
            loss_terms: loss_terms.iter().map(|name| name.replace('_', " ")).collect(),
            ..TrainingPage::default()
        };
        let mut labelled: Vec<_> = (0..validation.len()).collect();
        labelled.retain(|&index| !validation.annotations(index).is_empty());
        let spread = labelled.iter().step_by(labelled.len().div_ceil(COMPARISONS).max(1));
        // Validation itself reports a picture that cannot be read.
        let (compared, truths): (Vec<_>, Vec<_>) =
            spread.filter_map(|&index| truth(validation, index)).unzip();
        page.comparisons =
            truths.into_iter().map(|truth| Comparison { truth, predictions: Vec::new() }).collect();
        Self { page, compared, shows_mosaics: false }
    }

    /// Takes samples from `batch`, until there are enough. The first batch with a mosaic
    /// replaces any earlier samples.
    pub(crate) fn sample(&mut self, batch: &Batch, source: &dyn Source) -> Result<()> {
        if !self.shows_mosaics && batch.indices.iter().any(|pictures| pictures.len() > 1) {
            self.shows_mosaics = true;
            self.page.augmented.clear();
        }
        let samples = batch.images.outer_iter().zip(&batch.truths).zip(&batch.indices);
        for ((image, truths), indices) in
            samples.take(AUGMENTED_SAMPLES - self.page.augmented.len())
        {
            let size = ImageSize::new(image.dim().1 as u32, image.dim().0 as u32);
            let picture = Picture::from_raw(size, image.iter().copied().collect())?;
            self.page.augmented.push(Exhibit {
                caption: match indices[..] {
                    [index] => caption(source, index),
                    _ => format!("a mosaic of {} pictures", indices.len()),
                },
                thumbnail: Thumbnail::new(&picture)?,
                marks: truths.iter().copied().map(Mark::from).collect(),
            });
        }
        Ok(())
    }

    /// Shows what was `found` in validation picture `index`, if that is one of the compared ones.
    pub(crate) fn compare(&mut self, index: usize, found: &[Detection]) {
        let Some(place) = self.compared.iter().position(|(shown, _)| *shown == index) else {
            return;
        };
        let placement = &self.compared[place].1;
        let confident = found.iter().filter(|detection| detection.score > SHOWN_SCORE);
        self.page.comparisons[place].predictions =
            confident.map(|&detection| placed(detection.into(), placement)).collect();
    }

    pub(crate) fn write(
        &mut self,
        path: &Path,
        position: &Position,
        ending: Option<Ending>,
        done: f64,
    ) -> Result<()> {
        let state = match ending {
            None => format!("{:.0}% done", 100.0 * done),
            Some(Ending::Finished) => "Finished".into(),
            Some(Ending::NoImprovement) => "Ended early for lack of improvement".into(),
            Some(Ending::Stopped) => format!("Stopped at {:.0}%", 100.0 * done),
        };
        let best = match position.best {
            None => String::new(),
            Some((0, _)) => " The best model is the one that it started from.".into(),
            Some((epoch, _)) => format!(" The best model is from epoch {epoch}."),
        };
        self.page.status = format!("{state} after {:.0} s.{best}", position.seconds);
        self.page.running = ending.is_none();
        self.page.scores = position.best.as_ref().map(|(_, scores)| scores.clone());
        let epochs = position.epochs.iter().map(|epoch| Epoch {
            number: epoch.number,
            losses: epoch.losses.clone(),
            learning_rate: epoch.learning_rate,
            ap: epoch.ap,
            ap50: epoch.ap50,
        });
        self.page.epochs = epochs.collect();
        Ok(gridsight_files::write(path, self.page.to_html())?)
    }
}

fn truth(source: &dyn Source, index: usize) -> Option<((usize, Placement), Exhibit)> {
    let shown = Placement::new(source.size(index), SHOWN_SIZE, ResizeMode::Letterbox).resized;
    let placement = Placement::new(source.size(index), shown, ResizeMode::Stretch);
    let thumbnail = Thumbnail::new(&source.picture(index, shown).ok()?.resized(shown)).ok()?;
    let marks =
        source.annotations(index).iter().map(|label| placed(label.into(), &placement)).collect();
    Some(((index, placement), Exhibit { caption: caption(source, index), thumbnail, marks }))
}

fn placed(mark: Mark, placement: &Placement) -> Mark {
    Mark { rect: placement.to_input(mark.rect), ..mark }
}

/// Without its folders, since reports get passed around.
fn caption(source: &dyn Source, index: usize) -> String {
    Path::new(&source.name(index)).file_name().unwrap_or_default().to_string_lossy().into()
}
