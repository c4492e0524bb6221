//! Why arrays could not be encoded or decoded.

/// Why an array does not fit the head that it is used with.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An array has the wrong shape.
    #[error("{what} should have shape {expected:?}, not {actual:?}")]
    Shape {
        /// Which array.
        what: &'static str,
        /// The shape that it needs.
        expected: Vec<usize>,
        /// The shape that it has.
        actual: Vec<usize>,
    },
    /// A network's output holds a NaN or an infinity.
    #[error(
        "the network's output is not finite: its weights are damaged, or it overflows the precision \
         that it runs in, which f32 may cure"
    )]
    NotFinite,
    /// Targets were asked for a head that gets them from its own live predictions.
    #[error("an anchor-free head has no fixed labels")]
    AnchorFree,
    /// A truth's class is not one of the head's.
    #[error("truth {truth} of image {image} has class {class_id}, but there are {classes} classes")]
    Class {
        /// The image's place in the batch.
        image: usize,
        /// The truth's place in the image.
        truth: usize,
        /// Its class.
        class_id: usize,
        /// How many classes the head has.
        classes: usize,
    },
}

pub(crate) fn check_shape(
    what: &'static str,
    actual: &[usize],
    expected: &[usize],
) -> Result<(), Error> {
    if actual == expected {
        return Ok(());
    }
    Err(Error::Shape { what, expected: expected.into(), actual: actual.into() })
}
