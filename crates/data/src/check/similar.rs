//! Finding near-identical pictures among many, in n log n time.
//!
//! Each picture's signature becomes a locality-sensitive hash (LSH). Sorting by a random choice of
//! the hash's bits brings like pictures next to each other. That is done for several choices, and
//! only the likest of a picture's neighbours is compared with it closely.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::signature::{COARSE_CELLS as CELLS, Signature};

/// How many times the pictures are sorted, and by how many bits of their hashes.
const ORDERS: usize = 32;
const KEY_BITS: usize = 32;
/// Pictures of earlier splits that are compared on either side, in each order.
const NEIGHBOURS: usize = 4;
/// Hashes that differ in more bits are not worth comparing. Unrelated ones differ in half.
const MOST_DISTANCE: u32 = CELLS as u32 * 2 / 5;

/// A bit for each cell.
type Hash = [u64; CELLS / 64];

/// On which side of each of many random planes the signature lies. Flipping `signs` at random and
/// then taking the Walsh-Hadamard transform gives all those projections at once.
fn hash(signature: &Signature, signs: &[f32; CELLS]) -> Hash {
    let mut values: [f32; CELLS] = std::array::from_fn(|cell| signature.coarse[cell] * signs[cell]);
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
            let distance: u32 =
                hashes[ours].iter().zip(&hashes[theirs]).map(|(a, b)| (a ^ b).count_ones()).sum();
            if distance <= MOST_DISTANCE {
                let likeness = pictures[ours].1.likeness(pictures[theirs].1);
                if best[ours].is_none_or(|(_, best)| likeness > best) {
                    best[ours] = Some((theirs, likeness));
                }
            }
        };
        compare_neighbours(order.iter().map(|&(_, at)| at), pictures, &mut compare);
        compare_neighbours(order.iter().rev().map(|&(_, at)| at), pictures, &mut compare);
    }
    let twin = |(ours, best): (usize, Option<(usize, f32)>)| {
        let (theirs, _) = best?;
        pictures[ours].1.is_near_identical(pictures[theirs].1).then_some(theirs)
    };
    best.into_par_iter().enumerate().map(twin).collect()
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
    use super::super::signature::dot;
    use super::*;

    #[test]
    fn noisy_copies_are_found_among_thousands_and_nothing_else_is() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut near = |base: &[f32; CELLS], noise: f32| {
            let values = base.map(|value| value + noise * random.random_range(-1.0..1.0));
            let length = dot(&values, &values).sqrt();
            Signature { coarse: values.map(|value| value / length).into(), fine: None }
        };
        let mut signatures: Vec<_> = (0..2100).map(|_| near(&[0.0; CELLS], 1.0)).collect();
        // These correlate with their originals at about 0.95.
        let copies: Vec<_> =
            signatures[..100].iter().map(|original| near(&original.coarse, 0.035)).collect();
        signatures.extend(copies);
        let pictures: Vec<_> =
            signatures.iter().enumerate().map(|(at, it)| (usize::from(at >= 2000), it)).collect();
        let expected: Vec<_> = (0..2200usize).map(|at| at.checked_sub(2100)).collect();
        assert_eq!(find_twins(&pictures), expected);
    }
}
