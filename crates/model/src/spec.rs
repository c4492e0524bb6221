//! All that describes a detector but its weights.

use gridsight_geometry::{ImageSize, Overlap, ResizeMode};
use serde::{Deserialize, Serialize};

use crate::{Error, Graph};

/// A network with its class names and its pre- and postprocessing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// The layers and heads.
    pub graph: Graph,
    /// A name for each class id.
    pub classes: Vec<String>,
    /// The size that pictures are fitted to.
    pub input: ImageSize,
    /// How they are fitted.
    pub resize: ResizeMode,
    /// The measure that suppression uses.
    pub overlap: Overlap,
}

impl Spec {
    /// Checks that the graph runs at the input size and has as many classes as are named.
    pub fn validate(&self) -> Result<(), Error> {
        let expected = self.graph.classes();
        let found = self.classes.len();
        if expected != found {
            return Err(Error::ClassCount { expected, found });
        }
        if let Overlap::DistanceIou { exponent } = self.overlap
            && !(exponent.is_finite() && exponent > 0.0)
        {
            return Err(Error::Network("needs a suppression exponent above 0".into()));
        }
        self.graph.shapes(self.input).map(drop)
    }

    /// The same network for another input size, whose sides must be multiples of the graph's
    /// stride. Anchors stay as they are, in pixels.
    pub fn with_input(&self, input: ImageSize) -> Result<Self, Error> {
        if input != self.input {
            self.graph.check_stride(input)?;
        }
        let spec = Self { input, ..self.clone() };
        spec.validate()?;
        Ok(spec)
    }
}

impl Graph {
    /// Refuses an input that the grid would not cover exactly, as boxes would drift across it.
    pub(crate) fn check_stride(&self, input: ImageSize) -> Result<(), Error> {
        crate::Shape::of_input(input)?;
        let stride = self.stride();
        let round = |side: u32| ((side + stride / 2) / stride).max(1) * stride;
        let near = ImageSize::new(round(input.width), round(input.height));
        if near == input { Ok(()) } else { Err(Error::InputStride { input, stride, near }) }
    }
}
