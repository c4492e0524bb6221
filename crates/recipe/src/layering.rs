//! Recipes as TOML: laying one over another, and telling two apart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use toml::{Table, Value};

use crate::error::Error;
use crate::loss::LossSettings;
use crate::recipe::Recipe;

const LARGEST_FILE: u64 = 1 << 20;
/// How alike, from 0 to 1, a known key must be to be suggested.
const LIKENESS: f64 = 0.5;
const NO_UPSIDE_DOWN: &str = "`schedule.upside_down` no longer exists; to turn pictures upside \
                              down, set `augmentation.flip_vertical`";

/// Some keys of a recipe's `[loss]`. The others depend on the model's head, which is known later.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LossChanges(Table);

impl LossChanges {
    /// `loss` with these keys laid over it.
    pub fn applied_to(&self, loss: LossSettings) -> LossSettings {
        // Each change was checked as it was read.
        self.try_on(loss).unwrap_or(loss)
    }

    fn try_on(&self, loss: LossSettings) -> Result<LossSettings, String> {
        let mut table = Table::try_from(loss).map_err(|error| error.to_string())?;
        lay_over(&mut table, self.0.clone());
        table.try_into().map_err(|error| format!("loss: {}", one_line(error)))
    }
}

impl Recipe {
    /// This recipe with the keys of the TOML file at `path` laid over it, as by
    /// [`Self::with_saved_toml`].
    pub fn with_file(&self, path: &Path) -> Result<(Self, Option<String>), Error> {
        let text = gridsight_files::read_text(path, LARGEST_FILE)?;
        self.with_saved_toml(&text, &path.display().to_string())
    }

    /// This recipe with the keys of `text` laid over it; errors name `origin`. The key `preset`
    /// starts from that preset instead. A misspelt key is an error that suggests the right one.
    pub fn with_toml(&self, text: &str, origin: &str) -> Result<Self, Error> {
        match self.with_saved_toml(text, origin)? {
            (recipe, None) => Ok(recipe),
            (_, Some(_)) => Err(Error::invalid(origin, NO_UPSIDE_DOWN)),
        }
    }

    /// As [`Self::with_toml`], for text that an earlier version may have written. A setting that
    /// no longer exists is left out, and a warning for the user comes with the recipe.
    pub fn with_saved_toml(
        &self,
        text: &str,
        origin: &str,
    ) -> Result<(Self, Option<String>), Error> {
        let mut changes: Table = text.parse().map_err(|error| Error::invalid(origin, error))?;
        let flipped = remove_upside_down(&mut changes);
        let warning = flipped.then(|| format!("{origin}: {NO_UPSIDE_DOWN}"));
        let recipe = self.with_table(changes).map_err(|problem| Error::invalid(origin, problem))?;
        Ok((recipe, warning))
    }

    /// This recipe with one `key` set, such as `schedule.warmup`. A shell removes quotes, so a
    /// `value` that is not TOML is taken as text.
    pub fn with_key(&self, key: &str, value: &str, origin: &str) -> Result<Self, Error> {
        let value = value.trim().parse().unwrap_or_else(|_| Value::from(value.trim()));
        self.with_toml(&format!("{key} = {value}"), origin)
    }

    /// The recipe as a TOML file. A count that is too large for TOML becomes its largest.
    pub fn to_toml(&self) -> String {
        const LARGEST: u64 = i64::MAX as u64;
        let mut recipe = self.clone();
        let counts = [
            recipe.epochs.as_mut(),
            recipe.batch.as_mut(),
            Some(&mut recipe.accumulate),
            recipe.schedule.quiet_epochs.as_mut(),
            recipe.schedule.validate_every.as_mut(),
            Some(&mut recipe.schedule.patience),
        ];
        for count in counts.into_iter().flatten() {
            *count = LARGEST.min(*count as u64) as usize;
        }
        if let Some(loss) = &mut recipe.loss {
            loss.anchor_pull_images = loss.anchor_pull_images.min(LARGEST);
        }
        // TOML is Unicode, and a path need not be.
        recipe.weights = self.weights.as_ref().map(|path| path.to_string_lossy().as_ref().into());
        recipe.loss = recipe.loss.map(|loss| self.loss_changes.applied_to(loss));
        let mut text = toml::to_string(&recipe).expect("every value has a TOML form");
        if recipe.loss.is_none() && !self.loss_changes.0.is_empty() {
            let changes = Table::from_iter([("loss".into(), self.loss_changes.0.clone().into())]);
            text += &format!("\n{changes}");
        }
        text
    }

    /// Each dotted key that is set, with its value as TOML.
    pub fn entries(&self) -> BTreeMap<String, String> {
        keys(&self.to_table())
    }

    fn to_table(&self) -> Table {
        self.to_toml().parse().expect("TOML that was just written")
    }

    fn with_table(&self, mut changes: Table) -> Result<Self, String> {
        let mut base = match changes.remove("preset") {
            None => self.clone(),
            Some(name) => name.as_str().and_then(Self::preset).ok_or_else(|| {
                format!("{name} is not a preset; use {}", Self::PRESETS.join(", "))
            })?,
        };
        let known = every_key();
        let given = keys(&changes);
        if let Some(key) = given.keys().find(|&key| !known.contains(key)) {
            return Err(format!("there is no key `{key}`{}", suggestion(key, &known)));
        }
        if given.contains_key("augmentation.flip_horizontal") {
            base.keep_sides = Some(false);
        }
        let mut table = base.to_table();
        lay_over(&mut table, changes);

        let loss = table.remove("loss");
        let mut recipe: Self = table.try_into().map_err(one_line)?;
        if let Some(loss) = loss {
            let changes = LossChanges(loss.try_into().map_err(one_line)?);
            changes.try_on(LossSettings::DEFAULT)?;
            match changes.0.clone().try_into() {
                Ok(whole) => recipe.loss = Some(whole),
                Err(_) => recipe.loss_changes = changes,
            }
        }
        Ok(recipe)
    }
}

fn one_line(error: toml::de::Error) -> String {
    error.to_string().trim().replace('\n', " ")
}

/// Takes out the key that earlier versions wrote into every recipe. Returns whether it asked for flips.
fn remove_upside_down(recipe: &mut Table) -> bool {
    let schedule = recipe.get_mut("schedule").and_then(Value::as_table_mut);
    match schedule.and_then(|schedule| schedule.remove("upside_down")) {
        None | Some(Value::Integer(0) | Value::Float(0.0)) => false,
        Some(_) => true,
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
            (_, change) => {
                base.insert(key, change);
            }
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
            value => {
                found.insert(key.clone(), value.to_string());
            }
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
    let recipe = Recipe { loss: Some(LossSettings::DEFAULT), ..Recipe::default() };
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
