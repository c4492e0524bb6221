//! The checks that read every picture whole.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use gridsight_image::{MAX_BYTES, Picture};
use rayon::prelude::*;

use super::signature::{NEEDED, Signature};
use super::similar::find_twins;
use crate::reading::probe::unreadable;
use crate::{Dataset, Problem, ProblemKind};

/// What tells a picture from others.
struct Fingerprint {
    /// The length and a hash of its file.
    bytes: (usize, u64),
    signature: Option<Signature>,
}

impl Dataset {
    /// Decodes every picture, calling `tick` after each. Those that fail move to their split's
    /// `lost`. They join the problems, as does any picture that has the same bytes as one in
    /// another split, or looks nearly the same.
    pub fn verify_pictures(&mut self, tick: impl Fn() + Sync) {
        if !self.has_pictures {
            return;
        }
        let paths: Vec<_> = self.samples().map(|sample| sample.path.clone()).collect();
        let outcomes: Vec<_> =
            paths.par_iter().map(|path| fingerprint(path)).inspect(|_| tick()).collect();
        let mut fingerprints = HashMap::default();
        for (path, outcome) in paths.into_iter().zip(outcomes) {
            match outcome {
                Ok(fingerprint) => _ = fingerprints.insert(path, fingerprint),
                Err(error) => self.problems.push(unreadable(&path, error)),
            }
        }
        for split in &mut self.splits {
            let failed = split.samples.extract_if(.., |it| !fingerprints.contains_key(&it.path));
            split.lost.extend(failed);
        }
        self.splits.retain(|split| !split.samples.is_empty());
        if self.splits.len() > 1 {
            self.problems.extend(self.leaks(&fingerprints));
        }
        self.problems.sort_by_key(|problem| problem.kind);
    }

    /// A problem for each picture that an earlier split has too, or nearly.
    fn leaks(&self, fingerprints: &HashMap<PathBuf, Fingerprint>) -> Vec<Problem> {
        let problem = |kind,
                       (split, path): (usize, &Path),
                       relation,
                       (other_split, other): (usize, &Path)| {
            let message = format!(
                "this picture of {} is {relation} {} of {}",
                self.splits[split].name,
                other.strip_prefix(&self.root).unwrap_or(other).display(),
                self.splits[other_split].name,
            );
            Problem::new(kind, path, message)
        };
        let mut problems = Vec::new();
        let mut first_seen = HashMap::default();
        let mut places = Vec::new();
        let mut signatures = Vec::new();
        for (split, samples) in self.splits.iter().map(|split| &split.samples).enumerate() {
            for sample in samples {
                let here = (split, &*sample.path);
                let Fingerprint { bytes, signature } = &fingerprints[&sample.path];
                let first = *first_seen.entry(bytes).or_insert(here);
                if first.0 != split {
                    problems.push(problem(ProblemKind::SharedPicture, here, "the same as", first));
                } else if let Some(signature) = signature {
                    places.push(here);
                    signatures.push((split, signature));
                }
            }
        }
        for (&here, twin) in places.iter().zip(find_twins(&signatures)) {
            problems.extend(twin.map(|twin| {
                problem(ProblemKind::SimilarPicture, here, "nearly the same as", places[twin])
            }));
        }
        problems
    }
}

fn fingerprint(path: &Path) -> Result<Fingerprint, gridsight_image::Error> {
    // A reduced size still takes every byte through the decoder.
    let (picture, _) = Picture::open_reduced(path, NEEDED)?;
    let bytes = gridsight_files::read(path, MAX_BYTES)?;
    let mut hasher = DefaultHasher::new();
    hasher.write(&bytes);
    Ok(Fingerprint { bytes: (bytes.len(), hasher.finish()), signature: Signature::of(&picture) })
}
