//! One VOC annotation file.
//!
//! Corners are taken as written: a box starts at `xmin` and is `xmax - xmin` wide, which is what
//! labelling tools mean. VOC's own scores add their one pixel when they are computed.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use gridsight_geometry::{Annotation, ImageSize};
use quick_xml::Reader;
use quick_xml::events::Event;

use crate::audit::is_plausible;
use crate::wording::quoted;
use crate::{Problem, ProblemKind, limits};

/// What a file says. The annotations' classes are still names.
#[derive(Debug, Default)]
pub(crate) struct Document {
    pub(crate) file_name: Option<String>,
    pub(crate) size: Option<ImageSize>,
    pub(crate) objects: Vec<Object>,
}

#[derive(Debug)]
pub(crate) struct Object {
    pub(crate) name: String,
    pub(crate) annotation: Annotation,
    pub(crate) line: u32,
}

const CORNERS: [&str; 4] = ["xmin", "ymin", "xmax", "ymax"];
/// The other elements that are read.
const TAGS: [&str; 8] =
    ["filename", "size", "width", "height", "object", "name", "difficult", "bndbox"];

/// Parses the contents of `file`; `None` if it is XML of some other kind.
pub(crate) fn parse(file: &Path, bytes: &[u8]) -> Result<Option<Document>, Problem> {
    let bad = |message: String| Problem::new(ProblemKind::BadLabel, file, message);
    let text = decode(bytes).map_err(bad)?;
    let mut parser = Parser { line: 1, ..Parser::default() };
    match parser.run(&text) {
        Ok(true) => Ok(Some(parser.document)),
        Ok(false) => Ok(None),
        Err(message) => Err(bad(message).at(parser.line)),
    }
}

/// Decodes as the byte-order mark says, or else as the XML declaration does.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let declared = match Reader::from_reader(bytes.trim_ascii_start()).read_event() {
        Ok(Event::Decl(declaration)) => declaration
            .encoding()
            .and_then(Result::ok)
            .and_then(|it| Encoding::for_label(it.as_bytes())),
        _ => None,
    };
    match declared.map_or(UTF_8, Encoding::output_encoding).decode(bytes) {
        (text, _, false) => Ok(text),
        (_, used, true) => Err(format!("it is not {} text; save it as UTF-8", used.name())),
    }
}

#[derive(Default)]
struct Parser {
    document: Document,
    /// The elements that are open, outermost first. Those that are not read have no name.
    open: Vec<&'static str>,
    /// The text since the last start tag.
    content: String,
    line: u32,
    sides: [u32; 2],
    object: Draft,
}

#[derive(Default)]
struct Draft {
    name: String,
    corners: [Option<f64>; 4],
    difficult: bool,
    line: u32,
}

impl Parser {
    /// Returns whether the root is `<annotation>`.
    fn run(&mut self, text: &str) -> Result<bool, String> {
        let (mut reader, mut has_root) = (Reader::from_str(text), false);
        loop {
            let event = reader.read_event().map_err(|cause| format!("malformed XML: {cause}"))?;
            match &event {
                Event::Start(tag) | Event::Empty(tag)
                    if !has_root && tag.name().0 != "annotation" =>
                {
                    return Ok(false);
                }
                Event::Empty(_) => has_root = true,
                Event::Start(tag) => {
                    has_root = true;
                    self.start(tag.name().0)?;
                }
                Event::End(_) => self.end()?,
                Event::Text(_) | Event::CData(_) => self.content += &event,
                Event::GeneralRef(_) => {
                    let entity = format!("&{};", &*event);
                    let unknown = |_| format!("unknown entity {}", quoted(&entity));
                    self.content += &quick_xml::escape::unescape(&entity).map_err(unknown)?;
                }
                Event::Eof if has_root && self.open.is_empty() => return Ok(true),
                Event::Eof => return Err("the XML is empty or cut off".into()),
                _ => {}
            }
            self.line += event.bytes().filter(|&byte| byte == b'\n').count() as u32;
        }
    }

    fn start(&mut self, name: &str) -> Result<(), String> {
        self.open.push(TAGS.iter().chain(&CORNERS).find(|known| **known == name).unwrap_or(&""));
        self.content.clear();
        match self.open[..] {
            [_, "object"] => self.object = Draft { line: self.line, ..Draft::default() },
            [_, outer, .., "object"] if outer != "object" => {
                return Err("an <object> must be directly inside <annotation>".into());
            }
            _ if self.open.len() > limits::XML_DEPTH => {
                return Err(format!(
                    "elements nest deeper than the limit of {}",
                    limits::XML_DEPTH
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// Only an object's own children count, so a `<part>`'s name and box are passed over.
    fn end(&mut self) -> Result<(), String> {
        let content = self.content.trim();
        let number = || content.parse::<f64>().ok().filter(|number| number.is_finite());
        match self.open[..] {
            [_, "filename"] => {
                self.document.file_name = Some(content.into()).filter(|_| !content.is_empty())
            }
            [_, "size", "width"] => self.sides[0] = number().unwrap_or(0.0) as u32,
            [_, "size", "height"] => self.sides[1] = number().unwrap_or(0.0) as u32,
            [_, "size"] if !self.sides.contains(&0) => {
                self.document.size = Some(ImageSize::new(self.sides[0], self.sides[1]));
            }
            [_, "object", "name"] => self.object.name = content.into(),
            [_, "object", "difficult"] => {
                self.object.difficult =
                    number().map_or(content.eq_ignore_ascii_case("true"), |flag| flag != 0.0);
            }
            [_, "object", "bndbox", tag] => {
                if let Some(index) = CORNERS.iter().position(|corner| *corner == tag) {
                    let value = number()
                        .ok_or_else(|| format!("<{tag}> is {}, not a number", quoted(content)))?;
                    if self.object.corners[index].replace(value).is_some() {
                        return Err(format!("an object has two <{tag}>; give each box its own"));
                    }
                }
            }
            [_, "object"] => self.finish_object()?,
            _ => {}
        }
        self.open.pop();
        Ok(())
    }

    fn finish_object(&mut self) -> Result<(), String> {
        let Draft { name, corners, difficult, line } = std::mem::take(&mut self.object);
        let fault = match corners {
            _ if name.is_empty() => "an object has no <name>",
            [Some(x1), Some(y1), Some(x2), Some(y2)] => {
                let annotation =
                    Annotation { difficult, ..Annotation::new(0, [x1, y1, x2 - x1, y2 - y1]) };
                if is_plausible(annotation.bounds) {
                    self.document.objects.push(Object { name, annotation, line });
                    return Ok(());
                }
                "a box's corners are far beyond any picture"
            }
            _ => "an object has no <bndbox> with <xmin>, <ymin>, <xmax> and <ymax>",
        };
        self.line = line;
        Err(fault.into())
    }
}
