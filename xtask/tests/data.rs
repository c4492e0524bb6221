//! `cargo xtask data` against a mirror on this machine, which answers well or badly.

use std::fs;
use std::io::{Cursor, Write};
use std::process::Command;

use gridsight_fetch::Sha256;
use gridsight_testing::Server;
use tempfile::TempDir;
use zip::write::SimpleFileOptions;

fn sha256(bytes: &[u8]) -> String {
    let mut digest = Sha256::default();
    digest.update(bytes);
    digest.finish()
}

fn zip_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for &(name, contents) in files {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn tar_of(name: &str, kind: tar::EntryType, contents: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    let mut tar = tar::Builder::new(Vec::new());
    header.set_entry_type(kind);
    header.set_size(contents.len() as u64);
    tar.append_data(&mut header, name, contents).unwrap();
    tar.into_inner().unwrap()
}

fn reply(body: &[u8]) -> Vec<u8> {
    gridsight_testing::reply("200 OK", body)
}

/// A folder with a catalog whose one entry, `set`, has these files.
struct Trial(TempDir);

impl Trial {
    fn new(files: &[String]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let head =
            "[set]\nabout = 'A set'\nsource = 's'\nlicence = 'MIT'\ndigests = 'd'\ntried = true";
        let catalog = format!("{head}\nfiles = [{}]\n", files.join(", "));
        fs::write(folder.path().join("catalog.toml"), catalog).unwrap();
        Self(folder)
    }

    fn task(&self, mirror: &str) -> Command {
        let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
        xtask.current_dir(self.0.path()).env_clear();
        xtask.args(["data", "set", "--catalog=catalog.toml", "--into=data", "--mirror", mirror]);
        xtask
    }

    /// Runs the task against a mirror that expects these paths in turn, and gives these replies.
    fn download(&self, replies: &[(&'static str, Vec<u8>)]) -> Result<(), String> {
        let server = Server::new(replies.iter().map(|(_, reply)| reply.clone()));
        let output = self.task(&server.address).output().unwrap();
        let paths: Vec<_> =
            replies.iter().map(|(name, _)| format!("/home.invalid/{name}")).collect();
        assert_eq!(server.paths(), paths);
        assert_eq!(output.status.success(), self.0.path().join("data/set").exists());
        let errors = String::from_utf8(output.stderr).unwrap();
        if output.status.success() { Ok(()) } else { Err(errors) }
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }
}

fn file(name: &str, body: &[u8], more: &str) -> String {
    format!("{{ url = 'https://home.invalid/{name}', sha256 = '{}'{more} }}", sha256(body))
}

/// An archive that is checked only by its contents, which should be `a/one` holding "1".
fn repacked(name: &str) -> String {
    let contents = sha256(format!("{}  a/one\n", sha256(b"1")).as_bytes());
    let unpack = format!("{{ folder = 'top', keep = ['a'], sha256 = '{contents}' }}");
    format!("{{ url = 'https://home.invalid/{name}', unpack = {unpack} }}")
}

#[test]
fn files_and_archives_land_in_one_folder_with_their_credits() {
    let zip = zip_of(&[("top/a/one", b"1"), ("top/a/.hidden", b""), ("top/b", b""), ("c", b"")]);
    let tar = tar_of("kit/two", tar::EntryType::Regular, b"2");
    let unpacked = file("y.tar", &tar, ", unpack = { folder = 'kit' }");
    let trial = Trial::new(&[repacked("x.zip"), unpacked, file("z.bin", b"3", "")]);
    trial
        .download(&[("x.zip", reply(&zip)), ("y.tar", reply(&tar)), ("z.bin", reply(b"3"))])
        .unwrap();
    assert_eq!(trial.names_in("data"), ["set"]);
    assert_eq!(trial.names_in("data/set"), ["SOURCE.txt", "a", "two", "z.bin"]);
    assert_eq!(trial.names_in("data/set/a"), ["one"]);

    let edited = trial.0.path().join("data/set/two");
    assert_eq!(fs::read(&edited).unwrap(), b"2");
    fs::write(&edited, "mine").unwrap();
    trial.download(&[]).unwrap();
    assert_eq!(fs::read(&edited).unwrap(), b"mine");
}

#[test]
fn after_a_bad_reply_only_what_is_missing_is_fetched() {
    let trial = Trial::new(&[file("first", b"111", ""), file("second", b"234", "")]);
    let error = trial.download(&[("first", reply(b"111")), ("second", reply(b"999"))]).unwrap_err();
    assert!(error.contains("second is corrupt"), "{error}");
    let cut = reply(b"234").strip_suffix(b"4").unwrap().to_vec();
    let gone = gridsight_testing::reply("404 Not Found", b"");
    trial.download(&[("second", cut), ("second", gone)]).unwrap_err();
    let rest = gridsight_testing::reply("206 Partial Content\r\nContent-Range: bytes 2-2/3", b"4");
    trial.download(&[("second", rest)]).unwrap();
    assert_eq!(trial.names_in("data"), ["set"]);
}

#[test]
fn a_file_that_has_moved_comes_from_its_other_address() {
    let trial = Trial::new(&[file("old", b"1", ", other_urls = ['https://home.invalid/new']")]);
    trial.download(&[("old", reply(b"<html>")), ("new", reply(b"1"))]).unwrap();
}

#[test]
fn the_http_proxy_is_used_though_all_proxy_names_a_socks_one() {
    let trial = Trial::new(&[file("one", b"1", "")]);
    let origin = Server::new([reply(b"not through the proxy")]);
    let proxy = Server::new([reply(b"1")]);
    let mut task = trial.task(&origin.address);
    task.env("http_proxy", &proxy.address)
        .env("all_proxy", origin.address.replace("http", "socks5"));
    gridsight_testing::output_of(&mut task);
    assert_eq!(proxy.paths(), [format!("{}/home.invalid/one", origin.address)]);
}

#[test]
fn a_machine_without_certificates_is_told_so() {
    let trial = Trial::new(&[file("one", b"1", "")]);
    let server = Server::new([reply(b"1")]);
    let mut task = trial.task(&server.address.replace("http", "https"));
    let output = task.env("SSL_CERT_FILE", "absent.pem").output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.contains("absent.pem") && message.contains("ca-certificates"), "{message}");
}

#[test]
fn a_bad_archive_is_refused_and_nothing_of_it_is_kept() {
    for (name, archive, words) in [
        ("x.zip", zip_of(&[("top/a/one", b"2")]), "the SHA-256 of its contents"),
        ("x.zip", zip_of(&[("top/a/../../../escaped", b"")]), "leads out of the folder"),
        ("x.zip", zip_of(&[("top/a/one", &vec![0; 1 << 18])]), "times its own size"),
        ("x.zip", zip_of(&[("other/a/one", b"1")]), "no files under `top`"),
        ("x.zip", b"<html>Sign in</html>".to_vec(), "cannot unpack"),
        ("x.tar", tar_of("top/a/one", tar::EntryType::Symlink, b""), "is a link"),
    ] {
        let trial = Trial::new(&[repacked(name)]);
        let error = trial.download(&[(name, reply(&archive))]).unwrap_err();
        assert!(error.contains(words), "{error}");
        assert_eq!(trial.names_in("data"), [".set.downloads"]);
    }
}

#[test]
fn the_projects_catalog_is_listed() {
    let output = Command::new(env!("CARGO_BIN_EXE_xtask")).arg("data").output().unwrap();
    let listing = String::from_utf8(output.stdout).unwrap();
    for name in ["bccd", "yolo-fastest", "voc2007", "voc2012", "coco2017", "yolov3"] {
        assert!(listing.lines().any(|line| line.starts_with(name)), "{name} is not in {listing}");
    }
}
