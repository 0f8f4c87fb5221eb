//! The queue by hand: making, finding, changing and watching beads.

use maverick_test_world::{Latch, World, signal};
use serde_json::{Value, json};

pub(crate) fn ids(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|bead| bead["id"].as_str().unwrap()).collect()
}

/// Makes a bead whose title is its id, from the id and any flags.
pub(crate) fn create(world: &World, beads: &[&str]) {
    for bead in beads {
        let id = bead.split(' ').next().unwrap();
        world.run(&format!("bead create {id} --id {bead}")).ok();
    }
}

pub(crate) fn show(world: &World, id: &str) -> Value {
    world.json(&format!("bead show {id}"))[0].take()
}

#[test]
fn a_beads_life_is_told_by_its_story() {
    let world = World::bare();
    let made = world.json("bead create 'Fix login' -t bug -p P1 -l web,auth -d '- Expired tokens'");
    let id = made["id"].as_str().unwrap();
    assert_eq!((&made["priority"], &made["labels"]), (&json!(1), &json!(["web", "auth"])));
    world.run(&format!("bead update {id} --claim --actor ann")).ok();
    world.run(&format!("bead update {id} --claim --actor ann")).exits(1).says("claimed by ann");
    world.run(&format!("bead comment {id} Seen on Safari")).ok();
    world.run(&format!("bead label remove {id} web")).ok();
    world.run(&format!("bead close {id} nope")).exits(1).says("There is no bead `nope`");
    assert_eq!(show(&world, id)["status"], "in_progress");
    world.run(&format!("bead close {id} -r Mended")).ok();
    world.run(&format!("bead reopen {id}")).ok();
    let shown = show(&world, id);
    let story = shown["story"].as_array().unwrap().iter().map(|event| &event["text"]);
    assert_eq!(
        Vec::from_iter(story),
        [
            "tester created it",
            "ann claimed it",
            "tester commented: Seen on Safari",
            "tester removed the label `web`",
            "tester closed it: Mended",
            "tester reopened it"
        ]
    );
    world.run(&format!("bead show {id}")).ok().says("Expired tokens").says("ann claimed it");
    assert_eq!(ids(&world.json("bead search 'safari token'")), [id]);
    assert_eq!(world.json("bead search 'safari OR \"x'"), json!([]));
}

#[test]
fn lists_filter_and_say_when_there_is_more() {
    let world = World::bare();
    create(&world, &["e -t epic -p 0", "a --parent e -l x,y", "b --deps a -l x -a bob", "c -p 4"]);
    create(&world, &["d --defer +2d", "w -p 3 --defer 2001-01-01"]);
    world.run("bead close c").ok();
    for (arguments, expected) in [
        ("list", "e d b a w"),
        ("list --all", "e d b a w c"),
        ("list -s closed,deferred", "d w c"),
        ("list -l x,y", "a"),
        ("list --label-any x,z", "b a"),
        ("list -a bob", "b"),
        ("list --parent e", "a"),
        ("list -t epic -p 0", "e"),
        ("ready", "e a w"),
        ("blocked", "b"),
    ] {
        assert_eq!(
            ids(&world.json(&format!("bead {arguments}"))).join(" "),
            expected,
            "{arguments}"
        );
    }
    world.run("bead list -n 4").ok().says("There are more");
    world.run("bead list -n 5").ok().never_says("There are more");
    world.run("bead update d --defer ''").ok();
    assert_eq!(show(&world, "d")["state"], "ready");
}

#[test]
fn bad_input_changes_nothing() {
    let world = World::bare();
    create(&world, &["a"]);
    let before = world.run("bead export").ok().stdout;
    for (arguments, code, words) in [
        ("create ' '", 2, "title cannot be empty"),
        ("create x --id a", 1, "already a bead"),
        ("create x --deps nope", 1, "no bead `nope`"),
        ("create x --deps block:a", 2, "not a type of dependency"),
        ("create x --modify ../up", 2, "outside the repository"),
        ("update a --title New -s done", 2, "not a status"),
        ("update a --defer soon", 2, "tomorrow"),
        ("update a", 2, "No change"),
        ("dep remove a a", 1, "does not depend"),
    ] {
        world.run(&format!("bead {arguments}")).exits(code).says(words);
    }
    assert_eq!(world.run("bead export").ok().stdout, before);
}

