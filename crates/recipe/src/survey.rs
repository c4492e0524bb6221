//! What a source's sizes say about the input and anchors that suit it. No picture is read.

use gridsight_geometry::{ImageSize, Placement, ResizeMode, Size};
use gridsight_loader::Source;

/// The least longer side of an input, for a run that has the time.
pub(crate) const USUAL_SIDE: u32 = 448;
/// The greatest longer side that small boxes can call for.
const GREATEST_SIDE: u32 = 640;
/// The input grows until nine boxes in ten are at least this many pixels across.
const SMALL_BOX: f32 = 16.0;

/// An input of the pictures' own shape, with a longer side of `least` or what their small boxes
/// need, and no larger than they are. Its sides are multiples of `stride`.
pub(crate) fn input_for_boxes(
    source: &dyn Source,
    stride: u32,
    resize: ResizeMode,
    least: u32,
) -> ImageSize {
    let greatest = GREATEST_SIDE.max(least);
    let shapes = box_shapes(source, input_for(source, greatest, 1), resize);
    let small = quantile(shapes.iter().map(|shape| shape.area().sqrt()), 0.1).unwrap_or(f32::MAX);
    let side = ((greatest as f32 * SMALL_BOX / small) as u32).clamp(least, greatest);
    let sides = (0..source.len()).map(|index| source.size(index)).map(|it| it.width.max(it.height));
    let own = quantile(sides.map(|side| side as f32), 0.5).map_or(side, |own| own as u32);
    input_for(source, side.min(own).max(stride.saturating_mul(2)), stride)
}

/// The value that the share `below` of `values` lie below.
fn quantile(values: impl Iterator<Item = f32>, below: f32) -> Option<f32> {
    let mut values: Vec<_> = values.collect();
    let rank = (values.len() as f32 * below) as usize;
    (rank < values.len()).then(|| *values.select_nth_unstable_by(rank, f32::total_cmp).1)
}

/// An input of the source's median shape, whose longer side is `side`. Both sides are rounded up
/// to a multiple of `stride`. An empty source gives a square.
pub(crate) fn input_for(source: &dyn Source, side: u32, stride: u32) -> ImageSize {
    let aspect = |size: ImageSize| size.width.max(1) as f32 / size.height.max(1) as f32;
    let aspects = (0..source.len()).map(|index| aspect(source.size(index)));
    let aspect = quantile(aspects, 0.5).unwrap_or(1.0);
    let stride = stride.max(1);
    let length = |share: f32| {
        let pixels = (side as f32 * share.min(1.0)).round() as u32;
        pixels.max(1).div_ceil(stride).saturating_mul(stride)
    };
    ImageSize::new(length(aspect), length(aspect.recip()))
}

/// The size of every truth once its picture is fitted to `input`: what anchors are fitted to.
pub(crate) fn box_shapes(source: &dyn Source, input: ImageSize, resize: ResizeMode) -> Vec<Size> {
    let shapes = (0..source.len()).flat_map(|index| {
        let size = source.size(index);
        let placement = Placement::new(size, input, resize);
        let truths = source.annotations(index).iter().filter_map(move |label| label.truth(size));
        truths.map(move |truth| placement.to_input(truth.rect).size())
    });
    shapes.collect()
}
