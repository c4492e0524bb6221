//! Many pictures in order, with decoding overlapped with inference.

use std::sync::Arc;

use gridsight_image::Input;
use rayon::ThreadPoolBuilder;

use crate::{Detections, Detector, Error, ordered};

impl Detector {
    /// Detects in the `picture` of each item, on as many threads as the current rayon pool has.
    ///
    /// `each` gets every item with its result, in order, on the calling thread and as soon as it
    /// is ready. A picture that fails does not stop the stream, but an error from `each` does.
    /// Only a few batches for each thread are in memory at once, so `items` may be endless.
    pub fn stream<T: Send, E>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: Send>,
        picture: impl Fn(&T) -> Input<'_> + Sync,
        mut each: impl FnMut(T, Result<Detections, Error>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.stream_with(
            items,
            picture,
            |item, found| (item, found),
            |(item, found)| each(item, found),
        )
    }

    /// As [`Self::stream`], with a further step that runs in parallel too, such as drawing.
    /// `each` gets what `finish` returns, in order.
    pub fn stream_with<T: Send, U: Send, E>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: Send>,
        picture: impl Fn(&T) -> Input<'_> + Sync,
        finish: impl Fn(T, Result<Detections, Error>) -> U + Sync,
        mut each: impl FnMut(U) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut items = items.into_iter().fuse();
        // A tiled picture makes batches of its own tiles.
        let tiled = self.settings.tiling.is_some();
        let batch = if tiled { 1 } else { self.backend.preferred_batch().max(1) };
        let most_batches = items.size_hint().1.unwrap_or(usize::MAX).div_ceil(batch);
        let workers = rayon::current_num_threads().min(most_batches);

        let mut detector = self.clone();
        if workers > 1 && self.backend.has_own_threads() && self.runner.is_none() {
            detector.runner = ThreadPoolBuilder::new().num_threads(1).build().ok().map(Arc::new);
        }
        let batches = std::iter::from_fn(move || {
            Some(items.by_ref().take(batch).collect::<Vec<T>>()).filter(|batch| !batch.is_empty())
        });
        let work = |batch: Vec<T>| {
            let found = detector.detect_each(&batch.iter().map(&picture).collect::<Vec<_>>());
            batch
                .into_iter()
                .zip(found)
                .map(|(item, found)| finish(item, found))
                .collect::<Vec<U>>()
        };
        ordered::map(batches, workers, work, |done| done.into_iter().try_for_each(&mut each))
    }
}
