//! Downloads from a server on this machine, which answers well or badly.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};

use gridsight_fetch::{Error, Hub, Progress, download};

/// The SHA-256 of "abc", from FIPS 180-2.
const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const WHOLE: &str = "200 OK\r\nContent-Length: 3\r\n\r\nabc";

/// Gives each reply to one request. Returns the address, and a thread that lists the paths asked.
fn serve(replies: &[&'static str]) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let replies = replies.to_vec();
    let answer = move |reply: &str| {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(format!("HTTP/1.1 {reply}").as_bytes()).unwrap();
        request[0].split(' ').nth(1).unwrap().to_owned()
    };
    (address, thread::spawn(move || replies.into_iter().map(answer).collect()))
}

#[test]
fn a_download_follows_redirects_and_reports_progress() {
    let moved = "302 Found\r\nLocation: /new\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
    let (address, server) = serve(&[moved, WHOLE]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("deep/file");
    let mut last = None;
    download(&format!("{address}/old"), &path, Some(ABC), |now| last = Some(now)).unwrap();
    assert_eq!(fs::read(path).unwrap(), b"abc");
    assert_eq!(last, Some(Progress { received: 3, total: Some(3) }));
    assert_eq!(server.join().unwrap(), ["/old", "/new"]);
}

#[test]
fn a_bad_reply_is_named_and_leaves_the_earlier_file() {
    for (reply, sha256, words) in [
        ("200 OK\r\nContent-Length: 3\r\n\r\nab", None, "cut off after 2 bytes"),
        ("200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n", None, "cut off"),
        ("200 OK\r\nConnection: close\r\n\r\nab", Some(ABC), "corrupt"),
        ("200 OK\r\nContent-Length: 3\r\n\r\nabd", Some(ABC), "corrupt"),
        ("404 Not Found\r\nContent-Length: 0\r\n\r\n", None, "status 404"),
        ("nonsense\r\n\r\n", None, "cannot download"),
    ] {
        let (address, _server) = serve(&[reply]);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "earlier").unwrap();
        let message = download(&address, &path, sha256, |_| {}).unwrap_err().to_string();
        assert!(message.contains(words) && message.contains(&address), "{message}");
        assert_eq!(fs::read(&path).unwrap(), b"earlier");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn the_hub_is_asked_only_for_what_the_cache_lacks() {
    let (endpoint, server) = serve(&[WHOLE, WHOLE]);
    let cache = tempfile::tempdir().unwrap();
    let online = Hub { endpoint, cache: cache.path().into(), offline: false };
    let offline = Hub { offline: true, ..online.clone() };
    let get = |hub: &Hub| hub.file("owner/name", "weights.bin", Some(ABC), |_| {});

    assert!(matches!(get(&offline), Err(Error::Offline { .. })));
    let path = get(&online).unwrap();
    assert_eq!(get(&online).unwrap(), path);
    assert_eq!(get(&offline).unwrap(), path);

    fs::write(&path, "damaged").unwrap();
    assert!(matches!(get(&offline), Err(Error::Offline { .. })));
    assert_eq!(fs::read(get(&online).unwrap()).unwrap(), b"abc");
    assert_eq!(server.join().unwrap(), ["/owner/name/resolve/main/weights.bin"; 2]);
}

#[test]
fn hub_names_stay_inside_the_cache() {
    let cache = tempfile::tempdir().unwrap();
    let hub = Hub { endpoint: String::new(), cache: cache.path().into(), offline: true };
    for (repo, file) in [("../up", "file"), ("/root", "file"), ("a/b", "../c"), ("a/b", "c?d")] {
        assert!(matches!(hub.file(repo, file, None, |_| {}), Err(Error::BadName { .. })));
    }
}
