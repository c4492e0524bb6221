//! Boxes, lines and text on a picture. Whatever falls outside the picture is left out.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, Glyph, ScaleFont, point};
use gridsight_geometry::{ImageSize, Rect, RectIndex, Size};

use crate::picture::Picture;

/// A box to draw.
#[derive(Debug, Clone, PartialEq)]
pub struct LabelledBox {
    /// Where, in the picture's pixels.
    pub rect: Rect,
    /// Written on a tag at its top left; there is no tag if this is empty.
    pub label: String,
    /// Of the outline and the tag.
    pub color: [u8; 3],
}

static FONT: LazyLock<FontRef<'static>> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the compiled-in font is valid")
});

/// A bright colour for a class. Neighbouring ids are far apart in hue.
pub fn class_color(class_id: usize) -> [u8; 3] {
    const GOLDEN_TURN: f64 = 0.381_966;
    let hue = (class_id as f64 * GOLDEN_TURN + 0.03).fract() * 6.0;
    let (floor, ceiling) = [(30.0, 255.0), (10.0, 205.0), (90.0, 255.0)][class_id / 3 % 3];
    let red = (hue - 3.0).abs() - 1.0;
    let green = 2.0 - (hue - 2.0).abs();
    let blue = 2.0 - (hue - 4.0).abs();
    [red, green, blue].map(|share| (floor + (ceiling - floor) * share.clamp(0.0, 1.0)) as u8)
}

/// Draws outlines and tags at a size that suits the picture. A tag moves down rather
/// than cover another or leave the picture; where that cannot be helped, earlier boxes win.
pub fn boxes(picture: &mut Picture, boxes: &[LabelledBox]) {
    let size = picture.size();
    // Tags grow more slowly than the picture, as large pictures tend to hold small objects.
    let height = ((size.pixels() as f32).powf(0.25) * 0.65).max(13.0).round();
    let margin = (height / 5.0).round();
    for LabelledBox { rect, color, .. } in boxes.iter().rev() {
        outline(picture, rect.clip(size), *color, (height / 8.0).round());
    }
    let mut labelled = Vec::new();
    let mut choices = Vec::new();
    for each in boxes {
        let rect = each.rect.clip(size);
        if !each.label.is_empty() && !rect.is_empty() {
            let tag = Size::new(text_width(&each.label, height) + 2.0 * margin, height + 2.0);
            labelled.push(each);
            choices.push(tag_places(rect, tag, size));
        }
    }
    for (LabelledBox { label, color, .. }, tag) in labelled.iter().zip(choose(&choices)).rev() {
        fill(picture, tag, *color, 1.0);
        text(picture, [tag.x1 + margin, tag.y1 + 1.0], label, height, ink_on(*color));
    }
}

/// Where a tag of `size` may go, best first: above `rect`, in its upper half, or below it.
fn tag_places(rect: Rect, size: Size, picture: ImageSize) -> Vec<Rect> {
    let room = Size::from(picture);
    let x = rect.x1.min(room.width - size.width).max(0.0).round();
    let at = |y: f32| {
        let y = y.min(room.height - size.height).max(0.0).round();
        Rect::new(x, y, x + size.width, y + size.height)
    };
    let lines = (0..3u8).map(|line| at(rect.y1 + f32::from(line) * size.height));
    let mut places = vec![at(rect.y1 - size.height)];
    places.extend(lines.take_while(|tag| tag.y2 <= rect.center()[1]));
    places.push(at(rect.y2));
    places
}

/// For each tag in turn, the first of its places that no earlier tag covers, or else its first.
fn choose(choices: &[Vec<Rect>]) -> Vec<Rect> {
    let index = RectIndex::new(
        choices
            .iter()
            .enumerate()
            .flat_map(|(tag, places)| places.iter().map(move |&place| (place, (tag, place)))),
    );
    let mut chosen = Vec::with_capacity(choices.len());
    for places in choices {
        let is_taken = |(tag, place): &(usize, Rect)| chosen.get(*tag) == Some(place);
        let free = places.iter().find(|&&place| !index.intersecting(place).any(is_taken));
        chosen.push(*free.unwrap_or(&places[0]));
    }
    chosen
}

