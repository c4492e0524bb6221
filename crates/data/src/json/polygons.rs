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
    let mut start = range.start;
    loop {
        // Each chunk starts where a number, or the space before it, does. Bit i is byte i.
        let Some(chunk) = text.get(start..start + 64) else { return false };
        let chunk = u8x64::from_slice(simd, chunk);
        let equal = |byte: u8| chunk.simd_eq(byte).to_bitmask();
        let digits = (chunk - b'0').simd_lt(10).to_bitmask();
        let points = equal(b'.');
        let commas = equal(b',');
        let spaces = equal(b' ') | equal(b'\n') | equal(b'\r') | equal(b'\t');

        let after_separator = (commas | spaces) << 1 | 1;
        let leading_zeros = (equal(b'0') & after_separator) << 1 & digits;
        // Adding 1 just after a point carries through the digits, to the next byte that is not one.
        let second_points = digits.wrapping_add(points << 1) & points;
        let faults = !(digits | points | commas | spaces)
            | ((points | commas) & !(digits << 1))
            | (spaces & !after_separator)
            | leading_zeros
            | second_points;

        let remaining = range.end - start;
        if remaining <= 64 {
            let ends_in_digit = remaining > 0 && digits >> (remaining - 1) & 1 == 1;
            return ends_in_digit && faults.trailing_zeros() as usize >= remaining;
        }
        if faults != 0 || commas == 0 {
            return false;
        }
        start += 64 - commas.leading_zeros() as usize;
    }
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
