//! Pretrained models by name. Downloads go to a mirror on this machine.

use std::fs;
use std::path::PathBuf;

use assert_cmd::assert::Assert;
use gridsight::ImageSize;
use gridsight::image::Picture;
use gridsight::model::{Architecture, Model};
use gridsight_testing::{Server, reply};
use serde_json::Value;

use crate::models::onnx_fixture;

const NANO: &str =
    "github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx";

/// A user's machine, with an empty cache and an empty `models` folder.
struct Machine {
    folder: tempfile::TempDir,
    mirror: Server,
}

impl Machine {
    fn new(replies: impl IntoIterator<Item = Vec<u8>>) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), mirror: Server::new(replies) }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn run(&self, line: &str) -> Assert {
        let mut command = assert_cmd::cargo::cargo_bin_cmd!("gridsight");
        command.env("GRIDSIGHT_MIRROR", &self.mirror.address).env("no_proxy", "*");
        command.env("GRIDSIGHT_CACHE", self.path("cache"));
        command.env("GRIDSIGHT_MODELS", self.path("models"));
        command.current_dir(self.folder.path()).args(line.split(' ')).assert()
    }
}

fn stderr(run: &Assert) -> String {
    String::from_utf8_lossy(&run.get_output().stderr).into_owned()
}

fn json(run: Assert) -> Value {
    serde_json::from_slice(&run.success().get_output().stdout).unwrap()
}

#[test]
fn each_model_is_listed_with_its_licence_and_local_copy() {
    let machine = Machine::new([]);
    let tiny = machine.path("models/yolox_tiny.onnx");
    gridsight::files::write(&tiny, "").unwrap();
    let listed = json(machine.run("models --json"));
    let table = String::from_utf8(machine.run("models").get_output().stdout.clone()).unwrap();
    for (index, name) in ["yolox-nano", "yolox-tiny", "yolox-s"].into_iter().enumerate() {
        assert_eq!(listed[index]["name"], name);
        assert_eq!(listed[index]["licence"], "Apache-2.0");
        assert!(table.lines().any(|line| line.starts_with(name) && line.contains("Apache-2.0")));
    }
    assert_eq!(listed[0]["path"], Value::Null);
    assert_eq!(listed[1]["path"], tiny.to_str().unwrap());
}

#[test]
fn a_name_finds_the_users_copy_without_a_download() {
    let machine = Machine::new([reply("404 Not Found", b"")]);
    let own = fs::read(onnx_fixture("detectors/yolox.onnx")).unwrap();
    gridsight::files::write(&machine.path("models/yolox_nano.onnx"), own).unwrap();
    Picture::filled(ImageSize::new(90, 70), [200, 90, 30]).save(machine.path("a.png")).unwrap();
    let detect =
        |model| json(machine.run(&format!("detect {model} a.png --score 0.05 --format jsonl")));
    let found = detect("yolox-nano");
    assert_ne!(found["detections"][0], Value::Null);
    assert_eq!(found, detect("models/yolox_nano.onnx"));
    assert_eq!(machine.mirror.paths(), [""; 0]);
}

#[test]
fn a_failed_download_gives_the_address_and_where_to_put_the_file() {
    let machine = Machine::new([reply("404 Not Found", b""), reply("200 OK", b"other weights")]);
    let cached = machine.path("cache/models/yolox_nano.onnx");
    for (line, cause) in [("info yolox-nano", "404"), ("detect yolox-nano a.jpg", "corrupt")] {
        let message = stderr(&machine.run(line).code(1));
        for words in
            [cause, &format!("https://{NANO}"), cached.to_str().unwrap(), "GRIDSIGHT_MODELS"]
        {
            assert!(message.contains(words), "{words:?} is not in {message:?}");
        }
    }
    assert_eq!(machine.mirror.paths(), [format!("/{NANO}"), format!("/{NANO}")]);
    assert_eq!(fs::read_dir(cached.parent().unwrap()).unwrap().count(), 0);
}

#[test]
fn a_file_of_that_name_wins() {
    let machine = Machine::new([reply("404 Not Found", b"")]);
    let spec = Architecture::find("nano").unwrap().unwrap().usual_spec().clone();
    Model::seeded(spec, 0).unwrap().save(machine.path("yolox-nano")).unwrap();
    let parameters =
        |model| json(machine.run(&format!("info {model} --json")))["parameters"].take();
    assert_eq!(parameters("yolox-nano"), parameters("nano"));
    assert_eq!(machine.mirror.paths(), [""; 0]);
}
