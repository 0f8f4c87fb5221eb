//! Beads in and out, as bd's JSONL.

use std::path::Path;

use maverick_test_world::World;
use serde_json::{Value, json};

use crate::queue::{ids, show};

pub(crate) fn import(world: &World, records: &[Value]) -> Value {
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    world.run_with_input("bead import - --json", &lines).ok().json()
}

fn export(world: &World) -> String {
    world.run("bead export").ok().stdout
}

fn parse(line: &str) -> Value {
    serde_json::from_str(line).unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn real_graphs_give_bds_lists_before_and_after_a_round_trip() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/beads");
    let mut graphs: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    graphs.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    assert!(!graphs.is_empty());
    for graph in graphs {
        let (first, second) = (World::bare(), World::bare());
        let import = format!("bead import '{}'", graph.display());
        first.run(&import).ok();
        let exported = export(&first);
        first.run(&import).ok().says("0 new, 0 updated").never_says("Kept");
        second.run_with_input("bead import -", &exported).ok();
        assert!(export(&first) == exported && export(&second) == exported, "{graph:?}");
        for list in ["ready", "blocked"] {
            let expected = std::fs::read_to_string(graph.with_extension(format!("{list}.txt")));
            let mut expected: Vec<_> = expected.as_ref().unwrap().lines().collect();
            expected.sort_unstable();
            for world in [&first, &second] {
                let found = world.json(&format!("bead {list} --limit 0"));
                let mut found = ids(&found);
                found.sort_unstable();
                assert_eq!(found, expected, "{list} in {graph:?}");
            }
        }
    }
}

#[test]
fn a_round_trip_keeps_what_maverick_does_not_know() {
    let world = World::bare();
    let record = json!({
        "id": "x-1", "title": "Odd", "status": "triage", "priority": 3, "issue_type": "spike",
        "created_at": "0001-01-01T00:00:00Z", "updated_at": "2026-01-01T01:00:00.123456789-07:00",
        "metadata": {"deep": [1, null]}, "owner": null,
        "dependencies": [{"issue_id": "x-1", "depends_on_id": "gone", "type": "blocks", "metadata": "{}"}],
        "comments": [{"id": 7, "author": "ann", "text": "Hi"}, {"id": "u", "author": "", "text": ""}],
    });
    world.write("in.jsonl", &format!("\u{feff}{record}\r\n\r\n  \n{{\"_type\":\"memory\"}}"));
    assert_eq!(world.json("bead import in.jsonl")["created"], 1);
    assert_eq!(world.json("bead import in.jsonl")["unchanged"], 1);
    world.run("bead export -o in.jsonl").ok().says("Exported 1 bead");
    assert_eq!(parse(&world.read("in.jsonl")), record);
}

#[test]
fn the_last_line_and_the_newer_change_win() {
    let world = World::bare();
    let dated = |title, year| json!({"id": "a", "title": title, "updated_at": format!("{year}-01-01T00:00:00Z")});
    let file = [
        dated("First", 2021),
        dated("Second", 2020),
        json!({"title": "Only a title"}),
        json!({"id": "gone", "title": "Gone"}),
        json!({"id": "gone", "status": "tombstone"}),
    ];
    assert_eq!(import(&world, &file)["created"], 2);
    assert_eq!(import(&world, &file)["unchanged"], 2);
    assert_eq!(show(&world, "a")["title"], "Second");
    assert_eq!(import(&world, &[dated("Ahead", 2200)])["updated"], 1);
    world.run("bead update a --title Mine").ok();
    assert_eq!(import(&world, &[dated("Ahead", 2200)])["kept_ids"], json!(["a"]));
    assert_eq!(show(&world, "a")["title"], "Mine");
}

