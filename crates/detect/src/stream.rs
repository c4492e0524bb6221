//! Many pictures in order, with decoding overlapped with inference.

use std::sync::Arc;
use std::{iter, panic, thread};

use gridsight_image::Input;
use rayon::ThreadPoolBuilder;

use crate::detections::Detections;
use crate::detector::Detector;
use crate::error::Error;
use crate::feed::Feed;
use crate::ordered;

impl Detector {
    /// As [`Self::detect`] for several pictures, in parallel. It stops at the first that fails;
    /// [`Self::stream`] can go on.
    pub fn detect_batch<'a>(
        &self,
        pictures: impl IntoIterator<Item: Into<Input<'a>>>,
    ) -> Result<Vec<Detections>, Error> {
        let pictures: Vec<Input<'a>> = pictures.into_iter().map(Into::into).collect();
        let mut all = Vec::with_capacity(pictures.len());
        self.stream(pictures, Input::borrowed, |_, found| found.map(|found| all.push(found)))?;
        Ok(all)
    }

    /// Detects in the `picture` of each item, on as many threads as the current rayon pool has.
    ///
    /// `each` gets every item with its result, in order, on the calling thread and as soon as it
    /// is ready. A picture that fails does not stop the stream, but an error from `each` does.
    /// Only a few batches for each thread are in memory at once, so `items` may be endless.
    ///
    /// `items` may borrow, so the call cannot return while its `next` is running. For a source that
    /// may stay idle, such as a channel or a socket, use [`Self::stream_live`].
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
        each: impl FnMut(U) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut items = items.into_iter().fuse();
        let batch = self.batch();
        let (at_least, at_most) = items.size_hint();
        // A list's items are all there, so it can make full batches, the same on every run.
        if batch == 1 || at_most == Some(at_least) {
            let batches = iter::from_fn(move || {
                let next: Vec<T> = items.by_ref().take(batch).collect();
                (!next.is_empty()).then_some(next)
            });
            return self.run_batches(batches, at_most, picture, finish, each);
        }
        thread::scope(|scope| {
            let feed = Feed::new(batch);
            let source = feed.clone();
            scope.spawn(move || source.fill(items));
            self.run_feed(feed, at_most, picture, finish, each)
        })
    }

    /// As [`Self::stream_with`], but an error from `each` ends the call even while `items` is
    /// waiting. They are drawn on a thread of their own, which drops them once that wait is over.
    pub fn stream_live<T: Send + 'static, U: Send, E>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: Send + 'static>,
        picture: impl Fn(&T) -> Input<'_> + Sync,
        finish: impl Fn(T, Result<Detections, Error>) -> U + Sync,
        each: impl FnMut(U) -> Result<(), E>,
    ) -> Result<(), E> {
        let items = items.into_iter();
        let (_, at_most) = items.size_hint();
        let feed = Feed::new(self.batch());
        let source = feed.clone();
        let drawing = thread::spawn(move || source.fill(items));
        self.run_feed(feed, at_most, picture, finish, each)?;
        drawing.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
        Ok(())
    }

    /// The most pictures for one call to the backend.
    fn batch(&self) -> usize {
        // A tiled picture makes batches of its own tiles.
        if self.settings.tiling.is_some() { 1 } else { self.backend.preferred_batch().max(1) }
    }

    fn run_feed<T: Send, U: Send, E>(
        &self,
        feed: Feed<T>,
        most_items: Option<usize>,
        picture: impl Fn(&T) -> Input<'_> + Sync,
        finish: impl Fn(T, Result<Detections, Error>) -> U + Sync,
        mut each: impl FnMut(U) -> Result<(), E>,
    ) -> Result<(), E> {
        // The consumer owns an end, so that its stopping wakes a worker that waits for items.
        let consumer = feed.clone();
        let each = move |done| {
            let _owned = &consumer;
            each(done)
        };
        self.run_batches(iter::from_fn(|| feed.next_batch()), most_items, picture, finish, each)
    }

    fn run_batches<T: Send, U: Send, E>(
        &self,
        batches: impl Iterator<Item = Vec<T>> + Send,
        most_items: Option<usize>,
        picture: impl Fn(&T) -> Input<'_> + Sync,
        finish: impl Fn(T, Result<Detections, Error>) -> U + Sync,
        mut each: impl FnMut(U) -> Result<(), E>,
    ) -> Result<(), E> {
        // With fewer batches than threads, each batch gets several.
        let most_batches = most_items.unwrap_or(usize::MAX).div_ceil(self.batch());
        let workers = rayon::current_num_threads().min(most_batches);
        let mut detector = self.clone();
        if workers > 1 && self.backend.has_own_threads() && self.backend_thread.is_none() {
            let pool = ThreadPoolBuilder::new().num_threads(1).build();
            detector.backend_thread = pool.ok().map(Arc::new);
        }
        let work = |batch: Vec<T>| -> Vec<U> {
            let found = detector.detect_each(&batch.iter().map(&picture).collect::<Vec<_>>());
            batch.into_iter().zip(found).map(|(item, found)| finish(item, found)).collect()
        };
        ordered::map(batches, workers, work, move |done| done.into_iter().try_for_each(&mut each))
    }
}
