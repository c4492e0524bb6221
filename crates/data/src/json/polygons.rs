//! Emptying the polygons of a COCO file before it is parsed.
//!
//! Polygons are most of a file's bytes, and are not needed where there are boxes. Checking 64
//! bytes of one at a time is many times quicker than having a JSON parser pass over its numbers.
//! Only a polygon that is plainly valid is emptied, so the parser still sees every fault.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use memchr::{memchr, memchr_iter, memchr3, memmem};

/// Quotes within a string are escaped, so wherever this stands it ends a key.
const KEY: &[u8] = b"\"segmentation\":";

/// Appends `text` to `out`, with `[]` for each polygon. `text` may be any stretch of JSON: a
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
        while let Some(numbers) = next_polygon(text)
            && is_plain_list(simd, text, numbers.clone())
        {
            out.extend_from_slice(&text[..numbers.start]);
            if has_lines {
                let breaks = memchr_iter(b'\n', &text[numbers.clone()]).count();
                out.resize(out.len() + breaks, b'\n');
            }
            text = &text[numbers.end..];
        }
    }
    out.extend_from_slice(text);
}

/// What is in a list with no list or string in it, less the white space at its ends, if only
/// punctuation comes before that list.
fn next_polygon(text: &[u8]) -> Option<Range<usize>> {
    let is_punctuation =
        |byte: &u8| matches!(byte, b'[' | b']' | b',') || byte.is_ascii_whitespace();
    let start = text.iter().position(|byte| !is_punctuation(byte))?;
    let end = start + memchr3(b']', b'[', b'"', &text[start..])?;
    let is_whole_list = text[..start].trim_ascii_end().ends_with(b"[") && text[end] == b']';
    is_whole_list.then(|| start..text[..end].trim_ascii_end().len())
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
            format!("{{\"segmentation\": [[\n], [ \n], [3e1]],{rest}")
        );
    }
}
