//! Boxes laid out so that one box is compared with sixteen at a time.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::Rect;

pub(crate) const LANES: usize = 16;

/// Sixteen boxes, edge by edge. A lane of zeros overlaps nothing.
#[derive(Debug, Default)]
#[repr(align(64))]
pub(crate) struct Block {
    x1: [f32; LANES],
    y1: [f32; LANES],
    x2: [f32; LANES],
    y2: [f32; LANES],
}

impl Block {
    pub(crate) fn get(&self, lane: usize) -> Rect {
        Rect::new(self.x1[lane], self.y1[lane], self.x2[lane], self.y2[lane])
    }

    /// The area that each lane shares with `rect`, which must not hold NaN.
    #[inline(always)]
    fn shared<S: Simd>(&self, simd: S, rect: Rect) -> f32x16<S> {
        let (x1, y1) = (f32x16::simd_from(simd, self.x1), f32x16::simd_from(simd, self.y1));
        let (x2, y2) = (f32x16::simd_from(simd, self.x2), f32x16::simd_from(simd, self.y2));
        let width = (x2.min(rect.x2) - x1.max(rect.x1)).max(0.0);
        width * (y2.min(rect.y2) - y1.max(rect.y1)).max(0.0)
    }

    /// Each lane's [`Rect::iou`] with `rect`, to the bit. `rect` must not hold NaN.
    #[inline(always)]
    pub(crate) fn iou<S: Simd>(&self, simd: S, rect: Rect) -> f32x16<S> {
        let width = f32x16::simd_from(simd, self.x2) - f32x16::simd_from(simd, self.x1);
        let height = f32x16::simd_from(simd, self.y2) - f32x16::simd_from(simd, self.y1);
        let shared = self.shared(simd, rect);
        let iou = shared / (width * height + rect.size().area() - shared);
        iou.simd_gt(0.0).select(iou, f32x16::splat(simd, 0.0))
    }

    /// The lanes whose IoU with `rect` is above `threshold`.
    #[inline(always)]
    pub(crate) fn above<S: Simd>(&self, simd: S, rect: Rect, threshold: f32) -> Lanes {
        Lanes(self.iou(simd, rect).simd_gt(threshold).to_bitmask())
    }

    /// The lanes that share any area with `rect`, however little.
    pub(crate) fn intersecting(&self, rect: Rect) -> Lanes {
        if rect.is_empty() {
            return Lanes::default();
        }
        // Without branches, so that the compiler vectorises it.
        let mut bits = 0_u32;
        for lane in 0..LANES {
            let is_used = self.x1[lane] < self.x2[lane];
            let across = (self.x1[lane] < rect.x2) & (rect.x1 < self.x2[lane]);
            let down = (self.y1[lane] < rect.y2) & (rect.y1 < self.y2[lane]);
            bits |= u32::from(is_used & across & down) << lane;
        }
        Lanes(bits.into())
    }

    /// The lanes that share more than `area` with `rect`.
    #[inline(always)]
    pub(crate) fn sharing<S: Simd>(&self, simd: S, rect: Rect, area: f32) -> Lanes {
        Lanes(self.shared(simd, rect).simd_gt(area).to_bitmask())
    }
}

/// Some of a block's lanes, as a bit for each.
#[derive(Default)]
pub(crate) struct Lanes(u64);

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then_some(self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}

/// A list of boxes, in blocks.
#[derive(Debug, Default)]
pub(crate) struct Packed {
    blocks: Vec<Block>,
    len: usize,
}

impl Packed {
    pub(crate) fn new(rects: &[Rect]) -> Self {
        let mut packed = Self { blocks: Vec::with_capacity(rects.len().div_ceil(LANES)), len: 0 };
        for &rect in rects {
            packed.push(rect);
        }
        packed
    }

    #[inline]
    pub(crate) fn push(&mut self, rect: Rect) {
        let lane = self.len % LANES;
        if lane == 0 {
            self.blocks.push(Block::default());
        }
        let block = &mut self.blocks[self.len / LANES];
        let rect = without_nan(rect);
        block.x1[lane] = rect.x1;
        block.y1[lane] = rect.y1;
        block.x2[lane] = rect.x2;
        block.y2[lane] = rect.y2;
        self.len += 1;
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn blocks(&self) -> &[Block] {
        &self.blocks
    }
}

/// `rect`, or zeros if it is empty: processors disagree on the minimum of NaN and a number.
#[inline]
pub(crate) fn without_nan(rect: Rect) -> Rect {
    if rect.is_empty() { Rect::default() } else { rect }
}
