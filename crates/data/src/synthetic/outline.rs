//! The outlines of the objects, as polygons.

use std::f32::consts::{PI, TAU};

use gridsight_geometry::Rect;

/// The names of the shapes that [`Outline::of_shape`] makes.
pub(super) const SHAPES: [&str; 14] = [
    "star",
    "ring",
    "heart",
    "leaf",
    "cross",
    "flower",
    "moon",
    "triangle",
    "gear",
    "arrow",
    "drop",
    "bolt",
    "frame",
    "hourglass",
];

type Loop = Vec<[f32; 2]>;

/// Closed loops of `[x, y]` points. A loop inside another is a hole.
#[derive(Debug, Clone)]
pub(super) struct Outline(pub(super) Vec<Loop>);

impl Outline {
    /// `SHAPES[shape]`, around the origin and about two units across.
    pub(super) fn of_shape(shape: usize) -> Self {
        Self(match SHAPES[shape] {
            "star" => vec![polar(10, |angle| 0.74 + 0.26 * (5.0 * angle).cos())],
            "ring" => vec![polar(48, |_| 1.0), polar(32, |_| 0.5)],
            "heart" => vec![curve(48, |t| {
                let wave = |turns: f32| (turns * t).cos();
                let rise = 13.0 * wave(1.0) - 5.0 * wave(2.0) - 2.0 * wave(3.0) - wave(4.0);
                [t.sin().powi(3), -rise / 16.0]
            })],
            "leaf" => vec![curve(40, |t| [t.cos(), 0.55 * t.sin() * t.sin().abs()])],
            "cross" => vec![repeated(4, &[[0.32, -0.32], [1.0, -0.32], [1.0, 0.32]])],
            "flower" => {
                vec![polar(72, |angle| 0.5 + 0.5 * (3.0 * angle).cos().abs()), polar(12, |_| 0.17)]
            }
            "moon" => vec![curve(48, |t| {
                let bulge = if t < PI { 1.25 } else { -0.4 };
                [bulge * t.sin() - 0.5, t.cos()]
            })],
            "triangle" => vec![polar(3, |_| 1.0)],
            "gear" => {
                let tooth = [[0.72, -0.2], [1.0, -0.13], [1.0, 0.13], [0.72, 0.2]];
                vec![repeated(8, &tooth), polar(20, |_| 0.3)]
            }
            "arrow" => vec![mirrored(&[[-1.0, 0.3], [0.1, 0.3], [0.1, 0.75], [1.0, 0.0]])],
            "drop" => vec![curve(40, |t| [0.85 * t.sin() * (t / 2.0).sin(), -t.cos()])],
            "bolt" => vec![repeated(2, &[[0.35, -1.1], [0.12, -0.2], [0.6, -0.2]])],
            "frame" => vec![polar(4, |_| 1.0), polar(4, |_| 0.52)],
            _hourglass => vec![repeated(2, &[[-0.7, -1.0], [0.7, -1.0], [0.15, 0.0]])],
        })
    }

    /// A regular polygon of radius 1.
    pub(super) fn regular(sides: usize) -> Self {
        Self(vec![polar(sides, |_| 1.0)])
    }

    /// A wavy line from x = -1 to 1 that is `thickness` thick.
    pub(super) fn thread(waves: f32, thickness: f32) -> Self {
        Self(vec![curve(40, |t| {
            [t.cos(), 0.15 * (waves * PI * t.cos()).sin() + thickness / 2.0 * t.sin()]
        })])
    }

    /// Stretched by `[x, y]`, then turned by `angle` radians.
    pub(super) fn posed(&self, [wide, tall]: [f32; 2], angle: f32) -> Self {
        let turn = turning(angle);
        self.map(|[x, y]| turn([x * wide, y * tall]))
    }

    /// Moved by `[x, y]`.
    pub(super) fn moved(&self, [right, down]: [f32; 2]) -> Self {
        self.map(|[x, y]| [x + right, y + down])
    }

    /// The tightest box around the outline.
    pub(super) fn bounds(&self) -> Rect {
        let nothing = Rect::new(f32::MAX, f32::MAX, f32::MIN, f32::MIN);
        self.0.iter().flatten().fold(nothing, |rect, &[x, y]| {
            Rect::new(rect.x1.min(x), rect.y1.min(y), rect.x2.max(x), rect.y2.max(y))
        })
    }

    fn map(&self, place: impl Fn([f32; 2]) -> [f32; 2]) -> Self {
        Self(self.0.iter().map(|points| points.iter().copied().map(&place).collect()).collect())
    }
}

fn turning(angle: f32) -> impl Fn([f32; 2]) -> [f32; 2] {
    let (sin, cos) = angle.sin_cos();
    move |[x, y]| [x * cos - y * sin, x * sin + y * cos]
}

fn curve(steps: usize, point: impl Fn(f32) -> [f32; 2]) -> Loop {
    (0..steps).map(|step| point(TAU * step as f32 / steps as f32)).collect()
}

fn polar(steps: usize, radius: impl Fn(f32) -> f32) -> Loop {
    curve(steps, |angle| turning(angle)([radius(angle), 0.0]))
}

/// `part`, set `times` times around the origin.
fn repeated(times: usize, part: &[[f32; 2]]) -> Loop {
    let turned = |time| part.iter().copied().map(turning(TAU * time as f32 / times as f32));
    (0..times).flat_map(turned).collect()
}

/// `half`, and back along its mirror image in the x axis.
fn mirrored(half: &[[f32; 2]]) -> Loop {
    half.iter().copied().chain(half.iter().rev().map(|&[x, y]| [x, -y])).collect()
}
