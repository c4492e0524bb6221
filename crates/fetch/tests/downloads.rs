//! Downloads from servers on this machine, which answer well or badly.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use gridsight_fetch::{Download, Error, Hub, download};
use gridsight_testing::{Server, reply};

/// The SHA-256 of "abc", from FIPS 180-2.
const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn whole() -> Vec<u8> {
    reply("200 OK", b"abc")
}

fn cut_after_ab() -> Vec<u8> {
    whole().strip_suffix(b"c").unwrap().into()
}

fn only_c() -> Vec<u8> {
    reply("206 Partial Content\r\nContent-Range: bytes 2-2/3", b"c")
}

fn not_found() -> Vec<u8> {
    reply("404 Not Found", b"")
}

fn redirect(location: &str) -> Vec<u8> {
    reply(&format!("302 Found\r\nLocation: {location}"), b"")
}

struct Destination {
    folder: tempfile::TempDir,
    path: PathBuf,
}

impl Destination {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("file"), folder }
    }

    fn get(&self, server: &Server, sha256: Option<&str>) -> Result<(), Error> {
        download(&server.address, &self.path, sha256, |_| {})
    }

    #[track_caller]
    fn holds_only(&self, contents: &str) {
        assert_eq!(fs::read_to_string(&self.path).unwrap(), contents);
        assert_eq!(fs::read_dir(self.folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_download_follows_redirects_and_reports_progress() {
    let server = Server::new([redirect("/new/a"), redirect("b?from=http://c"), whole()]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("deep/file");
    let mut last = None;
    let progress = |now: gridsight_fetch::Progress| last = Some((now.received, now.total));
    download(&format!("{}/old", server.address), &path, Some(ABC), progress).unwrap();
    assert_eq!(fs::read(path).unwrap(), b"abc");
    assert_eq!(last, Some((3, Some(3))));
    assert_eq!(server.paths(), ["/old", "/new/a", "/new/b?from=http://c"]);
}

#[test]
fn a_bad_reply_is_named_and_leaves_the_earlier_file() {
    let cut_chunk = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n".to_vec();
    for (replies, sha256, words) in [
        (vec![cut_after_ab(), not_found()], None, "status 404"),
        (vec![cut_chunk, not_found()], None, "status 404"),
        (vec![b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nab".into()], Some(ABC), "corrupt"),
        (vec![reply("200 OK", b"abd")], Some(ABC), "corrupt"),
        (vec![reply("503 Busy\r\nRetry-After: 0", b""); 7], None, "status 503"),
        (vec![reply("429 Slow\r\nRetry-After: 9000", b"")], None, "try again in 9000 s"),
        (vec![redirect("/"); 11], None, "too many redirects"),
        (vec![b"HTTP/1.1 nonsense\r\n\r\n".into()], None, "cannot download"),
    ] {
        let server = Server::new(replies);
        let to = Destination::new();
        fs::write(&to.path, "earlier").unwrap();
        let message = to.get(&server, sha256).unwrap_err().to_string();
        assert!(message.contains(words) && message.contains(&server.address), "{message}");
        to.holds_only("earlier");
    }
}

#[test]
fn a_cut_download_goes_on_from_where_it_stopped() {
    let server = Server::new([cut_after_ab(), only_c()]);
    let to = Destination::new();
    to.get(&server, Some(ABC)).unwrap();
    to.holds_only("abc");
    assert_eq!(server.headers("range"), ["", "bytes=2-"]);
}

#[test]
fn a_later_run_goes_on_too_and_starts_over_if_it_must() {
    let wrong_end = reply("206 Partial Content\r\nContent-Range: bytes 2-2/3", b"x");
    let wrong_range = reply("206 Partial Content\r\nContent-Range: bytes 1-2/3", b"bc");
    for (replies, ranges) in [
        (vec![only_c()], &["bytes=2-"][..]),
        (vec![whole()], &["bytes=2-"]),
        (vec![wrong_end, whole()], &["bytes=2-", ""]),
        (vec![wrong_range, whole()], &["bytes=2-", ""]),
        (vec![reply("416 Range Not Satisfiable", b""), whole()], &["bytes=2-", ""]),
    ] {
        let to = Destination::new();
        to.get(&Server::new([cut_after_ab(), not_found()]), Some(ABC)).unwrap_err();
        assert!(!to.path.exists());
        let server = Server::new(replies);
        to.get(&server, Some(ABC)).unwrap();
        to.holds_only("abc");
        assert_eq!(server.headers("range"), ranges);
    }
}

#[test]
fn without_a_digest_pieces_are_never_joined() {
    let server = Server::new([cut_after_ab(), reply("200 OK", b"new")]);
    let to = Destination::new();
    to.get(&server, None).unwrap();
    to.holds_only("new");
    assert_eq!(server.headers("range"), ["", ""]);
}

#[test]
fn a_busy_server_is_given_the_time_that_it_asks_for() {
    let server = Server::new([reply("429 Too Many Requests\r\nRetry-After: 1", b""), whole()]);
    let to = Destination::new();
    let mut waits = Vec::new();
    download(&server.address, &to.path, Some(ABC), |now| waits.extend(now.retry_in)).unwrap();
    to.holds_only("abc");
    assert_eq!(waits, [Duration::from_secs(1)]);
}

#[test]
fn each_address_is_tried_in_turn() {
    let page = || reply("200 OK", b"<html>");
    let server = Server::new([page(), not_found(), page(), whole()]);
    let url = |name| format!("{}/{name}", server.address);
    let file = Download::new(&url("old"), Some(ABC)).or_from([url("new")]);
    let to = Destination::new();
    let message = file.save(&to.path, |_| {}).unwrap_err().to_string();
    assert!(message.contains("old is corrupt") && message.contains("new: the server"), "{message}");
    file.save(&to.path, |_| {}).unwrap();
    to.holds_only("abc");
}

#[test]
fn downloads_at_the_same_time_ask_once() {
    let server = Server::new([whole()]);
    let to = Destination::new();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| to.get(&server, Some(ABC)).unwrap());
        }
    });
    to.holds_only("abc");
}

#[test]
fn the_hub_is_asked_only_for_what_the_cache_lacks() {
    let server = Server::new([whole(), whole()]);
    let cache = tempfile::tempdir().unwrap();
    let online = Hub::new(&server.address, cache.path());
    let mut offline = online.clone();
    offline.offline = true;
    let get = |hub: &Hub| hub.file("owner/name", "weights.bin", Some(ABC), |_| {});

    assert!(matches!(get(&offline), Err(Error::Offline { .. })));
    let path = get(&online).unwrap();
    assert_eq!(get(&online).unwrap(), path);
    assert_eq!(get(&offline).unwrap(), path);

    fs::write(&path, "damaged").unwrap();
    assert!(matches!(get(&offline), Err(Error::Offline { .. })));
    assert_eq!(fs::read(get(&online).unwrap()).unwrap(), b"abc");
    assert_eq!(server.paths(), ["/owner/name/resolve/main/weights.bin"; 2]);

    let theirs = cache.path().join("models--owner--name/blobs").join(ABC);
    gridsight_files::write(&theirs, "abc").unwrap();
    fs::remove_file(path).unwrap();
    offline.their_cache = Some(cache.path().into());
    assert_eq!(get(&offline).unwrap(), theirs);
}

#[test]
fn a_revision_is_asked_for_first_and_the_main_branch_after() {
    let server = Server::new([not_found(), whole()]);
    let cache = tempfile::tempdir().unwrap();
    Hub::new(&server.address, cache.path()).file("a/b@1234", "c", Some(ABC), |_| {}).unwrap();
    assert_eq!(server.paths(), ["/a/b/resolve/1234/c", "/a/b/resolve/main/c"]);
}

#[test]
fn a_token_goes_to_the_hub_alone_and_an_expired_one_is_dropped() {
    let storage = Server::new([whole()]);
    let expired = reply("401 Unauthorized", b"");
    let site = Server::new([redirect("/moved"), redirect(&storage.address), expired, whole()]);
    let cache = tempfile::tempdir().unwrap();
    let mut hub = Hub::new(&site.address, cache.path());
    hub.token = Some("made-up".into());
    hub.file("a/b", "one", Some(ABC), |_| {}).unwrap();
    hub.file("a/b", "two", Some(ABC), |_| {}).unwrap();
    let sent = "Bearer made-up";
    assert_eq!(site.headers("authorization"), [sent, sent, sent, ""]);
    assert_eq!(storage.headers("authorization"), [""]);
}

#[test]
fn hub_names_stay_inside_the_cache() {
    let cache = tempfile::tempdir().unwrap();
    let mut hub = Hub::new("", cache.path());
    hub.offline = true;
    for (repo, file) in
        [("../up", "file"), ("/root", "file"), ("a/b", "../c"), ("a/b", "c?d"), ("a/b@..", "c")]
    {
        assert!(matches!(hub.file(repo, file, None, |_| {}), Err(Error::BadName { .. })));
    }
}
