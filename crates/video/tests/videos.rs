//! Videos as people have them. ffmpeg makes them, and ffprobe measures what is written.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use gridsight_geometry::{ImageSize, ResizeMode};
use gridsight_image::Picture;
use gridsight_testing::{lacks_ffmpeg, output_of};
use gridsight_video::{Error, VideoFrame, VideoReader, VideoWriter, is_video_file};

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, program: &str, arguments: &str) -> String {
        let mut command = Command::new(program);
        command.current_dir(&self.0).args(["-v", "error"]).args(arguments.split(' '));
        output_of(&mut command)
    }

    /// Writes a test pattern of `frames` at 10 a second. The last of `options` is its name.
    fn make(&self, size: &str, frames: u32, options: &str) -> PathBuf {
        let source = format!("-f lavfi -i testsrc=s={size}:r=10 -frames:v {frames}");
        self.run("ffmpeg", &format!("{source} -pix_fmt yuv420p {options}"));
        self.path(options.rsplit(' ').next().unwrap())
    }

    /// Writes `frames` to a video, and gives these `entries` of it.
    fn copy_and_probe(&self, frames: &[VideoFrame], entries: &str) -> Vec<f64> {
        let mut writer = VideoWriter::new(self.path("copy.mp4"));
        for frame in frames {
            writer.write(frame).unwrap();
        }
        writer.finish().unwrap();
        let arguments = format!("-show_entries {entries} -of default=nw=1:nk=1 copy.mp4");
        self.run("ffprobe", &arguments).lines().map(|line| line.parse().unwrap()).collect()
    }
}

fn frames_of(path: &Path) -> Vec<VideoFrame> {
    VideoReader::open(path).unwrap().map(Result::unwrap).collect()
}

#[track_caller]
fn assert_times(found: &[f64], expected: &[f64]) {
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() < 0.002;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_near), "{found:?}");
}

#[test]
fn a_copy_of_a_variable_rate_video_has_its_times_and_its_length() {
    if lacks_ffmpeg() {
        return;
    }
    let folder = Folder::new();
    let options = "-vf setpts=N*N/10/TB -fps_mode passthrough uneven.mkv";
    let frames = frames_of(&folder.make("64x48", 5, options));
    let times = [0.0, 0.1, 0.4, 0.9, 1.6];
    assert_eq!(frames.iter().map(|frame| frame.time).collect::<Vec<_>>(), times);
    let copy = folder.copy_and_probe(&frames, "packet=pts_time:format=duration");
    assert_times(&copy, &[&times[..], &[1.7]].concat());
}

#[test]
fn times_that_start_again_go_on_in_a_copy() {
    if lacks_ffmpeg() {
        return;
    }
    let picture = Picture::filled(ImageSize::new(33, 17), [200, 90, 30]);
    let frames = [7, 9, 0, 1].map(|number| VideoFrame::new(picture.clone(), number, 10.0));
    let folder = Folder::new();
    assert_times(&folder.copy_and_probe(&frames, "packet=pts_time"), &[0.0, 0.2, 0.3, 0.4]);
    let copy = frames_of(&folder.path("copy.mp4"));
    let first_pixel = &copy[0].picture.bytes()[..3];
    assert!(first_pixel.iter().zip(picture.bytes()).all(|(a, b)| a.abs_diff(*b) < 6));
}

#[test]
fn an_anamorphic_video_comes_with_square_pixels() {
    if lacks_ffmpeg() {
        return;
    }
    let folder = Folder::new();
    let path = folder.make("96x64", 2, "-vf setsar=4/3 wide.mp4");
    let frames = frames_of(&path);
    assert_eq!(frames[0].size, ImageSize::new(96, 64));
    assert_eq!(frames[0].picture.size(), ImageSize::new(128, 64));
    assert_eq!(folder.copy_and_probe(&frames, "stream=width,height"), [128.0, 64.0]);

    let shrunk = VideoReader::open_shrunk(&path, ImageSize::square(32), ResizeMode::Letterbox);
    let frame = shrunk.unwrap().next().unwrap().unwrap();
    assert_eq!(frame.size, ImageSize::new(96, 64));
    assert_eq!(frame.picture.size(), ImageSize::new(32, 16));
}

#[test]
fn each_frame_of_a_video_whose_size_changes_has_its_own_size() {
    if lacks_ffmpeg() {
        return;
    }
    let folder = Folder::new();
    let wide = fs::read(folder.make("96x64", 3, "-c:v mjpeg -strict -1 wide.mjpeg")).unwrap();
    let tall = fs::read(folder.make("32x64", 2, "-c:v mjpeg -strict -1 tall.mjpeg")).unwrap();
    fs::write(folder.path("both.mjpeg"), [wide, tall].concat()).unwrap();
    folder.run("ffmpeg", "-f mjpeg -i both.mjpeg -c copy both.mkv");
    let frames = frames_of(&folder.path("both.mkv"));
    let widths: Vec<_> = frames.iter().map(|frame| frame.picture.size().width).collect();
    assert_eq!(widths, [96, 96, 96, 32, 32]);
    assert_eq!(folder.copy_and_probe(&frames, "stream=width,nb_frames"), [96.0, 5.0]);
    let last = frames_of(&folder.path("copy.mp4")).pop().unwrap().picture;
    assert!(last.view().indexed_iter().all(|((_, x, _), &byte)| x > 24 || byte < 20), "no bar");
}