/// Black or white, whichever is easier to read on `background`.
fn ink_on(background: [u8; 3]) -> [u8; 3] {
    let [red, green, blue] = background.map(f32::from);
    if 0.3 * red + 0.6 * green + 0.1 * blue > 125.0 { [0; 3] } else { [255; 3] }
}

/// Draws the border of `rect`, `thickness` pixels wide and on its inside.
pub fn outline(picture: &mut Picture, rect: Rect, color: [u8; 3], thickness: f32) {
    let Rect { x1, y1, x2, y2 } = rect;
    let sides = [
        Rect { y2: y1 + thickness, ..rect },
        Rect { y1: y2 - thickness, ..rect },
        Rect { x2: x1 + thickness, ..rect },
        Rect { x1: x2 - thickness, ..rect },
    ];
    for side in sides {
        fill(picture, side, color, 1.0);
    }
}

/// Covers `rect`, rounded to whole pixels. An `alpha` of 1 is opaque and 0 changes nothing.
pub fn fill(picture: &mut Picture, rect: Rect, color: [u8; 3], alpha: f32) {
    if rect.is_empty() {
        return;
    }
    let [x1, y1, x2, y2] =
        <[f32; 4]>::from(rect.clip(picture.size())).map(|edge| edge.round() as usize);
    let width = picture.size().width as usize;
    let pixels = picture.bytes_mut().as_chunks_mut().0;
    for y in y1..y2 {
        let row = &mut pixels[y * width + x1..y * width + x2];
        if alpha >= 1.0 {
            row.fill(color);
        } else {
            row.iter_mut().for_each(|pixel| blend(pixel, color, alpha));
        }
    }
}

/// Draws a smooth line between two `[x, y]` points, `thickness` pixels wide with round ends.
pub fn line(picture: &mut Picture, from: [f32; 2], to: [f32; 2], color: [u8; 3], thickness: f32) {
    let reach = thickness / 2.0 + 0.5;
    let [along_x, along_y] = [to[0] - from[0], to[1] - from[1]];
    let length_squared = (along_x * along_x + along_y * along_y).max(f32::MIN_POSITIVE);
    let span = |axis: usize, limit: u32| {
        let low = from[axis].min(to[axis]) - reach;
        let high = from[axis].max(to[axis]) + reach;
        low as u32..(high.ceil() as u32).min(limit)
    };
    let size = picture.size();
    for y in span(1, size.height) {
        for x in span(0, size.width) {
            let [dx, dy] = [x as f32 + 0.5 - from[0], y as f32 + 0.5 - from[1]];
            let nearest = ((dx * along_x + dy * along_y) / length_squared).clamp(0.0, 1.0);
            let distance = (dx - nearest * along_x).hypot(dy - nearest * along_y);
            if distance < reach {
                dot(picture, [x.into(), y.into()], color, reach - distance);
            }
        }
    }
}

/// Writes one line of text, `height` pixels tall, with its top left corner at `[x, y]`.
pub fn text(picture: &mut Picture, [x, y]: [f32; 2], text: &str, height: f32, color: [u8; 3]) {
    let baseline = (y + FONT.as_scaled(height).ascent()).round();
    let right = picture.size().width as f32;
    for (mut glyph, _) in glyphs(text, height).take_while(|(glyph, _)| x + glyph.position.x < right)
    {
        glyph.position = point(x + glyph.position.x, baseline);
        let Some(shape) = FONT.outline_glyph(glyph) else { continue };
        let corner = shape.px_bounds().min;
        shape.draw(|across, down, coverage| {
            let at = [(corner.x + across as f32) as i64, (corner.y + down as f32) as i64];
            dot(picture, at, color, coverage);
        });
    }
}

