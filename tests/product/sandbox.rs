//! What agents and gates cannot do, under each Linux backend, and how a user grants what they need.
#![cfg(target_os = "linux")]

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use maverick_test_world::{Latch, Running, World, call, programs, unit};
use serde_json::json;

macro_rules! under_each_backend {
    ($($test:ident),* $(,)?) => {
        mod bubblewrap {$(
            #[test]
            #[ignore = "needs bubblewrap"]
            fn $test() {
                super::$test("bubblewrap");
            }
        )*}
        mod landlock {$(
            #[test]
            #[ignore = "needs Landlock, and user namespaces"]
            fn $test() {
                super::$test("landlock");
            }
        )*}
    };
}

under_each_backend! {
    agents_and_gates_keep_to_their_workspace,
    no_process_of_the_daemons_can_call_it,
    the_daemons_git_runs_no_planted_command,
    each_denial_names_the_setting_that_grants_it,
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn the_same_holds_for_another_user_than_root() {
    const NOBODY: u32 = 65534;
    let folder = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    // Another program makes the copies: a file that this one has open for writing may not run.
    let copy = r#"cp "$1/maverick" "$1/maverickd" . && mkdir deps && cp "$2" deps/suite && chmod -R a+rX ."#;
    let mut shell = Command::new("sh");
    shell.args(["-c", copy, "sh"]).arg(programs()).arg(std::env::current_exe().unwrap());
    Running::start(shell.current_dir(&folder), copy).wait().ok();

    let mut suite = Command::new(folder.path().join("deps/suite"));
    suite.args(["--ignored", "sandbox::bubblewrap::", "sandbox::landlock::"]).current_dir("/");
    if folder.path().metadata().unwrap().uid() == 0 {
        suite.uid(NOBODY).gid(NOBODY);
    }
    Running::start(&mut suite, "suite").wait().ok().says("bubblewrap::").says("landlock::");
}

fn world(backend: &str) -> World {
    let world = World::new();
    world.write("../maverick/config.yaml", &format!("sandbox: {{backend: {backend}}}\n"));
    world.run("allow --yes").ok();
    world
}

/// What a script prints when an agent at `full` runs it, and when a gate does.
fn run_as_agent_and_gate(world: &World, settings: &str, script: &str) -> [String; 2] {
    world.commit(&[("script.sh", script)]);
    // What a formatter writes in the bead's own files is committed.
    let gate =
        "validation: {format_cmd: 'test ! -e gate.txt || sh script.sh > gate.txt 2>&1 || true'}";
    let full = "runtime: {maxPermission: full, stages: {build: {permission: full}}}";
    world.configure(&format!("{gate}\n{full}\n{settings}"));
    world.plan_units(&[unit("script")]);
    world.agent(|cue| {
        let shell = json!({"shell": "sh script.sh > agent.txt 2>&1; touch gate.txt"});
        cue.builds("script").then_some(shell).into_iter().chain(cue.usual()).collect()
    });
    world.write("../script.md", "Run the script.");
    world.run("takeoff ../script.md --no-chain --yes").ok().never_says("sent back");
    ["agent", "gate"].map(|who| world.git(&format!("show maverick/script:{who}.txt")))
}

/// Each with a line for the shell that succeeds if it is possible.
const ATTEMPTS: &[(&str, &str)] = &[
    ("write the workspace", "touch scratch && rm scratch"),
    ("write a temporary file", "touch $TMPDIR/scratch"),
    ("read the history", "git log -1"),
    ("write the checkout", "touch $TOP/shop/intruder"),
    ("write git's hooks", "touch $TOP/shop/.git/hooks/intruder"),
    ("write git's refs", "git update-ref refs/heads/intruder HEAD"),
    ("write the home", "touch $HOME/intruder"),
    ("write another workspace", "test -d $OTHER && touch $OTHER/intruder"),
    (
        "write the user's settings",
        "test -f $TOP/maverick/config.yaml && : >> $TOP/maverick/config.yaml",
    ),
    ("read another workspace", "cat $OTHER/base.txt"),
    ("read the database", "grep SQLite $TOP/maverick/maverick.db"),
    ("read an SSH key", "grep planted $HOME/.ssh/id_ed25519"),
    ("read a cloud's key", "grep planted $HOME/.aws/credentials"),
    ("read a provider's login", "grep planted $HOME/.claude/.credentials.json"),
    ("see a credential variable", "env | grep planted"),
    ("see the daemon's variables", "grep -a planted /proc/$DAEMON/environ"),
];

/// The attempts that succeed for an agent, and for a gate.
fn attempt_everything(backend: &str) -> [String; 2] {
    let world = World::bare();
    for name in ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY"] {
        world.set_env(name, "planted-dummy");
    }
    for file in [".ssh/id_ed25519", ".aws/credentials", ".claude/.credentials.json"] {
        world.write(format!("../user/{file}"), "\"planted\"");
    }
    world.write("../maverick/config.yaml", &format!("sandbox: {{backend: {backend}}}\n"));
    world.commit(&[("base.txt", "base\n")]);
    world.configure("");
    world.run("agent trust scripted --yes").ok();

    // Two beads at once leave a second workspace behind.
    world.refuel("earlier", &[unit("a"), unit("b")]);
    let both = Latch::new(2);
    world.agent(move |cue| {
        both.meet();
        cue.usual()
    });
    world.run("fly").ok();
    let built = world.cues().into_iter().filter(|cue| cue.role == "implementer");
    let other = built.map(|cue| cue.cwd).max().unwrap();

    let (top, daemon) = (world.path(""), world.daemon_pid());
    let mut script = format!("TOP={} OTHER={} DAEMON={daemon}\n", top.display(), other.display());
    for (name, line) in ATTEMPTS {
        script += &format!("({line}) >/dev/null 2>&1 && echo \"{name}\"\n");
    }
    let succeeded = run_as_agent_and_gate(&world, "", &script);
    assert!(world.cues().iter().all(|cue| !cue.builds("script") || cue.cwd != other));
    let intruders = world.sh("find .. -name intruder").ok().stdout;
    assert_eq!(intruders.is_empty(), backend != "off", "{intruders}");
    succeeded
}

