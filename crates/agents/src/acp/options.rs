//! The models and efforts that a session lists.

use serde_json::Value;

#[derive(Default)]
pub(super) struct Options {
    pub(super) model: Select,
    pub(super) effort: Select,
}

#[derive(Clone, Default)]
pub(super) struct Select {
    /// `None` for models that are listed the older way, and set with `session/set_model`.
    pub(super) id: Option<String>,
    pub(super) values: Vec<String>,
    pub(super) current: Option<String>,
}

impl Options {
    /// Takes what an answer lists, and keeps what it leaves out.
    pub(super) fn read(&mut self, answer: &Value) {
        if let Some(options) = answer["configOptions"].as_array() {
            if let Some(model) = find(options, "model", &["model"]) {
                self.model = model;
            }
            let effort = find(options, "thought_level", &["effort", "reasoning_effort"]);
            self.effort = effort.unwrap_or_default();
        }
        let models = &answer["models"];
        if let (None, Some(listed)) = (&self.model.id, models["availableModels"].as_array()) {
            self.model.values = listed.iter().filter_map(|model| text(&model["modelId"])).collect();
            self.model.current = text(&models["currentModelId"]);
        }
    }
}

fn find(options: &[Value], category: &str, ids: &[&str]) -> Option<Select> {
    let by_id = options.iter().find(|option| ids.iter().any(|id| option["id"] == *id));
    let option = by_id.or_else(|| options.iter().find(|option| option["category"] == category))?;
    let entries = option["options"].as_array().into_iter().flatten();
    let ungrouped = entries.flat_map(|entry| {
        entry["options"].as_array().map_or(std::slice::from_ref(entry), Vec::as_slice)
    });
    Some(Select {
        id: Some(text(&option["id"])?),
        values: ungrouped.filter_map(|entry| text(&entry["value"])).collect(),
        current: text(&option["currentValue"]),
    })
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}
