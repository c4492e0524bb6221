//! Emptying the polygons of a COCO file before it is parsed.
//!
//! Polygons are most of a file's bytes, and are not needed where there are boxes. Checking 64
//! bytes of one at a time is many times quicker than having a JSON parser pass over its numbers.
//! Only a polygon that is plainly valid is emptied, so the parser still sees every fault.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use memchr::{memchr, memchr_iter, memmem};

/// Quotes within a string are escaped, so wherever this stands it ends a key.
const KEY: &[u8] = b"\"segmentation\":";

/// Appends `text` to `out`, with `0` for each polygon. `text` may be any stretch of JSON: a
/// polygon that it holds only in part is kept, as are all line breaks, so that messages name the
/// right line.
pub(super) fn append_without_polygons(text: &[u8], out: &mut Vec<u8>) {
    dispatch!(Level::new(), simd => append(simd, text, out));
}

#[inline(always)]
fn append<S: Simd>(simd: S, mut text: &[u8], out: &mut Vec<u8>) {
    let key = memmem::Finder::new(KEY);
    let has_lines = memchr(b'\n', text).is_some();
    while let Some(at) = key.find(text) {
        out.extend_from_slice(&text[..at + KEY.len()]);
        text = &text[at + KEY.len()..];
        while let Some(polygon) = next_polygon(text)
            && is_plain_list(simd, text, polygon.numbers)
        {
            out.extend_from_slice(&text[..polygon.whole.start]);
            out.push(b'0');
            if has_lines {
                let breaks = memchr_iter(b'\n', &text[polygon.whole.clone()]).count();
                out.resize(out.len() + breaks, b'\n');
            }
            text = &text[polygon.whole.end..];
        }
    }
    out.extend_from_slice(text);
}

/// Where a list lies that may be a polygon.
struct Polygon {
    whole: Range<usize>,
    /// What is between its brackets, less the white space at the ends.
    numbers: Range<usize>,
}

/// The first such list in `text`, if only punctuation comes before it.
#[inline(always)]
fn next_polygon(text: &[u8]) -> Option<Polygon> {
    let is_punctuation = |byte: &u8| matches!(byte, b'[' | b']' | b',') || is_space(byte);
    let first = text.iter().position(|byte| !is_punctuation(byte))?;
    let open = text[..first].trim_ascii_end().strip_suffix(b"[")?.len();
    let close = first + memchr(b']', &text[first..])?;
    let spaces = text[..close].iter().rev().take_while(|byte| is_space(byte)).count();
    Some(Polygon { whole: open..close + 1, numbers: first..close - spaces })
}

/// JSON has fewer kinds of white space than ASCII.
fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Whether `text[range]` is numbers such as `7` and `0.25` between commas, with white space only
/// after those. Signs and exponents are valid too, but too rare to be worth recognising.
#[inline(always)]
fn is_plain_list<S: Simd>(simd: S, text: &[u8], range: Range<usize>) -> bool {
    // In each mask, bit i is byte i. These hold the chunk before's, whose top bits carry over.
    let mut last_separators = u64::MAX;
    let mut last_digits = 0;
    let mut last_first_zeros = 0;
    let mut is_in_fraction = false;
    let after = |mask: u64, last: u64| mask << 1 | last >> 63;
    let mut faults = 0;
    for start in range.clone().step_by(64) {
        let Some(chunk) = text.get(start..start + 64) else { return false };
        let chunk = u8x64::from_slice(simd, chunk);
        let equal = |byte: u8| chunk.simd_eq(byte).to_bitmask();
        let digits = (chunk - b'0').simd_lt(10).to_bitmask();
        let points = equal(b'.');
        let commas = equal(b',');
        let spaces = equal(b' ') | equal(b'\n') | equal(b'\r') | equal(b'\t');

        let after_separator = after(commas | spaces, last_separators);
        let first_zeros = equal(b'0') & after_separator;
        // Adding 1 just after a point carries through the digits, to the next byte that is not one.
        let (fraction_ends, carries) =
            digits.overflowing_add(points << 1 | u64::from(is_in_fraction));
        let in_range = u64::MAX >> (start + 64).saturating_sub(range.end);
        faults |= in_range
            & (!(digits | points | commas | spaces)
                | ((points | commas) & !after(digits, last_digits))
                | (spaces & !after_separator)
                | (digits & after(first_zeros, last_first_zeros))
                | (points & fraction_ends));

        last_separators = commas | spaces;
        last_digits = digits;
        last_first_zeros = first_zeros;
        is_in_fraction = carries || points >> 63 == 1;
    }
    faults == 0 && text[range].last().is_some_and(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polygons_are_emptied_and_their_lines_stay() {
        let long = "10.25, 0.5,".repeat(20);
        let rest = format!(r#""bbox":[1,2,3,4]}}{}"#, " ".repeat(64));
        let text = format!("{{\"segmentation\": [[1,\n2.5], [ {long}4\n], [3e1]],{rest}");
        let mut out = Vec::new();
        append_without_polygons(text.as_bytes(), &mut out);
        assert_eq!(
            String::from_utf8(out).unwrap(),
            format!("{{\"segmentation\": [0\n, 0\n, [3e1]],{rest}")
        );
    }
}
