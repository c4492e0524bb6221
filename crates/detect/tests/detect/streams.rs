//! Streams, on a backend that takes one picture at a time and on one that batches.

use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use gridsight_detect::{Detections, Detector, Error};
use gridsight_geometry::{Rect, ResizeMode};
use gridsight_image::Picture;

use crate::blobs::{Blobs, RED, spec};
use crate::{INPUT, scene};

/// Runs `test` with each batch size and count of threads, and fails if it hangs.
fn on_every_backend(test: fn(Detector)) {
    for (batch, threads) in [(1, 1), (1, 3), (16, 1), (16, 3)] {
        let detector = Detector::new(&spec(INPUT, ResizeMode::Stretch), Box::new(Blobs { batch }));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let (done, outcome) = channel();
        thread::spawn(move || {
            pool.install(|| test(detector));
            done.send(())
        });
        let outcome = outcome.recv_timeout(Duration::from_secs(120));
        assert!(outcome.is_ok(), "a batch of {batch} on {threads} threads");
    }
}

#[test]
fn a_stream_keeps_its_order_and_goes_on_past_a_bad_picture() {
    let files: Vec<_> = (0..40u8)
        .map(|x| scene(INPUT, &[(Rect::new(x.into(), 9.0, 60.0, 30.0), RED)]).to_png().unwrap())
        .collect();
    for batch in [1, 6] {
        let detector = Detector::new(&spec(INPUT, ResizeMode::Stretch), Box::new(Blobs { batch }));
        let items = files
            .iter()
            .enumerate()
            .map(|(x, png)| (x, if x == 7 { &png[..50] } else { &png[..] }));
        let mut lefts = Vec::new();
        let each = |_, found: Result<Detections, Error>| {
            lefts.push(found.ok().map(|found| found[0].rect.x1.round() as usize));
            Ok::<(), ()>(())
        };
        detector.stream(items, |(_, png)| (*png).into(), each).unwrap();
        assert_eq!(lefts, (0..40).map(|x| (x != 7).then_some(x)).collect::<Vec<_>>());
    }
}

#[test]
fn each_item_is_answered_before_the_next_comes() {
    on_every_backend(|detector| {
        let (ask, requests) = channel::<Picture>();
        ask.send(scene(INPUT, &[])).unwrap();
        let mut ask = Some(ask);
        let mut answers = 0;
        let ask_again = |picture, _| {
            answers += 1;
            ask.take_if(|_| answers == 3);
            ask.as_ref().map_or(Ok(()), |ask| ask.send(picture))
        };
        detector.stream(requests, |picture| picture.into(), ask_again).unwrap();
        assert_eq!(answers, 3);
    });
}

#[test]
fn a_live_stream_stops_while_its_source_is_idle() {
    on_every_backend(|detector| {
        let (ask, requests) = channel::<Picture>();
        ask.send(scene(INPUT, &[])).unwrap();
        let stop = |found: Result<Detections, Error>| Err(found.unwrap().size);
        let stopped = detector.stream_live(requests, |it| it.into(), |_, found| found, stop);
        assert_eq!(stopped, Err(INPUT));
    });
}

#[test]
fn a_source_of_unknown_length_loses_nothing() {
    on_every_backend(|detector| {
        let items = (0..50).filter(|number| number % 7 > 0).map(|it| (it, scene(INPUT, &[])));
        let mut seen = Vec::new();
        let each = |(number, _), found: Result<_, Error>| found.map(|_| seen.push(number));
        detector.stream(items.clone(), |(_, picture)| picture.into(), each).unwrap();
        assert!(seen.into_iter().eq(items.map(|(number, _)| number)));
    });
}
