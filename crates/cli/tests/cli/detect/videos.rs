//! Videos. `gridsight-video` tests their kinds; these are about the command.

use std::fs;

use gridsight::Rect;
use gridsight_testing::lacks_ffmpeg;

use super::workplace::{Workplace, rect_of};

#[test]
fn a_video_gives_numbered_and_timed_frames_and_a_drawn_copy() {
    if lacks_ffmpeg() {
        return;
    }
    let place = Workplace::new();
    (0..4).for_each(|col| place.picture(&format!("{col}.png"), 256, col));
    let make = "-v error -framerate 8 -i %d.png -vf setpts=N*N/8/TB -fps_mode passthrough -pix_fmt yuv420p made.mkv";
    place.tool("ffmpeg", make);
    // The name looks like both an option and a protocol.
    fs::rename(place.path("made.mkv"), place.path("-pipe:0.mkv")).unwrap();
    for flags in ["", "--draw out "] {
        let lines =
            place.detect(&format!("--format jsonl {flags}-- -pipe:0.mkv")).succeeds().lines();
        assert_eq!(lines.len(), 4);
        for (frame, line) in (0u8..).zip(&lines) {
            let time = f64::from(frame * frame) / 8.0;
            let left = f32::from(frame) * 64.0;
            assert_eq!(
                (&line["frame"], &line["time"], &line["width"]),
                (&frame.into(), &time.into(), &256.into())
            );
            assert_eq!(rect_of(&line["detections"][0]), Rect::new(left, 0.0, left + 64.0, 64.0));
        }
    }
    let copy = place.detect("out --format jsonl").succeeds().lines();
    let times: Vec<_> = copy.iter().map(|line| line["time"].as_f64().unwrap()).collect();
    assert_eq!(times, [0.0, 0.125, 0.5, 1.125]);
    place.detect("--draw out -- -pipe:0.mkv").fails(1, "--overwrite");

    fs::write(place.path("broken.mp4"), "not a video").unwrap();
    assert_eq!(
        place.detect("broken.mp4 0.png --format jsonl").fails(1, "broken.mp4").lines().len(),
        2
    );
}

#[test]
fn videos_in_a_folder_are_read_and_other_files_are_counted() {
    if lacks_ffmpeg() {
        return;
    }
    let place = Workplace::new();
    place.picture("in/a.jpg", 64, 1);
    fs::copy(place.path("in/a.jpg"), place.path("in/b.mpo")).unwrap();
    for name in ["in/c.ppm", "in/d.ts", "in/e.h264"] {
        place.tool("ffmpeg", &format!("-v error -loop 1 -i in/a.jpg -frames:v 1 {name}"));
    }
    for name in ["code.ts", "1.txt", "2.TXT", ".hidden.jpg"] {
        fs::write(place.path("in").join(name), "text").unwrap();
    }
    let outcome = place.detect("in --format jsonl").succeeds();
    assert_eq!(outcome.lines().len(), 5);
    assert!(outcome.err.contains("skipped in in: 2 .txt, 1 .ts, 1 hidden"), "{}", outcome.err);
}

#[test]
fn the_network_sees_an_anamorphic_video_as_a_player_shows_it() {
    if lacks_ffmpeg() {
        return;
    }
    let place = Workplace::new();
    place.picture("a.png", 256, 2);
    place.tool("ffmpeg", "-v error -i a.png -vf scale=128:256,setsar=2 -pix_fmt yuv420p a.mp4");
    for flags in ["", " --draw out"] {
        let line = &place.detect(&format!("a.mp4 --format jsonl{flags}")).succeeds().lines()[0];
        assert_eq!(line["width"], 128);
        assert_eq!(rect_of(&line["detections"][0]), Rect::new(64.0, 0.0, 96.0, 64.0));
    }
    assert_eq!(place.detect("out/a.mp4 --format jsonl").lines()[0]["width"], 256);
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_leaves_neither_a_draft_nor_an_ffmpeg() {
    use super::workplace::wait_until;

    if lacks_ffmpeg() {
        return;
    }
    let place = Workplace::new();
    // Its results overfill the pipe, which nobody reads, so the run never ends by itself.
    place.tool("ffmpeg", "-v error -f lavfi -i color=red:s=64x64 -frames:v 900 long.mp4");
    let ffmpegs = || {
        let folder = place.path("").canonicalize().unwrap();
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        processes
            .filter(|process| process.join("cwd").read_link().is_ok_and(|at| at == folder))
            .filter(|process| fs::read(process.join("comm")).is_ok_and(|name| name == b"ffmpeg\n"))
            .count()
    };
    let drafts = || fs::read_dir(place.path("out")).map_or(0, Iterator::count);
    for signal in ["TERM", "KILL"] {
        let mut child = place.spawn("long.mp4 --format jsonl --draw out");
        wait_until(|| drafts() == 1 && ffmpegs() == 2);
        let kill = format!("kill -{signal} {}", child.id());
        std::process::Command::new("sh").args(["-c", &kill]).status().unwrap();
        wait_until(|| child.try_wait().unwrap().is_some());
        wait_until(|| ffmpegs() == 0);
        assert_eq!(drafts(), usize::from(signal == "KILL"), "{signal}");
    }
}
