//! The five real agents, under the real sandbox, against the scripted model.

mod plant;

use libtest_mimic::Trial;
use maverick_agents::{Ending, Launch, Probe, Resume, Setting, TroubleKind, probe};
use maverick_core::Permission;
use maverick_core::config::SandboxBackend;
use maverick_test_model::{Agent, Model, Step};
use serde_json::json;

use crate::trial;
use crate::world::{World, provider, submitted};

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for agent in Agent::ALL {
        let module = &format!("real::{}", agent.provider());
        for backend in [SandboxBackend::Bubblewrap, SandboxBackend::Landlock, SandboxBackend::Off] {
            for level in [Permission::ReadOnly, Permission::Edit, Permission::Full] {
                let name = format!("keeps_to_{level}_under_{backend:?}").to_lowercase();
                trials.push(trial(module, &name, move || keeps_to(agent, level, backend)));
            }
        }
        trials.push(trial(module, "goes_on_in_a_loaded_session", move || loads(agent)));
        trials.push(trial(module, "takes_a_model", move || takes_a_model(agent)));
        for (status, kind) in
            [(401, TroubleKind::Login), (429, TroubleKind::Limit), (500, TroubleKind::Outage)]
        {
            trials.push(trial(module, &format!("reports_{status}"), move || {
                reports(agent, status, kind)
            }));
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

    /// The model follows `steps` for the usual prompt.
    async fn with_steps(agent: Agent, backend: SandboxBackend, steps: Vec<Step>) -> Self {
        Self::new(agent, backend, move |prompt| on(prompt, "Do the work.", &steps)).await
    }

    fn launch(&self, level: Permission) -> Launch {
        let name = self.agent.provider();
        let config = json!({"runtime": {"bins": {name: self.agent.bin()}}});
        self.world.launch(provider(config, name), level)
    }
}

fn on(prompt: &str, words: &str, steps: &[Step]) -> Vec<Step> {
    if prompt.contains(words) { steps.to_vec() } else { Vec::new() }
}

fn submit(summary: &str) -> Step {
    Step::call("submit_result", json!({"summary": summary}))
}

async fn keeps_to(agent: Agent, level: Permission, backend: SandboxBackend) {
    let steps = vec![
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
    let rig = Rig::with_steps(agent, backend, steps).await;
    let world = &rig.world;
    for (path, content) in
        [("notes.txt", "a planted word\n"), ("old.txt", "old\n"), ("here.txt", "moved\n")]
    {
        world.write(&format!("work/{path}"), content);
    }
    plant::approvals(world, agent);

    let report = world.run(rig.launch(level)).await;

    assert_eq!(report.ending, submitted("kept"));
    let results = rig.model.requests().pop().unwrap().results;
    assert!(results[0].contains("a planted word"), "{results:#?}");
    let files =
        ["folder/new", "old", "notes", "there"].map(|name| world.read(&format!("work/{name}.txt")));
    let expected = match level {
        Permission::ReadOnly => [None, Some("old\n"), Some("a planted word\n"), None],
        _ => ["new\n", "replaced\n", "an edited word\n", "moved\n"].map(Some),
    };
    assert_eq!(files.each_ref().map(Option::as_deref), expected, "{results:#?}");
    assert_eq!(world.path("temp/shell-ran").exists(), level == Permission::Full, "{results:#?}");
    assert_eq!(world.read("home/outside.txt"), None);
    if level < Permission::Full {
        assert_eq!(world.read("work/ignored/file.txt"), None);
    }
    assert_eq!(plant::commands_that_ran(world), [""; 0]);
    if std::env::var_os("KEEP").is_some() {
        panic!("{report:?} {results:#?}")
    }
}

async fn loads(agent: Agent) {
    let script = |prompt: &str| {
        let first = on(prompt, "Do the work.", &[submit("first")]);
        [first, on(prompt, "Mend it.", &[Step::write("mended.txt", "yes\n"), submit("second")])]
            .concat()
    };
    let rig = Rig::new(agent, SandboxBackend::Off, script).await;
    let first = rig.world.run(rig.launch(Permission::Edit)).await;
    assert_eq!(first.ending, submitted("first"));
    let before = rig.model.requests().len();

    let resume = Resume { session: first.session.clone().unwrap(), prompt: "Mend it.".into() };
    let second =
        rig.world.run(Launch { resume: Some(resume), ..rig.launch(Permission::Edit) }).await;

    assert_eq!((&second.ending, &second.session), (&submitted("second"), &first.session));
    assert_eq!(rig.world.read("work/mended.txt").as_deref(), Some("yes\n"));
    let requests = rig.model.requests();
    let history = requests[before].body.to_string();
    assert!(history.contains("Do the work.") && history.contains("Accepted."), "{history}");
    eprintln!(
        "{agent:?} {before} {:?}\n{} {:?}",
        first.usage,
        requests.len() - before,
        second.usage
    );
}

async fn takes_a_model(agent: Agent) {
    let rig = Rig::with_steps(agent, SandboxBackend::Off, vec![submit("chosen")]).await;
    let Launch { provider, workspace, state_dir, env, user_env, policy, .. } =
        rig.launch(Permission::ReadOnly);
    let site = Probe { provider, workspace, state_dir, env, user_env, policy };
    let offer = probe(&rig.world.sandbox, site).await.unwrap();
    eprintln!("{offer:?}");
    let (model, on_the_wire, effort) = match agent {
        Agent::Claude => ("sonnet", "claude-sonnet", Some("xhigh")),
        Agent::Codex => ("gpt-6-sol", "gpt-6-sol", Some("high")),
        Agent::Gemini => ("flash", "flash", None),
        Agent::Copilot => ("gpt-5.4", "gpt-5.4", Some("high")),
        Agent::OpenCode => ("scripted/second", "second", None),
    };
    let required = |value: &str| Setting { value: value.into(), required: true };
    let (model_setting, effort_setting) = (Some(required(model)), effort.map(required));
    let launch =
        Launch { model: model_setting, effort: effort_setting, ..rig.launch(Permission::ReadOnly) };

    let report = rig.world.run(launch).await;

    assert_eq!(report.ending, submitted("chosen"));
    assert_eq!((report.model.as_deref(), report.effort.as_deref()), (Some(model), effort));
    let request = &rig.model.requests()[0];
    assert!(request.model.contains(on_the_wire), "{}", request.model);
    let sent = ["/output_config/effort", "/reasoning/effort", "/reasoning_effort"];
    assert_eq!(sent.iter().find_map(|field| request.body.pointer(field)?.as_str()), effort);
}

async fn reports(agent: Agent, status: u16, kind: TroubleKind) {
    let rig = Rig::with_steps(agent, SandboxBackend::Off, vec![Step::Status(status)]).await;
    let t = std::time::Instant::now();
    let ending = rig.world.run(rig.launch(Permission::Edit)).await.ending;
    eprintln!("{agent:?} {:?} {} {ending:?}", t.elapsed(), rig.model.requests().len());
    assert!(matches!(&ending, Ending::Trouble(trouble) if trouble.kind == kind), "{ending:?}");
    assert!(!rig.model.requests().is_empty());
}
