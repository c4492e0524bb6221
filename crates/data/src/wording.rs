//! Counts and lists as messages spell them.

use std::fmt::Display;
use std::path::Path;

/// `1 picture` or `2 pictures`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with(['s', 'x']) => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// The first few items between commas, and how many more there are.
pub(crate) fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(8).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// [`some_of`] for paths.
pub(crate) fn listed(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    some_of(paths.into_iter().map(|path| path.as_ref().display().to_string()))
}

/// `text` in quotes, cut short if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
