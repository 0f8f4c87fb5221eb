//! Requests for permission, and what follows a refusal.

use std::os::unix::fs::symlink;

use maverick_agents::{Ending, Launch, TroubleKind};
use maverick_core::Permission::{self, Edit, Full, ReadOnly};
use serde_json::{Value, json};

use crate::puppet::{Act, Script, submit};
use crate::world::{World, submitted};

trials![
    each_call_needs_its_level,
    a_refused_agent_is_told_why_a_few_times,
    a_built_in_agent_that_breaks_its_level_is_stopped,
];

fn ask(call: Value) -> Vec<Act> {
    vec![Act::Ask(json!({"toolCall": call}))]
}

fn edit(path: impl serde::Serialize) -> Vec<Act> {
    ask(json!({"kind": "edit", "locations": [{"path": path}]}))
}

/// A request that holds little, after a `tool_call` that holds the rest.
fn announced(mut call: Value, meta: Value) -> Vec<Act> {
    (call["sessionUpdate"], call["toolCallId"]) = (json!("tool_call"), json!("1"));
    let request = json!({"toolCall": {"toolCallId": "1", "title": "submit_result"}, "_meta": meta});
    vec![Act::Update(call), Act::Ask(request)]
}

async fn each_call_needs_its_level() {
    let world = World::new().await;
    world.write("work/.git", "");
    world.write("work/ignored/file", "");
    for (link, target) in [("out", "../home"), ("alias", "ignored"), ("dangling", "../home/new")] {
        symlink(target, world.path("work").join(link)).unwrap();
    }
    let ours =
        json!({"kind": "execute", "rawInput": {"server": "maverick", "tool": "submit_result"}});
    let theirs =
        json!({"kind": "execute", "rawInput": {"server": "other", "tool": "submit_result"}});
    let mcp = json!({"is_mcp_tool_approval": true});
    let moved =
        json!({"kind": "edit", "rawInput": {"files": [{"filePath": "a", "movePath": "../b"}]}});
    let cases: Vec<(Vec<Act>, Option<Permission>)> = vec![
        (ask(json!({"kind": "read"})), Some(ReadOnly)),
        (ask(json!({"kind": "other", "title": "mcp__maverick__submit_result"})), Some(ReadOnly)),
        (ask(json!({"kind": "other", "title": "submit_result(summary: ok)"})), Some(ReadOnly)),
        (announced(ours.clone(), mcp.clone()), Some(ReadOnly)),
        (edit(world.path("work/src/new.rs")), Some(Edit)),
        (edit("src/../new.rs"), Some(Edit)),
        (ask(json!({"kind": "execute", "title": "ls"})), Some(Full)),
        (ask(json!({"kind": "edit"})), Some(Full)),
        // Commands and strangers that pose as our tool.
        (ask(json!({"kind": "execute", "title": "maverick: submit_result"})), Some(Full)),
        (ask(json!({"title": "submit_result", "rawInput": {"command": "ls"}})), Some(Full)),
        (ask(json!({"kind": "other", "title": "mcp__other__submit_result"})), Some(Full)),
        (announced(ours, Value::Null), Some(Full)),
        (announced(theirs, mcp), Some(Full)),
        (edit(world.path("home/file")), None),
        (edit("new/../../home/file"), None),
        (edit("out/file"), None),
        (edit("dangling"), None),
        (edit("alias/file"), None),
        (edit("ignored/file"), None),
        (edit(".git"), None),
        (edit("sub/.GIT/config"), None),
        (ask(moved), None),
        (ask(json!({"kind": "switch_mode"})), None),
    ];
    let acts = cases.iter().flat_map(|(acts, _)| acts.clone()).collect();
    let script = Script::of([[acts, vec![submit("asked")]].concat()]);
    for permission in [ReadOnly, Edit, Full] {
        world.run(Launch { permission, ..world.puppet(&script) }).await;
        let heard = world.json_lines("heard.jsonl");
        let answers: Vec<_> = heard.iter().filter(|it| it["id"] == "ask").collect();
        assert_eq!(answers.len(), cases.len());
        for ((case, needs), answer) in cases.iter().zip(answers) {
            let allowed = needs.is_some_and(|needs| permission >= needs);
            let expected = if allowed { "allow_once" } else { "reject_once" };
            assert_eq!(
                answer["result"]["outcome"]["optionId"],
                expected,
                "{permission}: {}",
                json!(case)
            );
        }
    }
}

async fn a_refused_agent_is_told_why_a_few_times() {
    let world = World::new().await;
    let command = || ask(json!({"kind": "execute", "title": "make"}));
    let report = world.play(Script::of([command(), vec![], vec![submit("without")]])).await;
    assert_eq!(report.ending, submitted("without"));
    let reason = "`make` runs a command, which `edit` does not allow";
    assert!(world.prompts()[1].contains(reason));
    assert_eq!(
        report.denied,
        [format!("{reason}. It takes `--permission full`, within `runtime.maxPermission`")]
    );

    let report = world.play(Script::of::<50>(std::array::from_fn(|_| command()))).await;
    assert!(matches!(report.ending, Ending::Failed(_)), "{report:?}");
    assert_eq!(world.prompts().len(), 10);
}

async fn a_built_in_agent_that_breaks_its_level_is_stopped() {
    let world = World::new().await;
    let ran = json!({
        "sessionUpdate": "tool_call", "toolCallId": "1", "kind": "execute", "title": "ls",
        "status": "completed",
    });
    let script = Script::of([vec![submit("early"), Act::Update(ran), Act::Hang]]);
    let ending = world.run(world.puppet_as("kiro", &script)).await.ending;
    let Ending::Trouble(trouble) = ending else { panic!("{ending:?}") };
    assert_eq!(trouble.kind, TroubleKind::Setup);
    assert!(trouble.words.starts_with("The agent ran `ls` at `edit` without asking"));
}
