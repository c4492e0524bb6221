//! The choices that complete a recipe.

use gridsight_geometry::{Annotation, ImageSize, Rect, ResizeMode, Size};
use gridsight_image::Picture;
use gridsight_loader::{Source, SourceError};
use gridsight_model::{Architecture, Model};
use gridsight_recipe::{Context, FirstWeights, LossSettings, Plan, Recipe};

/// Pictures that each have one box of 40x30, and cannot be read.
struct Labels {
    classes: Vec<String>,
    label: [Annotation; 1],
    size: ImageSize,
}

impl Labels {
    fn new() -> Self {
        let label = [Annotation::new(0, Rect::new(0.0, 0.0, 40.0, 30.0))];
        Self { classes: vec!["cell".into()], label, size: ImageSize::new(128, 80) }
    }
}

impl Source for Labels {
    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn len(&self) -> usize {
        400
    }

    fn name(&self, index: usize) -> String {
        index.to_string()
    }

    fn size(&self, _: usize) -> ImageSize {
        self.size
    }

    fn annotations(&self, _: usize) -> &[Annotation] {
        &self.label
    }

    fn picture(&self, _: usize, _: ImageSize) -> Result<Picture, SourceError> {
        panic!("planning reads no picture")
    }
}

const TRAINED: FirstWeights =
    FirstWeights::Detector { knows_the_task: true, loss: Some(LossSettings::V3) };

const COCO: FirstWeights = FirstWeights::Detector { knows_the_task: false, loss: None };

fn plan(toml: &str, first_weights: FirstWeights) -> Plan {
    plan_for(Labels::new(), "nano", toml, first_weights)
}

fn plan_for(labels: Labels, model: &str, toml: &str, first_weights: FirstWeights) -> Plan {
    let mut context = Context::new(&labels);
    context.first_weights = first_weights;
    let recipe = Recipe::default().with_toml(toml, "test").unwrap();
    let network = recipe.choose_network(&Architecture::named(model).unwrap(), &context).unwrap();
    Plan::new(&recipe, &network.spec, &context).unwrap()
}

#[test]
fn the_input_and_anchors_follow_the_data() {
    let labels = Labels::new();
    let recipe = Recipe::default();
    let input = recipe.choose_input(32, ResizeMode::Letterbox, &Context::new(&labels));
    assert_eq!(input, ImageSize::new(128, 96), "no larger than the pictures");
    let half = ImageSize::new(64, 48);
    let fit = recipe.choose_anchors(1, half, ResizeMode::Letterbox, &labels).unwrap();
    assert_eq!(fit.anchors, [Size::new(20.0, 15.0)]);
}

#[test]
fn a_trained_detector_keeps_its_input_and_anchors_unless_asked() {
    let labels = Labels::new();
    let mut context = Context::new(&labels);
    context.first_weights = TRAINED;
    let nano = Architecture::named("nano").unwrap();
    let kept = Recipe::default().choose_network(&nano, &context).unwrap().spec;
    assert_eq!((kept.input, kept.anchors()), (nano.input(), nano.usual_spec().anchors()));
    let asked = Recipe { fit_anchors: Some(true), ..Recipe::default() };
    assert_ne!(asked.choose_network(&nano, &context).unwrap().spec.anchors(), kept.anchors());
}

#[test]
fn fine_tuning_is_gentle_and_keeps_the_loss_unless_asked() {
    let fresh = plan("epochs = 1", FirstWeights::Random);
    let tuned = plan("epochs = 1", TRAINED);
    assert!(tuned.timetable.learning_rate < fresh.timetable.learning_rate / 10.0);
    assert!(tuned.freezing.statistics && !fresh.freezing.statistics);
    assert_eq!(tuned.loss, LossSettings::V3);

    let asked = plan("freeze_statistics = false\nschedule.learning_rate = 0.5", TRAINED);
    assert_eq!((asked.timetable.learning_rate, asked.freezing.statistics), (0.5, false));
}

#[test]
fn a_plan_s_recipe_gives_the_same_plan_whatever_the_first_weights() {
    for first_weights in [FirstWeights::Backbone, TRAINED, COCO] {
        let first = plan("", first_weights);
        assert_eq!(plan(&first.recipe.to_toml(), FirstWeights::Random), first);
    }
}

