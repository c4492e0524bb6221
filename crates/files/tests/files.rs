//! Reads, writes and drafts among links, pipes and leftovers.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use gridsight_files::{Draft, Durability, Error, Protected, open, read_text, write, write_with};

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        write(&self.path(name), contents).unwrap();
        self.path(name)
    }

    fn link(&self, name: &str, target: &str) -> PathBuf {
        symlink(target, self.path(name)).unwrap();
        self.path(name)
    }
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_failed_write_leaves_the_earlier_file_and_no_draft() {
    let folder = Folder::new();
    let path = folder.file("model", "good");
    let error = write_with(&path, Durability::Synced, |file| {
        file.write_all(b"half")?;
        Err(io::ErrorKind::StorageFull.into())
    });
    assert!(error.unwrap_err().to_string().contains("model"));
    assert_eq!(fs::read(&path).unwrap(), b"good");
    assert_eq!(names(folder.0.path()), ["model"]);
}

#[test]
fn a_write_goes_through_links_and_leaves_them() {
    let folder = Folder::new();
    let real = folder.file("pages/real", "old");
    folder.link("pages/near", "real");
    let far = folder.link("far", "pages/near");
    write(&far, "new").unwrap();
    assert!(far.is_symlink());
    assert_eq!(fs::read(real).unwrap(), b"new");

    write(&folder.link("dangling", "pages/later"), "made").unwrap();
    assert_eq!(fs::read(folder.path("pages/later")).unwrap(), b"made");
    assert!(write(&folder.link("circle", "circle"), "never").is_err());
}

#[test]
fn a_device_is_not_replaced() {
    let folder = Folder::new();
    let link = folder.link("null", "/dev/null");
    write(&link, "page").unwrap();
    assert!(Draft::file(&link).is_err());
    assert!(link.is_symlink());
}

#[test]
fn permissions_are_kept_and_a_read_only_file_stays() {
    let folder = Folder::new();
    let path = folder.file("private", "old");
    fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    write(&path, "new").unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    fs::set_permissions(&path, Permissions::from_mode(0o400)).unwrap();
    assert!(write(&path, "newer").unwrap_err().to_string().contains("read-only"));
    assert_eq!(fs::read(&path).unwrap(), b"new");
}

#[test]
fn text_follows_its_byte_order_mark_and_is_never_guessed() {
    let folder = Folder::new();
    let path = folder.file("names", b"\xff\xfec\0\xe9\0");
    assert_eq!(read_text(&path, 6).unwrap(), "cé");
    assert!(matches!(read_text(&path, 5), Err(Error::TooLarge { .. })));
    assert_eq!(read_text(&folder.file("names", b"\xfe\xff\0c\0\xe9"), 6).unwrap(), "cé");
    // Latin-1, half of a UTF-16 unit, and half of a surrogate pair.
    for bytes in [&b"c\xe9"[..], b"\xff\xfec", b"\xff\xfe\0\xd8"] {
        assert!(matches!(read_text(&folder.file("names", bytes), 6), Err(Error::NotText { .. })));
    }
}

#[test]
fn a_named_pipe_is_refused_and_a_shells_pipe_is_read() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let folder = Folder::new();
    let pipe = folder.path("a.jpg");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    assert!(read_text(&pipe, 9).unwrap_err().to_string().contains("not a regular file"));
    assert!(open(&folder.link("b.jpg", "a.jpg")).is_err());

    let (reader, mut writer) = io::pipe().unwrap();
    writer.write_all(b"cat").unwrap();
    drop(writer);
    let path = PathBuf::from(format!("/dev/fd/{}", reader.as_raw_fd()));
    assert_eq!(read_text(&path, 9).unwrap(), "cat");
}

#[test]
fn a_draft_folder_becomes_a_new_or_empty_folder_and_no_other() {
    let folder = Folder::new();
    fs::create_dir(folder.path("empty")).unwrap();
    for name in ["new/", "empty"] {
        let out = folder.path(name);
        drop(Draft::folder(&out).unwrap());
        let draft = Draft::folder(&out).unwrap();
        write(&draft.path().join("labels/a.txt"), "").unwrap();
        draft.finish().unwrap();
        assert_eq!(names(&out), ["labels"]);
        assert!(Draft::folder(&out).unwrap_err().to_string().contains("not a new or empty folder"));
    }
    assert_eq!(names(folder.0.path()), ["empty", "new"]);
}

#[test]
fn abandoned_drafts_are_removed_and_live_ones_stay() {
    let folder = Folder::new();
    let out = folder.path("out");
    folder.file("out/.gridsight-draft-1/half.txt", "");
    Draft::folder(&out).unwrap().finish().unwrap();
    assert_eq!(names(&out), [""; 0]);

    let live = Draft::file(&out.join("a.mp4")).unwrap();
    folder.file("out/.gridsight-draft-2", "half");
    Draft::file(&out.join("b.mp4")).unwrap().finish().unwrap();
    live.finish().unwrap();
    assert_eq!(names(&out), ["a.mp4", "b.mp4"]);
}

#[test]
fn an_input_is_known_under_any_name() {
    let folder = Folder::new();
    let model = folder.file("model", "");
    folder.file("data/labels/a.txt", "");
    folder.file("photo", "");
    fs::hard_link(&model, folder.path("twin")).unwrap();
    folder.link("to-model", "model");
    folder.link("to-label", "data/labels/a.txt");
    folder.link("data/to-photo", "../photo");
    let inputs = Protected::new([model, folder.path("data"), folder.path("missing")]);
    for name in ["model", "data/../model", "twin", "to-model", "to-label", "data/to-photo"] {
        assert!(matches!(inputs.check(&folder.path(name)), Err(Error::IsInput { .. })), "{name}");
    }
    assert!(inputs.check(&folder.file("earlier-output", "")).is_ok());
    assert!(inputs.check(&folder.path("data/new")).is_ok());
}