#[test]
fn a_bad_line_is_named_and_nothing_is_imported() {
    let world = World::bare();
    let long = format!("{{\"title\":\"{}\"}}", "x".repeat(9 << 20));
    for (line, words) in [
        (r#"{"id":"b","tit"#, "not one JSON object"),
        (r#"{"id":"b"}"#, "title"),
        (r#"{"title":"b","priority":9}"#, "priority"),
        (r#"{"title":"b","closed_at":"then"}"#, "closed_at"),
        (&long, "over 8 MiB"),
    ] {
        world.write("in.jsonl", &format!("{{\"title\":\"a\"}}\n\n{line}\n"));
        world.run("bead import in.jsonl").exits(1).says("line 3").says(words);
    }
    std::fs::File::create(world.repo().join("huge")).unwrap().set_len(2 << 30).unwrap();
    world.run("bead import huge").exits(1).says("over 1 GiB");
    world.run("bead import .git").exits(1).says(".git");
    assert_eq!(export(&world), "");
}

#[test]
fn imported_cycles_are_reported() {
    let world = World::bare();
    let bead = |id, kind, on| json!({"id": id, "title": id, "dependencies": [{"depends_on_id": on, "type": kind}]});
    let file = [
        bead("a", "blocks", "b"),
        bead("b", "blocks", "a"),
        bead("epic", "blocks", "kid"),
        bead("kid", "parent-child", "epic"),
    ];
    assert_eq!(import(&world, &file)["cycles"], json!(["a → b → a", "epic → kid → epic"]));
    world.run("bead dep remove a b").ok();
    assert_eq!(ids(&world.json("bead ready")), ["a"]);
}

#[test]
fn a_client_with_no_checkout_moves_and_lists_more_than_a_page() {
    let world = World::bare();
    world.run("status").ok();
    let bead = |n| format!("{}\n", json!({"id": format!("b-{n}"), "title": "word ".repeat(60)}));
    world.write("../user/in.jsonl", &(0..2_100).map(bead).collect::<String>());
    let socket = world.json("daemon status")["socket"].take();
    world.set_env("MAVERICK_SOCKET", socket.as_str().unwrap());
    world.sh("cd ~ && maverick bead import in.jsonl && maverick bead export -o out.jsonl").ok();
    assert_eq!(world.read("../user/out.jsonl").lines().count(), 2_100);
    let all = world.json("bead list --all");
    assert_eq!(std::collections::BTreeSet::from_iter(ids(&all)).len(), 2_100);
    assert_eq!(ids(&world.json("bead list --limit 1001")), ids(&all)[..1_001]);
}

#[test]
fn init_offers_to_import_bds_beads() {
    let world = World::bare();
    world.run("init --import-beads").exits(1).says("bd export");
    world.write(".beads/issues.jsonl", r#"{"id":"bd-1","title":"Old"}"#);
    world.run("init").ok().says("maverick bead import");
    assert_eq!(export(&world), "");
    world.run("init --yes --json").ok().says("Imported 1 new").json();
    world.run("init --import-beads").ok().says("1 unchanged");
}

#[test]
fn a_newer_record_leaves_the_comments_and_notes_that_it_lacks() {
    let world = World::bare();
    let theirs = json!({"author": "ann", "text": "Theirs", "created_at": "2020-01-01T00:00:00Z"});
    let mut record = json!({"id": "a", "title": "Old", "notes": "One", "comments": [theirs]});
    import(&world, &[record.clone()]);
    world.run("bead comment a Mine").ok();
    world.run("bead update a --append-notes Mine").ok();
    (record["updated_at"], record["notes"]) = (json!("2200-01-01T00:00:00Z"), json!("One\nTwo"));
    assert_eq!(import(&world, &[record.clone()])["updated"], 1);
    assert_eq!(import(&world, &[record])["unchanged"], 1);
    let bead = parse(&export(&world));
    let comments: Vec<_> =
        bead["comments"].as_array().unwrap().iter().map(|c| &c["text"]).collect();
    assert_eq!(json!([bead["notes"], comments]), json!(["One\nTwo\nMine", ["Theirs", "Mine"]]));
}

#[test]
fn beads_that_bd_calls_ready_can_be_held_from_agents() {
    let world = World::bare();
    let child = |id, parent| json!({"id": id, "title": id, "dependencies": [{"depends_on_id": parent, "type": "parent-child"}]});
    let file = [
        json!({"id": "form", "title": "t", "is_template": true}),
        json!({"id": "event", "title": "t", "issue_type": "event"}),
        json!({"id": "convoy", "title": "t", "issue_type": "convoy"}),
        json!({"id": "ask", "title": "t", "labels": ["human"]}),
        json!({"id": "iced", "title": "t", "status": "deferred"}),
        json!({"id": "later", "title": "t", "defer_until": "2200-01-01T00:00:00.123456789Z"}),
        json!({"id": "free", "title": "is_template", "status": "open"}),
        child("kid", "iced"),
        child("middle", "later"),
        child("deep", "middle"),
    ];
    import(&world, &file);
    assert_eq!(ids(&world.json("bead ready")).len(), 7);
    let brief = world.run("brief").ok().says("Ready (1)").says("until 2200-01-01T00:00:00Z");
    let brief = brief.says("a template").says("`event` is not").says("labelled `human`");
    brief.says("below `iced`").says("below `later`");
    world.run("bead close iced --force").ok();
    world.run("brief").ok().says("Ready (2)");
    world.run("bead list -s open,opne").exits(2).says("`opne`");
}
