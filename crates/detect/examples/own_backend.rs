//! A `Backend` of one's own. A real one would hand the pixels to some other runtime; this one
//! computes its outputs by hand, and calls every bright cell a lamp.
//!
//!     cargo run -p gridsight-detect --example own_backend

use gridsight_detect::{Backend, BackendError, Detector};
use gridsight_encoding::Head;
use gridsight_geometry::{ImageSize, Overlap, Rect, ResizeMode, Size};
use gridsight_image::{Picture, draw};
use gridsight_model::{Builder, Conv, Op, Spec};
use ndarray::{Array3, ArrayView3, ArrayView4};

const CELL: usize = 16;

struct Brightness;

impl Backend for Brightness {
    fn run(
        &self,
        images: ArrayView4<'_, u8>,
        each: &mut dyn FnMut(&[ArrayView3<'_, f32>]),
    ) -> Result<(), BackendError> {
        for image in images.outer_iter() {
            // Channels are tx, ty, tw, th, objectness and the one class. Zeros mean the anchor,
            // in the middle of its cell.
            let (rows, cols) = (image.dim().0 / CELL, image.dim().1 / CELL);
            let mut raw = Array3::zeros((6, rows, cols));
            for (index, cell) in image.exact_chunks((CELL, CELL, 3)).into_iter().enumerate() {
                let brightness = cell.mapv(f32::from).mean().unwrap_or(0.0);
                raw[[4, index / cols, index % cols]] = (brightness - 200.0) / 10.0;
                raw[[5, index / cols, index % cols]] = 10.0;
            }
            each(&[raw.view()]);
        }
        Ok(())
    }

    fn describe(&self) -> String {
        "brightness".to_owned()
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The spec tells the detector what the outputs mean. For a trained model it is `model.spec()`.
    let head = Head::v3([Size::new(CELL as f32, CELL as f32)], 1);
    let mut net = Builder::new();
    let raw = net.op("head", Op::Conv(Conv::new(head.channels(), 1, CELL)), &[Builder::INPUT]);
    net.output(raw, head);
    let spec = Spec {
        graph: net.finish()?,
        classes: vec!["lamp".to_owned()],
        input: ImageSize::square(64),
        resize: ResizeMode::Letterbox,
        overlap: Overlap::Iou,
    };
    let detector = Detector::new(&spec, Box::new(Brightness));

    let lamp = Rect::new(320.0, 160.0, 480.0, 320.0);
    let mut picture = Picture::filled(ImageSize::new(640, 320), [20; 3]);
    draw::fill(&mut picture, lamp, [255; 3], 1.0);
    let found = detector.detect(&picture)?;
    assert!(found.len() == 1 && found[0].rect.iou(lamp) > 0.99);
    println!("{} {:.2} at {:?}", detector.classes()[0], found[0].score, found[0].rect);
    Ok(())
}
