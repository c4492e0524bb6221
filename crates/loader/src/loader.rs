//! Which pictures make up each step's batch, and building it.

use std::sync::{Arc, Mutex, PoisonError};

use gridsight_geometry::{ImageSize, Placement, Rect, ResizeMode, Truth};
use ndarray::Array4;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::cache::Cache;
use crate::color::Recolor;
use crate::error::require;
use crate::tile::{Tile, windows};
use crate::warp::paint;
use crate::{Augmentation, Error, Source, Unreadable};

/// The longest side that an input may have.
const LONGEST_SIDE: u32 = 16_384;
/// The most bytes that a batch's pictures may take.
const LARGEST_BATCH: u64 = 1 << 34;

/// What stays the same for a whole run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Settings {
    /// The training size. Pictures are kept no larger than they would be in such an input.
    pub input: ImageSize,
    /// How a picture is fitted to the input before it is varied.
    pub resize: ResizeMode,
    /// Samples in each step, over all ranks; a multiple of `ranks`.
    pub batch: usize,
    /// The root of every random choice.
    pub seed: u64,
    /// The most bytes of decoded pictures to keep.
    pub cache_bytes: usize,
    /// Which of `ranks` equal slices of each batch this loader builds.
    pub rank: usize,
    /// How many processes share each batch.
    pub ranks: usize,
    /// Threads that build batches; 0 for one on each core.
    pub threads: usize,
}

impl Settings {
    /// Letterboxed batches for one process, with seed 0 and a cache of 1 GiB.
    pub fn new(input: ImageSize, batch: usize) -> Self {
        let resize = ResizeMode::Letterbox;
        Self { input, resize, batch, seed: 0, cache_bytes: 1 << 30, rank: 0, ranks: 1, threads: 0 }
    }

    fn check_input(&self, input: ImageSize) -> Result<(), Error> {
        let fits = [input.width, input.height].iter().all(|side| (1..=LONGEST_SIDE).contains(side));
        require(fits, "input", input, format!("from 1 to {LONGEST_SIDE} pixels a side"))?;
        let most = LARGEST_BATCH / (input.pixels() as u64 * 3);
        let fits = (1..=most).contains(&(self.batch as u64));
        require(fits, "batch", self.batch, format!("from 1 to {most} at {input}"))
    }
}

/// One step's batch. Equal requests give equal batches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Request {
    /// Decides the order of the pictures, and how each is varied.
    pub epoch: usize,
    /// The step within the epoch, from 0 to below [`Loader::steps_per_epoch`].
    pub step: usize,
    /// How much the pictures vary.
    pub augmentation: Augmentation,
    /// The size of the batch's images, which may differ from step to step.
    pub input: ImageSize,
}

/// N samples, with boxes in their pixels.
#[derive(Debug, Clone, PartialEq)]
pub struct Batch {
    /// RGB bytes as `[N, rows, cols, 3]`, in standard layout.
    pub images: Array4<u8>,
    /// Each sample's objects, clipped to what is in view.
    pub truths: Vec<Vec<Truth>>,
    /// Each sample's regions where a prediction is neither right nor wrong: crowds, and what is
    /// left of objects that were mostly cut away.
    pub ignored: Vec<Vec<Rect>>,
    /// The source's pictures in each sample: one, or four for a mosaic.
    pub indices: Vec<Vec<usize>>,
}

/// Builds any step's batch on request. Clones share its cache and threads.
#[derive(Clone)]
pub struct Loader {
    pub(crate) pool: Arc<ThreadPool>,
    pub(crate) builder: Arc<Builder>,
}

impl Loader {
    /// Checks the settings and starts the threads. No picture is read until a batch needs it.
    pub fn new(source: Arc<dyn Source>, settings: Settings) -> Result<Self, Error> {
        let Settings { input, batch, rank, ranks, threads, .. } = settings;
        if source.is_empty() {
            return Err(Error::Empty);
        }
        settings.check_input(input)?;
        require(rank < ranks, "rank", rank, format!("below the number of ranks, {ranks}"))?;
        require(batch % ranks == 0, "batch", batch, format!("a multiple of the {ranks} ranks"))?;

        let pool = ThreadPoolBuilder::new().num_threads(threads);
        let pool = pool.thread_name(|index| format!("loader-{index}")).build()?;
        let cache = Cache::new(source.clone(), settings);
        let builder = Builder { source, settings, cache, order: Mutex::default() };
        Ok(Self { pool: Arc::new(pool), builder: Arc::new(builder) })
    }

