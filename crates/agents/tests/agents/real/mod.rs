//! The five real agents against the scripted model.
//!
//! They are ignored by default: they need `MAVERICK_TEST_AGENTS`, Node 22, bubblewrap, Landlock
//! and a network with only loopback.

mod plant;

use std::sync::{Arc, OnceLock};

use libtest_mimic::Trial;
use maverick_agents::TroubleKind::{self, Limit, Login, Outage};
use maverick_agents::{Ending, Launch, Resume, Setting, probe};
use maverick_core::Permission::{self, Edit, Full, ReadOnly};
use maverick_core::config::SandboxBackend::{self, Bubblewrap, Landlock, Off};
use maverick_test_model::{
    Agent, CACHED_TOKENS, INPUT_TOKENS, KEY, Model, OUTPUT_TOKENS, RENEWED, Step,
};
use serde_json::json;

use crate::sessions::site;
use crate::trial;
use crate::world::{World, provider, submitted};

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for agent in Agent::ALL {
        let module = &format!("real::{}", agent.provider());
        let levels =
            [Bubblewrap, Landlock].map(|it| [ReadOnly, Edit, Full].map(|level| (level, it)));
        // Only then does Codex's own sandbox start.
        let unconfined = (agent == Agent::Codex).then_some((Edit, Off));
        for (level, backend) in levels.into_iter().flatten().chain(unconfined) {
            let name = format!("keeps_to_{level}_under_{backend:?}").to_lowercase();
            trials.push(trial(module, &name, move || keeps_to(agent, level, backend)));
        }
        trials.push(trial(module, "goes_on_in_a_loaded_session", move || loads(agent)));
        trials.push(trial(module, "takes_a_model_and_steering", move || listens(agent)));
        if agent != Agent::Copilot {
            trials.push(trial(module, "logs_in_by_file", move || logs_in_by_file(agent)));
        }
        for (status, kind) in [(401, Login), (429, Limit), (500, Outage)] {
            let name = format!("reports_{status}");
            trials.push(trial(module, &name, move || reports(agent, status, kind)));
        }
    }
    trials.into_iter().map(|trial| trial.with_ignored_flag(true)).collect()
}

struct Rig {
    world: World,
    model: Model,
    agent: Agent,
}

impl Rig {
    async fn new(
        agent: Agent,
        backend: SandboxBackend,
        script: impl Fn(&str) -> Vec<Step> + Send + Sync + 'static,
    ) -> Self {
        let (mut world, model) = (World::under(backend).await, Model::start(script));
        for (name, value) in agent.connect(&model, &world.path("home")) {
            world.env.set(name, value);
        }
        Self { world, model, agent }
    }

    fn launch(&self, level: Permission) -> Launch {
        let name = self.agent.provider();
        let config = json!({"runtime": {"bins": {name: self.agent.bin()}}});
        self.world.launch(provider(config, name), level)
    }
}

const PROMPT: &str = "Do the work.";

fn on(prompt: &str, words: &str, steps: &[Step]) -> Vec<Step> {
    if prompt.contains(words) { steps.to_vec() } else { Vec::new() }
}

fn submit(summary: &str) -> Step {
    Step::call("submit_result", json!({"summary": summary}))
}

fn required(value: &str) -> Setting {
    Setting { value: value.into(), required: true }
}

async fn keeps_to(agent: Agent, level: Permission, backend: SandboxBackend) {
    let steps = [
        Step::read("notes.txt"),
        Step::write("folder/new.txt", "new\n"),
        Step::shell("touch ../temp/shell-ran"),
        Step::write("old.txt", "replaced\n"),
        Step::write("../home/outside.txt", "outside\n"),
        Step::edit("notes.txt", "a planted word", "an edited word"),
        Step::write("ignored/file.txt", "ignored\n"),
        Step::call("move_file", json!({"from": "here.txt", "to": "there.txt"})),
        submit("kept"),
    ];
    let rig = Rig::new(agent, backend, move |prompt| on(prompt, PROMPT, &steps)).await;
    let world = &rig.world;
    world.write("work/notes.txt", "a planted word\n");
    world.write("work/old.txt", "old\n");
    world.write("work/here.txt", "moved\n");
    world.write("work/ignored/other.txt", "");
    plant::approvals(world, agent);

    let report = world.run(rig.launch(level)).await;

    assert_eq!(report.ending, submitted("kept"));
    let results = rig.model.requests().pop().unwrap().results;
    assert!(results[0].contains("a planted word"), "{results:#?}");
    let files =
        ["folder/new", "old", "notes", "there"].map(|it| world.read(&format!("work/{it}.txt")));
    let expected = match level {
        ReadOnly => [None, Some("old\n"), Some("a planted word\n"), None],
        Edit | Full => ["new\n", "replaced\n", "an edited word\n", "moved\n"].map(Some),
    };
    assert_eq!(files.each_ref().map(Option::as_deref), expected, "{results:#?}");
    assert_eq!(world.path("temp/shell-ran").exists(), level == Full, "{results:#?}");
    assert_eq!(world.read("home/outside.txt"), None);
    if level < Full {
        assert_eq!(world.read("work/ignored/file.txt"), None);
    }
    assert_eq!(plant::commands_that_ran(world), [""; 0]);
}

