//! PASCAL VOC: an XML file for each picture.
//!
//! Corners are taken as written: a box starts at `xmin` and is `xmax - xmin` wide, which is what
//! labelling tools mean. VOC's own scores add their one pixel when they are computed.

use crate::limits;
use crate::problem::Fault;
use crate::reading::labels::{Labels, Object, PictureLabels, stated_size};
use crate::reading::reader::{Method, Reader};
use crate::reading::shapes::{from_center, from_corners, rotated};
use crate::text::{finite, is_set};
use crate::xml::{self, Element, Visitor};

pub(crate) const READER: Reader = Reader {
    name: "VOC",
    extensions: &["xml"],
    sniff: |_, start| xml::has_element(start, "annotation"),
    method: Method::PerPicture { parse, limit: limits::LABEL_FILE_BYTES },
};

const CORNERS: [&str; 4] = ["xmin", "ymin", "xmax", "ymax"];
/// The children of roLabelImg's `<robndbox>`, besides its `<angle>`.
const CENTER_AND_SIZE: [&str; 4] = ["cx", "cy", "w", "h"];

fn parse(bytes: &[u8]) -> Result<Labels, Fault> {
    let mut parser = Parser::default();
    Ok(if xml::walk(bytes, &mut parser)? { parser.picture.into() } else { Labels::default() })
}

#[derive(Default)]
struct Parser {
    picture: PictureLabels,
    width: Option<f64>,
    height: Option<f64>,
    object: OpenObject,
}

/// The `<object>` that is being read.
#[derive(Default)]
struct OpenObject {
    name: String,
    corners: [Option<f64>; 4],
    center_and_size: [Option<f64>; 4],
    degrees: f64,
    /// Whether the `<attribute>` that is being read is CVAT's rotation.
    is_in_rotation: bool,
    difficult: bool,
    line: u32,
}

impl Visitor for Parser {
    const TAGS: &[&str] = &[
        "annotation",
        "object",
        "name",
        "bndbox",
        "xmin",
        "ymin",
        "xmax",
        "ymax",
        "difficult",
        "filename",
        "size",
        "width",
        "height",
        "attribute",
        "value",
        "rotation",
        "robndbox",
        "cx",
        "cy",
        "w",
        "h",
        "angle",
    ];

    fn start(&mut self, path: &[&str], element: &Element) -> Result<(), Fault> {
        match path {
            [_, "object"] => {
                self.object = OpenObject { line: element.line, ..OpenObject::default() }
            }
            [_, outer, .., "object"] if *outer != "object" => {
                return Err("an <object> must be directly inside <annotation>".into());
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, path: &[&str], content: &str) -> Result<(), Fault> {
        match path {
            [_, "filename"] => self.picture.name = content.into(),
            [_, "size", "width"] => self.width = finite(content),
            [_, "size", "height"] => self.height = finite(content),
            [_, "size"] => self.picture.size = stated_size(self.width, self.height),
            [_, "object"] => {
                self.picture.objects.extend(std::mem::take(&mut self.object).finish()?)
            }
            [_, "object", inner @ ..] => self.object.read(inner, content)?,
            _ => {}
        }
        Ok(())
    }
}

impl OpenObject {
    /// Only an object's own children count, so a `<part>`'s name and box are passed over.
    fn read(&mut self, path: &[&str], content: &str) -> Result<(), Fault> {
        match path {
            ["name"] => self.name = content.into(),
            ["difficult"] => self.difficult = is_set(content),
            ["rotation"] | ["bndbox", "rotation"] => {
                self.degrees = xml::number("<rotation>", content)?
            }
            [_, "attribute", "name"] => {
                self.is_in_rotation = content.eq_ignore_ascii_case("rotation")
            }
            [_, "attribute", "value"] if self.is_in_rotation => {
                self.degrees = xml::number("the rotation", content)?;
            }
            ["robndbox", "angle"] => self.degrees = xml::number("<angle>", content)?.to_degrees(),
            ["robndbox", tag] => fill(&mut self.center_and_size, CENTER_AND_SIZE, tag, content)?,
            ["bndbox", tag] => fill(&mut self.corners, CORNERS, tag, content)?,
            _ => {}
        }
        Ok(())
    }

    /// `None` for an empty `<object/>`, which some tools write for a background.
    fn finish(self) -> Result<Option<Object>, Fault> {
        let fault = |message| Err(Fault::at(self.line, message));
        let bounds = match (self.center_and_size, self.corners) {
            (_, [None, None, None, None])
                if self.name.is_empty() && self.center_and_size[0].is_none() =>
            {
                return Ok(None);
            }
            _ if self.name.is_empty() => return fault("an object has no <name>"),
            ([Some(x), Some(y), Some(width), Some(height)], _) => {
                from_center([x, y, width, height])
            }
            (_, [Some(x1), Some(y1), Some(x2), Some(y2)]) => from_corners([x1, y1, x2, y2]),
            _ => return fault("an object has no <bndbox> with <xmin>, <ymin>, <xmax> and <ymax>"),
        };
        let object = Object::new(&self.name, rotated(bounds, self.degrees), Some(self.line))?;
        Ok(Some(Object { difficult: self.difficult, ..object }))
    }
}

/// Puts `content` in the one of `values` that `tags` calls `tag`, if any.
fn fill(
    values: &mut [Option<f64>; 4],
    tags: [&str; 4],
    tag: &str,
    content: &str,
) -> Result<(), Fault> {
    let Some(index) = tags.iter().position(|known| *known == tag) else { return Ok(()) };
    let value = xml::number(format_args!("<{tag}>"), content)?;
    match values[index].replace(value) {
        Some(_) => Err(format!("an object has two <{tag}>; give each box its own").into()),
        None => Ok(()),
    }
}
