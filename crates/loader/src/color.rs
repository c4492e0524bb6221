//! Hue, saturation and brightness as one matrix, which costs far less than a trip through HSV.

use std::array::from_fn;
use std::f32::consts::TAU;

use rand::Rng;

use crate::Augmentation;
use crate::augmentation::{jitter, within};

/// Fraction bits of the matrix. Integers give the same bytes on every instruction set.
const BITS: u32 = 12;

/// A linear map of RGB.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Recolor([[i32; 3]; 3]);

impl Recolor {
    /// Changes nothing.
    pub(crate) const NONE: Self = Self([[1 << BITS, 0, 0], [0, 1 << BITS, 0], [0, 0, 1 << BITS]]);

    pub(crate) fn random(limits: &Augmentation, random: &mut impl Rng) -> Self {
        let hue = within(limits.hue, random);
        Self::new(hue, jitter(limits.saturation, random), jitter(limits.brightness, random))
    }

    /// Turns colours about the grey axis by `hue` of a full turn, scales their distance from that
    /// axis by `saturation`, and then scales everything by `brightness`.
    pub(crate) fn new(hue: f32, saturation: f32, brightness: f32) -> Self {
        let (sin, cos) = (hue * TAU).sin_cos();
        let grey = 1.0 / 3.0;
        let sideways = sin / 3.0_f32.sqrt();
        let turn = [cos * (1.0 - grey), -cos * grey - sideways, -cos * grey + sideways];
        Self(from_fn(|row| {
            from_fn(|col| {
                let weight = brightness * (grey + saturation * turn[(col + 3 - row) % 3]);
                (weight * (1 << BITS) as f32).round() as i32
            })
        }))
    }

    /// Maps one pixel: a word whose low three bytes are red, green and blue.
    #[inline(always)]
    pub(crate) fn apply(&self, pixel: u32) -> u32 {
        let red = (pixel & 255) as i32;
        let green = (pixel >> 8 & 255) as i32;
        let blue = (pixel >> 16 & 255) as i32;
        let channel = |[r, g, b]: [i32; 3]| {
            ((r * red + g * green + b * blue + (1 << (BITS - 1))) >> BITS).clamp(0, 255) as u32
        };
        channel(self.0[0]) | channel(self.0[1]) << 8 | channel(self.0[2]) << 16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(hue: f32, saturation: f32, brightness: f32, [red, green, blue]: [u8; 3]) -> [u8; 3] {
        let pixel = u32::from_le_bytes([red, green, blue, 0]);
        let [red, green, blue, _] =
            Recolor::new(hue, saturation, brightness).apply(pixel).to_le_bytes();
        [red, green, blue]
    }

    #[test]
    fn each_change_does_what_it_says() {
        assert_eq!(map(0.0, 1.0, 1.0, [255, 7, 0]), [255, 7, 0]);
        assert_eq!(map(1.0 / 3.0, 1.0, 1.0, [200, 0, 0]), [0, 200, 0]);
        assert_eq!(map(0.0, 0.0, 1.0, [200, 100, 0]), [100, 100, 100]);
        assert_eq!(map(0.0, 1.0, 2.0, [200, 100, 0]), [255, 200, 0]);
        assert_eq!(map(0.2, 1.5, 1.0, [90, 90, 90]), [90, 90, 90]);
    }
}
