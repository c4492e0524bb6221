//! Cluttered backgrounds: washes of colour, pebbles, threads and specks.

use std::f32::consts::TAU;

use gridsight_geometry::{ImageSize, Size};
use gridsight_image::Picture;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::outline::Outline;
use super::paint::{Color, fill, hsv, mix};

/// A background whose clutter is about `scale` pixels large, like the objects set on it.
pub(super) fn backdrop(size: ImageSize, scale: f32, rng: &mut ChaCha8Rng) -> Picture {
    let hue = rng.random_range(0.0..360.0);
    let light = rng.random_range(0.25..0.88);
    let muted = |rng: &mut ChaCha8Rng, contrast: f32| {
        let value: f32 = light + rng.random_range(-contrast..contrast);
        hsv(hue + rng.random_range(-60.0..60.0), rng.random_range(0.03..0.33), value.min(1.0))
    };
    let mut picture = wash(size, 3.0 * scale, rng, |rng| muted(rng, 0.1));

    let Size { width, height } = size.into();
    let pebbles = [5, 6, 24].map(Outline::regular);
    let speck = Outline::regular(10);
    for _ in 0..(2.5 * width * height / (scale * scale)).ceil() as usize {
        // Threads and specks have the objects' strong colours, so colour alone is not an object.
        let strong = hsv(rng.random_range(0.0..360.0), rng.random_range(0.3..0.8), 0.85);
        let thread;
        let (outline, radius, color) = match rng.random_range(0..5) {
            0 => {
                thread = Outline::thread(rng.random_range(0.5..2.5), rng.random_range(0.03..0.07));
                (&thread, rng.random_range(0.5..1.3), strong)
            }
            1 | 2 => (&speck, rng.random_range(0.03..0.1), strong),
            _ => (&pebbles[rng.random_range(0..3)], rng.random_range(0.15..0.7), muted(rng, 0.22)),
        };
        let stretch = [radius * scale, radius * scale * rng.random_range(0.55..1.0)];
        let place = [rng.random_range(0.0..width), rng.random_range(0.0..height)];
        let outline = outline.posed(stretch, rng.random_range(0.0..TAU)).moved(place);
        fill(&mut picture, &outline, rng.random_range(0.35..0.8), |_| color);
    }
    picture
}

/// Colours blended between the corners of a grid of `cell` pixels, with a fine grain.
fn wash(
    size: ImageSize,
    cell: f32,
    rng: &mut ChaCha8Rng,
    mut color: impl FnMut(&mut ChaCha8Rng) -> Color,
) -> Picture {
    let locate = |pixel: usize| ((pixel as f32 / cell) as usize, (pixel as f32 / cell).fract());
    let width = size.width as usize;
    let across = locate(width).0 + 2;
    let down = locate(size.height as usize).0 + 2;
    let corners: Vec<Color> = (0..across * down).map(|_| color(rng)).collect();
    let columns: Vec<_> = (0..width).map(locate).collect();
    let mut grain = vec![0u8; width];
    let roughness = rng.random_range(0.01..0.05);

    let mut picture = Picture::filled(size, [0; 3]);
    for (row, pixels) in picture.bytes_mut().chunks_exact_mut(3 * width).enumerate() {
        let (band, share) = locate(row);
        let above = corners[band * across..][..across].iter();
        let stops: Vec<Color> =
            above.zip(&corners[(band + 1) * across..]).map(|(&a, &b)| mix(a, b, share)).collect();
        rng.fill(&mut grain[..]);
        let pixels = pixels.as_chunks_mut::<3>().0;
        for ((pixel, &(stop, share)), &noise) in pixels.iter_mut().zip(&columns).zip(&grain) {
            let noise = (f32::from(noise) - 127.5) * roughness;
            let [red, green, blue] = mix(stops[stop], stops[stop + 1], share);
            *pixel = [(red + noise) as u8, (green + noise) as u8, (blue + noise) as u8];
        }
    }
    picture
}
