//! The frame that all pages share: a heading, headline figures and sections.

use askama::Template;
use askama::filters::HtmlSafe;

/// Markup that came from a template, and so is already escaped.
pub(crate) struct Html(String);

impl<T: Template> From<T> for Html {
    fn from(template: T) -> Self {
        Self(template.to_string())
    }
}

impl std::fmt::Display for Html {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl HtmlSafe for Html {}

#[derive(Template, Default)]
#[template(path = "page.html")]
pub(crate) struct Page<'a> {
    /// What sort of page this is, shown above the title.
    pub kind: &'a str,
    pub title: &'a str,
    pub subtitle: &'a str,
    /// Whether the browser loads the file again every few seconds.
    pub reloads: bool,
    /// Headline values, each after its name.
    pub tiles: Vec<(String, String)>,
    pub notes: &'a [String],
    pub sections: Vec<Section>,
}

/// A heading over blocks that share the page's width. A section with no block is not shown.
pub(crate) struct Section {
    heading: &'static str,
    remark: String,
    blocks: Vec<Html>,
}

impl Section {
    pub(crate) fn new(
        heading: &'static str,
        blocks: impl IntoIterator<Item = impl Into<Html>>,
    ) -> Self {
        let blocks = blocks.into_iter().map(Into::into).collect();
        Self { heading, remark: String::new(), blocks }
    }

    /// Adds a sentence on how to read the section.
    pub(crate) fn remark(self, remark: impl Into<String>) -> Self {
        Self { remark: remark.into(), ..self }
    }
}

/// `count` with its thousands set apart.
pub(crate) fn grouped(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// The name of a class, or its number if the list is too short.
pub(crate) fn class_name(classes: &[String], class_id: usize) -> String {
    classes.get(class_id).cloned().unwrap_or_else(|| class_id.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([0, 999, 1000, 1_002_030].map(grouped), ["0", "999", "1,000", "1,002,030"]);
    }
}
