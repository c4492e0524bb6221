//! A trained model's classes beside the data's.

use gridsight_data::match_classes;
use gridsight_model::Model;

use crate::error::Result;
use crate::event::Listener;

/// `model` with its classes spelt as in `classes`, wherever scoring would take them for the same.
pub(super) fn spelt_as(
    model: &Model,
    classes: &[String],
    listener: &mut Listener,
) -> Result<Model> {
    let Ok(matched) = match_classes(model.classes(), classes) else { return Ok(model.clone()) };
    let mut spec = model.spec().clone();
    let mut renamed = Vec::new();
    for (name, class_id) in spec.classes.iter_mut().zip(matched.to_dataset) {
        if let Some(class_id) = class_id.filter(|&id| classes[id] != *name) {
            renamed.push(format!("{name} is {}", classes[class_id]));
            *name = classes[class_id].clone();
        }
    }
    if !renamed.is_empty() {
        listener.note(format!("of the model's classes, {}", renamed.join(", ")));
    }
    Ok(Model::new(spec, model.weights().clone())?.with_origin(model.origin().clone()))
}

/// Which of `classes` the model has learned, as the end of a sentence.
pub(super) fn known_to(model: &Model, classes: &[String]) -> String {
    let mut known = Vec::new();
    let mut new = Vec::new();
    for (name, id) in classes.iter().zip(model.spec().class_ids_of(classes)) {
        match id {
            Some(_) => known.push(name.as_str()),
            None => new.push(name.as_str()),
        }
    }
    match (known.len(), new.len()) {
        (_, 0) => "which knows every class".into(),
        (0, _) => "to which every class is new".into(),
        _ if known.len() < new.len() => format!("which knows only {}", known.join(", ")),
        _ => format!("which knows every class but {}", new.join(", ")),
    }
}
