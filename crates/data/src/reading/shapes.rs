//! The upright boxes around the shapes that labelling tools draw.

use gridsight_geometry::Xywh;

use crate::limits;

/// The box from corner `x1, y1` to corner `x2, y2`. Its sides are negative if these are swapped.
pub(crate) fn from_corners([x1, y1, x2, y2]: [f64; 4]) -> Xywh {
    Xywh { x: x1, y: y1, width: x2 - x1, height: y2 - y1 }
}

pub(crate) fn from_center([x, y, width, height]: [f64; 4]) -> Xywh {
    Xywh { x: x - width / 2.0, y: y - height / 2.0, width, height }
}

/// The same box, from its top left corner.
pub(crate) fn ordered(Xywh { x, y, width, height }: Xywh) -> Xywh {
    Xywh { x: x + width.min(0.0), y: y + height.min(0.0), width: width.abs(), height: height.abs() }
}

/// The tightest box around `points`; `None` if there are none.
pub(crate) fn around(points: impl IntoIterator<Item = [f64; 2]>) -> Option<Xywh> {
    let corners = points.into_iter().map(|[x, y]| [x, y, x, y]);
    let hull =
        corners.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]);
    hull.map(from_corners)
}

/// The box around `bounds` once that is turned about its centre.
pub(crate) fn rotated(bounds: Xywh, degrees: f64) -> Xywh {
    turn(bounds, degrees, |a, b| a + b)
}

/// The box around the ellipse in `bounds`, once that is turned about its centre.
pub(crate) fn rotated_ellipse(bounds: Xywh, degrees: f64) -> Xywh {
    turn(bounds, degrees, f64::hypot)
}

/// `extent` gives the shape's length along an axis, from the shadows of its two sides on that.
fn turn(bounds: Xywh, degrees: f64, extent: fn(f64, f64) -> f64) -> Xywh {
    let degrees = degrees.rem_euclid(180.0);
    if degrees == 0.0 {
        return bounds;
    }
    let Xywh { x, y, width, height } = ordered(bounds);
    // The cosine of a right angle would otherwise be not quite 0.
    let (sin, cos) = if degrees == 90.0 { (1.0, 0.0) } else { degrees.to_radians().sin_cos() };
    let across = extent(width * cos.abs(), height * sin);
    let down = extent(width * sin, height * cos.abs());
    from_center([x + width / 2.0, y + height / 2.0, across, down])
}

/// Whether `bounds` could be a box in any picture.
pub(crate) fn is_plausible(bounds: Xywh) -> bool {
    <[f64; 4]>::from(bounds).iter().all(|value| value.abs() <= limits::COORDINATE)
}

/// Whether boxes that should be in pixels are all within the picture's first pixel, as fractions
/// of its size would be. False if there are none.
pub(crate) fn look_like_fractions(boxes: impl IntoIterator<Item = Xywh>) -> bool {
    let mut has_fraction = false;
    for bounds in boxes {
        let values = <[f64; 4]>::from(bounds);
        // Fractions stray a little outside the picture too.
        if values.iter().any(|value| value.abs() > 1.1) {
            return false;
        }
        has_fraction |=
            bounds.width * bounds.height != 0.0 && values.iter().any(|it| it.fract() != 0.0);
    }
    has_fraction
}
