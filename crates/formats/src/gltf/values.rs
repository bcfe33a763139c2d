//! Extensions are read as plain JSON, since the `gltf` crate's types for them come and go with cargo features that the
//! host may set too.

use serde_json::Value;

use crate::assets::JsonText;

pub(super) fn plain(typed: &impl serde::Serialize) -> Value {
    serde_json::to_value(typed).unwrap_or_default()
}

pub(super) fn number(json: &Value, default: f32) -> f32 {
    json.as_f64().map_or(default, |number| number as f32)
}

pub(super) fn numbers<const N: usize>(json: &Value, default: [f32; N]) -> [f32; N] {
    std::array::from_fn(|index| number(&json[index], default[index]))
}

pub(super) fn index(json: &Value) -> Option<usize> {
    json.as_f64().filter(|number| *number >= 0.0).map(|number| number as usize)
}

pub(super) fn name(json: &Value) -> Option<String> {
    json["name"].as_str().map(str::to_owned)
}

pub(super) fn items(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(json: &Value) -> Option<JsonText> {
    (!json.is_null()).then(|| JsonText::new(&json.to_string()))
}

pub(super) fn extras(extras: &gltf_json::Extras) -> Option<JsonText> {
    extras.as_ref().map(|raw| JsonText::new(raw.get()))
}
