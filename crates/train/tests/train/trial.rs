//! Pictures of triangles, and a network small enough to train on them in a moment.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use gridsight_detect::Precision;
use gridsight_geometry::{Annotation, ImageSize, Rect};
use gridsight_image::Picture;
use gridsight_loader::{Source, SourceError};
use gridsight_torch::tch::{self, Device};
use gridsight_train::{Error, Event, Recipe, Summary, Trainer};
use tempfile::TempDir;

const SIDE: usize = 32;
const NETWORK: &str = r#"layers = [
    { kind = "conv", filters = 16, stride = 2 },
    { kind = "conv", filters = 16, stride = 2 },
    { kind = "conv", filters = 16, stride = 2 },
    { kind = "conv", filters = 16 },
    { kind = "anchored_head", anchors_per_cell = 1 },
]"#;

/// Black pictures, each with a white triangle that points up or down.
pub(crate) struct Triangles {
    classes: Vec<String>,
    labels: Vec<Annotation>,
    /// The pictures before this one cannot be read.
    pub(crate) missing: AtomicUsize,
    /// How long a picture takes to read.
    pub(crate) delay: Duration,
}

impl Triangles {
    /// Pictures that differ for each `seed`.
    pub(crate) fn new(count: usize, seed: usize) -> Self {
        let label = |index: usize| {
            let number = index + seed;
            let side = (12 + number * 5 % 7) as f32;
            let x = (1 + number * 7 % 13) as f32;
            let y = (1 + number * 3 % 11) as f32;
            Annotation::new(index % 2, Rect::new(x, y, x + side, y + side))
        };
        Self {
            classes: vec!["up".into(), "down".into()],
            labels: (0..count).map(label).collect(),
            missing: AtomicUsize::new(0),
            delay: Duration::ZERO,
        }
    }
}

impl Source for Triangles {
    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn len(&self) -> usize {
        self.labels.len()
    }

    fn name(&self, index: usize) -> String {
        format!("triangle {index}")
    }

    fn size(&self, _: usize) -> ImageSize {
        ImageSize::square(SIDE as u32)
    }

    fn annotations(&self, index: usize) -> &[Annotation] {
        &self.labels[index..=index]
    }

    fn picture(&self, index: usize, _: ImageSize) -> Result<Picture, SourceError> {
        std::thread::sleep(self.delay);
        if index < self.missing.load(Relaxed) {
            return Err("the disk is away".into());
        }
        let label = self.labels[index];
        let Rect { x1, y1, x2, y2 } = label.bounds.into();
        let mut picture = Picture::filled(self.size(index), [0; 3]);
        for (place, pixel) in picture.bytes_mut().chunks_mut(3).enumerate() {
            let down = ((place / SIDE) as f32 + 0.5 - y1) / (y2 - y1);
            let across = ((place % SIDE) as f32 + 0.5 - x1) / (x2 - x1);
            let width = if label.class_id == 0 { down } else { 1.0 - down };
            if (0.0..1.0).contains(&down) && (across - 0.5).abs() < width / 2.0 {
                pixel.fill(255);
            }
        }
        Ok(picture)
    }
}

/// A scratch folder for runs, with their pictures.
pub(crate) struct Trial {
    folder: TempDir,
    pub(crate) train: Arc<Triangles>,
    pub(crate) validation: Arc<Triangles>,
}

impl Trial {
    pub(crate) fn new() -> Self {
        // Tests run side by side, and OpenMP's idle threads would spin on each other's cores.
        tch::set_num_threads(1);
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("network.toml"), NETWORK).unwrap();
        let train = Arc::new(Triangles::new(48, 0));
        Self { folder, train, validation: Arc::new(Triangles::new(40, 100)) }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// A trainer that writes to `out`, with `toml` laid over the default recipe.
    pub(crate) fn trainer(&self, out: &str, toml: &str) -> Trainer {
        let model = self.path("network.toml").display().to_string();
        let recipe = Recipe { model, ..Recipe::default() }.with_toml(toml, "the test").unwrap();
        let mut trainer = Trainer::new(recipe, self.path(out));
        trainer.device = Device::Cpu;
        trainer.precision = Precision::F32;
        trainer.loader_threads = 1;
        trainer
    }

    /// A trainer that carries on the run in `out`, and is told nothing else.
    pub(crate) fn resumer(&self, out: &str) -> Trainer {
        let recipe = Trainer::saved_recipe(&self.path(out)).unwrap().unwrap();
        let mut trainer = Trainer::new(recipe, self.path(out));
        trainer.device = Device::Cpu;
        trainer.resume = true;
        trainer
    }

    pub(crate) fn run(&self, trainer: &Trainer) -> Result<Summary, Error> {
        self.run_until(trainer, |_| false)
    }

    /// Runs `trainer`, and asks it to stop at any event that `stops` is true of.
    pub(crate) fn run_until(
        &self,
        trainer: &Trainer,
        mut stops: impl FnMut(Event<'_>) -> bool,
    ) -> Result<Summary, Error> {
        trainer.run(self.train.clone(), self.validation.clone(), |event| {
            if stops(event) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }
}
