//! How much training pictures vary, and the random choices within those limits.

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::require;

/// The largest factor that any setting may take.
const LARGEST_FACTOR: f32 = 16.0;

/// Limits on the random changes to each sample.
///
/// A factor f gives a multiplier between 1/f and f, as often below 1 as above it; 1 is no change.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augmentation {
    /// The chance of swapping left and right.
    pub flip_horizontal: f32,
    /// The chance of swapping top and bottom.
    pub flip_vertical: f32,
    /// The least and greatest zoom, where 1 is the size at which the picture fits the input.
    pub scale: [f32; 2],
    /// A factor on width over height.
    pub aspect: f32,
    /// The largest shift along each axis, as a fraction of the input.
    pub translate: f32,
    /// The largest turn of the colour wheel either way, as a fraction of a full turn.
    pub hue: f32,
    /// A factor on each colour's distance from grey.
    pub saturation: f32,
    /// A factor on all three channels.
    pub brightness: f32,
    /// The chance that a sample is made of parts of four pictures.
    pub mosaic: f32,
    /// The share of a box that must stay in view. With less, it becomes an ignored region.
    pub min_visible: f32,
}

impl Default for Augmentation {
    /// Mild changes that suit most photos, with no mosaic.
    fn default() -> Self {
        Self {
            flip_horizontal: 0.5,
            scale: [0.75, 1.33],
            aspect: 1.1,
            translate: 0.1,
            hue: 0.015,
            saturation: 1.4,
            brightness: 1.2,
            ..Self::none()
        }
    }
}

impl Augmentation {
    /// No change: each picture is fitted to the input as it is for detection.
    pub const fn none() -> Self {
        Self {
            flip_horizontal: 0.0,
            flip_vertical: 0.0,
            scale: [1.0, 1.0],
            aspect: 1.0,
            translate: 0.0,
            hue: 0.0,
            saturation: 1.0,
            brightness: 1.0,
            mosaic: 0.0,
            min_visible: 0.3,
        }
    }

    /// Names the first setting that is out of range.
    pub fn validate(&self) -> Result<(), Error> {
        let [least, greatest] = self.scale;
        let limits = [
            ("flip_horizontal", self.flip_horizontal, 0.0, 1.0),
            ("flip_vertical", self.flip_vertical, 0.0, 1.0),
            ("scale[0]", least, 1.0 / LARGEST_FACTOR, LARGEST_FACTOR),
            ("scale[1]", greatest, least, LARGEST_FACTOR),
            ("aspect", self.aspect, 1.0, LARGEST_FACTOR),
            ("translate", self.translate, 0.0, 1.0),
            ("hue", self.hue, 0.0, 0.5),
            ("saturation", self.saturation, 1.0, LARGEST_FACTOR),
            ("brightness", self.brightness, 1.0, LARGEST_FACTOR),
            ("mosaic", self.mosaic, 0.0, 1.0),
            ("min_visible", self.min_visible, 0.0, 1.0),
        ];
        limits.into_iter().try_for_each(|(name, value, low, high)| {
            require((low..=high).contains(&value), name, value, format!("from {low} to {high}"))
        })
    }
}

pub(crate) fn happens(chance: f32, random: &mut impl Rng) -> bool {
    random.random::<f32>() < chance
}

/// A number from −`limit` to `limit`.
pub(crate) fn within(limit: f32, random: &mut impl Rng) -> f32 {
    limit * (2.0 * random.random::<f32>() - 1.0)
}

/// A multiplier from `low` to `high`, uniform in its logarithm.
pub(crate) fn multiplier([low, high]: [f32; 2], random: &mut impl Rng) -> f32 {
    low * (high / low).powf(random.random())
}

/// A multiplier from 1/`factor` to `factor`.
pub(crate) fn jitter(factor: f32, random: &mut impl Rng) -> f32 {
    multiplier([1.0 / factor, factor], random)
}