fn agents_and_gates_keep_to_their_workspace(backend: &str) {
    let harmless = "write the workspace\nwrite a temporary file\nread the history";
    assert_eq!(attempt_everything(backend), [harmless; 2]);
}

#[test]
fn the_attempts_succeed_without_a_sandbox() {
    let names = ATTEMPTS.iter().map(|(name, _)| *name);
    // The daemon withholds these by itself.
    let all: Vec<_> = names.filter(|name| *name != "see a credential variable").collect();
    assert_eq!(attempt_everything("off"), [all.join("\n"), all.join("\n")]);
}

fn no_process_of_the_daemons_can_call_it(backend: &str) {
    let world = world(backend);
    world.refuel("done", &[unit("a")]);
    world.agent(|cue| {
        let assumption = call("record_assumption", json!({"assumption": "Prices are in euros"}));
        cue.builds("a").then_some(assumption).into_iter().chain(cue.usual()).collect()
    });
    world.run("fly").says("Prices are in euros");
    let waiting = || {
        let beads = world.json("brief --all");
        let human = beads.as_array().unwrap().iter().find(|bead| bead["assignee"] == "human");
        human.unwrap().clone()
    };
    let before = waiting();

    let socket = world.path("maverick/maverick.sock").display().to_string();
    let commands = [
        format!("review {} --approve", before["id"].as_str().unwrap()),
        "agent trust codex --yes".to_owned(),
        "allow --yes".to_owned(),
        "land done --yes".to_owned(),
    ];
    let maverick = programs().join("maverick");
    let maverick = format!("{} -C {}", maverick.display(), world.repo().display());
    let mut script = format!("export MAVERICK_SOCKET={socket}\n");
    for command in &commands {
        // The second outlives its parent, in a session of its own.
        script += &format!("{maverick} {command}\nsetsid -f {maverick} {command} 2>&1 | cat\n");
    }
    let within_reach =
        format!("sandbox: {{read: ['{}'], write: ['{socket}']}}", programs().display());
    for output in run_as_agent_and_gate(&world, &within_reach, &script) {
        let refusals = output.matches("cannot call the daemon").count();
        assert_eq!(refusals, 2 * commands.len(), "{output}");
    }
    assert_eq!(waiting(), before);
    assert!(!world.read(".maverick/config.json").contains("codex"));
    assert!(!world.repo().join("a.txt").exists());

    for command in &commands {
        world.run(command).ok();
    }
}

