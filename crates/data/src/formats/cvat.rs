//! CVAT's own XML: one file, with shapes in each `<image>` or, for a video, in `<track>`s.

use std::collections::BTreeMap;

use gridsight_geometry::Xywh;

use crate::layout::words::split_name;
use crate::problem::Fault;
use crate::reading::labels::{Labels, Object, PictureLabels, stated_size};
use crate::reading::reader::{Method, Reader};
use crate::reading::shapes::{around, from_center, from_corners, rotated, rotated_ellipse};
use crate::text::{composed, finite};
use crate::xml::{self, Element, Visitor};

pub(crate) const READER: Reader = Reader {
    name: "CVAT",
    extensions: &["xml"],
    sniff: |_, start| {
        let has = |name| xml::has_element(start, name);
        has("annotations") && (has("meta") || has("image") || has("track"))
    },
    method: Method::Listing { parse },
};

fn parse(bytes: &[u8]) -> Result<Labels, Fault> {
    let mut parser = Parser::default();
    if !xml::walk(bytes, &mut parser)? {
        return Err("its root is not <annotations>".into());
    }
    let Parser { mut labels, frames, frame_width, frame_height, tasks, .. } = parser;
    if !frames.is_empty() && tasks > 1 {
        return Err("it has tracks of several videos; export it as CVAT for images".into());
    }
    let size = stated_size(frame_width, frame_height);
    for (number, frame) in frames {
        labels.pictures.push(PictureLabels { name: format!("frame_{number:06}"), size, ..frame });
    }
    Ok(labels)
}

#[derive(Default)]
struct Parser {
    labels: Labels,
    /// The `<name>` of the `<label>` that is being read, unless it turns out to have no boxes.
    class: Option<String>,
    tasks: usize,
    /// The class of the `<track>` that is being read.
    track_class: String,
    frames: BTreeMap<u64, PictureLabels>,
    frame_width: Option<f64>,
    frame_height: Option<f64>,
}

impl Visitor for Parser {
    const TAGS: &[&str] = &[
        "annotations",
        "image",
        "track",
        "box",
        "polygon",
        "ellipse",
        "mask",
        "polyline",
        "points",
        "skeleton",
        "cuboid",
        "meta",
        "task",
        "labels",
        "label",
        "name",
        "type",
        "original_size",
        "width",
        "height",
    ];

    fn start(&mut self, path: &[&str], element: &Element) -> Result<(), Fault> {
        match path {
            [_, "meta", .., "task"] => self.tasks += 1,
            [_, "image"] => self.labels.pictures.push(PictureLabels {
                name: element.required("name")?.trim().into(),
                size: stated_size(
                    element.optional_number("width")?,
                    element.optional_number("height")?,
                ),
                split: element.attribute("subset")?.and_then(|name| split_name(&name)),
                line: Some(element.line),
                ..PictureLabels::default()
            }),
            [_, "track"] => self.track_class = element.required("label")?.into(),
            // A `<tag>` is about the whole picture.
            [_, "image" | "track", ""] => {}
            [_, "image" | "track", _] if element.optional_number("outside")? == Some(1.0) => {}
            [_, "image", kind] => {
                if let Some(picture) = self.labels.pictures.last_mut() {
                    add_shape(picture, kind, &element.required("label")?, element)?;
                }
            }
            [_, "track", kind] => {
                let frame = self.frames.entry(element.number("frame")? as u64).or_default();
                add_shape(frame, kind, &self.track_class, element)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, path: &[&str], content: &str) -> Result<(), Fault> {
        match path {
            [.., "labels", "label", "name"] => self.class = Some(composed(content).into()),
            [.., "labels", "label", "type"]
                if matches!(content, "tag" | "points" | "polyline" | "skeleton") =>
            {
                self.class = None
            }
            [.., "labels", "label"] => self.labels.classes.extend(self.class.take()),
            [.., "original_size", "width"] => self.frame_width = finite(content),
            [.., "original_size", "height"] => self.frame_height = finite(content),
            _ => {}
        }
        Ok(())
    }
}

fn add_shape(
    picture: &mut PictureLabels,
    kind: &str,
    class: &str,
    shape: &Element,
) -> Result<(), Fault> {
    match bounds_of(kind, shape)? {
        Some(bounds) => picture.objects.push(Object::new(class, bounds, Some(shape.line))?),
        None => picture.boxless.push(kind.into()),
    }
    Ok(())
}

/// `None` for a kind of shape that covers no area.
fn bounds_of(kind: &str, shape: &Element) -> Result<Option<Xywh>, Fault> {
    let numbers = |[a, b, c, d]: [&str; 4]| -> Result<[f64; 4], Fault> {
        Ok([shape.number(a)?, shape.number(b)?, shape.number(c)?, shape.number(d)?])
    };
    let degrees = shape.optional_number("rotation")?.unwrap_or(0.0);
    Ok(match kind {
        "box" => Some(rotated(from_corners(numbers(["xtl", "ytl", "xbr", "ybr"])?), degrees)),
        "ellipse" => {
            let [x, y, radius_x, radius_y] = numbers(["cx", "cy", "rx", "ry"])?;
            Some(rotated_ellipse(from_center([x, y, 2.0 * radius_x, 2.0 * radius_y]), degrees))
        }
        "mask" => Some(numbers(["left", "top", "width", "height"])?.into()),
        "polygon" => around(points(&shape.required("points")?)?),
        _ => None,
    })
}

/// Reads `x,y;x,y;...`.
fn points(text: &str) -> Result<Vec<[f64; 2]>, Fault> {
    let point = |pair: &str| {
        let (x, y) = pair.split_once(',').unwrap_or((pair, ""));
        Ok([xml::number("a point's x", x)?, xml::number("a point's y", y)?])
    };
    text.split_terminator(';').map(point).collect()
}
