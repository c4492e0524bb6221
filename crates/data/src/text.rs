//! The lines of label files and lists.

/// The lines that are not blank, trimmed and numbered from 1. CR, LF and CRLF all end a line.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    let all = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    // Joining files with `cat` leaves their byte-order marks at the starts of lines.
    let trimmed = all.map(|line| line.trim_start_matches('\u{feff}').trim());
    (1..).zip(trimmed).filter(|(_, line)| !line.is_empty())
}
