//! Decoded pictures at the training size, within a budget of bytes.
//!
//! Every picture is visited equally often, so evicting one for another gains nothing: the first
//! to arrive stay. A picture is the same whether it was kept or decoded again.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use gridsight_geometry::{ImageSize, Placement};
use gridsight_image::Picture;

use crate::{Error, Settings, Source, SourceError, Unreadable, warp};

pub(crate) struct Cache {
    source: Arc<dyn Source>,
    settings: Settings,
    entries: Vec<OnceLock<Result<Picture, Unreadable>>>,
    used: AtomicUsize,
    unreported: Mutex<Vec<Unreadable>>,
}

impl Cache {
    pub(crate) fn new(source: Arc<dyn Source>, settings: Settings) -> Self {
        let entries = (0..source.len()).map(|_| OnceLock::new()).collect();
        Self { source, settings, entries, used: AtomicUsize::new(0), unreported: Mutex::default() }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Picture `index`, or if that is unreadable the first readable one from `fallback` on.
    pub(crate) fn get_or(
        &self,
        index: usize,
        fallback: usize,
    ) -> Result<(usize, Cow<'_, Picture>), Error> {
        self.get(index).map(|picture| (index, picture)).or_else(|unreadable| {
            let mut others = (fallback..self.entries.len()).chain(0..fallback);
            let found = others.find_map(|index| Some((index, self.get(index).ok()?)));
            found.ok_or(Error::NothingReadable(unreadable))
        })
    }

    /// The pictures that have failed since the last call.
    pub(crate) fn take_unreadable(&self) -> Vec<Unreadable> {
        std::mem::take(&mut self.unreported.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// No lock is held while decoding, as a source may itself use rayon. Two threads may then
    /// decode one picture, and only the first result is stored.
    fn get(&self, index: usize) -> Result<Cow<'_, Picture>, Unreadable> {
        let entry = &self.entries[index];
        if let Some(known) = entry.get() {
            return known.as_ref().map(Cow::Borrowed).map_err(Clone::clone);
        }
        match self.decode(index) {
            Ok(picture) => {
                let bytes = picture.bytes().len();
                let grow = |used: usize| {
                    Some(used + bytes).filter(|&all| all <= self.settings.cache_bytes)
                };
                if self.used.fetch_update(Relaxed, Relaxed, grow).is_err() {
                    return Ok(Cow::Owned(picture));
                }
                if entry.set(Ok(picture)).is_err() {
                    self.used.fetch_sub(bytes, Relaxed);
                }
            }
            Err(error) => {
                let causes =
                    std::iter::successors(Some(&*error as &dyn std::error::Error), |e| e.source());
                let reason = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
                let unreadable = Unreadable { index, name: self.source.name(index), reason };
                if entry.set(Err(unreadable.clone())).is_ok() {
                    self.unreported.lock().unwrap_or_else(PoisonError::into_inner).push(unreadable);
                }
            }
        }
        self.get(index)
    }

    fn decode(&self, index: usize) -> Result<Picture, SourceError> {
        let full = self.source.size(index);
        let fitted = Placement::new(full, self.settings.input, self.settings.resize).resized;
        let wanted = ImageSize::new(fitted.width.min(full.width), fitted.height.min(full.height));
        let picture = self.source.picture(index, wanted)?;
        if wanted.pixels() == 0 || picture.size().pixels() == 0 {
            return Err("the picture has no pixels".into());
        }
        Ok(if picture.size() == wanted { picture } else { warp::resized(&picture, wanted) })
    }
}
