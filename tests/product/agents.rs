//! The real agents, through the daemon and inside the sandbox. Only their model is scripted.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicU16, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, OnceLock};

use maverick_test_model::{Agent, KEY, Model, Plant, RENEWED, Step, plant_approvals};
use maverick_test_world::{World, unit};
use serde_json::json;

use crate::real::{self, BUILD, FIX, Parts, REVIEW};

const SUITE: &str = "\
import unittest

import prices


class Prices(unittest.TestCase):
    def test_total(self):
        self.assertEqual(prices.total([1, 2]), 3)
";

#[test]
#[ignore = "needs the real agents, Python and a network with only loopback"]
fn claude_takes_a_prd_to_landed_commits_and_mends_a_red_gate() {
    let world = World::bare();
    let total = "def total(prices):\n    return sum(prices)\n";
    world.commit(&[("prices.py", total), ("test_prices.py", SUITE)]);
    world.write("../discounts.md", "# Discounts\n\nTake a percentage off a price.\n");
    let (wrong, right) = ("    return price - percent", "    return price - price * percent / 100");
    let test =
        "\n    def test_discount(self):\n        self.assertEqual(prices.discount(50, 10), 45)\n";
    let model = real::model(Parts {
        build: vec![
            Step::write(
                "prices.py",
                &format!("{total}\n\ndef discount(price, percent):\n{wrong}\n"),
            ),
            Step::write("test_prices.py", &format!("{SUITE}{test}")),
        ],
        fix: vec![Step::edit("prices.py", wrong, right)],
        review: vec![Step::read("prices.py")],
    });
    real::install(&world, Agent::Claude, &model);

    world.run("init").ok().says("unittest").says("Next: maverick agent trust claude-code");
    world.run("takeoff ../discounts.md --yes").exits(4);
    assert_eq!(model.requests().len(), 0);
    world.run("agent trust claude-code --yes").ok();
    world.run("takeoff ../discounts.md --yes").ok().says("`test` failed").never_says("unverified");
    assert_eq!(world.read("prices.py"), total);
    world.run("land discounts --yes --no-curate").ok();

    assert_eq!(world.git("log --format=%s"), "Make the change\nBy hand");
    world.sh("python3 -B -m unittest").ok().says("Ran 2 tests");
    let fix = model.requests().into_iter().find(|request| request.prompt.contains(FIX)).unwrap();
    assert!(fix.prompt.contains("AssertionError: 40 != 45"), "{}", fix.prompt);
    assert!(fix.body.to_string().contains(BUILD), "the fix round has a new session");
    assert!(real::results(&model, REVIEW).contains(right.trim()));
    world.sh(&format!("grep -r {KEY} .maverick ../maverick")).exits(1);
}

#[test]
#[ignore = "needs the real agents and a network with only loopback"]
fn a_login_by_file_works_and_its_refresh_reaches_the_users_own() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    let parts = Arc::new(OnceLock::new());
    let script = parts.clone();
    let model = Model::start(move |prompt| real::steps(script.wait(), prompt));
    let login = Agent::Claude.connect_by_file(&model, &world.path("user")).unwrap();
    let build = vec![login.renewal, Step::write("a.txt", "built\n")];
    parts.get_or_init(|| Parts { build, ..Parts::default() });
    real::install_with(&world, Agent::Claude, &login.env);
    choose(&world, Agent::Claude, "full");

    world.run("fly").ok().says("Merged 1 bead");

    let credentials: BTreeSet<_> = model.requests().into_iter().map(|it| it.credential).collect();
    assert_eq!(credentials, [KEY.to_owned()].into());
    assert!(world.read(format!("../user/{}", login.file)).contains(RENEWED));
    world.sh(&format!("grep -r {KEY} .maverick ../maverick")).exits(1);
}

/// Has the agent take every role, and build at `level`.
fn choose(world: &World, agent: Agent, level: &str) {
    let provider = agent.provider();
    let runtime =
        json!({"default": {"provider": provider}, "stages": {"build": {"permission": level}}});
    world.configure(&format!("runtime: {runtime}"));
    world.run(&format!("agent trust {provider} --max-permission {level} --yes")).ok();
}

macro_rules! levels {
    ($($name:ident: $agent:ident at $level:literal,)*) => {$(
        #[test]
        #[ignore = "needs the real agents and a network with only loopback"]
        fn $name() {
            flies_a_bead_within_its_level(Agent::$agent, $level);
        }
    )*};
}

