//! 3×3 convolutions of stride one by Winograd's minimal filtering.
//!
//! The input is cut into overlapping tiles, and each is transformed to `side²` points. At each
//! point, the convolution is a matrix product of tiles by channels. The products are transformed
//! back, a panel of channels at a time, while they are still in cache.

mod layer;
mod points;
mod tiles;

use std::sync::Arc;

use super::filter::Filter;
use super::format::Format;
use super::kernel::{Access, Kernel, Task, split_product};
use super::layout::{Destination, View};
use super::simd::Processor;
use crate::error::Error;
use layer::Layer;

/// The words of transformed input and of products that a task keeps in its second-level cache.
const BLOCK_WORDS: usize = 128 << 10;
/// The most tiles in a task.
const MOST_TILES: usize = 60;

/// The steps of one convolution with `tile`×`tile` outputs in a tile, from 2 to 4. If `pooled`,
/// `output` is the 2×2 maximum of the result.
pub(crate) fn winograd(
    processor: Processor,
    format: Format,
    filter: &Filter<'_>,
    tile: usize,
    pooled: bool,
    input: View,
    output: Destination,
) -> Result<Vec<Box<dyn Kernel>>, Error> {
    let layer = Layer::new(processor, format, filter, tile, pooled, input, output)?;
    // Where the weights far outweigh the tiles, threads divide the weights and share the tiles.
    if filter.outputs() > 3 * layer.tiles {
        let layer = Arc::new(layer);
        return Ok(vec![Box::new(SharedInput(layer.clone())), Box::new(SharedProducts(layer))]);
    }
    let words = layer.points() * (layer.row_words() + layer.panel_width());
    let block = (BLOCK_WORDS / words / 6 * 6).clamp(18, MOST_TILES);
    Ok(vec![Box::new(Blockwise { layer, block })])
}

/// Takes blocks of tiles all the way from input to output. For layers with many tiles.
struct Blockwise {
    layer: Layer,
    block: usize,
}

impl Kernel for Blockwise {
    fn access(&self) -> Access {
        Access::to_destination(Some(self.layer.input), &self.layer.output)
    }

    fn split(&self, threads: usize) -> [usize; 2] {
        split_product([self.layer.tiles, self.layer.matrix.panels.len()], [6, self.block], threads)
    }

    fn scratch(&self) -> usize {
        self.layer.scratch(self.block) + self.layer.transformed_size(self.block)
    }

    fn multiplications(&self) -> u64 {
        self.layer.matrix.multiplications(self.layer.tiles)
    }

    unsafe fn run(&self, task: &Task) {
        let layer = &self.layer;
        let tiles = task.share(0, layer.tiles);
        let room = task.scratch.wrapping_add(layer.scratch(self.block));
        let transformed = layer.transformed(room, self.block);
        let lead = (layer.tiling.side - 2) * layer.input.shape.cols;
        let prefetch = layer.matrix.prefetch_input(task, &layer.input, lead, tiles.len());
        // SAFETY: the task has at most `block` tiles, for which `scratch` has room.
        unsafe {
            layer.transform(task, tiles.clone(), transformed);
            layer.finish(task, tiles, transformed, prefetch);
        }
    }
}

/// Transforms all tiles into the shared buffer, for [`SharedProducts`]. For layers with many
/// weights.
struct SharedInput(Arc<Layer>);

impl Kernel for SharedInput {
    fn access(&self) -> Access {
        Access { reads: vec![self.0.input], writes: None, whole_vectors: true }
    }

    fn scratch(&self) -> usize {
        self.0.scratch(0)
    }

    fn shared(&self) -> usize {
        self.0.transformed_size(self.0.tiles)
    }

    unsafe fn run(&self, task: &Task) {
        let layer = &self.0;
        let tiles = task.share(0, layer.tiles);
        let transformed = layer.transformed(task.shared, layer.tiles).skip(tiles.start);
        // SAFETY: the shared buffer has room for all tiles, and the task alone writes its own.
        unsafe { layer.transform(task, tiles, transformed) };
    }
}

/// Finishes what [`SharedInput`] began, a panel at a time, so that weights are read only once.
struct SharedProducts(Arc<Layer>);

impl Kernel for SharedProducts {
    fn access(&self) -> Access {
        Access::to_destination(None, &self.0.output)
    }

    fn split(&self, threads: usize) -> [usize; 2] {
        let panels = self.0.matrix.panels.len();
        let for_threads = threads.div_ceil(panels).min(self.0.tiles / 6);
        [self.0.tiles.div_ceil(MOST_TILES).max(for_threads), panels]
    }

    fn scratch(&self) -> usize {
        self.0.scratch(MOST_TILES.min(self.0.tiles))
    }

    fn shared(&self) -> usize {
        self.0.transformed_size(self.0.tiles)
    }

    fn multiplications(&self) -> u64 {
        self.0.matrix.multiplications(self.0.tiles)
    }

    unsafe fn run(&self, task: &Task) {
        let layer = &self.0;
        let tiles = task.share(0, layer.tiles);
        let transformed = layer.transformed(task.shared, layer.tiles).skip(tiles.start);
        // SAFETY: the step before filled the shared buffer, and the task has at most `MOST_TILES`.
        unsafe { layer.finish(task, tiles, transformed, None) };
    }
}