/// How many pixels wide [`text`] draws `text`.
pub fn text_width(text: &str, height: f32) -> f32 {
    glyphs(text, height).last().map_or(0.0, |(_, end)| end.ceil())
}

/// Each glyph of a line that starts at x = 0, with the x at which it ends.
fn glyphs(text: &str, height: f32) -> impl Iterator<Item = (Glyph, f32)> {
    let font = FONT.as_scaled(height);
    text.chars().scan(0.0, move |pen, character| {
        let mut glyph = font.scaled_glyph(character);
        glyph.position.x = *pen;
        *pen += font.h_advance(glyph.id);
        Some((glyph, *pen))
    })
}

fn dot(picture: &mut Picture, [x, y]: [i64; 2], color: [u8; 3], alpha: f32) {
    let width = i64::from(picture.size().width);
    let height = i64::from(picture.size().height);
    if (0..width).contains(&x) && (0..height).contains(&y) {
        blend(&mut picture.bytes_mut().as_chunks_mut().0[(y * width + x) as usize], color, alpha);
    }
}

fn blend(pixel: &mut [u8; 3], color: [u8; 3], alpha: f32) {
    let alpha = alpha.clamp(0.0, 1.0);
    for (old, new) in pixel.iter_mut().zip(color) {
        *old = (f32::from(*old) * (1.0 - alpha) + f32::from(new) * alpha + 0.5) as u8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WHITE: [u8; 3] = [255; 3];

    fn black(width: u32, height: u32) -> Picture {
        Picture::filled(ImageSize::new(width, height), [0; 3])
    }

    fn reds(picture: &Picture) -> Vec<u8> {
        picture.bytes().iter().step_by(3).copied().collect()
    }

    #[test]
    fn shapes_cover_the_pixels_that_they_name() {
        let mut picture = black(4, 3);
        outline(&mut picture, Rect::new(1.0, 0.0, 4.0, 3.0), [9; 3], 1.0);
        assert_eq!(reds(&picture), [0, 9, 9, 9, 0, 9, 0, 9, 0, 9, 9, 9]);

        let mut picture = black(2, 3);
        line(&mut picture, [-5.0, 1.5], [9.0, 1.5], WHITE, 1.0);
        fill(&mut picture, Rect::new(-3.0, -3.0, 1.0, 1.0), [200; 3], 0.25);
        assert_eq!(reds(&picture), [50, 0, 255, 255, 0, 0]);
    }

    #[test]
    fn text_stays_within_its_measured_size() {
        let mut picture = black(120, 40);
        text(&mut picture, [10.0, 10.0], "Égg 0.9", 20.0, WHITE);
        assert!(reds(&picture).contains(&255));
        fill(
            &mut picture,
            Rect::new(10.0, 9.0, 10.0 + text_width("Égg 0.9", 20.0), 31.0),
            [0; 3],
            1.0,
        );
        assert_eq!(picture, black(120, 40));
    }

    #[test]
    fn tags_of_one_box_do_not_cover_each_other() {
        let mut picture = black(100, 100);
        let rect = Rect::new(90.0, 0.0, 100.0, 80.0);
        let tagged = |red| LabelledBox { rect, label: "     ".into(), color: [red, 0, 0] };
        boxes(&mut picture, &[tagged(1), tagged(2)]);
        // Tags are 15 pixels tall here, and move left to stay inside the picture.
        assert_eq!([0, 14, 15, 29, 30].map(|y| picture.view()[[y, 85, 0]]), [1, 1, 2, 2, 0]);
    }

    #[test]
    fn boxes_outside_the_picture_or_not_numbers_draw_nothing() {
        let mut picture = black(30, 30);
        let rects = [Rect::new(40.0, 40.0, 1e30, 1e30), Rect::new(f32::NAN, 0.0, 5.0, f32::NAN)];
        boxes(
            &mut picture,
            &rects.map(|rect| LabelledBox { rect, label: "x".into(), color: WHITE }),
        );
        assert_eq!(picture, black(30, 30));
    }
}
