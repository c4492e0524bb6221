//! `info` and `export` as commands.

use std::fs;
use std::process::Command;

use gridsight::model::{Architecture, Model};
use gridsight_testing::{output_of, reference};
use serde_json::Value;

use super::specimens::small;
use super::{gridsight, onnx_fixture};

#[track_caller]
fn assert_fails(command: &mut Command, status: i32, expected: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(status), &[][..]));
}

fn json_of(command: &mut Command) -> Value {
    serde_json::from_str(&output_of(command.arg("--json"))).unwrap()
}

#[test]
fn info_counts_a_built_in_network_at_any_size() {
    let info = json_of(gridsight("info").args(["yolov3", "--size", "416"]));
    assert_eq!(info["parameters"], 61_949_149);
    assert_eq!(info["flops"].as_u64().unwrap() / 1_000_000, 65_864);
    let table = output_of(gridsight("info").args(["yolov3-tiny", "--classes", "2"]));
    for part in
        ["conv 3×3, norm, leaky", "21×13×13", "layer19, layer8", "anchors 10x14 23x27 37x58"]
    {
        assert!(table.contains(part), "{table} lacks {part}");
    }
    assert_fails(gridsight("info").arg("yolov9"), 1, "yolov3-tiny");
    assert_fails(gridsight("info").arg("absent.cfg"), 1, "cannot read absent.cfg");
}

#[test]
fn info_reads_an_architecture_file_and_names_a_mistake_in_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.toml");
    fs::write(&path, "\u{feff}layers = [{ kind = 'anchored_head' }]\r\n").unwrap();
    assert_eq!(
        json_of(gridsight("info").arg(&path).args(["--classes", "1"]))["parameters"],
        18 * 4
    );
    fs::write(&path, "backbone = 'nano'\nsise = 64").unwrap();
    assert_fails(gridsight("info").arg(&path), 1, "mine.toml: TOML parse error at line 2");
}

#[test]
fn export_replaces_nothing_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("net.safetensors");
    Model::seeded(small(&Architecture::named("nano").unwrap()), 0).unwrap().save(&path).unwrap();
    let export = |args: &[&str]| {
        let mut command = gridsight("export");
        command.current_dir(&folder).arg("net.safetensors").args(args);
        command
    };
    assert_fails(&mut export(&["--to", "safetensors"]), 1, "net.safetensors");
    assert_fails(&mut export(&["--to", "safetensors", "--overwrite"]), 1, "is an input");
    assert_eq!(output_of(&mut export(&["--out", "a.cfg"])), "a.cfg\na.weights\na.names\n");
    assert_fails(&mut export(&["--out", "a.weights"]), 1, "--overwrite");
    output_of(&mut export(&["--out", "a.weights", "--overwrite"]));
    assert_fails(&mut export(&["--out", "a.bin"]), 2, "--to");
    assert_fails(&mut export(&["--to", "darknet", "--raw"]), 2, "--raw");
    assert_fails(&mut export(&["--to", "darknet", "--out", "a.onnx"]), 2, "another format");
}

#[test]
fn corrupt_weights_are_exported_in_no_format() {
    let folder = tempfile::tempdir().unwrap();
    let cfg = "[net] width=8 height=8 channels=3 [conv] filters=6 [yolo] classes=1 anchors=1,1";
    let path = folder.path().join("net.cfg");
    fs::write(&path, cfg.replace(' ', "\n")).unwrap();
    // A header of four words, six biases, and a kernel whose last number has a flipped exponent.
    let mut weights = vec![0; 4 * (4 + 6 + 17)];
    weights.extend(3e38_f32.to_le_bytes());
    fs::write(path.with_extension("weights"), weights).unwrap();
    for name in ["out.onnx", "out.cfg", "out.safetensors"] {
        let out = folder.path().join(name);
        assert_fails(gridsight("export").arg(&path).arg("--out").arg(&out), 1, "corrupt");
        assert!(!out.exists());
    }
}

#[test]
fn names_from_a_file_of_another_name_are_noted() {
    let folder = tempfile::tempdir().unwrap();
    let model = Model::seeded(small(&Architecture::named("nano").unwrap()), 0).unwrap();
    gridsight::darknet::export(&model, folder.path().join("helmet.cfg")).unwrap();
    let notes = |line: &str| {
        let (command, flags) = line.split_once(' ').unwrap();
        let output =
            gridsight(command).args(flags.split(' ')).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert_eq!(notes("info helmet.cfg"), "");
    fs::rename(folder.path().join("helmet.names"), folder.path().join("masks.names")).unwrap();
    for line in ["info helmet.cfg", "export helmet.cfg --to onnx"] {
        assert!(notes(line).contains("masks.names"), "{line}");
    }
    assert_eq!(notes("info helmet.cfg --names masks.names"), "");
}

#[test]
fn info_shows_how_an_onnx_file_takes_pictures_and_flags_change_it() {
    let info = |flags: &str| {
        let file = onnx_fixture("detectors/yolox.onnx");
        let info = json_of(gridsight("info").arg(file).args(flags.split_whitespace()));
        ["family", "colors", "scale", "resize", "padding", "width"].map(|key| info[key].to_string())
    };
    assert_eq!(info("").join(" "), r#""YOLOX" "bgr" "0-255" "top-left" 114 96"#);
    assert_eq!(
        info("--colors rgb --scale imagenet --fit letterbox --padding 0 --size 320").join(" "),
        r#""YOLOX" "rgb" "imagenet" "letterbox" 0 320"#
    );
    assert_fails(gridsight("info").args(["nano", "--colors", "bgr"]), 1, "an .onnx file");
    assert_fails(gridsight("info").arg(onnx_fixture("refused/masks.onnx")), 1, "(Conv)");
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn a_real_model_keeps_its_bytes_through_a_model_file() {
    let cfg = reference("models/yolo-fastest/yolo-fastest-1.1-xl.cfg");
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("xl.safetensors");
    output_of(gridsight("export").arg(&cfg).args(["--to", "safetensors", "--out"]).arg(&file));
    output_of(gridsight("export").arg(&file).args(["--to", "darknet"]));
    let [before, after] =
        [&cfg, &file].map(|path| fs::read(path.with_extension("weights")).unwrap());
    assert!(before == after);
    let [before, after] =
        [cfg, file.with_extension("cfg")].map(|cfg| json_of(gridsight("info").arg(cfg)));
    for key in ["parameters", "flops", "classes", "overlap"] {
        assert_eq!(before[key], after[key]);
    }
}