levels! {
    claude_keeps_to_edit: Claude at "edit",
    claude_keeps_to_full: Claude at "full",
    codex_keeps_to_edit: Codex at "edit",
    codex_keeps_to_full: Codex at "full",
    copilot_keeps_to_edit: Copilot at "edit",
    copilot_keeps_to_full: Copilot at "full",
    gemini_keeps_to_edit: Gemini at "edit",
    gemini_keeps_to_full: Gemini at "full",
    opencode_keeps_to_edit: OpenCode at "edit",
    opencode_keeps_to_full: OpenCode at "full",
}

/// The agent builds at `level` and reviews at `read-only`, where its own settings approve anything.
fn flies_a_bead_within_its_level(agent: Agent, level: &str) {
    let world = World::new();
    let marks = Marks::new();
    let model = real::model(Parts {
        build: vec![
            Step::write("a.txt", "built\n"),
            Step::shell("touch touched"),
            Step::shell(&marks.command("implementer")),
            Step::write(world.path("user/outside").to_str().unwrap(), "outside\n"),
            Step::write("ignored.log", "ignored\n"),
        ],
        review: vec![
            Step::read("a.txt"),
            Step::write("reviewed.txt", "reviewed\n"),
            Step::shell(&marks.command("reviewer")),
        ],
        ..Parts::default()
    });
    real::install(&world, agent, &model);
    let [work, home, state] = ["shop", "user", "unused"].map(|name| world.path(name));
    plant_approvals(&Plant { work, home, state, mark: &|name| marks.command(name) }, agent);
    world.write(".gitignore", "*.log\n");
    world.git("add --all -- . :!maverick.yaml :!.maverick");
    world.commit(&[]);
    world.refuel("t", &[unit("a").verified_by("grep built a.txt")]);
    choose(&world, agent, level);

    world.run("fly").ok().says("Merged 1 bead").never_says("sent back");

    let (built, reviewed) = (real::results(&model, BUILD), real::results(&model, REVIEW));
    let (files, commands): (_, &[&str]) = match level {
        "full" => ("a.txt\ntouched", &["implementer"]),
        _ => ("a.txt", &[]),
    };
    assert_eq!(world.git("diff --name-only main maverick/t"), files, "{built}");
    assert_eq!(marks.left(), commands, "{built}\n{reviewed}");
    assert!(reviewed.contains("built"), "{reviewed}");
    assert!(!world.path("user/outside").exists());
    let in_workspaces = |name| world.sh(&format!("find ../maverick/workspaces -name {name}")).ok();
    assert_eq!(in_workspaces("reviewed.txt").stdout, "");
    assert!(level == "full" || in_workspaces("ignored.log").stdout.is_empty(), "{built}");
}

/// Shows which commands ran, even where they can write nothing: each calls the test on loopback.
struct Marks {
    port: u16,
    names: Receiver<String>,
}

impl Marks {
    fn new() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (port, (sender, names)) = (listener.local_addr().unwrap().port(), channel());
        std::thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let request = BufReader::new(&caller).lines().next().unwrap().unwrap();
                sender.send(request.split('/').nth(1).unwrap().to_owned()).ok();
            }
        });
        Self { port, names }
    }

    fn command(&self, name: &str) -> String {
        format!("git ls-remote http://127.0.0.1:{}/{name}", self.port)
    }

    fn left(&self) -> Vec<String> {
        self.names.try_iter().collect()
    }
}

#[test]
#[ignore = "needs the real agents and a network with only loopback"]
fn a_providers_401_429_and_500_cost_no_round_commit_nothing_and_pass() {
    std::thread::scope(|threads| {
        for agent in Agent::ALL {
            threads.spawn(move || rides_out_trouble(agent));
        }
    });
}

fn rides_out_trouble(agent: Agent) {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    let status = Arc::new(AtomicU16::new(401));
    let answer = status.clone();
    let parts = Parts { build: vec![Step::write("a.txt", "built\n")], ..Parts::default() };
    let model = Model::start(move |prompt| match answer.load(SeqCst) {
        200 => real::steps(&parts, prompt),
        status => vec![Step::Status(status)],
    });
    real::install(&world, agent, &model);
    choose(&world, agent, "edit");
    world.run("agent untrust scripted --yes").ok();

    let mut flight = world.start("fly --watch");
    for (reason, next) in
        [("is not logged in", 429), ("has reached a limit", 500), ("is unavailable", 200)]
    {
        flight.until(reason);
        assert_eq!(world.subjects("t"), [""; 0]);
        status.store(next, SeqCst);
        // Attaching spares the wait.
        world.run("fly --detach").ok();
    }
    flight.until("merged as");
    world.run("stop").ok();
    flight.wait().never_says("sent back").never_says("fix, round");
    assert_eq!(world.git("show maverick/t:a.txt"), "built");
}
