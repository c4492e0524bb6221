//! The rows of a YOLO label file.

use std::ops::Range;
use std::path::Path;

use gridsight_geometry::{ImageSize, Xywh};

use super::names;
use crate::layout::tree::name_of;
use crate::layout::words::{has_extension, split_of_list};
use crate::limits;
use crate::text::{lines, start_of};
use crate::wording::quoted;

/// Fractions may stray outside the picture, but a value beyond these is in pixels.
const FRACTIONS: Range<f64> = -1.0..2.0;

/// One row of a label file, without its line end: the class, then the centre and size of
/// `bounds` in fractions of a picture of size `image`.
pub fn yolo_row(class_id: usize, bounds: impl Into<Xywh>, image: ImageSize) -> String {
    let Xywh { x, y, width, height } = bounds.into();
    let (across, down) = (f64::from(image.width), f64::from(image.height));
    let (x, y) = ((x + width / 2.0) / across, (y + height / 2.0) / down);
    format!("{class_id} {x:.6} {y:.6} {:.6} {:.6}", width / across, height / down)
}

/// What follows the class in a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Shape {
    /// A box, or a polygon's corners.
    #[default]
    BoxOrPolygon,
    /// A box and then keypoints, which look like a polygon unless the dataset says otherwise.
    Pose,
}

/// The class number of one row, and its box in fractions of the picture.
pub(crate) fn parse_row(row: &str, shape: Shape) -> Result<(usize, Xywh), String> {
    if !row.contains([',', ';']) {
        return parse_fields(row.split_whitespace(), shape);
    }
    // Split at commas alone, lest `0 0,5 0,5 0,1 0,1` pass for a polygon.
    let separator = if row.contains(';') { ';' } else { ',' };
    parse_fields(row.trim_end_matches(separator).split(separator).map(str::trim), shape)
}

fn parse_fields<'a>(
    mut fields: impl Iterator<Item = &'a str>,
    shape: Shape,
) -> Result<(usize, Xywh), String> {
    let class = number(fields.next().unwrap_or_default())?;
    if class.fract() != 0.0 || !(0.0..limits::CLASSES as f64).contains(&class) {
        return Err(format!(
            "the class is {class}, not a whole number from 0 to {}",
            limits::CLASSES - 1
        ));
    }
    let (mut first, mut count) = ([0.0; 4], 0);
    let (mut low, mut high) = ([f64::MAX; 2], [f64::MIN; 2]);
    for field in fields.take(if shape == Shape::Pose { 4 } else { usize::MAX }) {
        let (value, axis) = (number(field)?, count % 2);
        if !FRACTIONS.contains(&value) {
            return Err(format!(
                "{field} is not a fraction of the picture's size; is it in pixels?"
            ));
        }
        (low[axis], high[axis]) = (low[axis].min(value), high[axis].max(value));
        if let Some(slot) = first.get_mut(count) {
            *slot = value;
        }
        count += 1;
    }
    let [x, y, width, height] = first;
    let bounds = match count {
        4 => [x - width / 2.0, y - height / 2.0, width, height],
        6.. if count % 2 == 0 => [low[0], low[1], high[0] - low[0], high[1] - low[1]],
        _ => {
            return Err(format!(
                "{count} values follow the class, but a box has 4 and a polygon has 2 a corner"
            ));
        }
    };
    Ok((class as usize, bounds.into()))
}

fn number(field: &str) -> Result<f64, String> {
    field.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| {
        let is_mixed = field.contains([' ', '\t', ',']);
        let hint = if is_mixed { "; use one separator, and points for decimals" } else { "" };
        format!("{} is not a number{hint}", quoted(field))
    })
}

/// Whether `file` could be one picture's labels. A picture may be called `train` or `license` too.
pub(crate) fn may_be_labels(file: &Path) -> bool {
    has_extension(file, &["txt"]) && (!has_reserved_name(file) || looks_like_rows(&start_of(file)))
}

/// Whether a text file's name is usually that of something other than labels.
pub(crate) fn has_reserved_name(file: &Path) -> bool {
    let name = name_of(file).to_ascii_lowercase();
    let prose = ["readme.", "license.", "licence.", "source.", "requirements."];
    prose.iter().any(|start| name.starts_with(start))
        || names::FILE_NAMES.contains(&&*name)
        || split_of_list(file).is_some()
}

/// Whether `text` has a line of five or more numbers, right or wrong.
pub(crate) fn looks_like_rows(text: &str) -> bool {
    lines(text).any(|(_, line)| {
        let fields = line.split([' ', '\t', ',', ';']).filter(|field| !field.is_empty());
        fields.skip(1).take_while(|field| field.parse::<f64>().is_ok()).count() >= 4
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(row: &str) -> Result<(usize, [f64; 4]), String> {
        parse_row(row, Shape::BoxOrPolygon).map(|(class, bounds)| (class, bounds.into()))
    }

    #[test]
    fn spellings_of_one_box_agree() {
        for row in [
            "1 0.5 0.5 0.5 0.25",
            "1.000e+00\t.5  5e-1 0.5 0.25",
            "1,0.5, 0.5 ,0.5,0.25,",
            "1 0.25 0.375 0.75 0.5 0.5 0.625",
        ] {
            assert_eq!(parse(row), Ok((1, [0.25, 0.375, 0.5, 0.25])), "{row}");
        }
        let pose = parse_row("1 0.5 0.5 0.5 0.25 0.1 0.1 2 0.9 0.9 2", Shape::Pose).unwrap();
        assert_eq!(pose.1.x, 0.25);
    }

    #[test]
    fn doubtful_rows_are_refused_with_the_reason() {
        for (row, reason) in [
            ("1.5 0.5 0.5 0.1 0.1", "whole number"),
            ("-1 0.5 0.5 0.1 0.1", "whole number"),
            ("0 NaN 0.5 0.1 0.1", "not a number"),
            ("0 320 240 50 50", "pixels"),
            ("0 0,5 0,5 0,1 0,1", "decimals"),
            ("0 0.5 0.5 0.1 0.1 0.9", "5 values"),
            ("0 0.5 0.5", "2 values"),
        ] {
            assert!(parse(row).unwrap_err().contains(reason), "{row}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn written_rows_read_back(bounds in [0.0..300.0, 0.0..200.0, 1.0..300.0, 1.0..200.0f64]) {
            let (_, read) = parse(&yolo_row(3, bounds, ImageSize::new(640, 480))).unwrap();
            for ((read, side), written) in read.iter().zip([640.0, 480.0].iter().cycle()).zip(bounds) {
                prop_assert!((read * side - written).abs() < 1e-3);
            }
        }
    }
}
