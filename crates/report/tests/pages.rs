//! Whole pages: what they show, that names stay text, and that their size is bounded.

use gridsight_geometry::{Annotation, ImageSize, Rect, Size};
use gridsight_image::Picture;
use gridsight_metrics::{Evaluator, Metric, Prediction};
use gridsight_report::{
    Comparison, DatasetPage, Epoch, Exhibit, Mark, Mistakes, Problem, ScorePage, SplitCounts,
    Thumbnail, TrainingPage,
};

const HOSTILE: &str = r#""><script>alert('x')</script>"#;

fn exhibit(name: &str) -> Exhibit {
    let picture = Picture::filled(ImageSize::new(1000, 500), [90, 120, 150]);
    let mark = Mark { class_id: 0, rect: Rect::new(100.0, 100.0, 700.0, 900.0), score: None };
    Exhibit {
        caption: name.into(),
        thumbnail: Thumbnail::new(&picture).unwrap(),
        marks: vec![mark],
    }
}

/// One object for each class, and a prediction that takes every other one for the next class.
fn evaluator(classes: usize) -> Evaluator {
    let mut evaluator = Evaluator::new(classes);
    for class_id in 0..classes {
        let bounds = [10.0, 10.0, 50.0, 50.0];
        let found = Prediction::new((class_id + class_id % 2) % classes, bounds, 0.5);
        evaluator.add(&[Annotation::new(class_id, bounds)], &[found]);
    }
    evaluator
}

/// The three pages, with `name` wherever a caller's text goes and `count` of everything.
fn pages(name: &str, count: usize) -> [String; 3] {
    let classes = vec![name.to_owned(); count];
    let (exhibit, evaluator) = (exhibit(name), evaluator(count));
    let split = SplitCounts {
        name: name.into(),
        images: 9,
        backgrounds: 1,
        boxes_by_class: vec![3; count],
    };
    let dataset = DatasetPage {
        title: name.into(),
        classes: classes.clone(),
        splits: vec![split],
        box_sizes: (0..count).map(|side| Size::new(side as f32, 20.0)).collect(),
        boxes_by_image: (0..count).collect(),
        notes: classes.clone(),
        problems: vec![Problem { place: name.into(), message: name.into() }; count],
        samples: vec![exhibit.clone(); count],
    };

    let (summary, rule) = (evaluator.summary(Metric::Coco), Metric::Coco.rule());
    let mistakes =
        |matches| Mistakes { name: name.into(), thumbnail: exhibit.thumbnail.clone(), matches };
    let score = ScorePage {
        title: name.into(),
        subtitle: name.into(),
        classes: &classes,
        notes: classes.clone(),
        summary: &summary,
        confusion: evaluator.confusion(rule, 0.5),
        worst: evaluator.matches(rule, 0.5).map(mistakes).collect(),
    };

    let epoch = |number| Epoch { number, losses: vec![1.0], ap: Some(0.5), ..Epoch::default() };
    let comparison = Comparison { truth: exhibit.clone(), predictions: exhibit.marks.clone() };
    let training = TrainingPage {
        title: name.into(),
        status: name.into(),
        running: true,
        settings: vec![(name.into(), name.into())],
        classes: classes.clone(),
        loss_terms: vec![name.into()],
        epochs: (1..=count).map(epoch).collect(),
        scores: Some(evaluator.coco()),
        augmented: vec![exhibit.clone(); count],
        comparisons: vec![comparison; count],
    };
    [dataset.to_html(), score.to_html(), training.to_html()]
}

#[test]
fn names_stay_text() {
    for (hostile, plain) in pages(HOSTILE, 4).iter().zip(pages("cat", 4)) {
        assert!(!hostile.contains("<script"));
        assert!(hostile.contains("&#60;script&#62;"));
        for markup in ['<', '>', '"'] {
            assert_eq!(hostile.matches(markup).count(), plain.matches(markup).count());
        }
    }
}

#[test]
fn pages_stop_growing() {
    for (large, larger) in pages("cat", 2_000).iter().zip(pages("cat", 8_000)) {
        assert!(larger.len() < 1_000_000, "{} bytes", larger.len());
        assert!(larger.len() < large.len() * 21 / 20);
    }
}

#[test]
fn empty_and_non_finite_input_draws_nothing_broken() {
    let diverged = Epoch { number: 1, losses: vec![f64::INFINITY], ..Epoch::default() };
    let training = TrainingPage { epochs: vec![diverged], ..TrainingPage::default() };
    for page in pages("cat", 0).into_iter().chain([training.to_html()]) {
        assert!(page.trim_end().ends_with("</html>") && !page.contains("NaN"));
    }
}

#[test]
fn boxes_are_clipped_and_placed_in_percent_of_the_picture() {
    assert!(pages("cat", 1)[0].contains("inset:20.00% 30.00% 0.00% 10.00%"));
}

#[test]
fn the_score_page_marks_each_kind_of_mistake() {
    let page = &pages("cat", 2)[1];
    for shown in [r#"class="miss""#, r#"class="false-alarm""#, "cat: 1 missed, 1 false"] {
        assert!(page.contains(shown), "{shown}");
    }
}
