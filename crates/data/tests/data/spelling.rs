//! The same boxes spelled in every format, by hand and as each format's own tools do.

use gridsight_data::Format;
use gridsight_geometry::ImageSize;
use serde_json::{Value, json};

use crate::fixture::{Folder, SIZE, jpeg};

/// The classes, where a format has to list them.
pub(crate) const CLASSES: [&str; 2] = ["cat", "dog"];

/// One picture's labels.
#[derive(Debug, Clone)]
pub(crate) struct Scene {
    pub(crate) name: String,
    /// The size that the labels state.
    pub(crate) size: ImageSize,
    /// Each a class and its corners.
    pub(crate) boxes: Vec<(&'static str, [f64; 4])>,
}

impl Scene {
    pub(crate) fn new(name: &str, boxes: &[(&'static str, [f64; 4])]) -> Self {
        Self { name: name.into(), size: SIZE, boxes: boxes.into() }
    }

    fn beside(&self, extension: &str) -> String {
        format!("{}.{extension}", self.name.rsplit_once('.').unwrap().0)
    }

    fn each<T>(&self, spell: impl Fn(&str, [f64; 4]) -> T) -> Vec<T> {
        self.boxes.iter().map(|&(class, corners)| spell(class, corners)).collect()
    }
}

/// A folder with a picture of [`SIZE`] for each of `scenes`, and their labels in `format`.
pub(crate) fn spell(format: Format, scenes: &[Scene]) -> Folder {
    let folder = Folder::with(&[("classes.txt", &CLASSES.join("\n"))]);
    for scene in scenes {
        folder.write(&scene.name, jpeg(&scene.name));
    }
    for (name, text) in label_files(format, scenes) {
        folder.write(&name, text);
    }
    folder
}

/// The name and text of each file.
pub(crate) fn label_files(format: Format, scenes: &[Scene]) -> Vec<(String, String)> {
    let each = |extension, spell: fn(&Scene) -> String| {
        scenes.iter().map(|scene| (scene.beside(extension), spell(scene))).collect()
    };
    match format {
        Format::Voc => each("xml", voc),
        Format::Yolo => each("txt", yolo),
        Format::Labelme => each("json", labelme),
        Format::Coco => vec![("coco.json".into(), coco(scenes))],
        Format::Cvat => vec![("annotations.xml".into(), cvat(scenes))],
        Format::CreateMl => vec![("createml.json".into(), createml(scenes))],
        Format::Csv => vec![("boxes.csv".into(), csv(scenes))],
        _ => panic!("{format} needs a spelling here"),
    }
}

fn number_of(class: &str) -> usize {
    CLASSES.iter().position(|known| *known == class).unwrap()
}

fn voc(scene: &Scene) -> String {
    let objects = scene.each(|class, [x1, y1, x2, y2]| {
        format!(
            "<object><name>{class}</name>\n<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>\
             <xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        )
    });
    let ImageSize { width, height } = scene.size;
    let size = format!("<size><width>{width}</width><height>{height}</height></size>");
    format!("<annotation>\n{size}\n{}</annotation>\n", objects.concat())
}

fn yolo(scene: &Scene) -> String {
    let (across, down) = (f64::from(scene.size.width), f64::from(scene.size.height));
    let rows = scene.each(|class, [x1, y1, x2, y2]| {
        let (x, y) = ((x1 + x2) / 2.0 / across, (y1 + y2) / 2.0 / down);
        format!("{} {x} {y} {} {}\n", number_of(class), (x2 - x1) / across, (y2 - y1) / down)
    });
    rows.concat()
}

fn labelme(scene: &Scene) -> String {
    let shapes = scene.each(|class, [x1, y1, x2, y2]| {
        json!({"label": class, "points": [[x1, y1], [x2, y2]], "group_id": null, "shape_type": "rectangle"})
    });
    let file = json!({
        "version": "5.5.0", "flags": {}, "shapes": shapes, "imagePath": scene.name.rsplit('/').next(),
        "imageData": null, "imageWidth": scene.size.width, "imageHeight": scene.size.height,
    });
    format!("{file:#}")
}

fn coco(scenes: &[Scene]) -> String {
    let images = scenes.iter().zip(1..).map(|(scene, id)| {
        json!({"id": id, "file_name": scene.name, "width": scene.size.width, "height": scene.size.height})
    });
    let annotations = scenes.iter().zip(1..).flat_map(|(scene, id)| {
        scene.each(|class, [x1, y1, x2, y2]| {
            json!({"image_id": id, "category_id": number_of(class) + 1, "bbox": [x1, y1, x2 - x1, y2 - y1]})
        })
    });
    let categories = CLASSES.iter().zip(1..).map(|(name, id)| json!({"id": id, "name": name}));
    let file = json!({
        "images": Value::from_iter(images),
        "annotations": Value::from_iter(annotations),
        "categories": Value::from_iter(categories),
    });
    format!("{file:#}")
}

fn cvat(scenes: &[Scene]) -> String {
    let images = scenes.iter().enumerate().map(|(id, scene)| {
        let boxes = scene.each(|class, [x1, y1, x2, y2]| {
            format!("<box label=\"{class}\" occluded=\"0\" xtl=\"{x1}\" ytl=\"{y1}\" xbr=\"{x2}\" ybr=\"{y2}\"/>\n")
        });
        let Scene { name, size: ImageSize { width, height }, .. } = scene;
        format!("<image id=\"{id}\" name=\"{name}\" width=\"{width}\" height=\"{height}\">\n{}</image>\n", boxes.concat())
    });
    format!("<annotations>\n<version>1.1</version>\n{}</annotations>\n", String::from_iter(images))
}

fn createml(scenes: &[Scene]) -> String {
    let images = scenes.iter().map(|scene| {
        let annotations = scene.each(|class, [x1, y1, x2, y2]| {
            let (x, y) = ((x1 + x2) / 2.0, (y1 + y2) / 2.0);
            json!({"label": class, "coordinates": {"x": x, "y": y, "width": x2 - x1, "height": y2 - y1}})
        });
        json!({"image": scene.name, "annotations": annotations})
    });
    format!("{:#}", Value::from_iter(images))
}

fn csv(scenes: &[Scene]) -> String {
    let mut text = String::from("filename,width,height,class,xmin,ymin,xmax,ymax\n");
    for scene in scenes {
        let start = format!("{},{},{}", scene.name, scene.size.width, scene.size.height);
        text.extend(
            scene.each(|class, [x1, y1, x2, y2]| format!("{start},{class},{x1},{y1},{x2},{y2}\n")),
        );
        if scene.boxes.is_empty() {
            text += &format!("{start},,,,,\n");
        }
    }
    text
}
