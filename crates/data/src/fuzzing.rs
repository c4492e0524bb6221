//! The parsers, on bytes in memory, for the fuzz targets.

use std::path::Path;

use gridsight_geometry::{Annotation, ImageSize};

use crate::assemble::Log;
use crate::coco::contents::Contents;
use crate::coco::stream::Stream;
use crate::yolo::manifest::Manifest;
use crate::yolo::rows::{Shape, parse_row};
use crate::{Results, audit, text, voc};

/// Gives `bytes` to the parser of each kind of label file, and returns how many accept them.
pub fn parse_as_every_format(bytes: &[u8]) -> usize {
    let (file, text) = (Path::new("labels"), String::from_utf8_lossy(bytes));
    let audited = |annotations: Vec<Annotation>| {
        let lines = vec![1; annotations.len()];
        audit::audit(&annotations, ImageSize::square(64), (file, &lines), None, &mut Vec::new());
    };
    let rows = text::lines(&text).map(|(_, row)| {
        parse_row(row, Shape::BoxOrPolygon).map(|(class, bounds)| Annotation::new(class, bounds))
    });
    let objects = voc::xml::parse(file, bytes).ok().flatten().map(|document| document.objects);
    let describes =
        |name: &str| Manifest::parse(name.as_ref(), &text).is_ok_and(|it| !it.splits.is_empty());
    let accepted = [
        rows.collect::<Result<_, _>>().map(audited).is_ok(),
        objects.map(|objects| audited(objects.iter().map(|it| it.annotation).collect())).is_some(),
        Contents::parse(file, &mut Stream::new(file, bytes), &mut Log::default()).is_ok(),
        Results::parse(file, &mut Stream::new(file, bytes)).is_ok(),
        describes("data.yaml"),
        describes("obj.data"),
    ];
    accepted.into_iter().filter(|&accepted| accepted).count()
}
