//! Boxes and NMS alone: cleans up the output of any detector.

use gridsight_geometry::{Detection, Rect, Suppression, Xywh, iou_matrix};

fn main() {
    // Class, score, and the box as COCO writes it: left, top, width, height.
    let found = [
        (0, 0.92, [114.0, 188.0, 272.0, 347.0]),
        (0, 0.61, [120.0, 200.0, 260.0, 330.0]),
        (1, 0.35, [118.0, 190.0, 270.0, 340.0]),
        (0, 0.80, [446.0, 80.0, 239.0, 82.0]),
    ];
    let mut detections = Vec::from(found.map(|(class_id, score, bounds)| Detection {
        class_id,
        score,
        rect: Xywh::from(bounds).into(),
    }));

    let rects: Vec<Rect> = detections.iter().map(|detection| detection.rect).collect();
    println!("IoU of each pair:");
    for row in iou_matrix(&rects, &rects).chunks(rects.len()) {
        println!("  {row:.2?}");
    }

    for (across_classes, title) in [(false, "Within each class"), (true, "Across classes")] {
        Suppression { across_classes, ..Suppression::default() }.apply(&mut detections);
        println!("{title}:");
        for Detection { class_id, score, rect } in &detections {
            println!("  class {class_id}, score {score:.2}, corners {:?}", <[f32; 4]>::from(*rect));
        }
    }
}