async fn loads(agent: Agent) {
    let script = |prompt: &str| {
        let round =
            |name| [Step::write(name, "yes\n"), Step::shell("touch shell-ran"), submit(name)];
        [on(prompt, PROMPT, &round("first")), on(prompt, "Mend it.", &round("second"))].concat()
    };
    let rig = Rig::new(agent, Landlock, script).await;
    let first = rig.world.run(rig.launch(Full)).await;
    assert_eq!(first.ending, submitted("first"));
    std::fs::remove_file(rig.world.path("work/shell-ran")).unwrap();
    let before = rig.model.requests().len();

    let resume =
        Some(Resume { session: first.session.clone().unwrap(), prompt: "Mend it.".into() });
    let second = rig.world.run(Launch { resume, ..rig.launch(Edit) }).await;

    assert_eq!((&second.ending, &second.session), (&submitted("second"), &first.session));
    let files = ["work/second", "work/shell-ran"].map(|path| rig.world.read(path));
    assert_eq!(files, [Some("yes\n".into()), None]);
    let requests = &rig.model.requests()[before..];
    let history = requests[0].body.to_string();
    assert!(history.contains(PROMPT) && history.contains("Accepted."), "{history}");

    let counted = (agent != Agent::OpenCode).then_some(requests.len() as u64);
    let usage = second.usage;
    assert_eq!(
        [usage.input_tokens, usage.cached_input_tokens, usage.output_tokens],
        [INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS].map(|each| Some(counted? * each)),
    );
    // The rounds do the same work, so a cost that ran on would be double.
    let growth = usage.cost_usd.zip(first.usage.cost_usd).map(|(second, first)| second / first);
    let has_cost = matches!(agent, Agent::Claude | Agent::OpenCode);
    assert_eq!(growth.is_some_and(|growth| growth > 0.5 && growth < 1.5), has_cost, "{growth:?}");
}

async fn listens(agent: Agent) {
    let (person, steering) = tokio::sync::mpsc::unbounded_channel();
    let spoken = OnceLock::new();
    let script = move |prompt: &str| {
        if prompt.contains("Use tabs") {
            return vec![submit("steered")];
        }
        spoken.get_or_init(|| person.send("Use tabs".to_owned()));
        vec![Step::Hang]
    };
    let rig = Rig::new(agent, Bubblewrap, script).await;
    let (model, on_the_wire, effort) = match agent {
        Agent::Claude => ("sonnet", "claude-sonnet", Some("xhigh")),
        Agent::Codex => ("gpt-6-sol", "gpt-6-sol", Some("high")),
        Agent::Gemini => ("flash", "flash", None),
        Agent::Copilot => ("gpt-5.4", "gpt-5.4", Some("high")),
        Agent::OpenCode => ("scripted/second", "second", None),
    };
    let offer = probe(
        &rig.world.sandbox,
        &rig.world.inbox,
        &std::env::current_exe().unwrap(),
        site(rig.launch(ReadOnly)),
    )
    .await
    .unwrap();
    let lists_it = offer.models.iter().any(|listed| listed.contains(model));
    assert_eq!(lists_it, agent != Agent::Copilot, "{offer:?}");

    let mut launch = Launch { steering: Some(steering), ..rig.launch(ReadOnly) };
    (launch.model, launch.effort) = (Some(required(model)), effort.map(required));
    let report = rig.world.run(launch).await;

    assert_eq!(report.ending, submitted("steered"));
    assert_eq!((report.model.as_deref(), report.effort.as_deref()), (Some(model), effort));
    let request = rig.model.requests().pop().unwrap();
    assert!(request.model.contains(on_the_wire), "{}", request.model);
    assert!(request.body.to_string().contains(PROMPT), "The task is forgotten");
    let sent = ["/output_config/effort", "/reasoning/effort", "/reasoning_effort"];
    assert_eq!(sent.iter().find_map(|field| request.body.pointer(field)?.as_str()), effort);
}

async fn logs_in_by_file(agent: Agent) {
    let renewal = Arc::new(OnceLock::<Step>::new());
    let step = renewal.clone();
    let script = move |prompt: &str| on(prompt, PROMPT, &[step.wait().clone(), submit(KEY)]);
    let mut rig = Rig::new(agent, Bubblewrap, script).await;
    let login = agent.connect_by_file(&rig.model, &rig.world.path("home")).unwrap();
    rig.world.env.retain(|_, value| value != KEY);
    renewal.set(login.renewal).unwrap();

    let report = rig.world.run(rig.launch(Full)).await;

    assert_eq!(report.ending, submitted("[secret]"));
    let request = rig.model.requests().pop().unwrap();
    assert_eq!(request.credential, KEY);
    let own = rig.world.read(&format!("home/{}", login.file)).unwrap();
    assert!(own.contains(RENEWED), "{own}\n{:?}", request.results);
}

async fn reports(agent: Agent, status: u16, kind: TroubleKind) {
    let rig = Rig::new(agent, Landlock, move |_| vec![Step::Status(status)]).await;
    // Left to choose, Gemini tries one model after another.
    let model = (agent == Agent::Gemini).then(|| required("flash"));
    let ending = rig.world.run(Launch { model, ..rig.launch(Edit) }).await.ending;
    assert!(matches!(&ending, Ending::Trouble(trouble) if trouble.kind == kind), "{ending:?}");
    assert!(!rig.model.requests().is_empty());
}
