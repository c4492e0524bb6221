//! Decoding with a file's own inexact constants.

use serde::{Deserialize, Serialize};

use crate::{Grid, Head, Layout, Slot};

/// The constants with which an imported file decodes [distances](crate::BoxCoding::Distances),
/// where they are not the exact ones. A file that was quantised and turned back into floats has
/// such constants, and only they give that file's boxes. All are in strides.
///
/// They belong to one grid. On any other, the exact constants are used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RoundedConstants {
    /// The distance that each bin stands for, in place of 0, 1, 2 and so on. With one bin, the
    /// factor on the output.
    pub bins: Vec<f32>,
    /// Where in its cell each distance starts, in place of ½: the left and right ones by column,
    /// and the top and bottom ones by row. In the order left, top, right, bottom.
    pub origins: [Vec<f32>; 4],
}

impl Head {
    /// The constants that replace the exact ones on `grid`, if any do.
    #[inline]
    pub fn rounded_constants(&self, grid: Grid) -> Option<&RoundedConstants> {
        let Layout::AnchorFree { rounded: Some(constants), .. } = &self.layout else { return None };
        let lengths = constants.origins.each_ref().map(Vec::len);
        let fits = lengths == [grid.cols, grid.rows, grid.cols, grid.rows]
            && 4 * constants.bins.len() == self.coding.outputs();
        fits.then_some(constants)
    }

    /// Where in its cell each of a slot's four distances starts, in strides.
    #[inline]
    pub(crate) fn origins(&self, grid: Grid, slot: Slot) -> [f32; 4] {
        let origins = self.rounded_constants(grid).map(|constants| &constants.origins);
        let origin = |edge: usize| origins?[edge].get([slot.col, slot.row][edge % 2]).copied();
        std::array::from_fn(|edge| origin(edge).unwrap_or(0.5))
    }
}
