//! Which pictures make up each step's batch, and building it.

use std::sync::{Arc, Mutex, PoisonError};

use gridsight_geometry::{ImageSize, Placement, Rect, Truth};
use ndarray::Array4;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::augmentation::Augmentation;
use crate::cache::Cache;
use crate::color::Recolor;
use crate::error::{Error, require};
use crate::settings::Settings;
use crate::source::Source;
use crate::tile::{Tile, windows};
use crate::warp::paint;

/// One step's batch. Equal requests give equal batches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Request {
    /// Decides the order of the pictures, and how each is varied.
    pub epoch: usize,
    /// The step within the epoch, from 0 to below [`Loader::steps_per_epoch`](crate::Loader::steps_per_epoch).
    pub step: usize,
    /// How much the pictures vary.
    pub augmentation: Augmentation,
    /// The size of the batch's images, which may differ from step to step.
    pub input: ImageSize,
}

/// N samples, with boxes in their pixels.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Batch {
    /// RGB bytes as `[N, rows, cols, 3]` (NHWC), in standard layout.
    pub images: Array4<u8>,
    /// Each sample's objects, clipped to what is in view.
    pub truths: Vec<Vec<Truth>>,
    /// Each sample's regions where a prediction is neither right nor wrong: crowds, and what is
    /// left of objects that were mostly cut away.
    pub ignored: Vec<Vec<Rect>>,
    /// The source's pictures in each sample: one, or four for a mosaic.
    pub indices: Vec<Vec<usize>>,
}

pub(crate) struct Builder {
    source: Arc<dyn Source>,
    settings: Settings,
    pub(crate) cache: Cache,
    /// The latest epoch's order of pictures.
    order: Mutex<Option<(usize, Arc<[usize]>)>>,
}

/// One sample's part of a [`Batch`], besides its pixels.
#[derive(Default)]
struct Labels {
    truths: Vec<Truth>,
    ignored: Vec<Rect>,
    indices: Vec<usize>,
}

impl Builder {
    pub(crate) fn new(source: Arc<dyn Source>, settings: Settings) -> Self {
        let cache = Cache::new(source.clone(), settings);
        Self { source, settings, cache, order: Mutex::default() }
    }

    pub(crate) fn steps_per_epoch(&self) -> usize {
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
        let Settings { batch, rank, ranks, .. } = self.settings;
        let steps = self.steps_per_epoch();
        augmentation.validate()?;
        self.settings.check_input(input)?;
        require(step < steps, "step", step, format!("below the epoch's {steps} steps"))?;

        let order = self.order(epoch);
        let count = batch / ranks;
        let mut pixels = self.blank(count * input.pixels() * 3)?;
        let samples = pixels.par_chunks_mut(input.pixels() * 3).enumerate().map(|(nth, canvas)| {
            let place = step * batch + rank * count + nth;
            let mut random = self.random(epoch, place + 1);
            self.sample(order[place % order.len()], &request, &mut random, canvas)
        });
        let samples: Vec<Labels> = samples.collect::<Result<_, Error>>()?;

        let shape = (count, input.height as usize, input.width as usize, 3);
        let images = Array4::from_shape_vec(shape, pixels).expect("one canvas for each sample");
        let mut batch = Batch { images, truths: vec![], ignored: vec![], indices: vec![] };
        for Labels { truths, ignored, indices } in samples {
            batch.truths.push(truths);
            batch.ignored.push(ignored);
            batch.indices.push(indices);
        }
        Ok(batch)
    }

    /// `bytes` of padding.
    fn blank(&self, bytes: usize) -> Result<Vec<u8>, Error> {
        let mut pixels = Vec::new();
        pixels.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory(bytes))?;
        pixels.resize(bytes, self.settings.resize.padding());
        Ok(pixels)
    }

    /// Draws picture `own` on `canvas`, with three more if the sample is a mosaic.
    fn sample(
        &self,
        own: usize,
        &Request { augmentation: limits, input, .. }: &Request,
        random: &mut ChaCha8Rng,
        canvas: &mut [u8],
    ) -> Result<Labels, Error> {
        let Labels { mut truths, mut ignored, mut indices } = Labels::default();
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
        Ok(Labels { truths, ignored, indices })
    }
}
