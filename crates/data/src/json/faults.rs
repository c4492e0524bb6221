//! Saying what is wrong with JSON, and where, even if the file is one long line.

use serde::de::DeserializeOwned;

/// The message of `cause`, without its position.
pub(super) fn reason(cause: &serde_json::Error) -> String {
    let text = cause.to_string();
    match text.rsplit_once(" at line ").map_or(&*text, |(message, _)| message) {
        "expected value" => "expected a value; JSON allows no NaN, Infinity or comments".into(),
        _ if cause.is_eof() => "the JSON is cut off".into(),
        other => other.into(),
    }
}

/// The field, such as `shapes[2].label`, that keeps the first value of `text` from being a `T`.
pub(super) fn field<T: DeserializeOwned>(text: &str) -> Option<String> {
    let parser = &mut serde_json::Deserializer::from_str(text);
    let failure = serde_path_to_error::deserialize::<_, T>(parser).err()?;
    let path = failure.path().to_string();
    Some(path.trim_end_matches(['.', '?']).to_owned()).filter(|path| !path.is_empty())
}
