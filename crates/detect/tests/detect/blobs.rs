//! A stand-in network that really looks at its input: it finds red and green patches.

use gridsight_detect::{Backend, BackendError, Detector};
use gridsight_encoding::Head;
use gridsight_geometry::{ImageSize, Overlap, Rect, ResizeMode, Size};
use gridsight_model::{Builder, Conv, Op, Spec};
use ndarray::{Array3, ArrayView3, ArrayView4, s};

pub(crate) const RED: [u8; 3] = [255, 0, 0];
pub(crate) const GREEN: [u8; 3] = [0, 255, 0];
const STRIDE: usize = 8;
const ANCHOR: f32 = 16.0;
/// Like a real network, it misses anything thinner than this, in input pixels.
const THINNEST: f32 = 4.0;

#[derive(Default)]
pub(crate) struct Blobs {
    /// If above 1, it acts as a GPU does.
    pub(crate) batch: usize,
}

pub(crate) fn spec(input: ImageSize, resize: ResizeMode) -> Spec {
    let head = Head::v3([Size::new(ANCHOR, ANCHOR)], 2);
    let mut net = Builder::new();
    let raw = net.op("head", Op::Conv(Conv::new(head.channels(), 1, STRIDE)), &[Builder::INPUT]);
    net.output(raw, head);
    let classes = vec!["red".into(), "green".into()];
    Spec { graph: net.finish().unwrap(), classes, input, resize, overlap: Overlap::Iou }
}

pub(crate) fn detector(input: ImageSize, resize: ResizeMode) -> Detector {
    Detector::new(&spec(input, resize), Box::new(Blobs::default()))
}

impl Backend for Blobs {
    fn run(
        &self,
        images: ArrayView4<'_, u8>,
        each: &mut dyn FnMut(&[ArrayView3<'_, f32>]),
    ) -> Result<(), BackendError> {
        for image in images.outer_iter() {
            let (rows, cols, _) = image.dim();
            let mut raw = Array3::from_elem((7, rows / STRIDE, cols / STRIDE), -20.0);
            for (class, rect) in patches(image.as_slice().unwrap(), cols) {
                let [x, y] = rect.center().map(|at| at / STRIDE as f32);
                let logit = |at: f32| -(1.0 / at.fract().max(1e-4) - 1.0).ln();
                let Size { width, height } = rect.size();
                let values =
                    [logit(x), logit(y), (width / ANCHOR).ln(), (height / ANCHOR).ln(), 3.0];
                let mut cell = raw.slice_mut(s![.., y as usize, x as usize]);
                cell.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
                cell[5 + class] = 3.0;
            }
            each(&[raw.view()]);
        }
        Ok(())
    }

    fn describe(&self) -> String {
        "blobs".into()
    }

    fn preferred_batch(&self) -> usize {
        self.batch
    }

    fn has_own_threads(&self) -> bool {
        self.batch > 1
    }
}

/// The class and bounds of each connected patch, grown from runs of one colour.
fn patches(pixels: &[u8], cols: usize) -> Vec<(usize, Rect)> {
    let class_at = |at: usize| match pixels[at * 3] as i32 - pixels[at * 3 + 1] as i32 {
        128.. => Some(0),
        ..=-128 => Some(1),
        _ => None,
    };
    let mut found: Vec<(usize, Rect)> = Vec::new();
    for y in 0..pixels.len() / 3 / cols {
        let mut x = 0;
        while x < cols {
            let (start, class) = (x, class_at(y * cols + x));
            while x < cols && class_at(y * cols + x) == class {
                x += 1;
            }
            let Some(class) = class else { continue };
            let run = Rect::new(start as f32, y as f32, x as f32, y as f32 + 1.0);
            let touches = |rect: &Rect| rect.y2 >= run.y1 && rect.x1 < run.x2 && run.x1 < rect.x2;
            match found.iter_mut().find(|(other, rect)| *other == class && touches(rect)) {
                Some((_, rect)) => {
                    *rect = Rect::new(rect.x1.min(run.x1), rect.y1, rect.x2.max(run.x2), run.y2)
                }
                None => found.push((class, run)),
            }
        }
    }
    found.retain(|(_, rect)| rect.size().width.min(rect.size().height) >= THINNEST);
    found
}
