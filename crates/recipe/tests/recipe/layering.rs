//! Recipes as TOML.

use gridsight_encoding::Assignment;
use gridsight_geometry::ImageSize;
use gridsight_recipe::{LossSettings, Recipe};

fn read(text: &str) -> Result<Recipe, String> {
    Recipe::default().with_toml(text, "mine.toml").map_err(|error| error.to_string())
}

#[test]
fn a_file_changes_only_the_keys_that_it_holds() {
    let recipe = read("size = 416\nseconds = 90\n[augmentation]\nmosaic = 1").unwrap();
    let size = Some(ImageSize::square(416));
    let mut expected = Recipe { size, seconds: Some(90.0), ..Recipe::default() };
    expected.augmentation.mosaic = 1.0;
    assert_eq!(recipe, expected);
}

#[test]
fn keys_are_laid_over_the_preset_and_a_variant_is_replaced_whole() {
    let text = "preset = 'v4'\nloss.box_weight = 7\nloss.assignment = { kind = 'best_anchor' }";
    let assignment = Assignment::BestAnchor;
    let expected = LossSettings { box_weight: 7.0, assignment, ..LossSettings::V4 };
    assert_eq!(read(text).unwrap().loss, Some(expected));
}

#[test]
fn every_preset_survives_being_written() {
    for name in Recipe::PRESETS {
        let size = Some(ImageSize::new(64, 32));
        let recipe = Recipe { size, keep_sides: Some(false), ..Recipe::preset(name).unwrap() };
        assert_eq!(read(&recipe.to_toml()).unwrap(), recipe);
    }
}

#[test]
fn a_misspelt_or_misplaced_key_gets_a_suggestion() {
    for (text, meant) in [
        ("epoch = 3", "`epochs`"),
        ("learning_rate = 0.1", "`schedule.learning_rate`"),
        ("[augmentation]\nmosiac = 0.1", "`augmentation.mosaic`"),
        ("[augmentaton]\nhue = 0.1", "`augmentation.hue`"),
    ] {
        let message = read(text).unwrap_err();
        assert!(message.starts_with("mine.toml") && message.contains(meant), "{message}");
    }
}

#[test]
fn a_wrong_value_names_its_key() {
    assert!(read("batch = 'eight'").unwrap_err().contains("batch"));
    let error = read("schedule.warmup = nan").unwrap().validate().unwrap_err();
    assert!(error.to_string().contains("schedule.warmup"));
}

#[test]
fn the_largest_count_means_never() {
    let mut recipe = Recipe::default();
    recipe.schedule.patience = usize::MAX;
    recipe.schedule.quiet_epochs = Some(usize::MAX);
    let schedule = recipe.with_toml("seed = 1", "mine.toml").unwrap().schedule;
    assert!(schedule.patience > 1 << 31 && schedule.quiet_epochs > Some(1 << 31));
}

#[test]
fn upside_down_is_left_out_of_a_saved_recipe_and_refused_as_a_new_setting() {
    let text = "[schedule]\nwarmup = 0.1\nupside_down = 0.5";
    let (recipe, warning) = Recipe::default().with_saved_toml(text, "old.toml").unwrap();
    assert_eq!(recipe, read("schedule.warmup = 0.1").unwrap());
    assert!(warning.unwrap().contains("augmentation.flip_vertical"));
    assert!(read(text).unwrap_err().contains("augmentation.flip_vertical"));
    assert_eq!(read("schedule.upside_down = 0").unwrap(), Recipe::default());
}
