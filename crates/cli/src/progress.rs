//! What a person sees in the terminal: progress bars, messages, and names from files.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar that counts to `total`, or a plain counter without one. It is drawn only on a terminal,
/// and is cleared when dropped.
pub(crate) fn bar(label: &str, total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(_) => "{prefix} {bar:30.cyan/dim} {human_pos}/{human_len}, {eta} left {wide_msg}",
        None => "{prefix} {spinner} {human_pos}, {elapsed} {wide_msg}",
    };
    styled_bar(label, total, template)
}

/// A bar like [`bar`]'s that counts bytes.
pub(crate) fn download_bar(label: &str, bytes: u64) -> ProgressBar {
    let template = "{prefix} {bar:30.cyan/dim} {decimal_bytes}/{decimal_total_bytes}, {eta} left";
    styled_bar(label, Some(bytes), template)
}

fn styled_bar(label: &str, total: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    (total.map_or_else(ProgressBar::no_length, ProgressBar::new))
        .with_style(style.progress_chars("━╸─"))
        .with_prefix(label.to_owned())
        .with_finish(ProgressFinish::AndClear)
}

/// Writes a message to standard error, as every note, warning and error must be written.
///
/// Names from files may be anywhere in it. So control characters are replaced, and later lines are
/// indented, lest they pass for messages of their own. Unlike `eprintln!`, it does not panic if
/// standard error is closed.
pub(crate) fn note(message: impl Display) {
    let lines: Vec<_> = message.to_string().lines().map(printable).collect();
    io::stderr().write_all((lines.join("\n  ") + "\n").as_bytes()).ok();
}

/// Text from a file, without the characters that would steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// `1 object`, `2 objects`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
