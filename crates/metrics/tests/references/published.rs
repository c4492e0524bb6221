//! Cases whose figures others have published.

use std::collections::HashMap;

use gridsight_geometry::Annotation;
use gridsight_metrics::{Evaluator, Prediction, VocVersion};
use gridsight_testing::reference;

use crate::case::{assert_close, read, score};

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn darknets_detections_score_as_in_pycocotools() {
    let truth = reference("data/coco-val129/annotations/instances_val2017.json");
    let golden = |kind| reference(&format!("golden/coco-val129/yolo-fastest-1.1-xl.{kind}.json"));
    let expected: HashMap<String, f64> = read(&golden("pycocotools"));
    for figure in score(&read(&truth), &read::<Vec<_>>(&golden("results"))).figures() {
        assert_close(figure.name, figure.value, expected[figure.name], 1e-9);
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn cocos_own_fake_boxes_score_as_published() {
    let folder = reference("golden/coco-fakebbox");
    let results = folder.join("instances_val2014_fakebbox100_results.json");
    let scores =
        score(&read(&folder.join("sampled_gts_bbox_area.json")), &read::<Vec<_>>(&results));
    let precisions = [0.503647, 0.696973, 0.571667, 0.593252, 0.557991, 0.489363];
    let recalls = [0.386813, 0.593680, 0.595353, 0.654764, 0.603130, 0.553744];
    for (figure, expected) in scores.figures().iter().zip([precisions, recalls].concat()) {
        assert_close(figure.name, figure.value, expected, 5e-7);
    }
}

#[test]
#[ignore = "needs GRIDSIGHT_REFERENCE"]
fn padillas_example_scores_as_published() {
    // Each row is `class [score] left top width height`.
    let rows = |folder: &str, image: u32| -> Vec<([f64; 4], f64)> {
        let path = reference(&format!("golden/voc-padilla/{folder}/{image:05}.txt"));
        let row = |line: &str| {
            let numbers: Vec<f64> = line.split_whitespace().flat_map(str::parse).collect();
            Some((*numbers.last_chunk()?, numbers[0]))
        };
        std::fs::read_to_string(path).unwrap().lines().filter_map(row).collect()
    };
    let mut evaluator = Evaluator::new(1);
    for image in 1..=7 {
        let truths = rows("gts", image).into_iter().map(|(bounds, _)| Annotation::new(0, bounds));
        let found = rows("dets", image).into_iter().map(|row| Prediction::new(0, row.0, row.1));
        evaluator.add(&truths.collect::<Vec<_>>(), &found.collect::<Vec<_>>());
    }
    for (iou, voc07, voc12) in [
        (0.1, 0.3333333333, 0.3371980676),
        (0.3, 0.2683982683, 0.2456866804),
        (0.5, 0.0303030303, 0.0222222222),
        (0.75, 0.0, 0.0),
    ] {
        assert_close("VOC07", evaluator.voc(VocVersion::Voc07, iou).map, voc07, 1e-9);
        assert_close("VOC12", evaluator.voc(VocVersion::Voc12, iou).map, voc12, 1e-9);
    }
}
