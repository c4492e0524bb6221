//! Recipes as TOML: laying one over another, and telling two apart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use toml::{Table, Value};

use super::{Recipe, RecipeError, presets};

const LARGEST_FILE: u64 = 1 << 20;
/// How alike, from 0 to 1, a known key must be to be suggested.
const LIKENESS: f64 = 0.5;

impl Recipe {
    /// This recipe with the keys of the TOML file at `path` laid over it.
    pub fn with_file(&self, path: &Path) -> Result<Self, RecipeError> {
        let text = gridsight_files::read_text(path, LARGEST_FILE)?;
        self.with_toml(&text, &path.display().to_string())
    }

    /// This recipe with the keys of `text` laid over it; errors name `origin`. The key `preset`
    /// starts from that preset instead. A misspelt key is an error that suggests the right one.
    pub fn with_toml(&self, text: &str, origin: &str) -> Result<Self, RecipeError> {
        let invalid = |problem: String| RecipeError::Invalid { origin: origin.into(), problem };
        let mut changes: Table = text.parse().map_err(|error| invalid(format!("{error}")))?;
        let mut base = match changes.remove("preset") {
            None => self.clone(),
            Some(name) => name.as_str().and_then(Self::preset).ok_or_else(|| {
                invalid(format!("{name} is not a preset; use {}", Self::PRESETS.join(", ")))
            })?,
        };
        let known = every_key();
        if let Some(key) = keys(&changes).into_keys().find(|key| !known.contains(key)) {
            return Err(invalid(format!("there is no key `{key}`{}", suggestion(&key, &known))));
        }
        if changes.contains_key("loss") {
            base.loss.get_or_insert(presets::LOSS);
        }
        let mut table = base.to_table();
        lay_over(&mut table, changes);
        table.try_into().map_err(|error| invalid(format!("{error}").trim().replace('\n', " ")))
    }

    /// The recipe as a TOML file.
    pub fn to_toml(&self) -> String {
        // Only a path that is not Unicode has no TOML form.
        let weights = self.weights.as_ref().map(|path| path.to_string_lossy().into_owned().into());
        toml::to_string(&Self { weights, ..self.clone() }).expect("every value has a TOML form")
    }

    /// Each dotted key with its value, as text.
    pub(crate) fn entries(&self) -> BTreeMap<String, String> {
        keys(&self.to_table())
    }

    fn to_table(&self) -> Table {
        self.to_toml().parse().expect("TOML that was just written")
    }
}

/// A choice between variants, which is replaced whole because each has its own keys.
fn is_variant(table: &Table) -> bool {
    table.contains_key("kind")
}

fn lay_over(base: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(Value::Table(base)), Value::Table(change)) if !is_variant(&change) => {
                lay_over(base, change);
            }
            (_, change) => drop(base.insert(key, change)),
        }
    }
}

fn keys(table: &Table) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for (key, value) in table {
        match value {
            Value::Table(inner) if !is_variant(inner) => {
                found.extend(
                    keys(inner).into_iter().map(|(inner, text)| (format!("{key}.{inner}"), text)),
                );
            }
            value => drop(found.insert(key.clone(), value.to_string())),
        }
    }
    found
}

fn every_key() -> BTreeSet<String> {
    // JSON, unlike TOML, keeps the keys whose value is `None`.
    fn collect(prefix: &str, value: &serde_json::Value, found: &mut BTreeSet<String>) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            collect(&format!("{prefix}{key}."), inner, found);
            found.insert(format!("{prefix}{key}"));
        }
    }
    let mut found = BTreeSet::from(["preset".to_owned()]);
    let recipe = Recipe { loss: Some(presets::LOSS), ..Recipe::default() };
    collect("", &serde_json::json!(recipe), &mut found);
    found
}

fn suggestion(key: &str, known: &BTreeSet<String>) -> String {
    // The last part alone finds a key that was put in the wrong table.
    let last = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
    let alike = strsim::normalized_damerau_levenshtein;
    let rated =
        known.iter().map(|known| (alike(&last(key), &last(known)), alike(key, known), known));
    match rated.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))) {
        Some((LIKENESS.., _, known)) => format!("; did you mean `{known}`?"),
        _ => "; a run's recipe.toml lists them all".into(),
    }
}

/// A size as `"640x480"`, or as `416` for a square.
pub(super) mod size_as_text {
    use gridsight_geometry::ImageSize;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use toml::Value;

    pub(crate) fn serialize<S: Serializer>(
        size: &Option<ImageSize>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        size.map(|size| size.to_string()).serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<ImageSize>, D::Error> {
        let text = match Value::deserialize(from)? {
            Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map(Some).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use gridsight_encoding::Assignment;
    use gridsight_geometry::ImageSize;
    use gridsight_torch::LossSettings;

    use super::*;

    fn read(text: &str) -> Result<Recipe, String> {
        Recipe::default().with_toml(text, "mine.toml").map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_changes_only_the_keys_that_it_holds() {
        let recipe = read("size = 416\nseconds = 90\n[augmentation]\nmosaic = 1").unwrap();
        let mut expected = Recipe::default();
        (expected.size, expected.seconds) = (Some(ImageSize::square(416)), Some(90.0));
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
            let recipe =
                Recipe { size: Some(ImageSize::new(64, 32)), ..Recipe::preset(name).unwrap() };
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
}
