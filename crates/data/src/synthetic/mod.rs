//! Generated pictures of coloured shapes on cluttered backgrounds, with exact boxes.
//!
//! A class is a shape in a family of colours. Its objects vary in shade, pattern, size, rotation
//! and aspect. Each lies whole inside the picture, and no two boxes overlap. The same settings
//! give the same pictures.
//!
//! ```
//! use gridsight_data::synthetic::{Settings, scene};
//!
//! let settings = Settings { objects: 2..=2, background_share: 0.0, ..Settings::default() };
//! assert_eq!(scene(&settings, 0)?.truths.len(), 2);
//! # Ok::<(), gridsight_data::synthetic::Error>(())
//! ```

mod backdrop;
mod object;
mod outline;
mod paint;

use std::ops::RangeInclusive;
use std::path::Path;

use gridsight_files::Draft;
use gridsight_geometry::{ImageSize, Size, Truth};
use gridsight_image::Picture;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::yolo_row;

pub use object::MAX_CLASSES;

const MAX_SIDE: u32 = 16_384;
const MAX_OBJECTS: usize = 10_000;
/// Places tried for an object before it is left out of a crowded picture.
const TRIES: usize = 50;

/// What to generate.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// Pictures in the `train` split. A split with none is left out.
    pub train: usize,
    /// Pictures in the `val` split.
    pub val: usize,
    /// Pictures in the `test` split.
    pub test: usize,
    /// The size of every picture.
    pub size: ImageSize,
    /// From 1 to [`MAX_CLASSES`]. The first six differ in both shape and colour.
    pub classes: usize,
    /// The longer side of an object's box in pixels, from 4 to the picture's shorter side.
    pub object_size: RangeInclusive<f32>,
    /// Objects in a picture; fewer if they do not fit.
    pub objects: RangeInclusive<usize>,
    /// The share of pictures that have no object, from 0 to 1.
    pub background_share: f64,
    /// Another seed gives other pictures.
    pub seed: u64,
}

impl Default for Settings {
    /// A dataset that a small network learns in a minute.
    fn default() -> Self {
        Self::sized(ImageSize::new(256, 192))
    }
}

impl Settings {
    /// The default settings, but for pictures of `size` with objects in proportion.
    pub fn sized(size: ImageSize) -> Self {
        let side = |share: f32| (share * size.width.min(size.height) as f32).round().max(4.0);
        Self {
            train: 800,
            val: 64,
            test: 100,
            size,
            classes: 4,
            object_size: side(0.15)..=side(0.45),
            objects: 2..=6,
            background_share: 0.03,
            seed: 0,
        }
    }

    /// The names of the classes, in the order of their ids.
    pub fn class_names(&self) -> Vec<String> {
        (0..self.classes).map(|class_id| object::class_name(class_id, self.classes)).collect()
    }

    fn check(&self) -> Result<(), Error> {
        let ImageSize { width, height } = self.size;
        let (smallest, largest) = self.object_size.clone().into_inner();
        let room = width.min(height) as f32;
        let problem = if width.max(height) > MAX_SIDE {
            format!("the size is {}, but a side is at most {MAX_SIDE} pixels", self.size)
        } else if !(1..=MAX_CLASSES).contains(&self.classes) {
            format!("there can be 1 to {MAX_CLASSES} classes, not {}", self.classes)
        } else if !(4.0 <= smallest && smallest <= largest && largest <= room) {
            format!("object sizes of {smallest} to {largest} are not a range within 4 to {room}")
        } else if self.objects.is_empty() || *self.objects.end() > MAX_OBJECTS {
            format!("{:?} objects is not a range within 0 to {MAX_OBJECTS}", self.objects)
        } else if !(0.0..=1.0).contains(&self.background_share) {
            format!("a background share of {} is not within 0 to 1", self.background_share)
        } else {
            return Ok(());
        };
        Err(Error::Settings(problem))
    }
}

