//! Every decision reaches a person, and what follows from each.

use std::io::{Read, Write};
use std::net::TcpListener;

use maverick_test_world::{Cue, Latch, Steps, World, call, reject, submit, unit, write};
use serde_json::json;

/// `a` stays red until a person says to use a plain word.
fn stubborn(cue: &Cue) -> Steps {
    match cue.builds("a") && !cue.prompt.contains("Use a plain word") {
        true => vec![write("a.txt", "BROKEN\n"), write("kept.txt", "kept\n"), submit("I tried")],
        false => cue.usual(),
    }
}

/// A world in which `a` is stuck and `b` waits for it, and the escalation's id.
fn stuck() -> (World, String) {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    world.agent(stubborn);
    world.run("fly").exits(3);
    let human = world.inbox().remove(0);
    (world, human)
}

#[test]
fn from_exhausted_rounds_to_a_clean_landing_while_other_beads_fly() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b").after("a"), unit("slow"), unit("other")]);
    let corrected = Latch::new(1);
    world.agent(move |cue| {
        if cue.builds("b") {
            corrected.count_down();
        } else if cue.builds("slow") {
            corrected.wait();
        }
        stubborn(cue)
    });
    let mut flight = world.start("fly");
    flight.until("waits for you");
    let human = world.inbox().remove(0);
    world.run(&format!("review {human} --reject 'Use a plain word'")).ok().says("which made");
    flight.wait().ok().says("Merged 4 beads");

    let correction =
        world.cues().into_iter().find(|cue| cue.prompt.contains("Use a plain word")).unwrap();
    assert!(
        correction.prompt.contains("`test` failed"),
        "it carries the history\n{}",
        correction.prompt
    );
    world.run("land --yes").ok();
    assert_eq!((world.read("a.txt"), world.read("kept.txt")), ("a\n".into(), "kept\n".into()));
    assert_eq!(world.json("brief"), json!([]));
}

#[test]
fn a_case_shows_everything_within_40_columns() {
    let (world, human) = stuck();
    world.set_env("COLUMNS", "40");
    let shown = world.run("review").exits(3).stdout;
    for words in [
        "Stuck: Add a",
        "What was tried",
        "test fails: sh test.sh",
        "I tried",
        "+BROKEN",
        "--retry",
        &human,
    ] {
        assert!(shown.contains(words), "{words}\n{shown}");
    }
    assert!(shown.lines().all(|line| line.chars().count() <= 40), "{shown}");
}

#[test]
fn approving_never_turns_a_red_gate_green() {
    let (world, human) = stuck();
    world.run(&format!("review {human} --approve")).exits(2).says("--retry").says("--drop");
    world.run(&format!("review {human} --waive test")).exits(2).says("cannot be waived");
    world.run(&format!("review {human} --defer")).ok();
    world.run("review").ok().says("1 bead put off");
    world.run("land --yes").exits(3);

    world.run(&format!("review {human} --drop --note 'Not needed'")).ok().says("tester decided");
    world.run(&format!("review {human} --retry")).exits(1).says("already decided");
    world.run("fly").ok();
    assert_eq!(world.subjects("t"), ["Add b"]);
}

#[test]
fn loop_run_writes_its_escalation_and_resumes_with_a_note() {
    let (world, _) = stuck();
    world.run("loop run t").exits(3);
    let page = world.read(".maverick/tasks/t/LOOP-ESCALATION.md");
    assert!(page.contains("Stuck: Add a") && page.contains("--resume --note"), "{page}");
    world.run("loop run t --resume --note 'Use a plain word'").ok().says("Merged 2 beads");
    assert!(!world.repo().join(".maverick/tasks/t/LOOP-ESCALATION.md").exists());
}

#[test]
fn a_disputed_check_can_be_waived_on_the_record() {
    let world = World::new();
    world.refuel("t", &[unit("a").verified_by("test -f typo.txt")]);
    world.agent(|cue| match cue.builds("a") && cue.round == 1 {
        true => vec![
            call("dispute", json!({"check": "verify-1", "reason": "The name is wrong"})),
            json!("hang"),
        ],
        false => cue.usual(),
    });
    world.run("fly").exits(3).says("The name is wrong");
    let human = world.inbox().remove(0);
    world.run(&format!("review {human} --waive verify-1")).ok();
    world.run("fly").ok().says("Merged 1 bead");
    world.run(&format!("review {human}")).ok().says("waive `verify-1`");
}

#[test]
fn a_question_frees_its_slot_and_survives_a_restart() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b")]);
    world.agent(|cue| match cue.builds("a") && !cue.prompt.contains("Blue") {
        true => vec![
            write("half.txt", "half"),
            call("ask_human", json!({"question": "Which colour?"})),
            json!("hang"),
        ],
        false => cue.usual(),
    });
    world.run("fly --parallel 1").exits(3).says("Which colour?").says("Merged 1 bead");
    assert!(
        world
            .json("agent runs")
            .as_array()
            .unwrap()
            .iter()
            .any(|run| run["questions"][0] == "Which colour?")
    );
    maverick_test_world::signal(world.daemon_pid(), "KILL");
    world.run(&format!("review {} --answer Blue", world.inbox()[0])).ok();
    world.run("fly").ok().never_says("round 1");
    assert_eq!(world.git("show maverick/t:half.txt"), "half");
}

