//! A run's epochs as a table: for `metrics.csv`, and for its checkpoint.

use std::io::{self, Write};

use ndarray::{Array2, ArrayD, Ix2};

use crate::event::Epoch;

const BEFORE_LOSSES: [&str; 2] = ["seconds", "learning_rate"];
const AFTER_LOSSES: [&str; 4] = ["AP", "AP50", "images_per_second", "data_wait"];

/// All of an epoch but its number. A score that it lacks is NaN.
fn row(epoch: &Epoch) -> impl Iterator<Item = f32> {
    let before = [epoch.seconds, epoch.learning_rate];
    let after = [
        epoch.ap.unwrap_or(f64::NAN),
        epoch.ap50.unwrap_or(f64::NAN),
        epoch.images_per_second,
        epoch.data_wait,
    ];
    before.into_iter().chain(epoch.losses.iter().copied()).chain(after).map(|value| value as f32)
}

fn from_row(number: usize, row: &[f64]) -> Option<Epoch> {
    let &[seconds, learning_rate, ref losses @ .., ap, ap50, images_per_second, data_wait] = row
    else {
        return None;
    };
    let score = |score: f64| (!score.is_nan()).then_some(score);
    Some(Epoch {
        number,
        seconds,
        learning_rate,
        losses: losses.into(),
        images_per_second,
        data_wait,
        ap: score(ap),
        ap50: score(ap50),
    })
}

pub(crate) fn write_csv(
    file: &mut dyn Write,
    terms: &[String],
    epochs: &[Epoch],
) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(file);
    let losses: Vec<_> = terms.iter().map(|name| format!("{name}_loss")).collect();
    table.serialize(("epoch", BEFORE_LOSSES, losses, AFTER_LOSSES))?;
    for epoch in epochs {
        let cells: Vec<_> = row(epoch).map(|value| (!value.is_nan()).then_some(value)).collect();
        table.serialize((epoch.number, cells))?;
    }
    table.flush()
}

/// The epochs as `[epochs, columns]`.
pub(crate) fn to_tensor(epochs: &[Epoch]) -> ArrayD<f32> {
    let columns = epochs.first().map_or(0, |epoch| row(epoch).count());
    let mut table = Array2::zeros((epochs.len(), columns));
    for (cells, epoch) in table.outer_iter_mut().zip(epochs) {
        for (cell, value) in cells.into_iter().zip(row(epoch)) {
            *cell = value;
        }
    }
    table.into_dyn()
}

/// The reverse of [`to_tensor`]; `None` for a tensor of another shape.
pub(crate) fn from_tensor(tensor: &ArrayD<f32>) -> Option<Vec<Epoch>> {
    let table = tensor.mapv(f64::from).into_dimensionality::<Ix2>().ok()?;
    (1..).zip(table.outer_iter()).map(|(number, row)| from_row(number, row.as_slice()?)).collect()
}
