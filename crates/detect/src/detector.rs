//! One pass from pictures to boxes: fit, run, decode, suppress, map back.

use std::fmt;
use std::sync::Arc;

use gridsight_encoding::decode;
use gridsight_geometry::{ImageSize, Placement, Suppression};
use gridsight_image::Input;
use gridsight_model::Spec;
use ndarray::{ArrayView3, ArrayView4};
use rayon::ThreadPool;

use crate::{Backend, BackendError, Detections, Error, Settings};

/// A model ready to find objects. Any number of threads may use it at once, and a clone shares
/// its backend.
#[derive(Clone)]
pub struct Detector {
    spec: Arc<Spec>,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) settings: Settings,
    /// Within a stream, the one thread that calls a backend with threads of its own.
    pub(crate) runner: Option<Arc<ThreadPool>>,
}

impl Detector {
    /// A detector with the default [`Settings`], whose `backend` runs the network of `spec`.
    pub fn new(spec: &Spec, backend: Box<dyn Backend>) -> Self {
        let (spec, backend) = (Arc::new(spec.clone()), backend.into());
        Self { spec, backend, settings: Settings::default(), runner: None }
    }

    /// A detector that shares this one's backend and has other settings.
    pub fn with_settings(&self, settings: Settings) -> Result<Self, Error> {
        settings.check(self.classes().len())?;
        Ok(Self { settings, ..self.clone() })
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

    /// As [`Self::detect`] for several pictures, in parallel. It stops at the first that fails;
    /// [`Self::stream`] can go on.
    pub fn detect_batch<'a>(
        &self,
        pictures: impl IntoIterator<Item: Into<Input<'a>>>,
    ) -> Result<Vec<Detections>, Error> {
        let pictures: Vec<Input<'a>> = pictures.into_iter().map(Into::into).collect();
        let mut all = Vec::with_capacity(pictures.len());
        self.stream(pictures, Input::borrowed, |_, found| found.map(|found| all.push(found)))?;
        Ok(all)
    }

    /// Finds objects in pictures that are already fitted to the input: RGB bytes as
    /// `[batch, rows, cols, 3]`, with the placement of each. Tiling does not apply.
    pub fn detect_fitted(
        &self,
        images: ArrayView4<'_, u8>,
        placements: &[Placement],
    ) -> Result<Vec<Detections>, Error> {
        let expected = self.batch_shape(placements.len());
        if images.shape() != expected {
            let (expected, found) = (format!("{expected:?}"), format!("{:?}", images.shape()));
            return Err(Error::setting("the batch's shape", expected, found));
        }
        let found = self.run(images.as_standard_layout().view(), placements);
        found.map_err(|cause| Error::Backend(cause.into()))
    }

    /// A result for each picture, from one call to the backend unless they are tiled.
    pub(crate) fn detect_each(&self, pictures: &[Input<'_>]) -> Vec<Result<Detections, Error>> {
        if let Some(tiling) = self.settings.tiling {
            let tiled =
                |picture: &Input<'_>| picture.with_frame(|frame| tiling.detect(self, frame))?;
            return pictures.iter().map(tiled).collect();
        }
        let length = self.input().pixels() * 3;
        let mut pixels = vec![0; pictures.len() * length];
        let mut placements = Vec::with_capacity(pictures.len());
        let mut fit = |picture: &Input<'_>| {
            let slot = &mut pixels[placements.len() * length..][..length];
            placements.push(picture.fit(self.input(), self.spec.resize, slot)?);
            Ok(())
        };
        let fitted: Vec<Result<(), Error>> = pictures.iter().map(&mut fit).collect();

        let images = ArrayView4::from_shape(self.batch_shape(placements.len()), &pixels)
            .expect("the buffer has room for every picture");
        let mut found = self.run(images, &placements).map(Vec::into_iter).map_err(Arc::from);
        let mut next = |()| match &mut found {
            Ok(found) => Ok(found.next().expect("one result for each placement")),
            Err(cause) => Err(Error::Backend(Arc::clone(cause))),
        };
        fitted.into_iter().map(|fitted| fitted.and_then(&mut next)).collect()
    }

    fn batch_shape(&self, images: usize) -> [usize; 4] {
        [images, self.input().height as usize, self.input().width as usize, 3]
    }

    fn run(
        &self,
        images: ArrayView4<'_, u8>,
        placements: &[Placement],
    ) -> Result<Vec<Detections>, BackendError> {
        let run = || {
            let (mut found, mut calls) = (Vec::with_capacity(placements.len()), 0);
            self.backend.run(images, &mut |outputs| {
                found.extend(placements.get(calls).map(|placement| self.boxes(outputs, placement)));
                calls += 1;
            })?;
            if calls != placements.len() {
                return Err(format!("it answered {calls} of {} pictures", placements.len()).into());
            }
            found.into_iter().collect()
        };
        match &self.runner {
            _ if placements.is_empty() => Ok(Vec::new()),
            Some(runner) => runner.install(run),
            None => run(),
        }
    }

    fn boxes(
        &self,
        outputs: &[ArrayView3<'_, f32>],
        placement: &Placement,
    ) -> Result<Detections, BackendError> {
        let Settings { score, iou, max_detections, across_classes, .. } = self.settings;
        let heads = self.spec.graph.outputs();
        if outputs.len() != heads.len() {
            return Err(
                format!("it gave {} outputs for {} heads", outputs.len(), heads.len()).into()
            );
        }
        let mut detections = Vec::new();
        for (output, raw) in heads.iter().zip(outputs) {
            decode(&output.head, self.input(), raw.view(), score, &mut detections)?;
        }
        if let Some(classes) = &self.settings.classes {
            detections.retain(|detection| classes.contains(&detection.class_id));
        }
        // Suppression sees whole boxes, as Darknet's does: clipping would raise their overlaps.
        Suppression { threshold: iou, overlap: self.spec.overlap, across_classes, max_detections }
            .apply(&mut detections);
        detections.retain_mut(|detection| {
            detection.rect = placement.to_source(detection.rect).clip(placement.source);
            // A box in the padding shows nothing of the picture, but a score of 0 asks for all.
            !detection.rect.is_empty() || score == 0.0
        });
        Ok(Detections { size: placement.source, detections })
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
