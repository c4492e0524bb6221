//! What a model's file remembers of the pictures that it was trained and validated on.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use gridsight_data::Sample;
use gridsight_model::Model;

/// The keys of a model's origin that hold the two lists.
const TRAINED_KEY: &str = "training.trained_on";
const HELD_OUT_KEY: &str = "training.held_out";
/// This many of the training pictures are enough to recognise any sizeable part of them.
const TRAINED_SAMPLE: usize = 128;
/// A larger validation set is not listed, to keep the model's file small.
const MAX_HELD_OUT: usize = 10_000;
/// Fewer matches than this may be chance, where two datasets number their files alike.
const CONVINCING_MATCHES: usize = 3;
/// The hexadecimal digits of a [`Key`].
const DIGITS: usize = 10;

/// Stands for a picture wherever it is moved: 24 bits of its file name's CRC-32, and then the low
/// 16 bits of its file's length.
type Key = u64;

/// The pictures that a training run held out, and a sample of those that it learned from. It
/// holds no names, and takes ten bytes for each picture.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PictureRecord {
    trained: BTreeSet<Key>,
    held_out: BTreeSet<Key>,
}

impl PictureRecord {
    /// A record of pictures, each given as its path and its file's length.
    pub fn new<P: AsRef<Path>>(
        train: impl IntoIterator<Item = (P, u64)>,
        validation: impl IntoIterator<Item = (P, u64)>,
    ) -> Self {
        let key_of = |(path, length): (P, u64)| key(path.as_ref(), length);
        let train: BTreeSet<_> = train.into_iter().map(key_of).collect();
        let validation: BTreeSet<_> = validation.into_iter().map(key_of).collect();
        // A picture on both sides was not held out, and cannot tell the sides apart.
        let mut held_out = &validation - &train;
        if held_out.len() > MAX_HELD_OUT {
            held_out.clear();
        }
        let trained = train.difference(&validation).copied().take(TRAINED_SAMPLE).collect();
        Self { trained, held_out }
    }

    /// The record in `model`'s file; `None` if it has none.
    pub fn of(model: &Model) -> Option<Self> {
        let list = |name: &str| parse(model.origin().get(name)?);
        Some(Self { trained: list(TRAINED_KEY)?, held_out: list(HELD_OUT_KEY)? })
    }

    /// The keys and values in a model's origin that [`Self::of`] reads.
    pub fn origin_entries(&self) -> [(String, String); 2] {
        let text =
            |keys: &BTreeSet<Key>| keys.iter().map(|key| format!("{key:0DIGITS$x}")).collect();
        [(TRAINED_KEY.into(), text(&self.trained)), (HELD_OUT_KEY.into(), text(&self.held_out))]
    }

    /// Whether training learned from any sizeable part of `pictures`, given as for [`Self::new`].
    pub fn trained_on<P: AsRef<Path>>(&self, pictures: impl IntoIterator<Item = (P, u64)>) -> bool {
        let keys = pictures.into_iter().map(|(path, length)| key(path.as_ref(), length));
        let matches: HashSet<_> = keys.filter(|key| self.trained.contains(key)).collect();
        matches.len() >= CONVINCING_MATCHES.min(self.trained.len()).max(1)
    }

    pub(crate) fn trained_on_samples(&self, samples: &[Sample]) -> bool {
        let namesakes = samples.iter().filter(|sample| has_name(&self.trained, &sample.path));
        self.trained_on(namesakes.map(|sample| (&sample.path, file_length(sample))))
    }

    pub(crate) fn held_out(&self, sample: &Sample) -> bool {
        has_name(&self.held_out, &sample.path)
            && self.held_out.contains(&key(&sample.path, file_length(sample)))
    }

    pub(crate) fn held_out_count(&self) -> usize {
        self.held_out.len()
    }
}

fn key(path: &Path, length: u64) -> Key {
    let name = crc32fast::hash(path.file_name().unwrap_or_default().as_encoded_bytes());
    (u64::from(name >> 8) << 16) | (length & 0xffff)
}

/// Whether any of `keys` has the file name of `path`. This spares asking the disk for a length.
fn has_name(keys: &BTreeSet<Key>, path: &Path) -> bool {
    keys.range(key(path, 0)..=key(path, u64::MAX)).next().is_some()
}

fn file_length(sample: &Sample) -> u64 {
    sample.path.metadata().map_or(0, |file| file.len())
}

fn parse(text: &str) -> Option<BTreeSet<Key>> {
    let key = |digits| Key::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    text.as_bytes().chunks(DIGITS).map(key).collect()
}
