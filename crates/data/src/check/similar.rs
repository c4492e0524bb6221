//! Finding near-identical pictures among many, in n log n time.
//!
//! Each picture becomes a small grid of its local contrast, and that a perceptual hash. Sorting by
//! a random choice of the hash's bits brings like pictures next to each other. That is done for
//! several choices, and only such neighbours are compared.

use gridsight_geometry::ImageSize;
use gridsight_image::Picture;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

/// Cells along each side of a signature's grid.
const SIDE: usize = 16;
const CELLS: usize = SIDE * SIDE;
/// The least size at which a picture has to be decoded for its signature.
pub(super) const NEEDED: ImageSize = ImageSize::square(2 * SIDE as u32);
/// Pictures are near-identical if their signatures correlate at least this well.
const LEAST_CORRELATION: f32 = 0.9;
/// Grey levels of contrast below which a picture is too plain to be compared.
const LEAST_CONTRAST: f32 = 1.0;
/// How many times the pictures are sorted, and by how many bits of their hashes.
const ORDERS: usize = 32;
const KEY_BITS: usize = 32;
/// Pictures of earlier splits that are compared on either side, in each order.
const NEIGHBOURS: usize = 4;

/// By how much each cell is brighter than those around it. The vector's length is 1.
pub(super) struct Signature(Box<[f32; CELLS]>);

impl Signature {
    /// `None` for a picture that is tiny or all but plain.
    pub(super) fn of(picture: &Picture) -> Option<Self> {
        let grey = grey_cells(picture)?;
        // Broad shading, such as a bright sky, is common to many different pictures.
        let contrast: [f32; CELLS] = std::array::from_fn(|cell| {
            let near = |at: usize| at.saturating_sub(2)..(at + 3).min(SIDE);
            let rows = near(cell / SIDE);
            let columns = near(cell % SIDE);
            let cells = rows.len() * columns.len();
            let sum: f32 = rows.flat_map(|row| &grey[row * SIDE..][columns.clone()]).sum();
            grey[cell] - sum / cells as f32
        });
        let length = dot(&contrast, &contrast).sqrt();
        (length >= LEAST_CONTRAST * SIDE as f32)
            .then(|| Self(contrast.map(|value| value / length).into()))
    }
}

/// The mean grey level in each cell of a grid over the picture.
fn grey_cells(picture: &Picture) -> Option<[f32; CELLS]> {
    let width = picture.size().width as usize;
    let height = picture.size().height as usize;
    if width.min(height) < SIDE {
        return None;
    }
    let span = |index: usize, length: usize| index * length / SIDE..(index + 1) * length / SIDE;
    Some(std::array::from_fn(|cell| {
        let rows = span(cell / SIDE, height);
        let columns = span(cell % SIDE, width);
        let values = 3 * rows.len() * columns.len();
        let row_sum = |row: usize| {
            let bytes = &picture.bytes()[3 * (row * width + columns.start)..][..3 * columns.len()];
            u64::from(bytes.iter().map(|&byte| u32::from(byte)).sum::<u32>())
        };
        rows.map(row_sum).sum::<u64>() as f32 / values as f32
    }))
}

fn dot(a: &[f32; CELLS], b: &[f32; CELLS]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// A bit for each cell.
type Hash = [u64; CELLS / 64];

/// On which side of each of many random planes the signature lies. Flipping `signs` at random and
/// then taking the Walsh-Hadamard transform gives all those projections at once.
fn hash(signature: &Signature, signs: &[f32; CELLS]) -> Hash {
    let mut values: [f32; CELLS] = std::array::from_fn(|cell| signature.0[cell] * signs[cell]);
    for half in (0..CELLS.ilog2()).map(|level| 1 << level) {
        for block in values.chunks_exact_mut(2 * half) {
            let (left, right) = block.split_at_mut(half);
            for (a, b) in left.iter_mut().zip(right) {
                (*a, *b) = (*a + *b, *a - *b);
            }
        }
    }
    std::array::from_fn(|word| {
        values[64 * word..][..64].iter().fold(0, |bits, value| bits << 1 | u64::from(*value > 0.0))
    })
}

/// For each of `pictures`, which are each a split's place and a signature, the most like it in
/// an earlier split, if one is near-identical.
pub(super) fn find_twins(pictures: &[(usize, &Signature)]) -> Vec<Option<usize>> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let signs: [f32; CELLS] = std::array::from_fn(|_| if random.random() { 1.0 } else { -1.0 });
    let hashes: Vec<_> =
        pictures.par_iter().map(|(_, signature)| hash(signature, &signs)).collect();

    let mut best: Vec<Option<(usize, f32)>> = vec![None; pictures.len()];
    let mut bits: Vec<usize> = (0..CELLS).collect();
    for _ in 0..ORDERS {
        bits.shuffle(&mut random);
        let key = |hash: &Hash| {
            bits[..KEY_BITS]
                .iter()
                .fold(0, |key, bit| key << 1 | (hash[bit / 64] >> (bit % 64) & 1))
        };
        let mut order: Vec<_> =
            hashes.par_iter().enumerate().map(|(at, hash)| (key(hash), at)).collect();
        order.par_sort_unstable();
        let mut compare = |ours: usize, theirs: usize| {
            // Near-identical pictures differ in a seventh of these bits, and others in half.
            let distance: u32 =
                hashes[ours].iter().zip(&hashes[theirs]).map(|(a, b)| (a ^ b).count_ones()).sum();
            if distance as usize <= CELLS / 4 {
                let correlation = dot(&pictures[ours].1.0, &pictures[theirs].1.0);
                if correlation > best[ours].map_or(LEAST_CORRELATION, |(_, best)| best) {
                    best[ours] = Some((theirs, correlation));
                }
            }
        };
        compare_neighbours(order.iter().map(|&(_, at)| at), pictures, &mut compare);
        compare_neighbours(order.iter().rev().map(|&(_, at)| at), pictures, &mut compare);
    }
    best.into_iter().map(|twin| twin.map(|(theirs, _)| theirs)).collect()
}

/// Calls `compare` with each picture in `order`, and the last few before it of each earlier split.
fn compare_neighbours(
    order: impl Iterator<Item = usize>,
    pictures: &[(usize, &Signature)],
    compare: &mut impl FnMut(usize, usize),
) {
    let mut passed: Vec<Vec<usize>> = Vec::new();
    for ours in order {
        let split = pictures[ours].0;
        passed.resize(passed.len().max(split + 1), Vec::new());
        for &theirs in
            passed[..split].iter().flat_map(|earlier| earlier.iter().rev().take(NEIGHBOURS))
        {
            compare(ours, theirs);
        }
        passed[split].push(ours);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noisy_copies_are_found_among_thousands_and_nothing_else_is() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut near = |base: &[f32; CELLS], noise: f32| {
            let values = base.map(|value| value + noise * random.random_range(-1.0..1.0));
            let length = dot(&values, &values).sqrt();
            Signature(values.map(|value| value / length).into())
        };
        let mut signatures: Vec<_> = (0..2100).map(|_| near(&[0.0; CELLS], 1.0)).collect();
        // These correlate with their originals at about 0.95.
        let copies: Vec<_> =
            signatures[..100].iter().map(|original| near(&original.0, 0.035)).collect();
        signatures.extend(copies);
        let pictures: Vec<_> =
            signatures.iter().enumerate().map(|(at, it)| (usize::from(at >= 2000), it)).collect();
        let expected: Vec<_> = (0..2200usize).map(|at| at.checked_sub(2100)).collect();
        assert_eq!(find_twins(&pictures), expected);
    }
}
