//! Gives every tensor a place in one arena.
//!
//! A slice is a view into its input, and the inputs of a concatenation are written straight into
//! their part of it, wherever they start on a whole vector. All other tensors own a block of the
//! arena from their first write to their last read.

use std::ops::Range;

use gridsight_model::Shape;

use super::layer::{Network, Tensor, Work};
use crate::kernels::{View, spaced};

pub(super) struct Arena {
    views: Vec<View>,
    homes: Vec<Option<Home>>,
    pub(super) floats: usize,
}

/// A tensor's place in another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Home {
    tensor: Tensor,
    channel: usize,
}

impl Arena {
    pub(super) fn view(&self, tensor: Tensor) -> View {
        self.views[tensor]
    }

    /// Whether `part` lies in `whole` from `channel` on, so that it needs no copy.
    pub(super) fn lies_in(&self, part: Tensor, whole: Tensor, channel: usize) -> bool {
        self.homes[part] == Some(Home { tensor: whole, channel })
    }
}

pub(super) fn place(network: &Network, lanes: usize) -> Arena {
    let homes = homes(network, lanes);
    let owner = |tensor| {
        let mut place = Home { tensor, channel: 0 };
        while let Some(home) = homes[place.tensor] {
            place = Home { tensor: home.tensor, channel: place.channel + home.channel };
        }
        place
    };

    let end = network.slots.len();
    let mut lives: Vec<Option<Range<usize>>> = vec![None; end];
    let uses = network
        .layers()
        .flat_map(|(time, layer)| layer.reads().chain([time]).map(move |tensor| (tensor, time)));
    for (tensor, time) in uses.chain(network.outputs.iter().map(|&tensor| (tensor, end))) {
        lives[owner(tensor).tensor].get_or_insert(time..time).end = time + 1;
    }

    let mut views = vec![View { offset: 0, stride: 0, shape: Shape::new(0, 0, 0) }; end];
    let mut blocks = Vec::new();
    for (tensor, layer) in network.layers() {
        let (shape, channels) = (layer.shape, layer.shape.channels.next_multiple_of(lanes));
        let stride = if channels < crate::kernels::LINE { channels } else { spaced(channels) };
        views[tensor] = View { offset: 0, stride, shape };
        let floats = (shape.rows * shape.cols * stride).next_multiple_of(crate::kernels::LINE);
        blocks.extend(lives[tensor].clone().map(|life| Block { tensor, life, place: 0..floats }));
    }
    let blocks = pack(blocks);
    for block in &blocks {
        views[block.tensor].offset = block.place.start;
    }
    for (tensor, layer) in network.layers() {
        let home = owner(tensor);
        let whole = views[home.tensor];
        views[tensor] = View { offset: whole.offset + home.channel, shape: layer.shape, ..whole };
    }
    Arena { views, homes, floats: blocks.iter().map(|block| block.place.end).max().unwrap_or(0) }
}

/// The tensors that lie in another. Kernels write whole vectors, so a part of a concatenation
/// must also end on one, unless it is the last.
fn homes(network: &Network, lanes: usize) -> Vec<Option<Home>> {
    let mut homes = vec![None; network.slots.len()];
    let channels =
        |tensor: Tensor| network.slots[tensor].as_ref().map_or(0, |it| it.shape.channels);
    for (tensor, layer) in network.layers() {
        match layer.work {
            Work::Slice(channel) if channel.is_multiple_of(lanes) => {
                homes[tensor] = Some(Home { tensor: layer.inputs[0], channel });
            }
            Work::Concat => {
                let mut channel = 0_usize;
                for &input in &layer.inputs {
                    let end = channel + channels(input);
                    let ends_well = end.is_multiple_of(lanes) || end == layer.shape.channels;
                    if channel.is_multiple_of(lanes) && ends_well {
                        homes[input].get_or_insert(Home { tensor, channel });
                    }
                    channel = end;
                }
            }
            _ => {}
        }
    }
    homes
}

struct Block {
    tensor: Tensor,
    life: Range<usize>,
    place: Range<usize>,
}

/// Moves each block, largest first, to the lowest place that is free for all its life.
fn pack(mut blocks: Vec<Block>) -> Vec<Block> {
    blocks.sort_by_key(|block| std::cmp::Reverse(block.place.len()));
    let mut placed: Vec<Block> = Vec::new();
    for mut block in blocks {
        let floats = block.place.len();
        for other in &placed {
            if overlap(&block.life, &other.life) && overlap(&block.place, &other.place) {
                block.place = other.place.end..other.place.end + floats;
            }
        }
        let position = placed.partition_point(|other| other.place.start < block.place.start);
        placed.insert(position, block);
    }
    placed
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_share_memory_only_when_their_lives_do_not_meet() {
        let block = |tensor, life, floats| Block { tensor, life, place: 0..floats };
        let mut packed = pack(vec![block(0, 0..2, 64), block(1, 1..3, 32), block(2, 2..4, 48)]);
        packed.sort_by_key(|block| block.tensor);
        let places: Vec<_> = packed.into_iter().map(|block| block.place).collect();
        assert_eq!(places, [0..64, 64..96, 0..48]);
    }
}
