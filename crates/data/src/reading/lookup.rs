//! Finding the pictures that files label by name, as COCO's do.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::probe::Probe;
use super::request::{Purpose, Request};
use crate::layout::claims::{Claim, false_claims};
use crate::layout::picture_folder::{PictureFolder, Surroundings};
use crate::wording::quoted;
use crate::{Problem, ProblemKind};

/// How many of a list's pictures are looked for, to choose their folder.
const SAMPLED: usize = 8;

/// The names of pictures that are expected in one folder.
pub(crate) struct NameList<'a> {
    /// The file that names them, or the first that does.
    pub(crate) file: &'a Path,
    pub(crate) split: Option<&'static str>,
    pub(crate) names: Vec<Cow<'a, str>>,
}

/// What a [`NameList`] led to.
pub(crate) struct FoundList {
    /// One for each name.
    pub(crate) pictures: Vec<Found>,
    /// Where the pictures were sought, if none was found.
    pub(crate) sought: Option<Vec<PathBuf>>,
}

pub(crate) struct Found {
    pub(crate) path: PathBuf,
    pub(crate) probe: Probe,
    is_literal: bool,
}

/// Follows the names of all `lists` of the dataset in `root`. No picture serves two names.
pub(crate) fn find_pictures(root: &Path, lists: &[NameList], request: &Request) -> Vec<FoundList> {
    let mut found: Vec<_> = lists.iter().map(|list| follow(root, list, request)).collect();
    let claims = lists.iter().zip(&found).enumerate().flat_map(|(list, (names, found))| {
        let pairs = names.names.iter().zip(&found.pictures).enumerate();
        let present = pairs.filter(|(_, (_, picture))| matches!(picture.probe, Probe::Read(_)));
        present.map(move |(at, (written, Found { path, is_literal, .. }))| {
            ((list, at), Claim { written, found: path, is_literal: *is_literal })
        })
    });
    for (list, at) in false_claims(claims, &request.bases(root)) {
        let name = &lists[list].names[at];
        let picture = &mut found[list].pictures[at];
        let message = format!(
            "{} is left out: there is no such file, and {} is another picture",
            quoted(name),
            picture.path.display()
        );
        picture.path = root.join(name.replace('\\', "/").trim_start_matches('/'));
        let problem = Problem::new(ProblemKind::MissingPicture, &picture.path, message);
        picture.probe = Probe::Failed(problem.into());
    }
    if !request.purpose.needs_pictures() {
        let pictures = found.iter_mut().flat_map(|list| &mut list.pictures);
        for picture in pictures.filter(|picture| matches!(picture.probe, Probe::Failed(_))) {
            picture.probe = Probe::Skipped;
        }
    }
    found
}

fn follow(root: &Path, list: &NameList, request: &Request) -> FoundList {
    let is_wanted = request.purpose != Purpose::Labels;
    let surroundings = Surroundings {
        root,
        file: list.file,
        split: list.split,
        images: request.images,
        pictures: if is_wanted { request.pictures } else { &[] },
    };
    let step = list.names.len().div_ceil(SAMPLED).max(1);
    let sampled: Vec<_> = list.names.iter().step_by(step).map(|name| &**name).collect();
    let folder = PictureFolder::choose(surroundings, &sampled);

    let find = |name: &Cow<str>| {
        let path = folder.path(name);
        let probe =
            if is_wanted && folder.sought.is_none() { Probe::of(&path) } else { Probe::Skipped };
        if probe.is_missing()
            && let Some(namesake) = folder.search(name)
        {
            return Found { path: namesake.into(), probe: Probe::of(namesake), is_literal: false };
        }
        Found { path, probe, is_literal: folder.is_literal() }
    };
    FoundList { pictures: list.names.par_iter().map(find).collect(), sought: folder.sought }
}
