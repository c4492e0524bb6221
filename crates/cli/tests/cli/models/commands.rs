//! `info` and `export` as commands.

use std::fs;
use std::process::Command;

use gridsight::model::{Architecture, Model};
use gridsight_testing::{output_of, reference};
use serde_json::Value;

use super::gridsight;
use super::specimens::small;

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
    assert_fails(&mut export(&["--to", "safetensors"]), 1, "net.safetensors is already there");
    assert_eq!(output_of(&mut export(&["--out", "a.cfg"])), "a.cfg\na.weights\na.names\n");
    assert_fails(&mut export(&["--out", "a.weights"]), 1, "--overwrite");
    output_of(&mut export(&["--out", "a.weights", "--overwrite"]));
    assert_fails(&mut export(&["--out", "a.bin"]), 2, "--to");
    assert_fails(&mut export(&["--to", "darknet", "--raw"]), 2, "--raw");
    assert_fails(&mut export(&["--to", "darknet", "--out", "a.onnx"]), 2, "another format");
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn a_real_model_keeps_its_bytes_through_a_model_file() {
    let (cfg, folder) =
        (reference("models/yolo-fastest/yolo-fastest-1.1-xl.cfg"), tempfile::tempdir().unwrap());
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
