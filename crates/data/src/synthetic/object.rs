//! The classes of object, and how each looks.

use std::f32::consts::TAU;

use gridsight_geometry::Rect;
use gridsight_image::Picture;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::outline::{Outline, SHAPES};
use super::paint::{fill, hsv, mix};

/// Families of colour, and the hue in degrees at the middle of each.
const FAMILIES: [(&str, f32); 6] = [
    ("yellow", 46.0),
    ("blue", 228.0),
    ("red", 355.0),
    ("green", 110.0),
    ("purple", 288.0),
    ("cyan", 176.0),
];
/// How far a hue strays from its family's, which keeps the families apart.
const HUE_SPREAD: f32 = 17.0;

/// The most classes that a generated dataset can have: every shape in every family of colour.
pub const MAX_CLASSES: usize = SHAPES.len() * FAMILIES.len();

fn shape_and_family(class_id: usize) -> (usize, usize) {
    let round = class_id / SHAPES.len();
    let shape = class_id % SHAPES.len();
    (shape, (shape + round) % FAMILIES.len())
}

/// The shape's name, after its colour when `classes` is so many that shapes repeat.
pub(super) fn class_name(class_id: usize, classes: usize) -> String {
    let (shape, family) = shape_and_family(class_id);
    if classes > SHAPES.len() {
        format!("{}-{}", FAMILIES[family].0, SHAPES[shape])
    } else {
        SHAPES[shape].into()
    }
}

/// A stretched and turned outline whose box starts at the origin and has a longer side of `side`.
pub(super) fn pose(class_id: usize, side: f32, rng: &mut ChaCha8Rng) -> Outline {
    let stretch = [1.0, rng.random_range(0.72..1.39)];
    let outline = Outline::of_shape(shape_and_family(class_id).0);
    let outline = outline.posed(stretch, rng.random_range(0.0..TAU));
    let bounds = outline.bounds();
    let scale = side / bounds.size().width.max(bounds.size().height);
    outline.moved([-bounds.x1, -bounds.y1]).posed([scale; 2], 0.0)
}

/// Paints an object with its shadow: plain, striped, dotted or chequered, and lit from above.
pub(super) fn paint(
    picture: &mut Picture,
    class_id: usize,
    outline: &Outline,
    rng: &mut ChaCha8Rng,
) {
    let bounds: Rect = outline.bounds();
    let side = bounds.size().area().sqrt();
    let [middle_x, middle_y] = bounds.center();
    for fall in [0.015, 0.03, 0.045] {
        fill(picture, &outline.moved([0.6 * fall * side, fall * side]), 0.14, |_| [0.0; 3]);
    }

    let hue = FAMILIES[shape_and_family(class_id).1].1 + rng.random_range(-HUE_SPREAD..HUE_SPREAD);
    let saturation = rng.random_range(0.62..0.95);
    let value = rng.random_range(0.75..1.0);
    let lit = hsv(hue, saturation * 0.8, value);
    let shaded = hsv(hue, saturation, value * 0.72);
    let ink = if rng.random_bool(0.6) { [255.0; 3] } else { hsv(hue, 1.0, 0.3) };
    let pattern = rng.random_range(0..4);
    let strength = rng.random_range(0.2..0.45);
    let period = (side * rng.random_range(0.14..0.24)).max(4.0);
    let (sin, cos) = rng.random_range(0.0..TAU).sin_cos();

    fill(picture, outline, 1.0, |[x, y]| {
        let x = x - middle_x;
        let y = y - middle_y;
        // Pixels from the middle of the nearest repeat of the pattern.
        let offset = |along: f32| (along - (along / period).round() * period).abs();
        let u = offset(x * cos + y * sin);
        let v = offset(y * cos - x * sin);
        let within = |distance: f32| (0.25 * period - distance + 0.5).clamp(0.0, 1.0);
        let marked = match pattern {
            0 => 0.0,
            1 => within(u),
            2 => within((u * u + v * v).sqrt()),
            _ => (within(u) + within(v)) / 2.0,
        };
        let darkness = (0.45 + (0.5 * x + y) / side).clamp(0.0, 1.0);
        mix(mix(lit, shaded, darkness), ink, marked * strength)
    });
}