#[test]
fn the_rate_climbs_then_falls_along_a_cosine() {
    let toml = "[schedule]\nlearning_rate = 2\nwarmup = 0.2\nfinal_rate = 0.1";
    let timetable = plan(toml, FirstWeights::Random).timetable;
    for (done, rate) in [(0.0, 0.0), (0.1, 1.0), (0.2, 2.0), (0.6, 1.1), (1.0, 0.2)] {
        assert!((timetable.rate(done) - rate).abs() < 1e-12, "{done}");
    }
}

#[test]
fn the_middle_of_any_run_has_mosaics_and_no_part_turns_pictures_upside_down() {
    let Plan { timetable, recipe, .. } = plan("", FirstWeights::Random);
    let moments = [(0, 0.2, 0.0), (0, 0.25, 0.5), (24, 0.1, 0.0), (25, 0.1, 0.5), (80, 0.8, 0.0)];
    for (epoch, done, mosaic) in moments {
        let now = timetable.augmentation(recipe.augmentation, epoch, done);
        assert_eq!((now.mosaic, now.flip_vertical), (mosaic, 0.0), "epoch {epoch} at {done}");
    }
    let late = plan("schedule.quiet_epochs = 40", FirstWeights::Random).timetable;
    assert_eq!(late.augmentation(recipe.augmentation, 39, 0.5).mosaic, 0.0);
}

#[test]
fn a_model_remembers_its_loss() {
    let model =
        Model::seeded(Architecture::named("nano").unwrap().usual_spec().clone(), 0).unwrap();
    assert_eq!(LossSettings::recorded_in(&model), None);
    let model = model.with_origin([LossSettings::V4.origin_entry()].into());
    assert_eq!(LossSettings::recorded_in(&model), Some(LossSettings::V4));
}

#[test]
fn a_detector_knows_the_task_only_if_it_keeps_over_a_quarter_of_its_classes() {
    let nano = Architecture::named("nano").unwrap();
    let classes = |names: &str| Vec::from_iter(names.chars().map(String::from));
    let model = Model::seeded(nano.spec(classes("abcd"), nano.input(), None).unwrap(), 0).unwrap();
    for (names, knows_the_task) in [("dcbae", true), ("ab", true), ("ax", false), ("x", false)] {
        let expected = FirstWeights::Detector { knows_the_task, loss: None };
        assert_eq!(FirstWeights::of_detector(&model, &classes(names)), expected, "{names}");
    }
    let transfer = plan("epochs = 1", COCO);
    assert_eq!(transfer.recipe.size, Some(ImageSize::new(128, 96)));
    assert!(!transfer.freezing.statistics && transfer.rate_factors.last() > Some(&1.0));
}

#[test]
fn a_slower_machine_gets_a_smaller_input() {
    let labels = Labels { size: ImageSize::square(800), ..Labels::new() };
    let side = |pixels_per_second| {
        let mut context = Context::new(&labels);
        context.pixels_per_second = Some(pixels_per_second);
        let recipe = Recipe { seconds: Some(60.0), ..Recipe::default() };
        recipe.choose_input(32, ResizeMode::Letterbox, &context).width
    };
    assert!(side(1e6) < side(1e9));
}

#[test]
fn classes_that_name_a_side_are_mirrored_only_if_that_is_asked_for() {
    let flip = |class: &str, toml| {
        let labels = Labels { classes: vec![class.into()], ..Labels::new() };
        plan_for(labels, "nano", toml, FirstWeights::Random).augmentation.flip_horizontal
    };
    assert_eq!([flip("stop", ""), flip("turn_left", "")], [0.5, 0.0]);
    assert_eq!(flip("turn_left", "augmentation.flip_horizontal = 0.5"), 0.5);
    assert_eq!(flip("b", "keep_sides = true"), 0.0);
}

#[test]
fn one_key_of_the_loss_leaves_the_rest_to_the_head() {
    let usual = [
        ("nano", LossSettings::DEFAULT),
        ("nano-v1", LossSettings::V1),
        ("nano-anchor-free", LossSettings::ANCHOR_FREE),
    ];
    for (model, usual) in usual {
        let plan = plan_for(Labels::new(), model, "loss.box_weight = 3", FirstWeights::Random);
        assert_eq!(plan.loss, LossSettings { box_weight: 3.0, ..usual }, "{model}");
    }
}