#[test]
fn an_assumption_lets_work_go_on_and_its_rejection_is_corrected_before_landing() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    world.agent(|cue| match (cue.builds("a"), cue.builds("Use metres")) {
        (true, _) => [call("record_assumption", json!({"assumption": "Lengths are in feet"}))]
            .into_iter()
            .chain(cue.usual())
            .collect(),
        (_, true) => vec![write("a.txt", "metres\n"), submit("Metres")],
        _ => cue.usual(),
    });
    world.run("fly").exits(3).says("Merged 2 beads").says("Lengths are in feet");
    world.run(&format!("review {} --reject 'Use metres'", world.inbox()[0])).ok();
    world.run("land --yes").exits(1).says("Use metres");
    world.run("fly").ok();
    world.run("land --yes").ok();
    assert_eq!(world.read("a.txt"), "metres\n");
}

#[test]
fn a_follow_up_waits_for_a_yes_and_lives_outside_its_task() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.agent(|cue| {
        let notes =
            ["tidy", "rewrite"].map(|title| call("file_follow_up", json!({"title": title})));
        assert!(!cue.builds("tidy") || cue.cwd.join("a.txt").exists());
        notes.into_iter().filter(|_| cue.builds("a")).chain(cue.usual()).collect()
    });
    world.run("fly").exits(3).says("Follow-up: tidy");
    for human in world.json("brief --human").as_array().unwrap() {
        let verb = if human["title"] == "Follow-up: tidy" { "--approve" } else { "--reject No" };
        world.run(&format!("review {} {verb}", human["id"])).ok();
    }
    world.run("fly").ok().says("Merged 1 bead");
    world.run("land t --yes").ok();
    assert!(!world.repo().join("tidy.txt").exists());
    world.run("land --yes").ok();
    assert!(world.repo().join("tidy.txt").exists());
}

#[test]
fn notifications_are_batched_and_hold_no_ones_words() {
    let ntfy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = ntfy.local_addr().unwrap();
    let world = World::with_settings(&format!(
        "notifications: {{server: 'http://{address}', topic: night}}"
    ));
    world.sh("printf '#!/bin/sh\\necho \"$@\" >> \"$HOME/desktop\"\\n' > ../bin/notify-send; chmod +x ../bin/notify-send").ok();
    world.set_env("DISPLAY", ":none");
    world.refuel("t", &[unit("a"), unit("b")]);
    let together = Latch::new(2);
    world.agent(move |cue| match (cue.role.as_str(), cue.round) {
        ("reviewer", round) => {
            if round == 3 {
                together.meet();
            }
            reject("private words")
        }
        _ => cue.usual(),
    });
    world.run("fly").exits(3);

    let mut heard = String::new();
    while !heard.contains("beads merged") {
        let (mut stream, _) = ntfy.accept().unwrap();
        let mut request = Vec::new();
        while !request.ends_with(b".") || !request.windows(4).any(|gap| gap == b"\r\n\r\n") {
            let mut buffer = [0; 4096];
            let length = stream.read(&mut buffer).unwrap();
            request.extend(&buffer[..length]);
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
        heard.push_str(&String::from_utf8(request).unwrap());
    }
    assert!(heard.starts_with("POST /night?") && heard.contains("2 new decisions"), "{heard}");
    assert!(!heard.contains("private words") && !heard.contains("Add a"), "{heard}");
    assert!(cfg!(target_os = "macos") || world.read("../user/desktop").contains("2 beads merged"));
}

#[test]
fn a_waiver_covers_only_what_the_person_saw() {
    let world = World::new();
    world.refuel("t", &[unit("a").scope("protect", "base.txt").scope("protect", "test.sh")]);
    world.agent(|cue| {
        if cue.builds("a") { vec![write("base.txt", "seen"), submit("Done")] } else { cue.usual() }
    });
    world.run("fly").exits(3);
    world.run(&format!("review {} --waive scope", world.inbox()[0])).ok();
    world.agent(|cue| {
        if cue.builds("a") {
            vec![write("test.sh", "true"), submit("Done")]
        } else {
            reject("More")
        }
    });
    world.run("fly").exits(3);
    world.run(&format!("review {}", world.inbox()[0])).ok().says("must not change `test.sh`.");
}

#[test]
fn only_a_check_that_exists_can_be_disputed() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.agent(|cue| {
        let disputes = ["tests", "review"]
            .map(|check| call("dispute", json!({"check": check, "reason": "No"})));
        disputes.into_iter().filter(|_| cue.builds("a")).chain(cue.usual()).collect()
    });
    world.run("fly").ok().says("Merged 1 bead");
}

#[test]
fn a_note_is_never_used_up_by_a_refusal_or_dropped_and_an_instruction_lasts() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.run("loop run t --resume --note Hello").exits(1).says("would reach nobody");
    world.agent(stubborn);
    world.run("agent run t --instruction 'Use SQLite'").exits(3);
    world.run("loop run t --resume --note Hello --provider codex").exits(4);
    world.run("loop run t --resume --note 'Use a plain word'").ok();
    assert!(world.cues().last().unwrap().prompt.contains("Use SQLite"));
}
