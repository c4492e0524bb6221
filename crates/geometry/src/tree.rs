//! A packed R-tree with a block of sixteen boxes for each node.

use crate::Rect;
use crate::packed::{Block, LANES, Lanes, Packed};

/// Enough for any number of boxes that fits in memory.
const MAX_LEVELS: usize = 12;

#[derive(Debug)]
pub(crate) struct Tree {
    /// The boxes, then the bounds of each of their blocks, and so on up to a single block.
    levels: Vec<Packed>,
}

impl Tree {
    /// A tree of `rects`, in the order that [`arrange`] gives. There must be some, and none empty.
    pub(crate) fn new(mut rects: Vec<Rect>) -> Self {
        let mut levels = vec![Packed::new(&rects)];
        while rects.len() > LANES {
            rects = rects.chunks(LANES).map(|block| bounds(block.iter().copied())).collect();
            levels.push(Packed::new(&rects));
        }
        Self { levels }
    }

    /// The places of the boxes that `select` picks. It is given a block and whether that is a
    /// leaf. From any other block, it picks the children that are worth entering.
    #[inline(always)]
    pub(crate) fn search<F: Fn(&Block, bool) -> Lanes>(&self, select: F) -> Search<'_, F> {
        let top = self.levels.len() - 1;
        let mut unvisited: [Lanes; MAX_LEVELS] = Default::default();
        unvisited[top] = select(&self.levels[top].blocks()[0], top == 0);
        Search { levels: &self.levels, select, unvisited, level: top, block: 0 }
    }
}

/// A depth-first walk through a tree.
pub(crate) struct Search<'a, F> {
    levels: &'a [Packed],
    select: F,
    /// At each level, the selected lanes that the walk has yet to visit.
    unvisited: [Lanes; MAX_LEVELS],
    level: usize,
    /// The current block's place in its level.
    block: usize,
}

impl<F: Fn(&Block, bool) -> Lanes> Iterator for Search<'_, F> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        loop {
            match self.unvisited[self.level].next() {
                Some(lane) if self.level == 0 => return Some(self.block * LANES + lane),
                Some(lane) => {
                    self.level -= 1;
                    self.block = self.block * LANES + lane;
                    let block = &self.levels[self.level].blocks()[self.block];
                    self.unvisited[self.level] = (self.select)(block, self.level == 0);
                }
                None if self.level + 1 == self.levels.len() => return None,
                None => {
                    self.level += 1;
                    self.block /= LANES;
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
