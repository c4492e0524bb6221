//! Walking through an XML file, element by element.

use std::borrow::Cow;
use std::fmt::Display;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::limits;
use crate::problem::Fault;
use crate::text::{decode_as, finite};
use crate::wording::quoted;

/// Receives the elements of a file. A `path` lists those that are open, outermost first, and one
/// that is not among the `TAGS` is `""` in it. A fault with no line gets the current one.
pub(crate) trait Visitor {
    /// The root's name, and then those of the other elements that matter. Case does not.
    const TAGS: &[&str];

    fn start(&mut self, path: &[&str], element: &Element) -> Result<(), Fault>;

    /// `content` is the trimmed text since the last start tag.
    fn end(&mut self, path: &[&str], content: &str) -> Result<(), Fault>;
}

/// A start tag.
pub(crate) struct Element<'a> {
    tag: &'a BytesStart<'a>,
    pub(crate) line: u32,
}

impl Element<'_> {
    pub(crate) fn attribute(&self, name: &str) -> Result<Option<Cow<'_, str>>, Fault> {
        for attribute in self.tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(malformed)?;
            if attribute.key.0.eq_ignore_ascii_case(name) {
                return attribute
                    .normalized_value(XmlVersion::Implicit1_0)
                    .map(Some)
                    .map_err(malformed);
            }
        }
        Ok(None)
    }

    pub(crate) fn required(&self, name: &str) -> Result<Cow<'_, str>, Fault> {
        self.attribute(name)?.ok_or_else(|| format!("<{}> has no {name}", self.tag.name().0).into())
    }

    pub(crate) fn number(&self, name: &str) -> Result<f64, Fault> {
        number(name, &self.required(name)?)
    }

    pub(crate) fn optional_number(&self, name: &str) -> Result<Option<f64>, Fault> {
        self.attribute(name)?.map(|text| number(name, &text)).transpose()
    }
}

/// `text` as a number. `name` says what it is the value of.
pub(crate) fn number(name: impl Display, text: &str) -> Result<f64, Fault> {
    finite(text).ok_or_else(|| format!("{name} is {}, not a number", quoted(text)).into())
}

/// Whether `start`, the first characters of a file, has an element called `name`.
pub(crate) fn has_element(start: &str, name: &str) -> bool {
    let mut tags = start
        .split('<')
        .skip(1)
        .filter_map(|tag| tag.split([' ', '\t', '\r', '\n', '>', '/']).next());
    tags.any(|tag| tag.rsplit(':').next().is_some_and(|local| local.eq_ignore_ascii_case(name)))
}

/// Shows the file in `bytes` to `visitor`. Returns false if it has another root.
pub(crate) fn walk<V: Visitor>(bytes: &[u8], visitor: &mut V) -> Result<bool, Fault> {
    let text = decode_as(declared_encoding(bytes).unwrap_or(UTF_8), bytes)?;
    let mut line = 1;
    walk_text(&text, visitor, &mut line)
        .map_err(|fault| Fault { line: fault.line.or(Some(line)), ..fault })
}

fn walk_text<V: Visitor>(text: &str, visitor: &mut V, line: &mut u32) -> Result<bool, Fault> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut has_root = false;
    let mut path = Vec::new();
    let mut content = String::new();
    loop {
        let event = reader.read_event().map_err(malformed)?;
        match &event {
            Event::Start(tag) => {
                let name = tag.local_name();
                let known = V::TAGS.iter().find(|known| known.eq_ignore_ascii_case(name.as_ref()));
                if !has_root && known != V::TAGS.first() {
                    return Ok(false);
                }
                if path.len() == limits::XML_DEPTH {
                    let limit = limits::XML_DEPTH;
                    return Err(format!("elements nest deeper than the limit of {limit}").into());
                }
                has_root = true;
                path.push(known.copied().unwrap_or(""));
                content.clear();
                visitor.start(&path, &Element { tag, line: *line })?;
            }
            Event::End(_) => {
                visitor.end(&path, content.trim())?;
                path.pop();
            }
            Event::Text(_) | Event::CData(_) => content += &event,
            Event::GeneralRef(_) => {
                let entity = format!("&{};", &*event);
                let unknown = |_| format!("unknown entity {}", quoted(&entity));
                content += &quick_xml::escape::unescape(&entity).map_err(unknown)?;
            }
            Event::Eof if has_root && path.is_empty() => return Ok(true),
            Event::Eof => return Err("the XML is empty or cut off".into()),
            _ => {}
        }
        *line += event.bytes().filter(|&byte| byte == b'\n').count() as u32;
    }
}

fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let Ok(Event::Decl(declaration)) = Reader::from_reader(bytes.trim_ascii_start()).read_event()
    else {
        return None;
    };
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    Encoding::for_label(declaration.encoding()?.ok()?.as_bytes()).map(Encoding::output_encoding)
}

fn malformed(cause: impl Display) -> Fault {
    format!("malformed XML: {cause}").into()
}
