//! Decoding, for every layout and coding.

use gridsight_encoding::{
    Assignment, BoxCoding, ClassActivation, Error, Field, Grid, Head, Level, MAX_EXPONENT,
    Predictions, assign, decode,
};
use gridsight_geometry::{ImageSize, Size};
use ndarray::{Array3, s};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{COARSE, assert_close, decoded, output, seeded, set_box, slot, truth};

const INPUT: ImageSize = ImageSize::new(160, 96);

fn levels() -> impl Strategy<Value = Level> {
    let codings = select(&[
        BoxCoding::Exponential { scale_xy: 1.0 },
        BoxCoding::Exponential { scale_xy: 1.2 },
        BoxCoding::Squared { scale_xy: 2.0 },
        BoxCoding::Direct { sqrt: true },
        BoxCoding::Direct { sqrt: false },
    ]);
    let activations =
        select(&[ClassActivation::Sigmoid, ClassActivation::Softmax, ClassActivation::Identity]);
    let layouts = select(vec![Level::v3(INPUT, 32, COARSE, 3), Level::v1(INPUT, 3, 2, 3)]);
    (layouts, codings, activations).prop_map(|(mut level, coding, activation)| {
        (level.head.coding, level.head.class_activation) = (coding, activation);
        level
    })
}

fn outputs() -> impl Strategy<Value = (Level, Array3<f32>)> {
    let heads = [Head::yolox(32, 3), Head::distances(32, 1, 3), Head::distances(32, 4, 3)];
    let anchor_free = heads.map(|head| Level { head, grid: Grid::with_stride(INPUT, 32) });
    prop_oneof![levels(), select(anchor_free.to_vec())].prop_flat_map(|level| {
        let shape = output(&level, 0.0).dim();
        let values = prop::collection::vec(
            prop_oneof![50 => -9.0_f32..9.0, 1 => Just(1e15)],
            shape.0 * shape.1 * shape.2,
        );
        values
            .prop_map(move |values| (level.clone(), Array3::from_shape_vec(shape, values).unwrap()))
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn encoding_then_decoding_gives_the_box_back(
        level in levels(),
        (x, y, width, height) in (0.0_f32..=160.0, 0.0_f32..=96.0, 0.5_f32..160.0, 0.5_f32..96.0),
        class_id in 0_usize..3,
    ) {
        let (truth, head) = (truth(class_id, [x, y], [width, height]), &level.head);
        let positive = &assign(std::slice::from_ref(&level), &[truth], Assignment::BestAnchor).positives[0];
        let mut raw = output(&level, 0.0);
        set_box(&mut raw, &level, positive.slot, head.coding.raw(positive.location));
        raw[head.position(positive.slot, Field::Objectness)] = 9.0;
        raw[head.position(positive.slot, Field::Class(class_id))] = 9.0;

        let best = decoded(&level, &raw, 0.9).into_iter().max_by(|a, b| a.score.total_cmp(&b.score)).unwrap();
        prop_assert_eq!(best.class_id, class_id);
        assert_close::<4>(best.rect, truth.rect.into(), 1e-3);
    }

    #[test]
    fn a_threshold_only_filters((level, raw) in outputs(), nth: prop::sample::Index) {
        let mut all = decoded(&level, &raw, 0.0);
        prop_assert!(all.iter().all(|found| found.score.is_finite() && found.rect.center().iter().all(|at| !at.is_nan())));
        // A score that occurs shows that the comparison is strict.
        let threshold = nth.get(&all).score.max(1e-6);
        all.retain(|found| found.score > threshold);
        prop_assert_eq!(decoded(&level, &raw, threshold), all);
    }

    #[test]
    fn a_score_that_is_not_finite_is_an_error_at_any_threshold(
        (level, mut raw) in outputs(),
        value in select(&[f32::NAN, f32::INFINITY, f32::NEG_INFINITY]),
    ) {
        let head = &level.head;
        let field = if head.has_objectness() { Field::Objectness } else { Field::Class(1) };
        raw[head.position(slot(0, 2, 1), field)] = value;
        for min_score in [0.0, 0.99] {
            let result = decode(head, INPUT, raw.view(), min_score, &mut Vec::new());
            prop_assert_eq!(result, Err(Error::NotFinite));
        }
    }

    #[test]
    fn padded_channel_last_memory_reads_the_same((level, raw) in outputs()) {
        let (channels, rows, cols) = raw.dim();
        let mut memory = Array3::zeros((rows, cols + 2, channels + 5));
        let mut view = memory.slice_mut(s![.., 1..=cols, ..channels]).permuted_axes([2, 0, 1]);
        view.assign(&raw);
        let mut found = Vec::new();
        decode(&level.head, INPUT, view.view(), 0.1, &mut found).unwrap();
        prop_assert_eq!(found, decoded(&level, &raw, 0.1));
    }
}

#[test]
fn a_threshold_of_zero_lists_even_scores_that_underflow() {
    let level = Level::v3(INPUT, 32, COARSE, 4);
    assert_eq!(decoded(&level, &output(&level, -200.0), 0.0).len(), 3 * 3 * 5 * 4);
}

#[test]
fn the_later_codings_follow_their_formulas() {
    let decode_one = |coding: BoxCoding, values: [f32; 4]| {
        let mut level = Level::v3(INPUT, 32, [Size::new(16.0, 8.0)], 1);
        level.head.coding = coding;
        let mut raw = output(&level, 0.0);
        set_box(&mut raw, &level, slot(0, 1, 2), values);
        let rect = Predictions::new(&level.head, INPUT, raw.view()).unwrap().rect(slot(0, 1, 2));
        [rect.center()[0], rect.center()[1], rect.size().width, rect.size().height]
    };
    // σ(±ln 3) is ¾ and ¼.
    let values = [1.0, -1.0, 1.0, -1.0].map(|sign| sign * 3.0_f32.ln());
    let exponential = BoxCoding::Exponential { scale_xy: 1.2 };
    assert_close(decode_one(exponential, values), [2.8 * 32.0, 1.2 * 32.0, 48.0, 8.0 / 3.0], 1e-4);
    assert_close(
        decode_one(BoxCoding::Squared { scale_xy: 2.0 }, values),
        [96.0, 32.0, 36.0, 2.0],
        1e-4,
    );
    assert_close(
        [decode_one(exponential, [0.0, 0.0, 500.0, 0.0])[2]],
        [16.0 * MAX_EXPONENT.exp()],
        0.1,
    );
}

#[test]
fn softmax_classes_compete() {
    let mut level = Level::v3(ImageSize::square(32), 32, &COARSE[..1], 2);
    level.head.class_activation = ClassActivation::Softmax;
    let raw = Array3::from_shape_vec(
        (7, 1, 1),
        vec![0.0, 0.0, 0.0, 0.0, 0.0, 100.0, 100.0 + 3.0_f32.ln()],
    );
    let found = decoded(&level, &raw.unwrap(), 0.01);
    assert_close([found[0].score, found[1].score], [0.125, 0.375], 1e-5);
}

#[test]
fn a_wrong_shape_is_named() {
    let (level, raw) = (Level::v3(INPUT, 32, COARSE, 7), Array3::zeros((255, 3, 5)));
    let error = decode(&level.head, INPUT, raw.view(), 0.5, &mut Vec::new()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the head's output should have shape [36, 3, 5], not [255, 3, 5]"
    );
}
