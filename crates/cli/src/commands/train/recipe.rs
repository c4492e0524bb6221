//! The recipe that the flags ask for.

use anyhow::{Context, ensure};
use gridsight::train::Recipe;

use super::Args;
use crate::progress::note;

/// `base`, then the recipe file, then `--set`, then the other flags.
pub(super) fn from_flags(args: &Args, base: Recipe) -> anyhow::Result<Recipe> {
    let mut settings = Vec::new();
    for setting in &args.set {
        let (key, value) = setting.split_once('=').context("--set takes KEY=VALUE")?;
        settings.push((key.trim(), value));
    }
    // A preset replaces all that came before it, so nothing may.
    let (presets, settings): (Vec<_>, Vec<_>) =
        settings.iter().partition(|(key, _)| *key == "preset");
    ensure!(
        presets.is_empty() || args.recipe.is_none(),
        "--set preset would replace all of --recipe; put `preset` in the recipe's file instead"
    );

    let mut recipe = with_recipe_flag(args, base)?;
    for (key, value) in presets {
        recipe = recipe.with_key(key, value, "--set")?;
    }
    // Either flag replaces the recipe's whole limit, or a recipe's epochs could cut --time short.
    if args.epochs.is_some() || args.time.is_some() {
        recipe.epochs = None;
        recipe.seconds = None;
    }
    // And any of these its whole choice of first weights.
    if args.from_scratch || args.weights.is_some() {
        recipe.pretrained = !args.from_scratch;
        recipe.weights = None;
    }
    for (key, value) in settings {
        recipe = recipe.with_key(key, value, "--set")?;
    }
    recipe.model = args.model.clone().unwrap_or(recipe.model);
    recipe.weights = args.weights.clone().or(recipe.weights);
    recipe.pretrained &= !args.from_scratch;
    recipe.epochs = args.epochs.or(recipe.epochs);
    recipe.seconds = args.time.map(|time| time.as_secs_f64()).or(recipe.seconds);
    recipe.size = args.size.or(recipe.size);
    recipe.batch = args.batch.or(recipe.batch);
    recipe.seed = args.seed.unwrap_or(recipe.seed);
    recipe.validate()?;
    Ok(recipe)
}

fn with_recipe_flag(args: &Args, base: Recipe) -> anyhow::Result<Recipe> {
    let Some(path) = &args.recipe else { return Ok(base) };
    if !path.is_file()
        && let Some(preset) = path.to_str().and_then(Recipe::preset)
    {
        return Ok(preset);
    }
    let (recipe, warning) = base.with_file(path)?;
    if let Some(warning) = warning {
        note(format_args!("warning: {warning}"));
    }
    Ok(recipe)
}
