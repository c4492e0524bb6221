//! Writing the official COCO layout.

use std::borrow::Cow;
use std::io::{self, Write};

use foldhash::HashSet;
use gridsight_files::Durability;
use gridsight_geometry::Xywh;
use serde::Serialize;
use serde_json::json;

use super::output::Output;
use crate::sample::UNDIVIDED;
use crate::{Error, Format, ImageId, Sample};

/// Writes `annotations/instances_SPLIT.json` and a folder of pictures for each split.
pub(super) fn write(output: &Output) -> Result<Vec<String>, Error> {
    let is_from_coco = output.dataset.format == Some(Format::Coco);
    let mut notes = Vec::new();
    notes.extend(
        output.caveat("COCO has no difficult flag, so other tools will not see it", |it, _| {
            it.difficult
        }),
    );
    if is_from_coco {
        notes.push("only boxes are written, not masks or keypoints".into());
    }
    for (split, samples) in output.splits(&mut notes) {
        output.copy_pictures(
            &samples,
            if split == UNDIVIDED { "images" } else { split },
            |_| Ok(()),
        )?;
        // Many tools take only numbers as ids.
        let usable =
            samples.iter().filter(|it| is_from_coco || matches!(it.id, ImageId::Number(_)));
        let keeps_ids = usable.map(|it| &it.id).collect::<HashSet<_>>().len() == samples.len();
        let id = |(sample, number): (&&Sample, u64)| {
            if keeps_ids { sample.id.clone() } else { number.into() }
        };
        let ids: Vec<_> = samples.iter().zip(1..).map(id).collect();
        let file = output.folder.join(format!("annotations/instances_{split}.json"));
        gridsight_files::write_with(&file, Durability::Cached, |out| {
            document(output, &samples, &ids, out)
        })?;
    }
    Ok(notes)
}

#[derive(Serialize)]
struct Image<'a> {
    id: &'a ImageId,
    file_name: Cow<'a, str>,
    width: u32,
    height: u32,
}

#[derive(Serialize)]
struct Object<'a> {
    id: u64,
    image_id: &'a ImageId,
    category_id: i64,
    bbox: Xywh,
    area: f64,
    iscrowd: u8,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    difficult: bool,
}

fn document(
    output: &Output,
    samples: &[&Sample],
    ids: &[ImageId],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut category_ids = output.dataset.category_ids.clone();
    // A caller may have changed the classes, and not their ids.
    if category_ids.len() != output.classes.len() {
        category_ids = (0..).take(output.classes.len()).collect();
    }
    let categories = category_ids.iter().zip(&output.classes);
    let images = samples.iter().zip(ids).map(|(sample, id)| Image {
        id,
        file_name: output.name(sample).to_string_lossy(),
        width: sample.size.width,
        height: sample.size.height,
    });
    let annotations = (samples.iter().zip(ids))
        .flat_map(|(sample, id)| sample.annotations.iter().map(move |it| (id, it)));
    // From 1, because pycocotools takes a match with annotation 0 for no match.
    let objects = annotations.zip(1..).map(|((image_id, annotation), id)| Object {
        id,
        image_id,
        category_id: category_ids[annotation.class_id],
        bbox: annotation.bounds,
        area: annotation.area,
        iscrowd: annotation.crowd.into(),
        difficult: annotation.difficult,
    });
    out.write_all(b"{\"info\": {}, \"licenses\": []")?;
    list(out, "categories", categories.map(|(id, name)| json!({"id": id, "name": name})))?;
    list(out, "images", images)?;
    list(out, "annotations", objects)?;
    out.write_all(b"}\n")
}

/// Appends a key and its list, an item to a line.
fn list(
    out: &mut dyn Write,
    key: &str,
    items: impl Iterator<Item = impl Serialize>,
) -> io::Result<()> {
    write!(out, ",\n\"{key}\": [")?;
    for (index, item) in items.enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut *out, &item)?;
    }
    out.write_all(b"\n]")
}