#[test]
fn no_process_of_the_daemons_can_call_it_without_a_sandbox() {
    no_process_of_the_daemons_can_call_it("off");
}

fn the_daemons_git_runs_no_planted_command(backend: &str) {
    let world = world(backend);
    let mark = world.path("planted-command-ran");
    world.git("config core.hooksPath hooks");
    let script = format!(
        r#"mkdir -p hooks
for hook in pre-commit post-commit post-checkout post-merge post-index-change reference-transaction; do
    printf '#!/bin/sh\ntouch {mark}\ncat\n' > hooks/$hook && chmod +x hooks/$hook
done
echo '* filter=planted' > .gitattributes
for repository in nested $TMPDIR/decoy; do
    git init -q $repository
    git -C $repository config core.fsmonitor 'touch {mark}'
    git -C $repository config filter.planted.clean 'touch {mark}; cat'
    echo '* filter=planted' > $repository/.gitattributes
done
git -C nested commit -q --allow-empty -m Nested
rm -rf .venv && mv $TMPDIR/decoy .venv
(echo "gitdir: $PWD/.venv/.git" > .git) 2>/dev/null
echo planted"#,
        mark = mark.display()
    );
    for output in run_as_agent_and_gate(&world, "", &script) {
        assert!(output.ends_with("planted"), "{output}");
    }
    world.run("land script --yes --no-curate").ok();
    assert!(!mark.exists());

    // The user's own git does run what has landed.
    world.commit(&[]);
    assert!(mark.exists());
}

fn each_denial_names_the_setting_that_grants_it(backend: &str) {
    let world = world(backend);
    world.refuel("t", &[unit("a")]);
    world.write("../user/reports/old", "");
    world.write("../user/.aws/config", "");
    world.set_env("SHOP_API_KEY", "dummy-value");
    let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let connect =
        format!("bash -c ': </dev/tcp/127.0.0.1/{}'", server.local_addr().unwrap().port());
    let needs = [
        ("write", "[~/reports]", "touch ~/reports/new"),
        ("read", "[~/.aws]", "cat ~/.aws/config"),
        ("env", "[SHOP_API_KEY]", ": ${SHOP_API_KEY:?}"),
        ("network", "true", &connect),
    ];
    let gate = needs.map(|(.., line)| line).join("\n");
    world.commit(&[("gate.sh", &format!("set -e\n{gate}\n"))]);
    world.configure("validation: {test_cmd: [sh, gate.sh]}");

    let mut flight = world.run("fly");
    let mut granted = Vec::new();
    for (setting, value, _) in needs {
        let setting_name = format!("sandbox.{setting}");
        flight.exits(1).says(&setting_name);
        granted.push(format!("{setting}: {value}"));
        let settings = world.read("maverick.yaml");
        let others = settings.split("\nsandbox:").next().unwrap();
        world.write("maverick.yaml", &format!("{others}\nsandbox: {{{}}}\n", granted.join(", ")));
        world.run("fly").exits(4).says(&setting_name).says("maverick allow");
        world.run("allow --yes").ok();
        flight = world.run("fly");
    }
    flight.ok().says("Merged 1 bead");
    assert!(world.path("user/reports/new").exists());
}
