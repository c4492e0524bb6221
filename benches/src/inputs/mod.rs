//! Generated inputs. Each file is made when a row first asks for it, and all go when the run ends.

pub(crate) mod boxes;
mod coco;
pub(crate) mod models;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use gridsight::ImageSize;
use gridsight::data::synthetic::{self, Settings};
use serde::Serialize;
use tempfile::TempDir;

pub(crate) struct Inputs {
    folder: TempDir,
    /// The checkout.
    root: PathBuf,
    /// The `gridsight` that was built beside this program.
    program: PathBuf,
}

impl Inputs {
    pub(crate) fn new(root: &Path) -> Result<Self> {
        let program = env::current_exe()?.with_file_name("gridsight");
        Ok(Self { folder: tempfile::tempdir()?, root: root.into(), program })
    }

    /// The path of the input `name`, which `make` writes unless it is there.
    pub(crate) fn once(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        if !path.exists() {
            make(&path).with_context(|| format!("cannot make the input {name}"))?;
        }
        Ok(path)
    }

    /// The program with the words of `line`, in which each `{}` is the next of `paths`.
    pub(crate) fn gridsight(&self, line: &str, paths: &[PathBuf]) -> Command {
        let mut command = Command::new(&self.program);
        let mut paths = paths.iter();
        for word in line.split(' ') {
            if word == "{}" {
                command.args(paths.next());
            } else {
                command.arg(word);
            }
        }
        command
    }

    /// A file that hands `value` to the peers.
    pub(crate) fn json(&self, name: &str, value: &impl Serialize) -> Result<PathBuf> {
        self.once(name, |path| Ok(gridsight::files::write(path, serde_json::to_vec(value)?)?))
    }

    /// A YOLO dataset with `count` pictures to train on, and a tenth as many to validate on.
    pub(crate) fn dataset(&self, count: usize, size: ImageSize) -> Result<PathBuf> {
        let settings = Settings { train: count, val: count / 10, test: 0, ..Settings::sized(size) };
        self.once(&format!("yolo-{count}-{size}"), |path| Ok(synthetic::generate(path, &settings)?))
    }

    /// A YOLO dataset with as many classes as the built-in networks are timed with, and pictures
    /// of COCO's usual size.
    pub(crate) fn dataset_of_all_classes(&self, count: usize) -> Result<PathBuf> {
        let usual = Settings::sized(ImageSize::new(640, 480));
        let settings = Settings { train: count, val: 8, test: 0, classes: boxes::CLASSES, ..usual };
        self.once(&format!("classes-{count}"), |path| Ok(synthetic::generate(path, &settings)?))
    }

    /// [`Self::dataset`] in VOC's layout.
    pub(crate) fn voc_dataset(&self, count: usize, size: ImageSize) -> Result<PathBuf> {
        self.once(&format!("voc-{count}-{size}"), |path| {
            let paths = [self.dataset(count, size)?, path.into()];
            output(self.gridsight("convert {} --to voc --out {}", &paths)).map(drop)
        })
    }

    /// A JPEG file of a busy scene.
    pub(crate) fn photo(&self, size: ImageSize) -> Result<PathBuf> {
        self.once(&format!("photo-{size}.jpg"), |path| Ok(scene(size)?.picture.save(path)?))
    }
}

/// The standard output of `command`, which must succeed.
pub(crate) fn output(mut command: Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}

/// A busy scene in memory.
pub(crate) fn scene(size: ImageSize) -> Result<synthetic::Scene> {
    let settings = Settings { objects: 12..=12, background_share: 0.0, ..Settings::sized(size) };
    Ok(synthetic::scene(&settings, 0)?)
}
