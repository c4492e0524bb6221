//! Gives every tensor a place in one arena.
//!
//! A slice is a view into its input, and the inputs of a concatenation are written straight into
//! their part of it, wherever whole vectors fit. All other tensors own a block of the arena from
//! their first write to their last read.

use std::ops::Range;

use gridsight_model::Shape;

use super::layer::{Layer, Network, Tensor, Work};
use crate::error::Error;
use crate::kernels::{LINE, View, padded_stride};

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

/// Refuses tensors so large that the kernels' offsets could overflow. Only a 32-bit target has any.
pub(super) fn check_addressable(shapes: &[Shape]) -> Result<(), Error> {
    /// No kernel's memory is more than this many times that of a tensor that it works on.
    const HEADROOM: u64 = 64;
    for shape in shapes {
        let floats = (shape.rows * shape.cols) as u64 * padded_stride(shape.channels) as u64;
        if usize::try_from(floats * HEADROOM).is_err() {
            return Err(Error::out_of_memory(floats));
        }
    }
    Ok(())
}

pub(super) fn place(network: &Network, lanes: usize) -> Result<Arena, Error> {
    let homes = homes(network, lanes);
    // A tensor's place in the one that owns its block, which may be itself.
    let outermost = |tensor| {
        let mut place = Home { tensor, channel: 0 };
        while let Some(home) = homes[place.tensor] {
            place = Home { tensor: home.tensor, channel: place.channel + home.channel };
        }
        place
    };

    // Time is counted in layers, and the outputs are read after the last.
    let end = network.slots.len();
    let mut lives: Vec<Option<Range<usize>>> = vec![None; end];
    let mut keep_alive = |tensor: Tensor, time: usize| {
        lives[outermost(tensor).tensor].get_or_insert(time..time).end = time + 1;
    };
    for (tensor, layer) in network.layers() {
        keep_alive(tensor, tensor);
        layer.reads().for_each(|input| keep_alive(input, tensor));
    }
    network.outputs.iter().for_each(|&output| keep_alive(output, end));

    let mut views = vec![View { offset: 0, stride: 0, shape: Shape::new(0, 0, 0) }; end];
    let mut blocks = Vec::new();
    for (tensor, &Layer { shape, .. }) in network.layers() {
        let channels = shape.channels.next_multiple_of(lanes);
        let stride = if channels < LINE { channels } else { padded_stride(channels) };
        views[tensor] = View { offset: 0, stride, shape };
        if let Some(life) = lives[tensor].clone() {
            let floats = (shape.rows * shape.cols * stride).next_multiple_of(LINE) as u64;
            blocks.push(Block { tensor, life, place: 0..floats });
        }
    }
    let blocks = pack(blocks);
    let floats = blocks.iter().map(|block| block.place.end).max().unwrap_or(0);
    let floats = usize::try_from(floats).map_err(|_| Error::out_of_memory(floats))?;
    for block in &blocks {
        views[block.tensor].offset = block.place.start as usize;
    }
    for (tensor, layer) in network.layers() {
        let home = outermost(tensor);
        views[tensor] = views[home.tensor].channels(home.channel, layer.shape.channels);
    }
    Ok(Arena { views, homes, floats })
}

/// The tensors that lie in another. Kernels write whole vectors, so a part of a concatenation must
/// be whole vectors long, or else be the last and start on one.
fn homes(network: &Network, lanes: usize) -> Vec<Option<Home>> {
    let mut homes = vec![None; network.slots.len()];
    let channels = network.channels();
    for (tensor, layer) in network.layers() {
        match layer.work {
            Work::Slice(channel) if channel.is_multiple_of(lanes) => {
                homes[tensor] = Some(Home { tensor: layer.inputs[0], channel });
            }
            Work::Concat => {
                let mut channel = 0_usize;
                for &input in &layer.inputs {
                    let end = channel + channels[input];
                    let ends_in_padding =
                        channel.is_multiple_of(lanes) && end == layer.shape.channels;
                    if channels[input].is_multiple_of(lanes) || ends_in_padding {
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
    /// In floats. The sum of many blocks may pass 32 bits.
    place: Range<u64>,
}

impl Block {
    fn floats(&self) -> u64 {
        self.place.end - self.place.start
    }
}

/// Moves each block, largest first, to the lowest place that is free for all its life.
fn pack(mut blocks: Vec<Block>) -> Vec<Block> {
    blocks.sort_by_key(|block| std::cmp::Reverse(block.floats()));
    let mut placed: Vec<Block> = Vec::new();
    for mut block in blocks {
        let floats = block.floats();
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

fn overlap<T: Ord>(a: &Range<T>, b: &Range<T>) -> bool {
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