/// A dataset that could not be generated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("cannot generate pictures: {0}")]
    Settings(String),
    #[error(transparent)]
    Picture(#[from] gridsight_image::Error),
    #[error(transparent)]
    File(#[from] gridsight_files::Error),
}

/// One generated picture.
#[derive(Debug, Clone)]
pub struct Scene {
    /// What a camera would see.
    pub picture: Picture,
    /// The tightest box around each object, shadow not included.
    pub truths: Vec<Truth>,
}

/// Picture number `index` of the endless series that `settings` describes, in memory.
pub fn scene(settings: &Settings, index: usize) -> Result<Scene, Error> {
    settings.check()?;
    let mut rng = ChaCha8Rng::seed_from_u64(settings.seed);
    rng.set_stream(index as u64);
    let (smallest, largest) = settings.object_size.clone().into_inner();
    let scale = (smallest * largest).sqrt().max(16.0);
    let mut picture = backdrop::backdrop(settings.size, scale, &mut rng);

    let is_background = rng.random_bool(settings.background_share);
    let count = if is_background { 0 } else { rng.random_range(settings.objects.clone()) };
    let room = Size::from(settings.size);
    let mut truths: Vec<Truth> = Vec::with_capacity(count);
    for _ in 0..count {
        let class_id = rng.random_range(0..settings.classes);
        let side = smallest * (largest / smallest).powf(rng.random());
        let posed = object::pose(class_id, side, &mut rng);
        let size = posed.bounds().size();
        let slack = [room.width - size.width, room.height - size.height];
        let free = (0..TRIES).find_map(|_| {
            let outline = posed.moved(slack.map(|slack| slack * rng.random::<f32>()));
            let rect = outline.bounds().clip(settings.size);
            let apart = truths.iter().all(|truth| truth.rect.intersection(rect).is_empty());
            apart.then_some((outline, rect))
        });
        if let Some((outline, rect)) = free {
            object::paint(&mut picture, class_id, &outline, &mut rng);
            truths.push(Truth { class_id, rect });
        }
    }
    Ok(Scene { picture, truths })
}

/// Writes a YOLO dataset into `folder`, which must be new or empty: `data.yaml`,
/// `images/SPLIT/N.jpg` and `labels/SPLIT/N.txt`, where N is the [`scene`]'s index in six digits.
/// The folder is filled only if all goes well.
pub fn generate(folder: &Path, settings: &Settings) -> Result<(), Error> {
    settings.check()?;
    let draft = Draft::folder(folder)?;
    let folder = draft.path();
    let mut yaml = String::new();
    let mut first = 0;
    let splits = [("train", settings.train), ("val", settings.val), ("test", settings.test)];
    for (split, count) in splits.into_iter().filter(|&(_, count)| count > 0) {
        (first..first + count).into_par_iter().try_for_each(|index| -> Result<(), Error> {
            let Scene { picture, truths } = scene(settings, index)?;
            picture.save(folder.join(format!("images/{split}/{index:06}.jpg")))?;
            let row = |truth: &Truth| yolo_row(truth.class_id, truth.rect, settings.size) + "\n";
            let labels: String = truths.iter().map(row).collect();
            let path = folder.join(format!("labels/{split}/{index:06}.txt"));
            Ok(gridsight_files::write(&path, labels)?)
        })?;
        yaml += &format!("{split}: images/{split}\n");
        first += count;
    }
    yaml += &format!("names: [{}]\n", settings.class_names().join(", "));
    gridsight_files::write(&folder.join("data.yaml"), yaml)?;
    Ok(draft.finish()?)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use gridsight_geometry::Rect;

    use super::*;
    use crate::{Dataset, OpenOptions};

    fn small() -> Settings {
        let size = ImageSize::new(64, 48);
        let object_size = 20.0..=40.0;
        Settings { train: 3, val: 0, test: 2, size, object_size, ..Settings::default() }
    }

    #[test]
    fn every_class_has_its_own_name() {
        let names = Settings { classes: MAX_CLASSES, ..small() }.class_names();
        assert_eq!(names.iter().collect::<HashSet<_>>().len(), MAX_CLASSES);
    }

    #[test]
    fn a_box_is_the_extent_of_the_painted_pixels() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for class_id in 0..outline::SHAPES.len() {
            let outline = object::pose(class_id, 40.0, &mut rng).moved([5.3, 7.6]);
            let mut picture = Picture::filled(ImageSize::square(64), [0; 3]);
            paint::fill(&mut picture, &outline, 1.0, |_| [255.0; 3]);
            let painted = (0..64 * 64).filter(|at| picture.bytes()[3 * at] > 0);
            let (xs, ys): (Vec<_>, Vec<_>) = painted.map(|at| (at % 64, at / 64)).unzip();
            let least = |values: &[usize]| *values.iter().min().unwrap() as f32;
            let most = |values: &[usize]| *values.iter().max().unwrap() as f32 + 1.0;
            let seen = [least(&xs), least(&ys), most(&xs), most(&ys)];
            let stated = <[f32; 4]>::from(outline.bounds());
            let close = seen.iter().zip(stated).all(|(seen, stated)| (seen - stated).abs() <= 1.0);
            assert!(close, "class {class_id}: {seen:?} against {stated:?}");
        }
    }

    #[test]
    fn the_written_dataset_holds_the_scenes() {
        let folder = tempfile::tempdir().unwrap();
        generate(folder.path(), &small()).unwrap();
        let dataset = Dataset::open(folder.path(), &OpenOptions::default()).unwrap();
        assert_eq!(dataset.classes, ["star", "ring", "heart", "leaf"]);
        let samples: Vec<_> = dataset.splits.iter().flat_map(|split| &split.samples).collect();
        assert_eq!((dataset.splits.len(), samples.len()), (2, 5));
        for (index, sample) in samples.into_iter().enumerate() {
            let truths = scene(&small(), index).unwrap().truths;
            assert_eq!(sample.annotations.len(), truths.len());
            for (read, made) in sample.annotations.iter().zip(truths) {
                assert_eq!(read.class_id, made.class_id);
                assert!(Rect::from(read.bounds).iou(made.rect) > 0.9999);
            }
        }
        assert!(generate(folder.path(), &small()).unwrap_err().to_string().contains("empty"));
    }

    #[test]
    fn impossible_settings_are_refused() {
        for settings in [
            Settings { classes: 0, ..small() },
            Settings { object_size: 20.0..=49.0, ..small() },
            Settings { object_size: f32::NAN..=30.0, ..small() },
            Settings { size: ImageSize::square(100_000), ..small() },
            Settings { background_share: 1.5, ..small() },
        ] {
            assert!(matches!(scene(&settings, 0), Err(Error::Settings(_))), "{settings:?}");
        }
    }
}
