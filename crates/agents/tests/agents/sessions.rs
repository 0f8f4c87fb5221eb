//! Opening, loading and steering a session, and what is reported of it.

use maverick_agents::{Ending, Launch, Offer, Probe, Resume, Setting, Tool, TroubleKind, probe};
use maverick_core::Usage;
use serde_json::{Map, Value, json};

use crate::puppet::{Act, Script, call, post, say, submit};
use crate::world::{World, submitted};

trials![
    an_agent_without_http_gets_the_bridge,
    the_token_ends_with_the_run,
    a_loaded_session_gets_the_short_prompt_and_its_own_usage,
    a_session_that_cannot_be_loaded_starts_anew,
    a_session_of_no_use_is_not_loaded,
    a_choice_is_required_and_a_recommendation_is_not,
    steering_interrupts_the_turn,
];

async fn an_agent_without_http_gets_the_bridge() {
    let world = World::new().await;
    let script = Script::of([vec![submit("piped")]])
        .answering("initialize", json!({"result": {"protocolVersion": 1}}));
    assert_eq!(world.play(script).await.ending, submitted("piped"));
    let session = &world.heard("session/new")[0];
    assert_eq!(session["mcpServers"][0]["args"], json!(["serve-inbox"]));
    assert_eq!(session["cwd"], json!(world.path("work")));
    assert_eq!(world.heard("session/prompt")[0]["_meta"], json!({"maverick": {"bead": "b-1"}}));
}

async fn the_token_ends_with_the_run() {
    let world = World::new().await;
    world.play(Script::of([vec![submit("done")]])).await;
    let server = world.heard("session/new")[0]["mcpServers"][0].take();
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    let answer = tokio::task::spawn_blocking(move || post(&server, &list)).await.unwrap();
    assert_eq!(answer, "The token is not that of a live run");
}

fn resuming(world: &World, script: &Script) -> Launch {
    let resume = Resume { session: "new".into(), prompt: "Mend it.".into() };
    Launch { resume: Some(resume), ..world.puppet(script) }
}

async fn a_loaded_session_gets_the_short_prompt_and_its_own_usage() {
    let world = World::new().await;
    let cost = |amount: f64| {
        Act::Update(
            json!({"sessionUpdate": "usage_update", "cost": {"amount": amount, "currency": "USD"}}),
        )
    };
    let tokens = |input: u64| {
        let usage = json!({
            "inputTokens": input, "cachedReadTokens": 2, "outputTokens": 1, "totalTokens": 13,
        });
        Act::End(json!({"result": {"usage": usage}}))
    };
    world.play(Script::of([vec![submit("first"), cost(1.0)]])).await;

    // The first turn counts its cached tokens beside the input, and the second within it.
    let mut script = Script::of([vec![tokens(10)], vec![submit("second"), cost(1.5), tokens(12)]]);
    script.history =
        vec![json!({"sessionUpdate": "agent_message_chunk", "content": {"text": "replayed"}})];
    let report = world.run(resuming(&world, &script)).await;

    assert_eq!((world.prompts()[0].as_str(), world.heard("session/new").len()), ("Mend it.", 0));
    let [input_tokens, cached_input_tokens, output_tokens] = [20, 4, 2].map(Some);
    assert_eq!(
        report.usage,
        Usage { input_tokens, cached_input_tokens, output_tokens, cost_usd: Some(0.5) }
    );
    assert!(!world.read("runs/transcript.jsonl").unwrap().contains("replayed"));
}

async fn a_session_that_cannot_be_loaded_starts_anew() {
    let world = World::new().await;
    let gone = json!({"error": {"code": -32002, "message": "Not found"}});
    for (method, answer) in
        [("session/load", gone), ("initialize", json!({"result": {"protocolVersion": 1}}))]
    {
        let script = Script::of([vec![submit("anew")]]).answering(method, answer);
        assert_eq!(world.run(resuming(&world, &script)).await.ending, submitted("anew"));
        assert_eq!(world.prompts(), ["Do the work."]);
    }
}

