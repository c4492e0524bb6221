//! What a source's sizes say about the input and anchors that suit it. No picture is read.

use gridsight_geometry::{ImageSize, Placement, ResizeMode, Size};

use crate::Source;

/// An input of the source's median shape, whose longer side is `side`. Both sides are rounded up
/// to a multiple of `stride`. An empty source gives a square.
pub fn input_for(source: &dyn Source, side: u32, stride: u32) -> ImageSize {
    let aspect = |size: ImageSize| f64::from(size.width.max(1)) / f64::from(size.height.max(1));
    let mut aspects: Vec<f64> = (0..source.len()).map(|index| aspect(source.size(index))).collect();
    aspects.sort_by(f64::total_cmp);
    let aspect = aspects.get(aspects.len() / 2).copied().unwrap_or(1.0);
    let [width, height] = [aspect.min(1.0), aspect.recip().min(1.0)].map(|share| {
        let (pixels, stride) = ((f64::from(side) * share).round() as u32, stride.max(1));
        pixels.max(1).div_ceil(stride).saturating_mul(stride)
    });
    ImageSize::new(width, height)
}

/// The size of every truth once its picture is fitted to `input`: what anchors are fitted to.
pub fn box_shapes(source: &dyn Source, input: ImageSize, resize: ResizeMode) -> Vec<Size> {
    let shapes = (0..source.len()).flat_map(|index| {
        let size = source.size(index);
        let placement = Placement::new(size, input, resize);
        let truths = source.annotations(index).iter().filter_map(move |label| label.truth(size));
        truths.map(move |truth| placement.to_input(truth.rect).size())
    });
    shapes.collect()
}
