//! The rows of a YOLO label file.

use gridsight_geometry::{ImageSize, Xywh};

use super::shape::{FRACTIONS, LongRow, Shape, Task};
use crate::limits;
use crate::problem::{Fault, MOST_FAULTS};
use crate::reading::shapes::from_center;
use crate::text::{finite, lines};
use crate::wording::quoted;

/// One row of a label file, without its line end: the class, then the centre and size of
/// `bounds` in fractions of a picture of size `image`.
pub fn yolo_row(class_id: usize, bounds: impl Into<Xywh>, image: ImageSize) -> String {
    let Xywh { x, y, width, height } = bounds.into();
    let across = f64::from(image.width);
    let down = f64::from(image.height);
    let x = (x + width / 2.0) / across;
    let y = (y + height / 2.0) / down;
    format!("{class_id} {x:.6} {y:.6} {:.6} {:.6}", width / across, height / down)
}

/// A box in fractions of a picture of size `image`, in its pixels.
pub(crate) fn in_pixels(Xywh { x, y, width, height }: Xywh, image: ImageSize) -> Xywh {
    let across = f64::from(image.width);
    let down = f64::from(image.height);
    [x * across, y * down, width * across, height * down].into()
}

/// One row, before it is known whether the dataset's long rows are polygons.
pub(crate) struct Row {
    pub(crate) line: u32,
    pub(crate) class: usize,
    /// The first four values, as a box in fractions.
    as_box: Xywh,
    /// How many values follow the class.
    pub(crate) count: usize,
    /// The last of them.
    last: f64,
    /// `None` unless it has enough values for a polygon.
    pub(crate) long: Option<Box<LongRow>>,
}

impl Row {
    /// Its box and the value after it, if there is just one.
    pub(crate) fn box_and_score(&self) -> Option<(Xywh, f64)> {
        (self.count == 5).then_some((self.as_box, self.last))
    }

    /// The box in fractions of the picture, where long rows are of `shape`.
    pub(crate) fn bounds(&self, shape: Shape) -> Result<Xywh, String> {
        match &self.long {
            Some(long) => long.bounds(shape, self.as_box),
            None => Ok(self.as_box),
        }
    }
}

/// The rows of a file's `text`, and the faults of those that are not understood.
pub(crate) fn parse_rows(text: &str, task: Task) -> (Vec<Row>, Vec<Fault>) {
    let mut rows = Vec::new();
    let mut faults = Vec::new();
    let mut values = Vec::new();
    for (line, row) in lines(text).filter(|(_, row)| !row.starts_with('#')) {
        match parse_row(line, row, task, &mut values) {
            Ok(row) => rows.push(row),
            Err(_) if faults.len() == MOST_FAULTS => break,
            Err(message) => faults.push(Fault::at(line, message)),
        }
    }
    (rows, faults)
}

/// `values` is only working memory.
fn parse_row(line: u32, text: &str, task: Task, values: &mut Vec<f64>) -> Result<Row, String> {
    // Keypoints that are not labelled may be written as NaN.
    let most_values = if task == Task::Pose { 4 } else { usize::MAX };
    let class = parse_numbers(text, most_values, values)?;
    if let [_, _, _, _, fifth] = values[..] {
        let is_score = (0.0..=1.0).contains(&fifth);
        let is_track = fifth >= 0.0 && fifth.fract() == 0.0;
        if !is_score && !is_track {
            return Err(format!(
                "{fifth} follows the box, and is neither a score nor a track's number; is it an \
                 angle?"
            ));
        }
    }
    let as_box = box_of(values)?;
    let long = (values.len() >= 6).then(|| LongRow::new(values).into());
    Ok(Row { line, class, as_box, count: values.len(), last: values[values.len() - 1], long })
}

/// Returns the class of `row`, and leaves at most `most` of the numbers after it in `values`.
pub(crate) fn parse_numbers(
    row: &str,
    most: usize,
    values: &mut Vec<f64>,
) -> Result<usize, String> {
    if !row.contains([',', ';']) {
        return parse_fields(row.split_whitespace(), most, values);
    }
    // Split at commas alone, lest `0 0,5 0,5 0,1 0,1` pass for a polygon.
    let separator = if row.contains(';') { ';' } else { ',' };
    parse_fields(row.trim_end_matches(separator).split(separator), most, values)
}

fn parse_fields<'a>(
    mut fields: impl Iterator<Item = &'a str>,
    most: usize,
    values: &mut Vec<f64>,
) -> Result<usize, String> {
    let class = number(fields.next().unwrap_or_default())?;
    if class.fract() != 0.0 || !(0.0..limits::CLASSES as f64).contains(&class) {
        let highest = limits::CLASSES - 1;
        return Err(format!("the class is {class}, not a whole number from 0 to {highest}"));
    }
    values.clear();
    for field in fields.take(most) {
        values.push(number(field)?);
    }
    Ok(class as usize)
}

/// The box that `values` start with.
pub(crate) fn box_of(values: &[f64]) -> Result<Xywh, String> {
    let Some(first) = values.first_chunk::<4>() else {
        return Err(format!("{} values follow the class, but a box has 4", values.len()));
    };
    match first.iter().find(|value| !FRACTIONS.contains(value)) {
        Some(value) => {
            Err(format!("{value} is not a fraction of the picture's size; is it in pixels?"))
        }
        None => Ok(from_center(*first)),
    }
}

fn number(field: &str) -> Result<f64, String> {
    finite(field).ok_or_else(|| {
        let field = field.trim();
        let is_mixed = field.contains([' ', '\t', ',']);
        let hint = if is_mixed { "; use one separator, and points for decimals" } else { "" };
        format!("{} is not a number{hint}", quoted(field))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(row: &str) -> Result<(usize, [f64; 4]), String> {
        match parse_rows(row, Task::Unknown) {
            (_, faults) if !faults.is_empty() => Err(faults[0].message.clone()),
            (rows, _) => Ok((rows[0].class, rows[0].bounds(Shape::Polygon)?.into())),
        }
    }

    #[test]
    fn spellings_of_one_box_agree() {
        for row in [
            "1 0.5 0.5 0.5 0.25",
            "1.000e+00\t.5  5e-1 0.5 0.25",
            "1,0.5, 0.5 ,0.5,0.25,",
            "1 0.5 0.5 0.5 0.25 0.91",
            "1 0.25 0.375 0.75 0.5 0.5 0.625",
        ] {
            assert_eq!(parse(row), Ok((1, [0.25, 0.375, 0.5, 0.25])), "{row}");
        }
    }

    #[test]
    fn doubtful_rows_are_refused_with_the_reason() {
        for (row, reason) in [
            ("1.5 0.5 0.5 0.1 0.1", "whole number"),
            ("-1 0.5 0.5 0.1 0.1", "whole number"),
            ("0 NaN 0.5 0.1 0.1", "not a number"),
            ("0 320 240 50 50", "pixels"),
            ("0 0.1 0.1 0.5 0.2 30 40", "pixels"),
            ("0 0,5 0,5 0,1 0,1", "decimals"),
            ("0 0.5 0.5 0.1 0.1 -0.7", "angle"),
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
