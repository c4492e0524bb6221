//! Pretrained detectors that can be had by name. Only permissively licensed ones belong here.

use std::path::PathBuf;
use std::time::Duration;

use crate::{Download, Error, Progress, cache_folder, environment};

/// A detector that its makers publish as an ONNX file.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Pretrained {
    /// What it is asked for by, such as `yolox-nano`.
    pub name: &'static str,
    /// Where its makers publish it.
    pub url: &'static str,
    /// The file's SHA-256, in hexadecimal.
    pub sha256: &'static str,
    /// The file's size.
    pub bytes: u64,
    /// The licence of the weights, as an SPDX identifier.
    pub licence: &'static str,
    /// The dataset whose classes it finds.
    pub trained_on: &'static str,
    /// The side of its square input, in pixels.
    pub input: u32,
    /// Its AP on that dataset as its makers report it, from 0 to 1.
    pub ap: f64,
}

const YOLOX_NANO: Pretrained = Pretrained {
    name: "yolox-nano",
    url: "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx",
    sha256: "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
    bytes: 3_659_407,
    licence: "Apache-2.0",
    trained_on: "COCO",
    input: 416,
    ap: 0.258,
};

const YOLOX_TINY: Pretrained = Pretrained {
    name: "yolox-tiny",
    url: "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_tiny.onnx",
    sha256: "427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7",
    bytes: 20_219_662,
    ap: 0.328,
    ..YOLOX_NANO
};

const YOLOX_S: Pretrained = Pretrained {
    name: "yolox-s",
    url: "https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_s.onnx",
    sha256: "c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063",
    bytes: 35_858_002,
    input: 640,
    ap: 0.405,
    ..YOLOX_NANO
};

impl Pretrained {
    /// All that there are, from the smallest up.
    pub const ALL: &[Self] = &[YOLOX_NANO, YOLOX_TINY, YOLOX_S];

    /// The one called `name`.
    pub fn named(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|model| model.name == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|model| model.name).collect();
            Error::UnknownModel { name: name.into(), known: known.join(", ") }
        })
    }

    /// What its makers call the file, such as `yolox_nano.onnx`.
    pub fn file_name(&self) -> &'static str {
        self.url.rsplit('/').next().unwrap_or_default()
    }

    /// The copy that is on this machine already, if there is one. It is not checked.
    pub fn local_path(&self) -> Option<PathBuf> {
        self.users_copy().or_else(|| self.cache_path().ok().filter(|path| path.is_file()))
    }

    /// The path of its file, which is downloaded on first use.
    ///
    /// A file in the folder `GRIDSIGHT_MODELS` comes first. That one is the user's choice, so it
    /// need not match the digest. Otherwise it is the copy in the [cache](cache_folder), which
    /// must. `GRIDSIGHT_MIRROR` names a [mirror](Download::through_mirror) to download from.
    /// `progress` is called only during a download.
    pub fn fetch(&self, progress: impl FnMut(Progress)) -> Result<PathBuf, Error> {
        if let Some(path) = self.users_copy() {
            return Ok(path);
        }
        let path = self.cache_path()?;
        match self.download().save(&path, progress) {
            Ok(()) => Ok(path),
            Err(cause) => Err(self.failure(path, cause)),
        }
    }

    /// Fails unless there is a copy on this machine, or its host answers within `deadline`. It is
    /// for a caller that has something else to use, and should not wait for retries.
    pub fn probe(&self, deadline: Duration) -> Result<(), Error> {
        if self.local_path().is_some() {
            return Ok(());
        }
        let path = self.cache_path()?;
        self.download().probe(deadline).map_err(|cause| self.failure(path, cause))
    }

    fn download(&self) -> Download {
        let mirror = environment::text("GRIDSIGHT_MIRROR");
        Download::new(self.url, Some(self.sha256)).through_mirror(mirror.as_deref())
    }

    fn failure(&self, path: PathBuf, cause: Error) -> Error {
        Error::Pretrained { url: self.url.into(), path, cause: cause.into() }
    }

    fn users_copy(&self) -> Option<PathBuf> {
        let path = environment::path("GRIDSIGHT_MODELS")?.join(self.file_name());
        path.is_file().then_some(path)
    }

    fn cache_path(&self) -> Result<PathBuf, Error> {
        Ok(cache_folder()?.join("models").join(self.file_name()))
    }
}
