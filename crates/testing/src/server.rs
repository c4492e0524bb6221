//! A scripted HTTP server on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

/// Gives each of its replies to one request, and then stops listening.
pub struct Server {
    /// Such as `http://127.0.0.1:40000`.
    pub address: String,
    /// The lines of each request's head.
    requests: Arc<Mutex<Vec<Vec<String>>>>,
}

/// A whole reply. `status` is like `200 OK`, and more lines of the head may follow it.
pub fn reply(status: &str, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

impl Server {
    /// Starts to listen. Each reply is sent as it is, and its connection is then closed.
    pub fn new(replies: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let replies = Vec::from_iter(replies);
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&requests);
        thread::spawn(move || {
            for reply in replies {
                let (mut stream, _) = listener.accept().unwrap();
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let head = lines.take_while(|line| !line.is_empty()).collect();
                log.lock().unwrap().push(head);
                stream.write_all(&reply).unwrap();
            }
        });
        Self { address, requests }
    }

    /// What each request so far asked for.
    pub fn paths(&self) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        requests.iter().map(|head| head[0].split(' ').nth(1).unwrap().into()).collect()
    }

    /// The header `name` of each request so far; empty where there was none.
    pub fn headers(&self, name: &str) -> Vec<String> {
        let value = |head: &Vec<String>| {
            let mut headers = head.iter().filter_map(|line| line.split_once(": "));
            headers
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map_or("", |(_, value)| value)
                .into()
        };
        self.requests.lock().unwrap().iter().map(value).collect()
    }
}
