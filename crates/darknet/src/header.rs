//! The first bytes of a weights file.

use std::collections::BTreeMap;
use std::io::{self, Write};

use gridsight_model::Model;

/// The entry of a model's origin that keeps its header.
const ORIGIN_KEY: &str = "darknet_header";
/// Bytes of the three version numbers.
const VERSION_BYTES: usize = 12;

/// A weights file's version, and how many pictures its network has seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Header {
    version: [i32; 3],
    seen: u64,
}

impl Header {
    /// What AlexeyAB's Darknet writes before any training.
    pub(crate) const NEW: Self = Self { version: [0, 2, 5], seen: 0 };

    /// Reads the start of a file. One that is too short for a version is taken to be new.
    pub(crate) fn parse(start: &[u8]) -> Self {
        if start.len() < VERSION_BYTES {
            return Self::NEW;
        }
        let word = |index: usize| {
            let bytes = start.get(4 * index..).and_then(<[u8]>::first_chunk);
            bytes.map_or(0, |bytes| u32::from_le_bytes(*bytes))
        };
        let mut header = Self { version: [0, 1, 2].map(|i| word(i) as i32), seen: word(3).into() };
        if header.is_wide() {
            header.seen |= u64::from(word(4)) << 32;
        }
        header
    }

    fn is_wide(self) -> bool {
        10 * i64::from(self.version[0]) + i64::from(self.version[1]) >= 2
    }

    /// Whether fully connected matrices are stored as `[inputs][outputs]`.
    pub(crate) fn is_transposed(self) -> bool {
        self.version[0] > 1000 || self.version[1] > 1000
    }

    /// Whether the revision is one that only AlexeyAB's fork writes.
    pub(crate) fn is_alexeys(self) -> bool {
        self.version[2] >= 5
    }

    /// The lengths that it may have, likeliest first. The forks differ on transposed files.
    pub(crate) fn lengths(self) -> &'static [u64] {
        match (self.is_transposed(), self.is_wide()) {
            (true, _) => &[16, 20],
            (false, true) => &[20],
            (false, false) => &[16],
        }
    }

    pub(crate) fn write(self, writer: &mut dyn Write) -> io::Result<()> {
        self.version.iter().try_for_each(|number| writer.write_all(&number.to_le_bytes()))?;
        writer.write_all(&self.seen.to_le_bytes()[..self.lengths()[0] as usize - VERSION_BYTES])
    }

    /// A record for [`Model::origin`]. A transposed file is exported the usual way round.
    pub(crate) fn to_origin(self) -> BTreeMap<String, String> {
        let Self { version: [major, minor, revision], seen } =
            if self.is_transposed() { Self::NEW } else { self };
        BTreeMap::from([(ORIGIN_KEY.into(), format!("{major} {minor} {revision} {seen}"))])
    }

    /// The header of the file that `model` was imported from, if it was.
    pub(crate) fn of(model: &Model) -> Option<Self> {
        let mut numbers = model.origin().get(ORIGIN_KEY)?.split(' ');
        let mut part = || numbers.next()?.parse().ok();
        let version = [part()?, part()?, part()?];
        Some(Self { version, seen: numbers.next()?.parse().ok()? }).filter(|h| !h.is_transposed())
    }
}
