//! Decoded pictures at the training size, within a budget of bytes.
//!
//! Every picture is visited equally often, so evicting one for another gains nothing: the first
//! to arrive stay. A picture is the same whether it was kept or decoded again.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use gridsight_geometry::{ImageSize, Placement};
use gridsight_image::Picture;

use crate::error::Error;
use crate::failures::{Failures, Unreadable};
use crate::settings::Settings;
use crate::source::{Source, SourceError};
use crate::warp;

pub(crate) struct Cache {
    source: Arc<dyn Source>,
    settings: Settings,
    entries: Vec<OnceLock<Picture>>,
    used: AtomicUsize,
    pub(crate) failures: Failures,
}

impl Cache {
    pub(crate) fn new(source: Arc<dyn Source>, settings: Settings) -> Self {
        let entries = (0..source.len()).map(|_| OnceLock::new()).collect();
        Self { source, settings, entries, used: AtomicUsize::new(0), failures: Failures::default() }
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
        let unreadable = match self.get(index) {
            Ok(picture) => return Ok((index, picture)),
            Err(unreadable) => unreadable,
        };
        let others = (fallback..self.entries.len()).chain(0..fallback);
        others
            .filter(|&other| !self.failures.contains(other))
            .find_map(|other| Some((other, self.get(other).ok()?)))
            .ok_or(Error::NothingReadable(unreadable))
    }

    /// A picture that failed before is tried again.
    ///
    /// No lock is held while decoding, as a source may itself use rayon. Two threads may then
    /// decode one picture, and only the first result is stored.
    pub(crate) fn get(&self, index: usize) -> Result<Cow<'_, Picture>, Unreadable> {
        let entry = &self.entries[index];
        if let Some(picture) = entry.get() {
            return Ok(Cow::Borrowed(picture));
        }
        let picture = self.failures.watch(&*self.source, index, self.decode(index))?;
        let bytes = picture.bytes().len();
        let grow = |used: usize| Some(used + bytes).filter(|&all| all <= self.settings.cache_bytes);
        if self.used.fetch_update(Relaxed, Relaxed, grow).is_err() {
            return Ok(Cow::Owned(picture));
        }
        if entry.set(picture).is_err() {
            self.used.fetch_sub(bytes, Relaxed);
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
