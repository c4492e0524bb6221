//! Writing `images`, `labels` and a `data.yaml`.

use gridsight_geometry::{Annotation, Rect};

use super::output::Output;
use crate::sample::UNDIVIDED;
use crate::yolo_row;
use crate::{Error, Format, Sample};

pub(super) fn write(output: &Output) -> Result<Vec<String>, Error> {
    let mut notes = output.coco_only(Format::Yolo);
    let is_empty = |it: &Annotation, sample: &Sample| !it.crowd && it.truth(sample.size).is_none();
    let is_clipped = |it: &Annotation, sample: &Sample| {
        it.truth(sample.size).is_some_and(|truth| truth.rect.iou(Rect::from(it.bounds)) < 0.999)
    };
    let caveats = [
        output.caveat("YOLO cannot hold the difficult flag", |it, _| it.difficult),
        output.caveat("YOLO cannot hold empty boxes, which are left out", is_empty),
        output.caveat("YOLO cannot hold what is outside a picture, which is clipped", is_clipped),
    ];
    notes.extend(caveats.into_iter().flatten());

    let mut manifest = String::new();
    for (split, samples) in output.splits(&mut notes) {
        let split = if split == UNDIVIDED { "train" } else { split };
        manifest += &format!("{split}: images/{split}\n");
        let labels = output.folder.join("labels").join(split);
        output.copy_pictures(&samples, &format!("images/{split}"), |sample| {
            let rows = sample.truths().map(|it| yolo_row(it.class_id, it.rect, sample.size) + "\n");
            let file = labels.join(output.name(sample).with_extension("txt"));
            Ok(gridsight_files::write(&file, rows.collect::<String>())?)
        })?;
    }
    manifest += &format!("\nnc: {}\nnames:\n", output.classes.len());
    for (number, name) in output.classes.iter().enumerate() {
        // A JSON string is a YAML one, and its quotes keep `no` and `007` from being parsed.
        manifest += &format!("  {number}: {}\n", serde_json::Value::from(&**name));
    }
    gridsight_files::write(&output.folder.join("data.yaml"), manifest)?;
    Ok(notes)
}
