//! One pass from pictures to boxes: fit, run, decode, suppress, map back.

use std::fmt;
use std::sync::Arc;

use gridsight_backend::{Backend, BackendError};
use gridsight_geometry::{Detection, ImageSize, Placement};
use gridsight_image::Input;
use gridsight_model::Spec;
use ndarray::ArrayView4;
use rayon::ThreadPool;

use crate::detections::Detections;
use crate::error::Error;
use crate::postprocess::postprocess;
use crate::settings::Settings;

/// A model ready to find objects. Any number of threads may use it at once, and a clone shares
/// its backend.
#[derive(Clone)]
pub struct Detector {
    spec: Arc<Spec>,
    spec_error: Option<Arc<gridsight_model::Error>>,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) settings: Settings,
    /// Within a stream, the one thread that calls a backend with threads of its own.
    pub(crate) backend_thread: Option<Arc<ThreadPool>>,
}

impl Detector {
    /// A detector with the default [`Settings`], whose `backend` runs the network of `spec`.
    ///
    /// If `spec` does not [validate](Spec::validate), every use of the detector fails with
    /// [`Error::Spec`].
    pub fn new(spec: &Spec, backend: Box<dyn Backend>) -> Self {
        Self {
            spec: Arc::new(spec.clone()),
            spec_error: spec.validate().err().map(Arc::new),
            backend: backend.into(),
            settings: Settings::default(),
            backend_thread: None,
        }
    }

    /// A detector that shares this one's backend and has other settings.
    pub fn with_settings(&self, settings: Settings) -> Result<Self, Error> {
        self.check_spec()?;
        settings.check(self.classes().len())?;
        Ok(Self { settings, ..self.clone() })
    }

    /// A detector that keeps only the classes with these `names`, and is otherwise this one.
    pub fn with_classes(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let classes = Some(self.class_ids(names)?);
        self.with_settings(Settings { classes, ..self.settings.clone() })
    }

    /// The ids of the classes with these `names`. Letter case matters, and a name that the model
    /// has twice gives both ids.
    pub fn class_ids(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Vec<usize>, Error> {
        let classes = self.classes();
        let mut ids = Vec::new();
        for name in names {
            let name = name.as_ref();
            if !classes.iter().any(|class| class == name) {
                return Err(Error::UnknownClass { name: name.into(), classes: classes.into() });
            }
            ids.extend((0..classes.len()).filter(|&id| classes[id] == name));
        }
        Ok(ids)
    }

    /// The name of a `detection`'s class. It is empty for a class that this model lacks.
    pub fn class_name(&self, detection: &Detection) -> &str {
        self.classes().get(detection.class_id).map_or("", String::as_str)
    }

    /// Which boxes are kept.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The model's description.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// A name for each class id.
    pub fn classes(&self) -> &[String] {
        &self.spec.classes
    }

    /// The size that pictures are fitted to.
    pub fn input(&self) -> ImageSize {
        self.spec.input
    }

    /// What runs the network.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// Finds the objects in a picture, given in any form that [`Input`] lists.
    pub fn detect<'a>(&self, picture: impl Into<Input<'a>>) -> Result<Detections, Error> {
        self.detect_each(&[picture.into()]).pop().expect("one result for each picture")
    }

    /// Finds objects in pictures that are already fitted to the input: RGB bytes as
    /// `[batch, rows, cols, 3]`, with the placement of each. Tiling does not apply.
    pub fn detect_fitted(
        &self,
        images: ArrayView4<'_, u8>,
        placements: &[Placement],
    ) -> Result<Vec<Detections>, Error> {
        self.check_spec()?;
        let expected = self.batch_shape(placements.len());
        if images.shape() != expected {
            let found = format!("{:?}", images.shape());
            return Err(Error::setting("the batch's shape", format!("{expected:?}"), found));
        }
        self.run(images.as_standard_layout().view(), placements).into_iter().collect()
    }

    /// A result for each picture, from one call to the backend unless they are tiled.
    pub(crate) fn detect_each(&self, pictures: &[Input<'_>]) -> Vec<Result<Detections, Error>> {
        if let Some(error) = &self.spec_error {
            return pictures.iter().map(|_| Err(Error::Spec(Arc::clone(error)))).collect();
        }
        if let Some(tiling) = self.settings.tiling {
            let tiled = |picture: &Input<'_>| {
                picture.with_frame(|frame| self.detect_tiled(frame, tiling))?
            };
            return pictures.iter().map(tiled).collect();
        }
        let length = self.input().pixels() * 3;
        let mut pixels = vec![0; pictures.len() * length];
        let mut placements = Vec::new();
        let mut unreadable = Vec::new();
        for (index, picture) in pictures.iter().enumerate() {
            let slot = &mut pixels[placements.len() * length..][..length];
            match picture.fit(self.input(), self.spec.resize, slot) {
                Ok(placement) => placements.push(placement),
                Err(error) => unreadable.push((index, error)),
            }
        }
        let images = ArrayView4::from_shape(self.batch_shape(placements.len()), &pixels)
            .expect("the buffer has room for every picture");
        let mut results = self.run(images, &placements);
        for (index, error) in unreadable {
            results.insert(index, Err(error.into()));
        }
        results
    }

    fn check_spec(&self) -> Result<(), Error> {
        self.spec_error.clone().map_or(Ok(()), |error| Err(Error::Spec(error)))
    }

    fn batch_shape(&self, images: usize) -> [usize; 4] {
        [images, self.input().height as usize, self.input().width as usize, 3]
    }

    /// A result for each placement.
    fn run(
        &self,
        images: ArrayView4<'_, u8>,
        placements: &[Placement],
    ) -> Vec<Result<Detections, Error>> {
        if placements.is_empty() {
            return Vec::new();
        }
        let run = || -> Result<Vec<_>, BackendError> {
            let mut results = Vec::with_capacity(placements.len());
            let mut answers = 0;
            self.backend.run(images, &mut |outputs| {
                if let Some(placement) = placements.get(answers) {
                    results.push(postprocess(&self.spec, &self.settings, outputs, placement));
                }
                answers += 1;
            })?;
            if answers != placements.len() {
                return Err(
                    format!("it answered {answers} of {} pictures", placements.len()).into()
                );
            }
            Ok(results)
        };
        let outcome = match &self.backend_thread {
            Some(thread) => thread.install(run),
            None => run(),
        };
        outcome.unwrap_or_else(|cause| {
            let cause = Arc::from(cause);
            placements.iter().map(|_| Err(Error::Backend(Arc::clone(&cause)))).collect()
        })
    }
}

impl fmt::Debug for Detector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Detector")
            .field("backend", &self.backend.describe())
            .field("input", &self.input())
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
