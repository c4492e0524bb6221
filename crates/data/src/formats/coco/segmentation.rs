//! The box around an annotation's `segmentation`: polygons, or a run-length encoded (RLE) mask.

use gridsight_geometry::Xywh;
use serde::Deserialize;
use serde_json::Value;

use crate::json::fields::Number;
use crate::reading::shapes::around;

/// `None` if `segmentation` is empty, or is neither polygons nor a mask.
pub(super) fn bounds(segmentation: &Value) -> Option<Xywh> {
    match segmentation {
        Value::Array(polygons) => around(corners(polygons)?),
        mask => mask_bounds(&Mask::deserialize(mask).ok()?),
    }
}

/// The points in a list of x and y by turns, or in lists of such lists.
fn corners(list: &[Value]) -> Option<Vec<[f64; 2]>> {
    let mut points = Vec::new();
    let mut numbers = Vec::new();
    for item in list {
        match item {
            Value::Array(inner) => points.extend(corners(inner)?),
            number => numbers.push(Number::deserialize(number).ok()?.0),
        }
    }
    let (pairs, []) = numbers.as_chunks() else { return None };
    points.extend(pairs);
    Some(points)
}

#[derive(Deserialize)]
struct Mask {
    /// The picture's height and width.
    size: [u32; 2],
    counts: Counts,
}

/// The lengths of the runs of background and of object by turns, down each column of pixels.
#[derive(Deserialize)]
#[serde(untagged)]
enum Counts {
    Plain(Vec<u32>),
    Compressed(String),
}

fn mask_bounds(mask: &Mask) -> Option<Xywh> {
    let runs = match &mask.counts {
        Counts::Plain(runs) => runs,
        Counts::Compressed(text) => &decompress(text)?,
    };
    let height = u64::from(mask.size[0]);
    let mut points = Vec::new();
    let mut start = 0;
    for (index, &length) in runs.iter().enumerate() {
        let end = start + u64::from(length);
        let is_object = index % 2 == 1;
        if is_object && length > 0 {
            let left = start.checked_div(height)?;
            let right = end.div_ceil(height);
            // A run that goes on in the next column touches both the bottom and the top.
            let rows =
                if right - left > 1 { 0..height } else { start % height..end - left * height };
            points.push([left as f64, rows.start as f64]);
            points.push([right as f64, rows.end as f64]);
        }
        start = end;
    }
    around(points)
}

/// Reads the text that pycocotools writes. Each character, counted from `0`, holds five bits of a
/// signed number, lowest first, and a sixth that says whether more follow. From the fourth on, a
/// number is the difference from the run before last.
fn decompress(text: &str) -> Option<Vec<u32>> {
    let mut runs: Vec<u32> = Vec::new();
    let mut number = 0_i64;
    let mut bits = 0;
    for character in text.bytes() {
        let code = i64::from(character.checked_sub(b'0')?);
        if bits > u32::BITS {
            return None;
        }
        number |= (code & 0b1_1111) << bits;
        bits += 5;
        if code & 0b10_0000 != 0 {
            continue;
        }
        if code & 0b1_0000 != 0 {
            number -= 1 << bits;
        }
        if let [_, .., before_last, _] = runs[..] {
            number += i64::from(before_last);
        }
        runs.push(number.try_into().ok()?);
        number = 0;
        bits = 0;
    }
    Some(runs)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_mask_has_the_box_that_pycocotools_gives_it() {
        for (counts, expected) in [
            (json!("Zi0d0d000000Yi1^O^bN"), [20, 3, 51, 27]),
            (json!("[77^l2"), [5, 0, 2, 40]),
            (json!("03U10l1a0ok2"), [0, 0, 4, 40]),
            (json!([810, 20, 20, 20, 2330]), [20, 10, 2, 20]),
        ] {
            let mask = json!({"size": [40, 80], "counts": counts});
            assert_eq!(bounds(&mask), Some(expected.map(f64::from).into()), "{mask}");
        }
    }

    #[test]
    fn a_broken_outline_has_no_box() {
        for broken in [
            json!([[1, 2, 3, 4, 5]]),
            json!([[1, 2, "x", 4]]),
            json!({"size": [0, 0], "counts": [1, 2]}),
            json!({"size": [4, 4], "counts": "oooooooooooooooo0"}),
        ] {
            assert_eq!(bounds(&broken), None, "{broken}");
        }
    }
}
