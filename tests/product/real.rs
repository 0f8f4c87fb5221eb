//! What the tests with real agents share: an installed agent, and the model's part in each role.

use maverick_test_model::{Agent, Model, Step};
use maverick_test_world::{World, on_path};
use serde_json::json;

/// Puts the agent on the world's PATH, with a dummy key for the scripted model.
pub(crate) fn install(world: &World, agent: Agent, model: &Model) {
    install_with(world, agent, &agent.connect(model, &world.path("user")));
}

pub(crate) fn install_with(world: &World, agent: Agent, variables: &[(String, String)]) {
    world.add_program(&on_path("node"));
    world.add_program(&agent.bin());
    for (name, value) in variables {
        world.set_env(name, value);
    }
}

/// What the model does in the roles that differ from test to test. Each then submits.
#[derive(Default)]
pub(crate) struct Parts {
    pub(crate) build: Vec<Step>,
    pub(crate) fix: Vec<Step>,
    pub(crate) review: Vec<Step>,
}

pub(crate) const BUILD: &str = "You are building one bead";
pub(crate) const FIX: &str = "needs another round";
pub(crate) const REVIEW: &str = "You are reviewing a change";

/// A model that plans one unit, "Make the change", and approves it.
pub(crate) fn model(parts: Parts) -> Model {
    Model::start(move |prompt| steps(&parts, prompt))
}

pub(crate) fn steps(parts: &Parts, prompt: &str) -> Vec<Step> {
    let plan =
        json!({"objective": "Change it.", "success_criteria": [{"description": "It works"}]});
    let outline = json!({"work_units": [{"id": "change", "task": "Make the change"}]});
    let criteria = json!([{"text": "It works", "trace_ref": "SC-001"}]);
    let details =
        json!({"id": "change", "instructions": "Do it.", "acceptance_criteria": criteria});
    let done = json!({"summary": "Done."});
    let roles: [(_, &[Step], _, _); 6] = [
        ("You are planning a change", &[], "submit_flight_plan", plan),
        ("You are splitting the flight plan", &[], "submit_outline", outline),
        ("You are writing the instructions", &[], "submit_details", json!({"details": [details]})),
        (BUILD, &parts.build, "submit_implementation", done.clone()),
        (FIX, &parts.fix, "submit_implementation", done),
        (REVIEW, &parts.review, "submit_review", json!({"approved": true, "findings": []})),
    ];
    let role = roles.into_iter().find(|(words, ..)| prompt.contains(words));
    role.map(|(_, work, tool, arguments)| [work, &[Step::call(tool, arguments)]].concat())
        .unwrap_or_default()
}

/// All that the agent's tools had returned by the end of the role whose prompt has these words.
pub(crate) fn results(model: &Model, words: &str) -> String {
    let last = model.requests().into_iter().rfind(|request| request.prompt.contains(words));
    last.unwrap_or_else(|| panic!("no prompt had {words:?}")).results.join("\n")
}
