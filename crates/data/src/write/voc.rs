//! Writing the VOCdevkit layout.

use foldhash::HashSet;
use gridsight_geometry::Xywh;
use quick_xml::escape::escape;

use super::output::Output;
use crate::sample::UNDIVIDED;
use crate::wording::some_of;
use crate::{Error, Format, Sample};

/// Writes `Annotations`, `JPEGImages`, `ImageSets/Main` and `classes.txt`.
pub(super) fn write(output: &Output) -> Result<Vec<String>, Error> {
    let mut notes = output.coco_only(Format::Voc);
    let samples: Vec<_> = output.dataset.samples().collect();
    output.copy_pictures(&samples, "JPEGImages", |sample| {
        let file =
            output.folder.join("Annotations").join(output.name(sample).with_extension("xml"));
        Ok(gridsight_files::write(&file, document(output, sample))?)
    })?;
    for (split, samples) in output.splits(&mut notes).into_iter().filter(|it| it.0 != UNDIVIDED) {
        let line = |sample| format!("{}\n", output.name(sample).with_extension("").display());
        let list = output.folder.join(format!("ImageSets/Main/{split}.txt"));
        gridsight_files::write(&list, samples.into_iter().map(line).collect::<String>())?;
    }
    // VOC gives classes by name, so two of one name become one.
    let mut seen = HashSet::default();
    let (distinct, merged): (Vec<_>, Vec<_>) =
        output.classes.iter().partition(|name| seen.insert(*name));
    if !merged.is_empty() {
        notes.push(format!(
            "VOC cannot hold two classes of one name, which are merged: {}",
            some_of(merged)
        ));
    }
    let lines: String = distinct.into_iter().map(|name| format!("{name}\n")).collect();
    gridsight_files::write(&output.folder.join("classes.txt"), lines)?;
    Ok(notes)
}

fn document(output: &Output, sample: &Sample) -> String {
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>
<annotation>
  <filename>{}</filename>
  <size>
    <width>{}</width>
    <height>{}</height>
    <depth>3</depth>
  </size>\n",
        escape(output.name(sample).to_string_lossy()),
        sample.size.width,
        sample.size.height,
    );
    for annotation in sample.annotations.iter().filter(|annotation| !annotation.crowd) {
        let Xywh { x, y, width, height } = annotation.bounds;
        // Whole pixels then come out without decimals, which many readers need.
        let [x1, y1, x2, y2] =
            [x, y, x + width, y + height].map(|edge| (edge * 1e3).round() / 1e3 + 0.0);
        xml += &format!(
            "  <object>
    <name>{}</name>
    <difficult>{}</difficult>
    <bndbox>
      <xmin>{x1}</xmin>
      <ymin>{y1}</ymin>
      <xmax>{x2}</xmax>
      <ymax>{y2}</ymax>
    </bndbox>
  </object>\n",
            escape(&output.classes[annotation.class_id]),
            u8::from(annotation.difficult),
        );
    }
    xml + "</annotation>\n"
}
