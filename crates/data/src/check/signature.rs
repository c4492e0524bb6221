//! A small likeness of a picture, by which near-identical ones are told from merely similar ones.

use std::ops::Range;

use gridsight_geometry::ImageSize;
use gridsight_image::Picture;

/// Cells along each side of the coarse grid, and of the fine one.
const COARSE_SIDE: usize = 16;
const FINE_SIDE: usize = 2 * COARSE_SIDE;
pub(super) const COARSE_CELLS: usize = COARSE_SIDE * COARSE_SIDE;

/// The least size at which a picture has to be decoded for its signature.
pub(super) const NEEDED: ImageSize = ImageSize::square(2 * FINE_SIDE as u32);

/// Coarse grids that correlate this well are those of a picture and its resized or retouched copy.
const COPY_CORRELATION: f32 = 0.9;
/// Fine grids that correlate this well, at some shift, show one scene from one place. Different
/// photographs of one kind of thing reach about 0.4.
const FRAME_CORRELATION: f32 = 0.55;
/// Fine cells by which a camera may have moved between two frames.
const MOST_SHIFT: isize = 3;
/// Grey levels of contrast below which a cell is plain.
const LEAST_CONTRAST: f32 = 0.5;

pub(super) struct Signature {
    /// The local contrast in each cell of the coarse grid. The vector's length is 1.
    pub(super) coarse: Box<[f32; COARSE_CELLS]>,
    /// The same in the fine grid, compressed so that a few strong edges do not outweigh the rest.
    /// `None` if most cells are plain: any two shapes on a plain ground look alike at some shift.
    pub(super) fine: Option<Box<[i8]>>,
}

impl Signature {
    /// `None` for a picture that is tiny or all but plain.
    pub(super) fn of(picture: &Picture) -> Option<Self> {
        let mut coarse = local_contrast(&grey_cells(picture, COARSE_SIDE)?, COARSE_SIDE);
        remove_bars(&mut coarse, COARSE_SIDE);
        let length = dot(&coarse, &coarse).sqrt();
        if length < LEAST_CONTRAST * COARSE_SIDE as f32 {
            return None;
        }
        let coarse = Box::new(std::array::from_fn(|cell| coarse[cell] / length));
        Some(Self { coarse, fine: fine_grid(picture) })
    }

    /// The correlation of the coarse grids, from -1 to 1.
    pub(super) fn likeness(&self, other: &Self) -> f32 {
        dot(&*self.coarse, &*other.coarse)
    }

    pub(super) fn is_near_identical(&self, other: &Self) -> bool {
        if self.likeness(other) >= COPY_CORRELATION {
            return true;
        }
        let (Some(ours), Some(theirs)) = (&self.fine, &other.fine) else { return false };
        let shifts = || -MOST_SHIFT..=MOST_SHIFT;
        shifts().any(|down| {
            shifts()
                .any(|right| shifted_correlation(ours, theirs, right, down) >= FRAME_CORRELATION)
        })
    }
}

fn fine_grid(picture: &Picture) -> Option<Box<[i8]>> {
    let mut contrast = local_contrast(&grey_cells(picture, FINE_SIDE)?, FINE_SIDE);
    let plain = contrast.iter().filter(|value| value.abs() < LEAST_CONTRAST).count();
    if 2 * plain > contrast.len() {
        return None;
    }
    remove_bars(&mut contrast, FINE_SIDE);
    // Eight times the root of a grey level fills a byte.
    let compressed = |value: &f32| (8.0 * value.abs().sqrt()).copysign(*value) as i8;
    Some(contrast.iter().map(compressed).collect())
}

/// The mean grey level in each cell of a grid over the picture; `None` if that is smaller.
fn grey_cells(picture: &Picture, side: usize) -> Option<Vec<f32>> {
    let width = picture.size().width as usize;
    let height = picture.size().height as usize;
    if width.min(height) < side {
        return None;
    }
    let span = |index: usize, length: usize| index * length / side..(index + 1) * length / side;
    let mean = |cell: usize| {
        let rows = span(cell / side, height);
        let columns = span(cell % side, width);
        let values = 3 * rows.len() * columns.len();
        let row_sum = |row: usize| {
            let bytes = &picture.bytes()[3 * (row * width + columns.start)..][..3 * columns.len()];
            u64::from(bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>())
        };
        rows.map(row_sum).sum::<u64>() as f32 / values as f32
    };
    Some((0..side * side).map(mean).collect())
}

/// By how much each cell is brighter than those around it. That drops broad shading, such as a
/// bright sky, which is common to many different pictures.
fn local_contrast(grey: &[f32], side: usize) -> Vec<f32> {
    let near = |at: usize| at.saturating_sub(2)..(at + 3).min(side);
    let contrast = |cell: usize| {
        let rows = near(cell / side);
        let columns = near(cell % side);
        let cells = rows.len() * columns.len();
        let sum: f32 = rows.flat_map(|row| &grey[row * side..][columns.clone()]).sum();
        grey[cell] - sum / cells as f32
    };
    (0..grey.len()).map(contrast).collect()
}

/// Subtracts each row's mean and each column's, since all letterboxed pictures share their bars.
fn remove_bars(grid: &mut [f32], side: usize) {
    for row in grid.chunks_exact_mut(side) {
        let mean = row.iter().sum::<f32>() / side as f32;
        for value in row {
            *value -= mean;
        }
    }
    for column in 0..side {
        let mean = grid[column..].iter().step_by(side).sum::<f32>() / side as f32;
        for value in grid[column..].iter_mut().step_by(side) {
            *value -= mean;
        }
    }
}

/// The correlation of two fine grids where they overlap, once `b` is moved `right` and `down`.
fn shifted_correlation(a: &[i8], b: &[i8], right: isize, down: isize) -> f32 {
    let overlap = |shift: isize| -> Range<usize> {
        shift.max(0).unsigned_abs()..FINE_SIDE - shift.min(0).unsigned_abs()
    };
    let mut shared = 0;
    let mut a_squared = 0;
    let mut b_squared = 0;
    for (a_row, b_row) in overlap(down).zip(overlap(-down)) {
        let a_cells = &a[a_row * FINE_SIDE..][overlap(right)];
        let b_cells = &b[b_row * FINE_SIDE..][overlap(-right)];
        for (&a, &b) in a_cells.iter().zip(b_cells) {
            shared += i32::from(a) * i32::from(b);
            a_squared += i32::from(a).pow(2);
            b_squared += i32::from(b).pow(2);
        }
    }
    shared as f32 / (a_squared as f32 * b_squared as f32).sqrt().max(1.0)
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
