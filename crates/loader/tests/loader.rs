//! The loader on a source of its own, whose pictures show where their boxes are.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use gridsight_geometry::{Annotation, ImageSize, Rect, ResizeMode, Truth};
use gridsight_image::Picture;
use gridsight_loader::{
    Augmentation, Batch, Error, Loader, Request, Settings, Source, SourceError,
};
use ndarray::{Axis, s};

const PICTURE: ImageSize = ImageSize::new(128, 80);
const INPUT: ImageSize = ImageSize::new(64, 48);

/// Black pictures, each with one white box.
#[derive(Default)]
struct Boxes {
    labels: Vec<Annotation>,
    broken: Mutex<Vec<usize>>,
    reads: AtomicUsize,
}

impl Boxes {
    fn new(count: usize, broken: &[usize]) -> Arc<Self> {
        let label = |index: usize| {
            let (x, y) = ((index * 14 % 80) as f32, (index * 6 % 40) as f32);
            Annotation::new(index, Rect::new(x, y, x + 40.0, y + 30.0))
        };
        Arc::new(Self {
            labels: (0..count).map(label).collect(),
            broken: Mutex::new(broken.into()),
            ..Self::default()
        })
    }
}

impl Source for Boxes {
    fn classes(&self) -> &[String] {
        &[]
    }

    fn len(&self) -> usize {
        self.labels.len()
    }

    fn name(&self, index: usize) -> String {
        format!("picture {index}")
    }

    fn size(&self, _: usize) -> ImageSize {
        PICTURE
    }

    fn annotations(&self, index: usize) -> &[Annotation] {
        &self.labels[index..=index]
    }

    fn picture(&self, index: usize, _: ImageSize) -> Result<Picture, SourceError> {
        self.reads.fetch_add(1, Relaxed);
        if self.broken.lock().unwrap().contains(&index) {
            return Err("it is cut off".into());
        }
        let rect = Rect::from(self.labels[index].bounds);
        let pixels =
            (0..PICTURE.height).flat_map(|y| (0..PICTURE.width).map(move |x| (x as f32, y as f32)));
        let inside =
            pixels.map(|(x, y)| (rect.x1..rect.x2).contains(&x) && (rect.y1..rect.y2).contains(&y));
        Ok(Picture::from_raw(
            PICTURE,
            inside.flat_map(|inside| [255 * u8::from(inside); 3]).collect(),
        )?)
    }
}

fn wild() -> Augmentation {
    Augmentation {
        flip_vertical: 0.5,
        scale: [0.5, 2.0],
        translate: 0.3,
        mosaic: 0.5,
        ..Augmentation::default()
    }
}

fn requests(loader: &Loader, augmentation: Augmentation, epochs: usize) -> Vec<Request> {
    let steps = loader.steps_per_epoch();
    let request =
        |at: usize| Request { epoch: at / steps, step: at % steps, augmentation, input: INPUT };
    (0..epochs * steps).map(request).collect()
}

fn run(loader: &Loader, augmentation: Augmentation, epochs: usize) -> Vec<Batch> {
    loader.batches(requests(loader, augmentation, epochs)).map(Result::unwrap).collect()
}

#[test]
fn batches_depend_on_the_seed_and_not_on_threads_cache_or_history() {
    let loader = |threads, cache_bytes, seed| {
        Loader::new(
            Boxes::new(10, &[4]),
            Settings { threads, cache_bytes, seed, ..Settings::new(INPUT, 4) },
        )
        .unwrap()
    };
    let expected = run(&loader(1, 1 << 20, 0), wild(), 2);
    assert!(run(&loader(3, 0, 0), wild(), 2) == expected);
    assert!(run(&loader(2, 20_000, 0), wild(), 2) == expected);
    assert!(run(&loader(1, 1 << 20, 1), wild(), 2) != expected);
    let resumed = loader(2, 1 << 20, 0);
    assert!(resumed.batch(requests(&resumed, wild(), 2)[4]).unwrap() == expected[4]);
}

#[test]
fn each_epoch_shows_every_picture_in_a_new_order_and_in_full_batches() {
    let loader = Loader::new(Boxes::new(5, &[]), Settings::new(INPUT, 8)).unwrap();
    let orders: Vec<_> =
        run(&loader, Augmentation::none(), 2).iter().map(|batch| batch.indices.concat()).collect();
    assert_ne!(orders[0], orders[1]);
    for order in orders {
        assert_eq!(order[5..], order[..3]);
        assert!((0..5).all(|index| order[..5].contains(&index)));
    }
}

#[test]
fn ranks_slice_the_batch_that_one_process_builds() {
    let batches = |rank, ranks| {
        run(
            &Loader::new(Boxes::new(7, &[]), Settings { rank, ranks, ..Settings::new(INPUT, 6) })
                .unwrap(),
            wild(),
            1,
        )
    };
    let whole = batches(0, 1);
    for rank in 0..3 {
        let (slices, own) = (batches(rank, 3), rank * 2..rank * 2 + 2);
        assert_eq!(slices.len(), whole.len());
        for (slice, whole) in slices.iter().zip(&whole) {
            assert!(slice.images == whole.images.slice_axis(Axis(0), own.clone().into()));
            assert_eq!(slice.truths, whole.truths[own.clone()]);
        }
    }
}

