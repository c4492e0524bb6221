//! Networks whose classes, input size and anchors are still open.

mod backbone;
mod design;
mod head;
mod layers;
mod neck;
mod official;
mod sections;
mod timm;

use std::path::Path;

use gridsight_geometry::{ImageSize, Size};

use crate::{Error, ModelKind, Spec, Weights, limits, numbered_classes};
use backbone::Backbone;
use design::Design;
use official::Official;
pub use timm::Pretrained;

macro_rules! presets {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../presets/", $name, ".toml")))),*] };
}

/// Each small backbone with a neck and one anchor to a cell.
const DEFAULTS: [(&str, &str); 5] =
    presets!["nano", "mobilenetv3-small", "mobilenetv4-small", "resnet18", "resnet50"];
/// The other necks and heads that go on any of those backbones, as `BACKBONE-v3` and so on.
const HEADS: [(&str, &str); 5] = presets!["anchor-free", "v1", "v2", "v3", "v4"];
const PAPER: [(&str, &str); 2] = presets!["yolov1", "yolov1-hizhangp"];

/// A built-in network, or one described in TOML, from which a [`Spec`] is made for any classes.
///
/// ```
/// use gridsight_model::Architecture;
///
/// let architecture = Architecture::named("yolov3-tiny")?;
/// let spec = architecture.spec(vec!["cat".into(), "dog".into()], architecture.input(), None)?;
/// assert_eq!(spec.graph.outputs()[0].head.channels(), 21);
/// # Ok::<(), gridsight_model::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Architecture {
    source: Source,
    /// The network as it is when nothing else is asked for.
    usual: Spec,
}

#[derive(Debug, Clone)]
enum Source {
    Official(&'static Official),
    Design(Box<Design>),
    /// A finished network, such as a cfg's or a model file's.
    Spec,
}

impl From<Spec> for Architecture {
    /// The network of `spec`, which [`Architecture::spec`] then [reheads](Spec::reheaded).
    fn from(spec: Spec) -> Self {
        Self { source: Source::Spec, usual: spec }
    }
}

impl Architecture {
    /// Every name that [`Self::named`] knows.
    pub fn names() -> Vec<String> {
        let mut names = Vec::new();
        for (backbone, _) in DEFAULTS {
            names.push(backbone.into());
            names.extend(HEADS.map(|(head, _)| format!("{backbone}-{head}")));
        }
        names.extend(PAPER.map(|(name, _)| name.into()));
        names.extend(official::ALL.iter().map(|official| official.name.into()));
        names
    }

    /// A built-in architecture.
    pub fn named(name: &str) -> Result<Self, Error> {
        let find = |presets: &[(&str, &'static str)], name: &str| {
            presets.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
        };
        if let Some(official) = official::ALL.iter().find(|official| official.name == name) {
            let usual = official.spec(numbered_classes(official::CLASSES), official.input())?;
            return Ok(Self { source: Source::Official(official), usual });
        }
        if let Some(text) = find(&DEFAULTS, name).or_else(|| find(&PAPER, name)) {
            return Self::parse(text);
        }
        for (backbone, base) in DEFAULTS {
            let head = name.strip_prefix(backbone).and_then(|rest| rest.strip_prefix('-'));
            if let Some(text) = head.and_then(|head| find(&HEADS, head)) {
                let backbone = Design::parse(base)?.backbone;
                return Self::designed(Design { backbone, ..Design::parse(text)? });
            }
        }
        Err(Error::UnknownArchitecture(name.into()))
    }

    /// The architecture that a user means by `name_or_file`: a built-in one or a `.toml` file.
    /// `None` for any other file, such as a trained model's.
    pub fn find(name_or_file: impl AsRef<Path>) -> Result<Option<Self>, Error> {
        let path = name_or_file.as_ref();
        match ModelKind::of(path)? {
            ModelKind::Architecture if path.extension().is_some() => Self::open(path).map(Some),
            ModelKind::Architecture => Self::named(&path.to_string_lossy()).map(Some),
            ModelKind::Safetensors | ModelKind::Darknet | ModelKind::Onnx => Ok(None),
        }
    }

    /// Reads a TOML file: a backbone with a neck and a head, or a list of layers.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let text = gridsight_files::read_text(path.as_ref(), limits::TEXT_BYTES)?;
        Self::parse(&text).map_err(|error| error.in_file(path.as_ref()))
    }

    /// Reads the text of such a file.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::designed(Design::parse(text)?)
    }

    fn designed(design: Design) -> Result<Self, Error> {
        let usual = design.spec(numbered_classes(design.usual_classes()), design.size)?;
        Ok(Self { source: Source::Design(Box::new(design)), usual })
    }

    /// The network for these classes and this input, whose sides must be multiples of
    /// [`Self::stride`].
    ///
    /// `anchors`, in any order, go by area to the grids, the smallest to the finest. With `None`
    /// or none, the architecture's own are used.
    pub fn spec(
        &self,
        classes: Vec<String>,
        input: ImageSize,
        anchors: Option<&[Size]>,
    ) -> Result<Spec, Error> {
        if input != self.input() {
            self.usual.graph.check_stride(input)?;
        }
        let spec = match &self.source {
            Source::Official(official) => official.spec(classes, input),
            Source::Design(design) => design.spec(classes, input),
            Source::Spec => self.usual.reheaded(classes, input, None),
        }?;
        match anchors {
            None | Some([]) => Ok(spec),
            Some(_) => spec.reheaded(spec.classes.clone(), input, anchors),
        }
    }

    /// The network at its own input size, with the classes that it came with, or else numbered
    /// ones: COCO's 80, or for a YOLOv1 head VOC's 20.
    pub fn usual_spec(&self) -> &Spec {
        &self.usual
    }

    /// The input size to use if no other is asked for.
    pub fn input(&self) -> ImageSize {
        self.usual.input
    }

    /// Whether the head was designed for [`Self::input`], as YOLOv1's grid is, so that the
    /// input's shape should not follow the data's.
    pub fn has_fixed_input(&self) -> bool {
        self.usual.graph.has_fixed_input()
    }

    /// What the input's sides must be multiples of.
    pub fn stride(&self) -> u32 {
        self.usual.graph.stride()
    }

    /// How many anchors to fit to the data: 0 for a head with none, or if the file lists its own.
    pub fn anchor_count(&self) -> usize {
        match &self.source {
            Source::Design(design) if design.anchors.is_some() => 0,
            Source::Design(_) | Source::Official(_) | Source::Spec => self.usual.anchor_count(),
        }
    }

    /// Where the backbone's ImageNet weights are published, if anywhere.
    pub fn pretrained(&self) -> Option<Pretrained> {
        match &self.source {
            Source::Design(design) => design.backbone.and_then(Backbone::pretrained),
            Source::Official(_) | Source::Spec => None,
        }
    }

    /// Reads the backbone's tensors from a safetensors file with timm's names, such as
    /// [`Self::pretrained`] gives. [`transfer`](crate::transfer) makes a model of them.
    pub fn read_backbone(&self, path: impl AsRef<Path>) -> Result<Weights, Error> {
        if self.pretrained().is_none() {
            return Err(Error::Network("has no backbone that timm has weights for".into()));
        }
        timm::read(path.as_ref(), &self.usual)
    }
}