async fn a_session_of_no_use_is_not_loaded() {
    let world = World::new().await;
    let script = Script::of([vec![submit("done")]]);
    let first_prompt = async |script, workspace| {
        let resume = Some(Resume { session: "new".into(), prompt: "Mend it.".into() });
        world
            .run(Launch {
                resume,
                workspace: world.path(workspace),
                ..world.puppet_as("gemini", script)
            })
            .await;
        world.prompts().remove(0)
    };
    assert_eq!(first_prompt(&script, "work").await, "Mend it.");
    assert_eq!(first_prompt(&script, "temp").await, "Do the work.");
    let broken = Script::of([vec![Act::Die(String::new())]]);
    assert_eq!(first_prompt(&broken, "temp").await, "Mend it.");
    assert_eq!(first_prompt(&script, "temp").await, "Do the work.");
}

async fn a_choice_is_required_and_a_recommendation_is_not() {
    let world = World::new().await;
    let grouped = json!([{"group": "all", "options": [{"value": "small"}, {"value": "large"}]}]);
    let options = json!([
        {"id": "m", "category": "model", "currentValue": "small", "options": grouped},
        {"id": "effort", "currentValue": "low", "options": [{"value": "low"}, {"value": "high"}]},
    ]);
    let session = json!({"result": {"sessionId": "new", "configOptions": options}});
    let script = Script::of([vec![submit("chosen")]]).answering("session/new", session);
    let with = |model: &str, effort: &str, required| {
        let [model, effort] =
            [model, effort].map(|it| Some(Setting { value: it.into(), required }));
        Launch { model, effort, ..world.puppet(&script) }
    };

    let report = world.run(with("large", "xhigh", false)).await;
    assert_eq!((report.model.as_deref(), report.effort.as_deref()), (Some("large"), Some("low")));
    let set = json!({"sessionId": "new", "configId": "m", "value": "large"});
    assert_eq!(world.heard("session/set_config_option"), [set]);

    let Ending::Trouble(trouble) = world.run(with("huge", "high", true)).await.ending else {
        panic!()
    };
    let words = "The agent does not offer the model `huge`. It offers `small`, `large`";
    assert_eq!((trouble.kind, trouble.words.as_str()), (TroubleKind::Setup, words));

    let offer = probe(
        &world.sandbox,
        &world.inbox,
        &std::env::current_exe().unwrap(),
        site(world.puppet(&script)),
    )
    .await
    .unwrap();
    let [models, efforts] =
        [["small", "large"], ["low", "high"]].map(|it| it.map(String::from).into());
    assert_eq!((offer, world.prompts().len()), (Offer { models, efforts }, 0));
}

pub(crate) fn site(launch: Launch) -> Probe {
    let Launch { provider, workspace, state_dir, env, user_env, policy, .. } = launch;
    Probe { provider, workspace, state_dir, env, user_env, policy }
}

async fn steering_interrupts_the_turn() {
    let world = World::new().await;
    let (person, steering) = tokio::sync::mpsc::unbounded_channel();
    let cue = Tool::new("cue", "", move |_: Map<String, Value>| {
        person.send("Use tabs".to_owned()).unwrap();
        async { Ok(String::new()) }
    });
    let first = vec![submit("spaces"), call("cue", json!({})), Act::AwaitCancel];
    let launch = world.puppet(&Script::of([first, vec![say("Tabs it is")], vec![submit("tabs")]]));
    let report = world.run(Launch { tools: vec![cue], steering: Some(steering), ..launch }).await;
    assert_eq!(report.ending, submitted("tabs"));
    assert_eq!(world.heard("session/cancel"), [json!({"sessionId": "new"})]);
    assert!(world.prompts()[1].ends_with("\n\nUse tabs"));
}
