//! Measuring the constants of a tail that decodes distances, but not exactly.

use gridsight_encoding::{Field, Predictions, RoundedConstants};
use gridsight_geometry::Rect;
use ndarray::{Array1, Array2, Axis, s};

/// How far a constant may be from the exact one, in strides, to count as merely rounded. In int8,
/// the last of 80 cells is off by about half of this.
const MOST_ERROR: f32 = 0.9;

/// The constants that best turn `predictions` into `rects`, which has a box for each cell. `None`
/// if they are far from the exact ones.
///
/// An edge is its origin plus a weighted sum of the bins' values, so least squares finds both.
pub(super) fn measure(predictions: &Predictions<'_>, rects: &[Rect]) -> Option<RoundedConstants> {
    let grid = predictions.grid();
    let bins = predictions.head().coding.outputs() / 4;
    let stride = f64::from(predictions.head().cell(grid).width);

    // One block for each origin. Its rows are cells: the bins' weights, and then the edge.
    let mut blocks = [grid.cols, grid.rows, grid.cols, grid.rows]
        .map(|count| vec![Array2::<f64>::zeros((0, bins + 1)); count]);
    for (slot, &rect) in grid.slots(1).zip(rects) {
        for (edge, at) in <[f32; 4]>::from(rect).into_iter().enumerate() {
            let output = |bin| f64::from(predictions.get(slot, Field::Box(edge * bins + bin)));
            let mut weights = Array1::from_iter((0..bins).map(output));
            if bins > 1 {
                weights.mapv_inplace(f64::exp);
                weights /= weights.sum();
            }
            let direction = if edge < 2 { -1.0 } else { 1.0 };
            let index = [slot.col, slot.row][edge % 2];
            let offset = f64::from(at) / stride - index as f64;
            let row: Array1<f64> =
                weights.iter().map(|it| direction * it).chain([offset]).collect();
            blocks[edge][index].push_row(row.view()).ok()?;
        }
    }

    // Taking out each block's mean removes its origin from the equations.
    let mut normal = Array2::zeros((bins + 1, bins + 1));
    for block in blocks.iter().flatten() {
        let centred = block - &block.mean_axis(Axis(0))?;
        normal += &centred.t().dot(&centred);
    }
    // Several bins' weights add up to 1, so the first bin's value is left at 0.
    let first = usize::from(bins > 1);
    let mut values = Array1::zeros(bins);
    values.slice_mut(s![first..]).assign(&solve(normal.slice_move(s![first..bins, first..])));

    let origin = |block: &Array2<f64>| {
        let residuals = &block.column(bins) - block.slice(s![.., ..bins]).dot(&values);
        residuals.mean().unwrap_or(f64::NAN) as f32
    };
    let origins = blocks.map(|blocks| blocks.iter().map(origin).collect::<Vec<_>>());
    let values: Vec<f32> = values.iter().map(|&value| value as f32).collect();
    let is_near = |value: f32, exact: f32| (value - exact).abs() <= MOST_ERROR;
    let exact_values = (1 - first..).map(|bin| bin as f32);
    let is_rounded = origins.iter().flatten().all(|&origin| is_near(origin, 0.5))
        && values.iter().zip(exact_values).all(|(&value, exact)| is_near(value, exact));
    is_rounded.then_some(RoundedConstants { bins: values, origins })
}

/// Gauss–Jordan elimination of a positive definite `[n, n + 1]` system.
fn solve(mut system: Array2<f64>) -> Array1<f64> {
    let unknowns = system.nrows();
    for pivot in 0..unknowns {
        let row = &system.row(pivot) / system[[pivot, pivot]];
        for mut other in system.rows_mut() {
            other.scaled_add(-other[pivot], &row);
        }
        system.row_mut(pivot).assign(&row);
    }
    system.column(unknowns).to_owned()
}
