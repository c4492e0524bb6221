//! A magnified part of the network's input, drawn on in the input's own coordinates.

use gridsight_encoding::Grid;
use gridsight_geometry::{ImageSize, Placement, Rect, ResizeMode};
use gridsight_image::{Picture, draw};

/// How much the photo is darkened, so that lines stand out on any of them.
const SHADE: f32 = 0.35;
/// Cells narrower than this many pixels get no lines, which would hide the photo.
const FINEST_CELL: f32 = 5.0;

pub(super) struct View {
    pub(super) picture: Picture,
    corner: [f32; 2],
    zoom: Placement,
}

impl View {
    /// Shows `region` of `input`, which is black past its edges, in a picture of `size`.
    pub(super) fn new(input: &Picture, region: Rect, size: ImageSize) -> Self {
        let corner = [region.x1.round(), region.y1.round()];
        let [width, height] =
            <[f32; 2]>::from(region.size()).map(|side| side.ceil().max(1.0) as u32);
        let mut part = Picture::filled(ImageSize::new(width, height), [0; 3]);
        paste(&mut part, input, corner.map(|edge| -edge));
        let mut picture = part.resized(size);
        draw::fill(&mut picture, whole(size), [0; 3], SHADE);
        Self { picture, corner, zoom: Placement::new(part.size(), size, ResizeMode::Stretch) }
    }

    /// Where a box of the input is in the picture.
    pub(super) fn place(&self, Rect { x1, y1, x2, y2 }: Rect) -> Rect {
        let [left, top] = self.corner;
        self.zoom.to_input(Rect::new(x1 - left, y1 - top, x2 - left, y2 - top))
    }

    pub(super) fn grid(&mut self, grid: Grid) {
        let all = self.place(whole(grid.input));
        let cell = self.place(grid.cell_rect(0, 0)).size();
        if cell.width.min(cell.height) < FINEST_CELL {
            return;
        }
        let across = (1..grid.rows).map(|row| all.y1 + row as f32 * cell.height);
        let down = (1..grid.cols).map(|col| all.x1 + col as f32 * cell.width);
        let across = across.map(|y| Rect { y1: y, y2: y + 1.0, ..all });
        for line in across.chain(down.map(|x| Rect { x1: x, x2: x + 1.0, ..all })) {
            draw::fill(&mut self.picture, line, [255; 3], 0.25);
        }
    }

    pub(super) fn fill(&mut self, rect: Rect, color: [u8; 3], alpha: f32) {
        let rect = self.place(rect);
        draw::fill(&mut self.picture, rect, color, alpha);
    }

    pub(super) fn outline(&mut self, rect: Rect, color: [u8; 3], thickness: f32) {
        let rect = self.place(rect);
        draw::outline(&mut self.picture, rect, color, thickness);
    }

    pub(super) fn mark_center(&mut self, rect: Rect, color: [u8; 3]) {
        let center = self.place(rect).center();
        draw::line(&mut self.picture, center, center, [0; 3], 7.0);
        draw::line(&mut self.picture, center, center, color, 4.5);
    }
}

pub(super) fn whole(size: ImageSize) -> Rect {
    Rect::new(0.0, 0.0, size.width as f32, size.height as f32)
}

/// Copies `part` onto `canvas` with its top left corner at `[x, y]`, as far as it fits.
pub(super) fn paste(canvas: &mut Picture, part: &Picture, [x, y]: [f32; 2]) {
    let [x, y] = [x as i64, y as i64];
    let size = part.size();
    let room = canvas.size();
    let shared = |at: i64, side: u32, room: u32| at.max(0)..(at + i64::from(side)).min(room.into());
    let cols = shared(x, size.width, room.width);
    if cols.is_empty() {
        return;
    }
    for row in shared(y, size.height, room.height) {
        let from = ((row - y) * i64::from(size.width) + cols.start - x) as usize * 3;
        let to = (row * i64::from(room.width) + cols.start) as usize * 3;
        let length = (cols.end - cols.start) as usize * 3;
        canvas.bytes_mut()[to..][..length].copy_from_slice(&part.bytes()[from..][..length]);
    }
}
