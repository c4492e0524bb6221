//! Choosing pictures to score that the model has not learned.

use std::borrow::Cow;

use gridsight_data::{Dataset, Split};
use gridsight_model::Model;

use crate::error::Error;
use crate::record::PictureRecord;

/// The pictures to score a model on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ChosenSplit<'a> {
    /// One of the dataset's splits, or one called `held-out`. It has a labelled object.
    pub split: Cow<'a, Split>,
    /// A sentence on why the pictures are those that training held out, if they are.
    pub note: Option<String>,
    /// A sentence on why the score may be too high, if it may be.
    pub warning: Option<String>,
}

/// The split called `name`, or by default [`Dataset::scoring_split`]'s. Where that holds pictures
/// that `model` was trained on, the default is the pictures that its training held out.
pub fn choose_split<'a>(
    dataset: &'a Dataset,
    name: Option<&str>,
    model: &Model,
) -> Result<ChosenSplit<'a>, Error> {
    let split = dataset.scoring_split(name)?;
    let record = PictureRecord::of(model);
    let was_learned = record.as_ref().is_some_and(|it| it.trained_on_samples(&split.samples));
    if let Some(record) = &record
        && name.is_none()
        && (was_learned || !has_labels(split))
        && let Some(held_out) = held_out(dataset, record)
    {
        return Ok(held_out);
    }
    if !has_labels(split) {
        return Err(Error::NoLabels(split.name.clone()));
    }
    let is_for_scoring = name.is_some() || ["val", "test"].contains(&&*split.name);
    let warning = if was_learned {
        Some(format!(
            "the model was trained on pictures of the {} split, so its score there is too high",
            split.name
        ))
    } else if is_for_scoring {
        None
    } else {
        let reason = match record {
            None => "the model's file does not say which pictures its training held out",
            Some(_) => "no picture's name and file length are known from the model's training",
        };
        Some(format!(
            "there is no validation split, and {reason}; every picture of the {} split is scored, \
             which is too high if the model was trained on them",
            split.name
        ))
    };
    Ok(ChosenSplit { split: Cow::Borrowed(split), note: None, warning })
}

fn has_labels(split: &Split) -> bool {
    split.samples.iter().any(|sample| !sample.annotations.is_empty())
}

/// `None` if the dataset has none of the held-out pictures.
fn held_out<'a>(dataset: &Dataset, record: &PictureRecord) -> Option<ChosenSplit<'a>> {
    let samples = dataset.samples().filter(|sample| record.held_out(sample)).cloned().collect();
    let split = Split { name: "held-out".into(), samples, lost: Vec::new() };
    let found = split.samples.len();
    let mut note = format!("scoring the pictures that the model's training held out: {found}");
    if found < record.held_out_count() {
        note +=
            &format!(" of its {}, as the rest are not in this dataset", record.held_out_count());
    }
    has_labels(&split).then_some(ChosenSplit {
        split: Cow::Owned(split),
        note: Some(note),
        warning: None,
    })
}
