//! `detect` between other programs.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::workplace::{Outcome, Workplace, wait_until};

#[cfg(unix)]
#[test]
fn every_line_of_a_list_is_answered_before_the_next_comes() {
    let place = Workplace::new();
    place.picture("a.png", 64, 1);
    fs::write(place.path("corrupt.jpg"), "<html>").unwrap();
    place.tool("mkfifo", "pipe.jpg pipe.mp4");
    let mut child = place.spawn("- --format jsonl");
    let mut ask = child.stdin.take().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let (sender, answers) = channel();
    thread::spawn(move || lines.map(Result::unwrap).try_for_each(|line| sender.send(line)));

    for (line, image, error) in [
        (&b"\n"[..], "", Some("empty")),
        (b"a.png\r\n", "a.png", None),
        (b"missing.jpg\n", "missing.jpg", Some("cannot read missing.jpg")),
        (b"corrupt.jpg\n", "corrupt.jpg", Some("not a JPEG")),
        (b"caf\xe9.jpg\n", "caf\u{fffd}.jpg", Some("cannot read")),
        (b"pipe.jpg\n", "pipe.jpg", Some("a pipe")),
        (b"pipe.mp4\n", "pipe.mp4", Some("a pipe")),
        (b"a.png\n", "a.png", None),
    ] {
        ask.write_all(line).unwrap();
        let answer = answers.recv_timeout(Duration::from_secs(120)).unwrap();
        let answer: Value = serde_json::from_str(&answer).unwrap();
        assert_eq!(answer["image"], image);
        match error {
            Some(error) => assert!(answer["error"].as_str().unwrap().contains(error), "{answer}"),
            None => assert_eq!(answer["detections"][0]["class"], "red"),
        }
    }
    drop(ask);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("5 of 7 inputs failed"));
}

#[cfg(unix)]
#[test]
fn blank_lines_in_a_file_are_passed_over_and_text_answers_failures_too() {
    let place = Workplace::new();
    place.picture("a.png", 64, 1);
    fs::write(place.path("list"), "\na.png\n\nb.png\n").unwrap();
    let mut command = place.command("detect model.safetensors - --score 1");
    let outcome = Outcome::of(command.stdin(fs::File::open(place.path("list")).unwrap()));
    assert_eq!(outcome.out, "a.png (64x64): 0 objects\nb.png: failed\n");
}

#[test]
fn a_closed_pipe_ends_a_run_that_only_prints_though_its_list_stays_open() {
    let place = Workplace::new();
    place.picture("a.png", 64, 1);
    let mut child = place.spawn("- --format jsonl");
    drop(child.stdout.take());
    child.stdin.as_ref().unwrap().write_all(b"a.png\n").unwrap();
    wait_until(|| child.try_wait().unwrap().is_some());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

#[test]
fn a_closed_pipe_does_not_stop_the_drawings() {
    let place = Workplace::new();
    for number in 0..20 {
        place.picture(&format!("in/{number}.png"), 64, 1);
    }
    let mut child = place.spawn("in --draw out");
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
    assert_eq!(fs::read_dir(place.path("out")).unwrap().count(), 20);
}
