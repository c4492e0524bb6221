//! The checks that read every picture whole.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use foldhash::HashMap;
use gridsight_geometry::ImageSize;
use gridsight_image::{MAX_BYTES, Picture};
use rayon::prelude::*;

use crate::audit::unreadable;
use crate::{Dataset, Problem, ProblemKind};

impl Dataset {
    /// Decodes every picture, calling `tick` after each. Those that fail move to their split's
    /// `lost`, and they and any picture whose bytes are in two splits join the problems.
    pub fn verify_pictures(&mut self, tick: impl Fn() + Sync) {
        if !self.has_pictures {
            return;
        }
        let paths: Vec<_> = self.samples().map(|sample| sample.path.clone()).collect();
        let outcomes: Vec<_> = paths.par_iter().map(|path| (fingerprint(path), tick()).0).collect();
        let mut fingerprints = HashMap::default();
        for (path, outcome) in paths.into_iter().zip(outcomes) {
            match outcome {
                Ok(fingerprint) => _ = fingerprints.insert(path, fingerprint),
                Err(error) => self.problems.push(unreadable(&path, error)),
            }
        }
        let mut first_seen = HashMap::default();
        for split in &mut self.splits {
            let failed = split.samples.extract_if(.., |it| !fingerprints.contains_key(&it.path));
            split.lost.extend(failed);
            for sample in &split.samples {
                let here = (&split.name, &sample.path);
                let (name, path) = *first_seen.entry(fingerprints[&sample.path]).or_insert(here);
                if *name != split.name {
                    let path = path.strip_prefix(&self.root).unwrap_or(path).display();
                    let message =
                        format!("this picture of {} is in {name} too, as {path}", split.name);
                    self.problems.push(Problem::new(
                        ProblemKind::SharedPicture,
                        &sample.path,
                        message,
                    ));
                }
            }
        }
        self.splits.retain(|split| !split.samples.is_empty());
        self.problems.sort_by_key(|problem| problem.kind);
    }
}

/// The length and a hash of a picture's file, if it decodes.
fn fingerprint(path: &Path) -> Result<(usize, u64), gridsight_image::Error> {
    // A reduced size still takes every byte through the decoder.
    Picture::open_reduced(path, ImageSize::square(1))?;
    let bytes = gridsight_files::read(path, MAX_BYTES)?;
    let mut hasher = DefaultHasher::new();
    hasher.write(&bytes);
    Ok((bytes.len(), hasher.finish()))
}
