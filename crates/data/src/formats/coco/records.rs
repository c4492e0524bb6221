//! The entries of COCO files, with every field that detection does not need skipped.

use serde::Deserialize;
use serde::de::{self, IgnoredAny};

use crate::json::fields::{Name, Number, Whole};
use crate::json::stream::{Batches, Stream};
use crate::{Error, ImageId, limits};

/// A COCO file's three lists, of which annotations are `A`.
pub(crate) struct Document<A> {
    pub(crate) images: Vec<(Image, u32)>,
    /// `None` if the file has no such list.
    pub(crate) annotations: Option<Batches<A>>,
    pub(crate) categories: Vec<Category>,
}

impl<A: de::DeserializeOwned + Send> Document<A> {
    pub(crate) fn parse(stream: &mut Stream) -> Result<Self, Error> {
        let mut images = Vec::new();
        let mut annotations = None;
        let mut categories = Vec::new();
        stream.object(|stream, key| {
            match (&*key.to_ascii_lowercase(), stream.peek()?) {
                ("images", Some(b'[')) => {
                    let batches = stream.array(key)?;
                    images.reserve(batches.iter().map(Vec::len).sum());
                    images.extend(batches.into_iter().flatten());
                }
                ("annotations", Some(b'[')) => {
                    annotations.get_or_insert_with(Vec::new).extend(stream.array(key)?);
                }
                ("categories", Some(b'[')) => {
                    categories.extend(stream.array(key)?.into_iter().flatten().map(|(it, _)| it));
                }
                ("images" | "annotations" | "categories", next) if next != Some(b'n') => {
                    return Err(stream.error(format!("`{key}` is not a list")));
                }
                _ => _ = stream.value::<IgnoredAny>()?,
            }
            Ok(())
        })?;
        if categories.len() > limits::CLASSES {
            return Err(stream.error(format!("more than the limit of {} classes", limits::CLASSES)));
        }
        stream.finish()?;
        Ok(Self { images, annotations, categories })
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an image")]
pub(crate) struct Image {
    pub(crate) id: ImageId,
    #[serde(alias = "filename", alias = "fileName", alias = "File_name", alias = "FILE_NAME")]
    pub(crate) file_name: Option<String>,
    #[serde(alias = "Width", alias = "WIDTH")]
    pub(crate) width: Option<Number>,
    #[serde(alias = "Height", alias = "HEIGHT")]
    pub(crate) height: Option<Number>,
}

#[derive(Deserialize)]
#[serde(expecting = "a category")]
pub(crate) struct Category {
    pub(crate) id: Whole,
    #[serde(alias = "Name", alias = "NAME")]
    pub(crate) name: Option<Name>,
    pub(crate) supercategory: Option<Name>,
}

impl Category {
    pub(crate) fn new(id: i64, name: &str) -> Self {
        Self { id: Whole(id), name: Some(Name(name.into())), supercategory: None }
    }

    /// Empty if it has none.
    pub(crate) fn name(&self) -> String {
        self.name.as_ref().map(|name| name.0.clone()).unwrap_or_default()
    }
}
