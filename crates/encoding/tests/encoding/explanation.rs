//! Explanations of an assignment.

use gridsight_encoding::{Assignment, Explanation, Level, Predictions};
use gridsight_geometry::ImageSize;

use crate::{COARSE, assert_close, output, set_box, slot, truth};

const INPUT: ImageSize = ImageSize::square(320);

#[test]
fn it_names_the_winner_the_loser_and_the_ignored() {
    let levels = [Level::v3(INPUT, 32, COARSE, 2)];
    let truths =
        [truth(0, [140.0, 140.0], [130.0, 170.0]), truth(1, [158.0, 144.0], [156.0, 198.0])];
    let mut explanation = Explanation::new(&levels, &truths, Assignment::BestAnchor);
    let raw = output(&levels[0], 0.0);
    explanation.observe(0, &Predictions::new(&levels[0].head, INPUT, raw.view()).unwrap(), 0.7);

    let [loser, winner] = &explanation.fates[..] else { panic!("{explanation:?}") };
    assert_eq!((loser.positives.len(), loser.main_slot()), (0, winner.positives.first()));
    assert_close([0, 1, 2].map(|anchor| winner.candidates[anchor].iou), [0.338, 1.0, 0.254], 1e-3);
    assert_eq!([0, 1, 2].map(|anchor| loser.candidates[anchor].learns), [None, Some(1), None]);
    let ignored: Vec<_> = explanation.ignored.iter().map(|ignored| ignored.slot).collect();
    assert_eq!(ignored, [slot(1, 4, 5)]);
}

#[test]
fn a_cellwise_heads_candidates_are_its_predictions() {
    let levels = [Level::v1(INPUT, 1, 2, 1)];
    let mut explanation =
        Explanation::new(&levels, &[truth(0, [160.0; 2], [80.0; 2])], Assignment::BestAnchor);
    assert_eq!(explanation.fates[0].candidates, []);

    let mut raw = output(&levels[0], 0.0);
    set_box(&mut raw, &levels[0], slot(1, 0, 0), [0.5, 0.5, 0.5, 0.4]);
    explanation.observe(0, &Predictions::new(&levels[0].head, INPUT, raw.view()).unwrap(), 0.7);
    let candidates = &explanation.fates[0].candidates;
    assert_eq!([candidates[0].learns, candidates[1].learns], [None, Some(0)]);
    assert_close([candidates[1].iou], [0.64], 1e-5);
}
