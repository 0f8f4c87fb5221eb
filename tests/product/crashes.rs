//! `kill -9`, again and again, across refuels, flights, decisions and landings.
//!
//! `MAVERICK_TEST_KILLS` says how often, and `MAVERICK_TEST_SEED` where.

use std::collections::BTreeMap;

use fastrand::Rng;
use maverick_test_world::{Cue, Steps, World, call, signal, submit, unit, write};
use serde_json::json;

/// Stands in for git. Once armed, it kills the daemon just before or just after a chosen call,
/// which is between that step and its database write. The call itself still goes through.
const GIT: &str = r#"#!/bin/sh
spring() {
    { read -r daemon when nth pattern < "$HOME/trap"; } 2>/dev/null || return 0
    [ "$PPID $1" = "$daemon $when" ] || return 0
    case "$arguments" in *"$pattern"*) echo >> "$HOME/calls" ;; *) return 0 ;; esac
    [ "$(wc -l < "$HOME/calls")" -ge "$nth" ] && mv "$HOME/trap" "$HOME/sprung" 2>/dev/null && kill -9 "$daemon"
}
arguments="$*"
spring before
"$(dirname "$0")/real-git" "$@"
status=$?
spring after
exit $status
"#;

/// The calls that change something, and any call at all.
const IN_FLIGHT: &[&str] = &[
    "update-ref -m",
    "update-ref refs/maverick",
    "commit-tree",
    "write-tree",
    "read-tree",
    "merge-tree",
    "worktree",
    "-c",
];
const IN_LANDING: &[&str] = &["--ff-only", "update-ref -d", "refs/maverick/landing", "-c"];

struct Saboteur<'a> {
    world: &'a World,
    random: Rng,
    kills: BTreeMap<&'static str, u64>,
}

impl Saboteur<'_> {
    /// Runs a command until it gets to its end, with a trap set most of the time.
    fn persist(
        &mut self,
        phase: &'static str,
        command: &str,
        calls: &[&str],
    ) -> maverick_test_world::Ran {
        let world = self.world;
        loop {
            let daemon = world.json("daemon start")["pid"].as_u64().unwrap() as u32;
            let mut at_line = None;
            match self.random.u8(0..8) {
                0 => {}
                1 | 2 => at_line = Some(self.random.usize(0..if phase == "fly" { 60 } else { 3 })),
                _ => {
                    let pattern = self.random.choice(calls).unwrap();
                    let nth = self.random.u32(1..=if *pattern == "-c" { 12 } else { 2 });
                    let when = self.random.choice(["before", "after"]).unwrap();
                    world.write("../user/calls", "");
                    world.write("../user/trap.new", &format!("{daemon} {when} {nth} {pattern}\n"));
                    std::fs::rename(world.path("user/trap.new"), world.path("user/trap")).unwrap();
                }
            }
            let (mut running, mut killed) = (world.start(command), false);
            for number in 0.. {
                match running.line() {
                    Some(line) if line.contains("Lost the daemon") => break,
                    Some(_) if at_line == Some(number) => {
                        signal(daemon, "KILL");
                        killed = true;
                        break;
                    }
                    Some(_) => {}
                    None => break,
                }
            }
            std::fs::remove_file(world.path("user/trap")).ok();
            if !(std::fs::remove_file(world.path("user/sprung")).is_ok() || killed) {
                return running.wait();
            }
            *self.kills.entry(phase).or_default() += 1;
        }
    }
}

/// Each agent leaves a process behind in a session of its own. One needs a fix round, and one asks.
fn agent(cue: &Cue) -> Steps {
    let litter = json!({"unasked": "setsid tail -f /dev/null \"$PWD/test.sh\" >/dev/null 2>&1 </dev/null &"});
    let work = match cue.unit.split('-').next().filter(|_| cue.role == "implementer") {
        Some("red") if cue.round == 0 => {
            vec![write(&format!("{}.txt", cue.unit), "BROKEN"), submit("Oops")]
        }
        Some("asks") if !cue.prompt.contains("Blue") => {
            vec![call("ask_human", json!({"question": "Colour?"})), json!("hang")]
        }
        _ => cue.usual(),
    };
    [litter].into_iter().chain(work).collect()
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn however_often_the_daemon_is_killed_each_bead_is_committed_exactly_once() {
    let world = World::new();
    world.sh("mv ../bin/git ../bin/real-git").ok();
    world.write("../bin/git", GIT);
    world.sh("chmod +x ../bin/git").ok();
    world.agent(agent);
    let random = Rng::with_seed(setting("MAVERICK_TEST_SEED", 1));
    let mut saboteur = Saboteur { world: &world, random, kills: BTreeMap::new() };
    let mut beads = Vec::new();

    while saboteur.kills.values().sum::<u64>() < setting("MAVERICK_TEST_KILLS", 20) {
        let task = format!("t{}", beads.len());
        let [plain, red, asks, last] =
            ["plain", "red", "asks", "last"].map(|kind| format!("{kind}-{task}"));
        world.plan_units(&[
            unit(&plain),
            unit(&red),
            unit(&asks),
            unit(&last).after(&plain).after(&red),
        ]);
        world.run(&format!("plan generate {task} --from-prd base.txt")).ok();
        let refuelled = saboteur
            .persist("refuel", &format!("refuel {task} --json"), &["read-tree", "-c"])
            .ok()
            .json();
        beads.extend(
            refuelled["units"]
                .as_array()
                .unwrap()
                .iter()
                .map(|unit| unit["bead"].as_str().unwrap().to_owned()),
        );

        saboteur.persist("fly", "fly", IN_FLIGHT).exits(3);
        let [question] = <[String; 1]>::try_from(world.inbox()).unwrap();
        let daemon = world.daemon_pid();
        world.run(&format!("review {question} --answer Blue")).ok();
        signal(daemon, "KILL");
        *saboteur.kills.entry("decision").or_default() += 1;
        world.run(&format!("review {question}")).ok().says("answer (Blue)");

        saboteur.persist("fly", "fly", IN_FLIGHT).ok();
        let landed = saboteur.persist("land", &format!("land {task} --yes"), IN_LANDING);
        assert!(landed.code == Some(0) || landed.stderr.contains("has already landed"), "{landed}");
    }

    let trailers = world.git("log '--format=%(trailers:key=Maverick-Bead,valueonly)' main");
    let mut committed: Vec<_> = trailers.split_whitespace().collect();
    committed.sort_unstable();
    beads.sort_unstable();
    assert_eq!(committed, beads);
    assert_eq!(world.json("brief"), json!([]));
    assert_eq!(world.git("status --short --untracked-files=no"), "");
    assert_eq!(world.git("branch --list 'maverick/*'"), "");
    world.sh("sh test.sh && git fsck --strict --no-dangling").ok();
    world.run("daemon stop").ok();
    assert_eq!(world.processes(), [""; 0]);
    println!("{} beads, and kills: {:?}", beads.len(), saboteur.kills);
}