#[test]
fn an_edge_that_would_deadlock_is_refused_with_its_cycle() {
    let world = World::bare();
    create(&world, &["a", "b --deps a", "c --deps b", "kid --parent a"]);
    let before = world.run("bead export").ok().stdout;
    for (arguments, cycle) in [
        ("dep add a c", "a → c → b → a"),
        ("dep add a a", "a → a"),
        ("dep add a kid", "a → kid → a"),
        ("update a --parent kid", "a → kid → a"),
        ("update a --parent c", "a → c → b → a"),
        ("create x --id x --parent a --deps b", "a → x → b → a"),
    ] {
        world.run(&format!("bead {arguments}")).exits(1).says("deadlock").says(cycle);
    }
    assert_eq!(world.run("bead export").ok().stdout, before);
    world.run("bead dep add a c -t related").ok();
}

#[test]
fn sixteen_clients_lose_no_write_and_each_claim_has_one_winner() {
    let world = World::bare();
    create(&world, &["e -t epic", "p0", "p1", "p2"]);
    let together = Latch::new(16);
    let client = |client| {
        together.meet();
        let rounds = (0..3).map(|round| {
            let claim = world.run(&format!("bead update p{round} --claim --actor c{}", client % 2));
            let won = claim.code == Some(0);
            claim.says(if won { "Claimed" } else { "already claimed" });
            let note = format!("{client}-{round}");
            let child = world.json(&format!("bead create {note} --parent e"));
            world.run(&format!("bead update e --append-notes {note}")).ok();
            (won.then_some((round, client % 2)), child["id"].as_str().unwrap().to_owned(), note)
        });
        rounds.collect::<Vec<_>>()
    };
    let done: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..16).map(|number| scope.spawn(move || client(number))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let (children, epic) = (world.json("bead list --parent e --limit 0"), show(&world, "e"));
    let notes: Vec<_> = epic["notes"].as_str().unwrap().lines().collect();
    assert_eq!((ids(&children).len(), notes.len()), (48, 48));
    for (_, id, note) in &done {
        let is_child = |bead: &Value| bead["id"] == *id && bead["title"] == *note;
        assert!(notes.contains(&&**note) && children.as_array().unwrap().iter().any(is_child));
    }
    let mut wins: Vec<_> = done.iter().filter_map(|(win, ..)| *win).collect();
    wins.sort_unstable();
    assert_eq!(Vec::from_iter(wins.iter().map(|(round, _)| *round)), [0, 1, 2]);
    for (round, actor) in wins {
        assert_eq!(show(&world, &format!("p{round}"))["assignee"], format!("c{actor}"));
    }
}

#[test]
fn blocked_beads_never_push_ready_ones_out_of_the_brief() {
    let world = World::bare();
    create(&world, &["last -p 4", "a -p 0 --deps last", "b -p 0 --deps last", "c --deps last"]);
    let brief = world.run("brief --limit 2 --json").ok().says("more blocked beads");
    assert_eq!(ids(&brief.json()), ["last", "b", "a"]);
}

#[test]
fn a_watcher_hears_of_changes_and_deferrals_across_restarts() {
    let world = World::bare();
    create(&world, &["a"]);
    let (mut json, mut text) = (world.start("brief --watch --json"), world.start("brief --watch"));
    let mut next = |words| serde_json::from_str::<Value>(&json.until(words)).unwrap();
    assert_eq!(ids(&next("[")), ["a"]);
    text.until("Ready (1)");
    create(&world, &["b --deps a"]);
    assert_eq!(next("[")[1]["detail"], "waits for `a`");
    text.until("Blocked (1)");
    world.run("daemon stop").ok();
    world.run("bead close a").ok();
    assert_eq!(ids(&next("[")), ["b"]);
    signal(world.daemon_pid(), "KILL");
    text.until("Lost the daemon");
    create(&world, &["sleeper --defer 2s"]);
    text.until("Ready (2)");
}