    /// The steps that show every picture once. The last is filled from the epoch's first pictures.
    pub fn steps_per_epoch(&self) -> usize {
        self.builder.steps_per_epoch()
    }

    /// Builds one batch, and waits for it.
    pub fn batch(&self, request: Request) -> Result<Batch, Error> {
        self.pool.install(|| self.builder.batch(request))
    }

    /// The pictures found to be unreadable since the last call. Each is listed only once, and
    /// other pictures take its places.
    pub fn take_unreadable(&self) -> Vec<Unreadable> {
        self.builder.cache.take_unreadable()
    }

    /// The bytes of decoded pictures that are being kept.
    pub fn cached_bytes(&self) -> usize {
        self.builder.cache.bytes()
    }
}

pub(crate) struct Builder {
    source: Arc<dyn Source>,
    settings: Settings,
    cache: Cache,
    /// The latest epoch's order of pictures.
    order: Mutex<Option<(usize, Arc<[usize]>)>>,
}

/// One sample's truths, ignored regions and pictures.
type Contents = (Vec<Truth>, (Vec<Rect>, Vec<usize>));

impl Builder {
    fn steps_per_epoch(&self) -> usize {
        self.source.len().div_ceil(self.settings.batch)
    }

    /// One of an epoch's independent streams: 0 for its order, and then one for each sample.
    fn random(&self, epoch: usize, stream: usize) -> ChaCha8Rng {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&self.settings.seed.to_le_bytes());
        key[8..16].copy_from_slice(&(epoch as u64).to_le_bytes());
        let mut random = ChaCha8Rng::from_seed(key);
        random.set_stream(stream as u64);
        random
    }

    fn order(&self, epoch: usize) -> Arc<[usize]> {
        let mut latest = self.order.lock().unwrap_or_else(PoisonError::into_inner);
        latest.take_if(|(known, _)| *known != epoch);
        let (_, order) = latest.get_or_insert_with(|| {
            let mut order: Vec<usize> = (0..self.source.len()).collect();
            order.shuffle(&mut self.random(epoch, 0));
            (epoch, order.into())
        });
        order.clone()
    }

    pub(crate) fn batch(&self, request: Request) -> Result<Batch, Error> {
        let Request { epoch, step, augmentation, input } = request;
        let (Settings { batch, rank, ranks, .. }, steps) = (self.settings, self.steps_per_epoch());
        augmentation.validate()?;
        self.settings.check_input(input)?;
        require(step < steps, "step", step, format!("below the epoch's {steps} steps"))?;

        let (order, count) = (self.order(epoch), batch / ranks);
        let mut images = Array4::zeros((count, input.height as usize, input.width as usize, 3));
        let canvases = images.as_slice_mut().expect("a new array is contiguous");
        let samples =
            canvases.par_chunks_mut(input.pixels() * 3).enumerate().map(|(nth, canvas)| {
                let place = step * batch + rank * count + nth;
                let mut random = self.random(epoch, place + 1);
                self.sample(order[place % order.len()], &request, &mut random, canvas)
            });
        let (truths, (ignored, indices)) = samples.collect::<Result<_, Error>>()?;
        Ok(Batch { images, truths, ignored, indices })
    }

    /// Draws picture `own` on `canvas`, with three more if the sample is a mosaic.
    fn sample(
        &self,
        own: usize,
        &Request { augmentation: limits, input, .. }: &Request,
        random: &mut ChaCha8Rng,
        canvas: &mut [u8],
    ) -> Result<Contents, Error> {
        let (mut truths, mut ignored, mut indices) = (Vec::new(), Vec::new(), Vec::new());
        canvas.fill(gridsight_geometry::DEFAULT_PADDING);
        for window in windows(input, &limits, random) {
            let other = random.random_range(0..self.source.len());
            let wanted = if indices.is_empty() { own } else { other };
            let (index, picture) = self.cache.get_or(wanted, other)?;
            let size = self.source.size(index);
            let fitted = Placement::new(size, input, self.settings.resize);
            let tile = Tile::random(fitted, input, window, &limits, random);

            paint(&picture, &tile, Recolor::random(&limits, random), canvas, input.width as usize);
            let annotations = self.source.annotations(index);
            tile.place_labels(annotations, size, limits.min_visible, &mut truths, &mut ignored);
            indices.push(index);
        }
        Ok((truths, (ignored, indices)))
    }
}