#[test]
fn a_video_that_was_cut_between_key_frames_is_sound() {
    if lacks_ffmpeg() {
        return;
    }
    let folder = Folder::new();
    // Every packet of the first frames is gone, so the decoder complains until the next key frame.
    let whole = fs::read(folder.make("320x240", 30, "-g 10 whole.ts")).unwrap();
    fs::write(folder.path("cut.ts"), &whole[188 * 10..]).unwrap();
    let frames = frames_of(&folder.path("cut.ts"));
    assert!((20..30).contains(&frames.len()), "{}", frames.len());
    assert!(frames[0].warning.is_some());
}

#[test]
fn a_cut_off_video_gives_its_frames_and_then_an_error() {
    if lacks_ffmpeg() {
        return;
    }
    let folder = Folder::new();
    for options in ["-g 5 a.mkv", "-g 5 -movflags faststart a.mp4"] {
        let path = folder.make("96x64", 40, options);
        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..whole.len() * 2 / 3]).unwrap();
        let mut items: Vec<_> = VideoReader::open(&path).unwrap().collect();
        assert!(matches!(items.pop(), Some(Err(Error::Damaged { .. }))), "{options}");
        assert!(items.len() > 10 && items.iter().all(Result::is_ok), "{options}");
    }
    fs::write(folder.path("text.mp4"), "not a video").unwrap();
    let items: Vec<_> = VideoReader::open(folder.path("text.mp4")).unwrap().collect();
    assert!(matches!(items[..], [Err(Error::Unreadable { .. })]));
}

#[cfg(unix)]
#[test]
fn a_name_is_taken_for_neither_an_option_nor_a_line_of_the_log() {
    if lacks_ffmpeg() {
        return;
    }
    let folder = Folder::new();
    let video = folder.make("32x32", 2, "a.mp4");
    for name in ["-pipe:0.mp4", "two\n[error] x.mp4", "corrupt decoded frame.mp4"] {
        fs::copy(&video, folder.path(name)).unwrap();
        assert_eq!(frames_of(&folder.path(name)).len(), 2, "{name}");
    }
}

#[test]
fn a_transport_stream_is_told_from_typescript() {
    if lacks_ffmpeg() {
        return;
    }
    let folder = Folder::new();
    fs::write(folder.path("code.ts"), "export const x = 1;\n").unwrap();
    assert!(is_video_file(&folder.make("32x32", 1, "clip.TS")));
    assert!(!is_video_file(&folder.path("code.ts")));
}

#[test]
fn a_writer_that_is_dropped_leaves_no_file() {
    if lacks_ffmpeg() {
        return;
    }
    let folder = Folder::new();
    let mut writer = VideoWriter::new(folder.path("a.mp4"));
    let picture = Picture::filled(ImageSize::square(16), [0; 3]);
    writer.write(&VideoFrame::new(picture, 0, 25.0)).unwrap();
    drop(writer);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[test]
fn an_hdr_video_has_the_colours_that_it_was_made_from() {
    if lacks_ffmpeg() {
        return;
    }
    let folder = Folder::new();
    if !folder.run("ffmpeg", "-filters").contains(" zscale ") {
        return eprintln!("skipped: this test needs ffmpeg's zscale filter");
    }
    let color = [180, 60, 40];
    Picture::filled(ImageSize::new(64, 48), color).save(folder.path("a.png")).unwrap();
    for curve in ["smpte2084", "arib-std-b67"] {
        let to_hdr =
            format!("zscale=tin=bt709:pin=bt709:t={curve}:p=bt2020:m=bt2020nc:r=tv:npl=203");
        let tags = format!("-color_trc {curve} -color_primaries bt2020 -colorspace bt2020nc");
        let filters = format!("format=gbrp,{to_hdr},format=yuv420p10le");
        let making =
            format!("-y -loop 1 -i a.png -frames:v 2 -vf {filters} {tags} -c:v ffv1 a.mkv");
        folder.run("ffmpeg", &making);
        let frames = frames_of(&folder.path("a.mkv"));
        assert_eq!(frames.iter().map(|frame| frame.number).collect::<Vec<_>>(), [0, 1]);
        let found = &frames[0].picture.bytes()[..3];
        assert!(found.iter().zip(color).all(|(a, b)| a.abs_diff(b) <= 6), "{curve}: {found:?}");
    }
}
