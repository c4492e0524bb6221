//! The windows of a locally connected layer, which ONNX has no operator for and so gathers.

use gridsight_model::Shape;

/// The flat index of each tap of each window, as `[row][col][channel][y][x]`; `None` in padding.
pub(crate) fn windows(
    from: Shape,
    to: Shape,
    size: usize,
    stride: usize,
    padding: usize,
) -> impl Iterator<Item = Option<usize>> {
    let inside = move |place: usize, tap: usize, side: usize| {
        (place * stride + tap).checked_sub(padding).filter(|&at| at < side)
    };
    let taps = ndarray::indices((to.rows, to.cols, from.channels, size, size)).into_iter();
    taps.map(move |(row, col, channel, y, x)| {
        let y = inside(row, y, from.rows)?;
        let x = inside(col, x, from.cols)?;
        Some((channel * from.rows + y) * from.cols + x)
    })
}
