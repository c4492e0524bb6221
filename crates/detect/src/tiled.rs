//! Detection in each tile of a picture, and in the whole of it.

use gridsight_geometry::{Detection, ImageSize, Rect};
use gridsight_image::Frame;

use crate::detections::Detections;
use crate::detector::Detector;
use crate::error::Error;
use crate::seams::{self, Sighting};
use crate::tiling::{Axis, Coverage, Tiling};

impl Detector {
    pub(crate) fn detect_tiled(
        &self,
        frame: Frame<'_>,
        tiling: Tiling,
    ) -> Result<Detections, Error> {
        let mut untiled = self.clone();
        untiled.settings.tiling = None;
        let size = frame.size();
        let [across, down] = tiling.axes(size, self.input());
        let tile = ImageSize::new(across.tile, down.tile);

        let mut found = untiled.detect(frame)?;
        if tile != size && size.pixels() > 0 {
            // The tiles see small objects far better, and a rough second box would be a duplicate.
            found.retain(|Detection { rect, .. }| {
                rect.width() > across.always_whole() || rect.height() > down.always_whole()
            });
            let view = Rect::new(0.0, 0.0, size.width as f32, size.height as f32);
            let in_whole = |&detection| Sighting { detection, view, in_tile: false, cut: false };
            let mut sightings: Vec<_> = found.iter().map(in_whole).collect();

            let mut tiles = Vec::new();
            for row in 0..down.count {
                for col in 0..across.count {
                    let pixels = frame.crop(across.start(col), down.start(row), tile);
                    tiles.push((col, row, pixels.expect("tiles lie inside the picture")));
                }
            }
            untiled.stream(
                tiles,
                |(_, _, pixels)| pixels.into(),
                |(col, row, _), in_tile| {
                    for detection in in_tile? {
                        sightings.extend(sighting(detection, (across, col), (down, row)));
                    }
                    Ok::<(), Error>(())
                },
            )?;
            found.detections = seams::merge(sightings, self.settings.across_classes);
        }
        found.detections.truncate(tiling.max_detections.unwrap_or(usize::MAX));
        Ok(found)
    }
}

/// A tile's `detection` in the picture's pixels; `None` if a neighbour has a better view of it.
fn sighting(
    detection: Detection,
    (across, col): (Axis, u32),
    (down, row): (Axis, u32),
) -> Option<Sighting> {
    let x = across.start(col) as f32;
    let y = down.start(row) as f32;
    let Rect { x1, y1, x2, y2 } = detection.rect;
    let rect = Rect::new(x + x1, y + y1, x + x2, y + y2);
    let sides = [across.coverage(col, rect.x1, rect.x2), down.coverage(row, rect.y1, rect.y2)];
    if sides.contains(&Coverage::WholeInNeighbour) {
        return None;
    }
    let cut = sides.contains(&Coverage::Cut);
    let view = Rect::new(x, y, x + across.tile as f32, y + down.tile as f32);
    Some(Sighting { detection: Detection { rect, ..detection }, view, in_tile: true, cut })
}