#[test]
fn without_augmentation_a_sample_is_what_detection_sees() {
    for resize in [ResizeMode::Letterbox, ResizeMode::Stretch] {
        let source = Boxes::new(1, &[]);
        let mut expected = vec![0; INPUT.pixels() * 3];
        let picture = source.picture(0, PICTURE).unwrap();
        let placement = gridsight_image::fit(&picture, INPUT, resize, &mut expected);

        let loader =
            Loader::new(source.clone(), Settings { resize, ..Settings::new(INPUT, 1) }).unwrap();
        let batch = run(&loader, Augmentation::none(), 1).remove(0);
        assert!(batch.images.as_slice().unwrap() == expected);
        assert!(
            batch.truths[0][0].rect.iou(placement.to_input(source.labels[0].bounds.into()))
                > 0.9999
        );
    }
}

#[test]
fn boxes_stay_on_their_objects_at_any_input_size() {
    let loader = Loader::new(Boxes::new(16, &[]), Settings::new(INPUT, 16)).unwrap();
    let (mut truths, mut ignored) = (0, 0);
    for (epoch, input) in
        [INPUT, ImageSize::new(96, 64), ImageSize::new(40, 56)].into_iter().enumerate()
    {
        let augmentation = Augmentation { brightness: 1.0, ..wild() };
        let batch = loader.batch(Request { epoch, step: 0, augmentation, input }).unwrap();
        for (nth, image) in batch.images.outer_iter().enumerate() {
            let objects = batch.truths[nth].iter().map(|Truth { rect, .. }| rect);
            let rects: Vec<_> = objects.chain(&batch.ignored[nth]).collect();
            for ((row, col), &value) in image.slice(s![.., .., 0]).indexed_iter() {
                let (x, y) = (col as f32 + 0.5, row as f32 + 0.5);
                let depth =
                    |rect: &&Rect| (x - rect.x1).min(rect.x2 - x).min(y - rect.y1).min(rect.y2 - y);
                let depth = rects.iter().map(depth).fold(f32::MIN, f32::max);
                assert!(
                    if value > 128 { depth > -0.6 } else { depth < 0.6 },
                    "{value} at depth {depth}"
                );
            }
        }
        truths += batch.truths.concat().len();
        ignored += batch.ignored.concat().len();
    }
    assert!(truths > 40 && ignored > 5, "{truths} truths, {ignored} ignored");
}

#[test]
fn the_cache_spares_reads_within_its_budget() {
    let (source, each) = (Boxes::new(10, &[]), 64 * 40 * 3);
    let settings = Settings { cache_bytes: 4 * each + 9, threads: 1, ..Settings::new(INPUT, 5) };
    let loader = Loader::new(source.clone(), settings).unwrap();
    run(&loader, Augmentation::default(), 3);
    assert_eq!((loader.cached_bytes(), source.reads.load(Relaxed)), (4 * each, 10 + 6 + 6));
}

#[test]
fn an_unreadable_picture_is_named_once_and_replaced() {
    let loader = Loader::new(Boxes::new(4, &[2]), Settings::new(INPUT, 4)).unwrap();
    for batch in run(&loader, Augmentation::none(), 3) {
        let shown: Vec<_> = batch.truths.concat().iter().map(|truth| truth.class_id).collect();
        assert!(shown.len() == 4 && shown == batch.indices.concat() && !shown.contains(&2));
    }
    let reports: Vec<_> = loader.failures().take_new().iter().map(ToString::to_string).collect();
    assert_eq!(reports, ["picture 2: it is cut off"]);
    run(&loader, wild(), 1);
    assert_eq!(loader.failures().take_new(), []);
}

#[test]
fn a_picture_that_was_away_for_a_while_is_used_again() {
    let source = Boxes::new(4, &[2]);
    let loader = Loader::new(source.clone(), Settings::new(INPUT, 4)).unwrap();
    let shown = || run(&loader, Augmentation::none(), 1)[0].indices.concat();
    assert!(!shown().contains(&2) && loader.failures().count() == 1);
    source.broken.lock().unwrap().clear();
    assert!(shown().contains(&2) && loader.failures().count() == 0);
}

#[test]
fn no_readable_picture_is_an_error() {
    let loader = Loader::new(Boxes::new(2, &[0, 1]), Settings::new(INPUT, 2)).unwrap();
    assert!(matches!(
        loader.batch(requests(&loader, wild(), 1)[0]),
        Err(Error::NothingReadable(_))
    ));
    assert!(matches!(Loader::new(Boxes::new(0, &[]), Settings::new(INPUT, 2)), Err(Error::Empty)));
}

#[test]
fn a_setting_out_of_range_is_named() {
    let refusal = |settings| Loader::new(Boxes::new(2, &[]), settings).err().unwrap().to_string();
    assert!(refusal(Settings::new(INPUT, 0)).starts_with("`batch` is 0"));
    let uneven = refusal(Settings { ranks: 3, ..Settings::new(INPUT, 8) });
    assert_eq!(uneven, "`batch` is 8, but must be a multiple of the 3 ranks");
    let reversed = Augmentation { scale: [2.0, 1.0], ..wild() }.validate().unwrap_err();
    assert_eq!(reversed.to_string(), "`scale[1]` is 1, but must be from 2 to 16");
    assert!(Augmentation { mosaic: f32::NAN, ..wild() }.validate().is_err());
}
