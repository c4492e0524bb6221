//! Filling outlines with smooth edges.

use gridsight_image::Picture;

use super::outline::Outline;

/// Red, green and blue, from 0 to 255.
pub(super) type Color = [f32; 3];

/// Lines sampled in each row of pixels. Along a line, coverage is exact.
const LINES_PER_ROW: usize = 4;

/// `hue` in degrees; `saturation` and `value` from 0 to 1.
pub(super) fn hsv(hue: f32, saturation: f32, value: f32) -> Color {
    [5.0, 3.0, 1.0].map(|offset: f32| {
        let sector = (offset + hue / 60.0).rem_euclid(6.0);
        255.0 * value * (1.0 - saturation * sector.min(4.0 - sector).clamp(0.0, 1.0))
    })
}

/// The colour `share` of the way from `from` to `to`.
pub(super) fn mix(from: Color, to: Color, share: f32) -> Color {
    let channel = |at: usize| from[at] + (to[at] - from[at]) * share;
    [channel(0), channel(1), channel(2)]
}

/// Paints the inside of `outline`, in pixels, with the colour that `shade` gives for each point.
pub(super) fn fill(
    picture: &mut Picture,
    outline: &Outline,
    opacity: f32,
    shade: impl Fn([f32; 2]) -> Color,
) {
    let bounds = outline.bounds().clip(picture.size());
    if bounds.is_empty() {
        return;
    }
    let left = bounds.x1 as usize;
    let width = picture.size().width as usize;
    let mut coverage = vec![0.0; bounds.x2.ceil() as usize - left];
    let mut edges = Vec::new();
    let mut crossings = Vec::new();
    for row in bounds.y1 as usize..bounds.y2.ceil() as usize {
        let top = row as f32;
        edges_between(outline, top, top + 1.0, &mut edges);
        for line in 0..LINES_PER_ROW {
            cross(&edges, top + (line as f32 + 0.5) / LINES_PER_ROW as f32, &mut crossings);
            for span in crossings.chunks_exact(2) {
                cover(&mut coverage, span[0] - left as f32, span[1] - left as f32);
            }
        }
        let pixels = picture.bytes_mut()[(row * width + left) * 3..].as_chunks_mut::<3>().0;
        for (column, (pixel, covered)) in pixels.iter_mut().zip(&mut coverage).enumerate() {
            if *covered > 0.0 {
                let color = shade([(left + column) as f32 + 0.5, top + 0.5]);
                let share = opacity * std::mem::take(covered) / LINES_PER_ROW as f32;
                *pixel = mix(pixel.map(f32::from), color, share).map(|level| (level + 0.5) as u8);
            }
        }
    }
}

type Edge = [[f32; 2]; 2];

fn edges_between(outline: &Outline, top: f32, bottom: f32, edges: &mut Vec<Edge>) {
    edges.clear();
    for points in &outline.0 {
        let mut from = points[points.len() - 1];
        for &to in points {
            if (from[1] > top || to[1] > top) && (from[1] < bottom || to[1] < bottom) {
                edges.push([from, to]);
            }
            from = to;
        }
    }
}

/// Where the edges cross the level `y`, from left to right.
fn cross(edges: &[Edge], y: f32, crossings: &mut Vec<f32>) {
    crossings.clear();
    for &[[x1, y1], [x2, y2]] in edges {
        if (y1 <= y) != (y2 <= y) {
            crossings.push(x1 + (x2 - x1) * (y - y1) / (y2 - y1));
        }
    }
    crossings.sort_unstable_by(f32::total_cmp);
}

/// Adds to each pixel the share of it that lies between `start` and `end`.
fn cover(coverage: &mut [f32], start: f32, end: f32) {
    let start = start.max(0.0);
    let end = end.min(coverage.len() as f32);
    if start < end {
        let first = start as usize;
        let last = end.ceil() as usize - 1;
        coverage[first..=last].iter_mut().for_each(|covered| *covered += 1.0);
        coverage[first] -= start - first as f32;
        coverage[last] -= (last + 1) as f32 - end;
    }
}

#[cfg(test)]
mod tests {
    use gridsight_geometry::ImageSize;

    use super::*;

    #[test]
    fn paint_covers_the_area_of_a_shape_with_a_hole_that_leaves_the_picture() {
        let square =
            |x, y, side: f32| vec![[x, y], [x + side, y], [x + side, y + side], [x, y + side]];
        let outline = Outline(vec![square(-3.5, 2.25, 10.0), square(1.5, 4.5, 3.0)]);
        let mut picture = Picture::filled(ImageSize::square(16), [0; 3]);
        fill(&mut picture, &outline, 1.0, |_| [200.0; 3]);
        let area = picture.bytes().iter().map(|&level| f32::from(level)).sum::<f32>() / 600.0;
        assert_eq!(area, 6.5 * 10.0 - 9.0);
    }
}
