//! A packed R-tree with a block of sixteen boxes for each node.

use fearless_simd::Simd;

use crate::Rect;
use crate::packed::{LANES, Lanes, Packed};

/// Enough for any number of boxes that fits in memory.
const MAX_LEVELS: usize = 12;

#[derive(Debug)]
pub(crate) struct Tree {
    /// The boxes, then the bounds of each of their blocks, and so on up to a single block.
    levels: Vec<Packed>,
    /// The blocks that a search has yet to visit, as level and place. Kept for its memory.
    pending: Vec<(usize, usize)>,
}

impl Tree {
    /// A tree of `rects`, in the order that [`arrange`] gives. There must be some, and none empty.
    pub(crate) fn new(mut rects: Vec<Rect>) -> Self {
        let mut levels = vec![Packed::new(&rects)];
        while rects.len() > LANES {
            rects = rects.chunks(LANES).map(|block| bounds(block.iter().copied())).collect();
            levels.push(Packed::new(&rects));
        }
        Self { levels, pending: Vec::new() }
    }

    /// The places of the boxes that share some area with `rect`, found one at a time.
    pub(crate) fn intersecting(&self, rect: Rect) -> impl Iterator<Item = usize> {
        let top = self.levels.len() - 1;
        // A depth-first walk: the current block, and at each level the lanes yet to be visited.
        let mut level = top;
        let mut block = 0;
        let mut unvisited: [Lanes; MAX_LEVELS] = Default::default();
        unvisited[top] = self.levels[top].blocks()[0].intersecting(rect);
        std::iter::from_fn(move || {
            loop {
                match unvisited[level].next() {
                    Some(lane) if level == 0 => return Some(block * LANES + lane),
                    Some(lane) => {
                        level -= 1;
                        block = block * LANES + lane;
                        unvisited[level] = self.levels[level].blocks()[block].intersecting(rect);
                    }
                    None if level == top => return None,
                    None => {
                        level += 1;
                        block /= LANES;
                    }
                }
            }
        })
    }

    /// Calls `found` with the place of each box whose IoU with `rect` is above `threshold`.
    /// `rect` must not be empty, nor `threshold` negative.
    ///
    /// Suppression wants them all, and for that a stack is up to a fifth quicker than a lazy walk.
    #[inline(always)]
    pub(crate) fn find_above<S: Simd>(
        &mut self,
        simd: S,
        rect: Rect,
        threshold: f32,
        mut found: impl FnMut(usize),
    ) {
        // Such a box covers at least that share of `rect`. The margin is for rounding.
        let least_shared = 0.99 * threshold * rect.area();
        self.pending.push((self.levels.len() - 1, 0));
        while let Some((level, place)) = self.pending.pop() {
            let block = &self.levels[level].blocks()[place];
            if level == 0 {
                for lane in block.above(simd, rect, threshold) {
                    found(place * LANES + lane);
                }
            } else {
                for lane in block.sharing(simd, rect, least_shared) {
                    self.pending.push((level - 1, place * LANES + lane));
                }
            }
        }
    }
}

fn bounds(rects: impl Iterator<Item = Rect>) -> Rect {
    rects.reduce(Rect::enclosing).unwrap_or_default()
}

/// Puts neighbouring `boxes` together, with what each carries.
pub(crate) fn arrange<T>(boxes: &mut [(Rect, T)]) {
    bisect(boxes, bounds(boxes.iter().map(|&(rect, _)| rect)));
}

/// Cuts `region` across its longer side again and again. Each cut is at a power of two of `boxes`,
/// so that no node of any level straddles one.
fn bisect<T>(boxes: &mut [(Rect, T)], region: Rect) {
    if boxes.len() <= LANES {
        return;
    }
    let cut = boxes.len().next_power_of_two() / 2;
    let mut first = region;
    let mut second = region;
    if region.width() > region.height() {
        let at = boxes.select_nth_unstable_by(cut, |a, b| a.0.x1.total_cmp(&b.0.x1)).1.0.x1;
        (first.x2, second.x1) = (at, at);
    } else {
        let at = boxes.select_nth_unstable_by(cut, |a, b| a.0.y1.total_cmp(&b.0.y1)).1.0.y1;
        (first.y2, second.y1) = (at, at);
    }
    bisect(&mut boxes[..cut], first);
    bisect(&mut boxes[cut..], second);
}
