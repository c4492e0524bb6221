//! Keeping a picture from standing in for a missing one of the same name.
//!
//! Names in label files are followed loosely, since datasets move. So `cam2/a.jpg`, if it is
//! missing, may lead to `cam1/a.jpg`, whose boxes are quite different.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::tree::{folder_of, name_of};
use super::words::is_structural;

/// A name in a label file or list, and the picture that it led to.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub(crate) written: &'a str,
    pub(crate) found: &'a Path,
    /// Whether the whole name led there, so that there is no doubt.
    pub(crate) is_literal: bool,
}

impl Claim<'_> {
    /// The name and then its folders, innermost first.
    fn parts(&self) -> impl Iterator<Item = &str> {
        self.written.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | "." | ".."))
    }

    fn folder(&self) -> Option<&str> {
        self.parts().nth(1)
    }

    /// Greater for a name that describes the picture better.
    fn strength(&self) -> (bool, usize, bool, bool) {
        let folders = self.parts().skip(1).zip(folder_of(self.found).iter().rev());
        let agreeing = folders.take_while(|(ours, theirs)| theirs.eq_ignore_ascii_case(ours));
        let agreeing = agreeing.count();
        let has_same_name = self.parts().next() == Some(&name_of(self.found));
        let all_folders_agree = agreeing + 1 == self.parts().count();
        (self.is_literal, agreeing, has_same_name, all_folders_agree)
    }
}

/// The keys of the claims that led to some other name's picture. `bases` are the dataset's own
/// folders, which may have been called anything when the names were written.
pub(crate) fn false_claims<'a, K: Copy>(
    claims: impl Iterator<Item = (K, Claim<'a>)> + Clone,
    bases: &[&Path],
) -> Vec<K> {
    if claims.clone().all(|(_, claim)| claim.is_literal) {
        return Vec::new();
    }
    let claims: Vec<_> = claims.collect();
    let named_folders: HashSet<_> = claims.iter().filter_map(|(_, claim)| claim.folder()).collect();
    let found_folders: HashSet<_> =
        claims.iter().map(|(_, claim)| name_of(folder_of(claim.found))).collect();
    let is_in_other_folder = |claim: &Claim| {
        let Some(written) = claim.folder() else { return false };
        let folder = folder_of(claim.found);
        let name = name_of(folder);
        let is_generic = |name: &str| is_structural(name) || name == "data";
        // A folder that is gone may have been renamed to one that no name has, or been emptied
        // into the dataset's own.
        let may_be_renamed = !found_folders.contains(written)
            && (bases.contains(&folder)
                || (bases.contains(&folder_of(folder)) && !named_folders.contains(&*name)));
        !(name.eq_ignore_ascii_case(written)
            || is_generic(written)
            || is_generic(&name)
            || may_be_renamed)
    };
    let (misplaced, rest): (Vec<_>, Vec<_>) = claims
        .iter()
        .copied()
        .partition(|(_, claim)| !claim.is_literal && is_in_other_folder(claim));
    misplaced.into_iter().map(|(key, _)| key).chain(weaker_claims(&rest)).collect()
}

/// The keys of the claims whose picture another name describes as well or better.
pub(crate) fn weaker_claims<K: Copy>(claims: &[(K, Claim)]) -> Vec<K> {
    let mut by_picture: HashMap<_, Vec<_>> = HashMap::default();
    for entry in claims {
        by_picture.entry(entry.1.found.as_os_str()).or_default().push(entry);
    }
    let mut losers = Vec::new();
    for rivals in by_picture.into_values().filter(|rivals| rivals.len() > 1) {
        let Some((_, best)) = rivals.iter().max_by_key(|(_, claim)| claim.strength()) else {
            continue;
        };
        let differs = |claim: &Claim| claim.parts().ne(best.parts());
        let is_tied = rivals.iter().any(|(_, it)| differs(it) && it.strength() == best.strength());
        let lost = rivals.iter().filter(|(_, it)| !it.is_literal && (is_tied || differs(it)));
        losers.extend(lost.map(|(key, _)| *key));
    }
    losers
}
