//! Every way in which a run ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use maverick_agents::TroubleKind::{Limit, Login, Outage, Setup};
use maverick_agents::{Ending, Launch, Tool};
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::puppet::{Act, Script, call, say, submit};
use crate::world::{World, provider, submitted};

trials![
    a_wrong_submission_is_mended_and_the_last_one_counts,
    a_silent_turn_is_reminded_once,
    json_in_a_reply_counts_only_after_the_reminder,
    a_submission_outlives_the_agent,
    failures_carry_the_agents_words,
    trouble_is_not_failure,
    a_bare_error_gains_the_notice_before_it,
    a_broken_start_is_trouble,
    limits_end_a_hung_agent,
    time_in_a_tool_is_not_silence,
    an_impatient_agent_takes_a_long_call_up_again,
    stopping_ends_the_agent_and_its_tool_call,
    floods_and_garbage_are_survived,
];

async fn a_wrong_submission_is_mended_and_the_last_one_counts() {
    let world = World::new().await;
    let wrong = call("submit_result", json!({"summary": "a", "lines": [1, "two"]}));
    let acts = vec![wrong, submit(""), submit("first"), submit("second"), submit("")];
    assert_eq!(world.play(Script::of([acts])).await.ending, submitted("second"));
    let replies = world.tool_replies();
    assert!(
        replies[0].starts_with("!The argument `lines[1]` is wrong: invalid type"),
        "{replies:?}"
    );
    assert_eq!(replies[1], "!The summary is empty. Say what changed");
    assert_eq!(world.prompts(), ["Do the work."]);
}

async fn a_silent_turn_is_reminded_once() {
    let world = World::new().await;
    let script = Script::of([vec![say("I am done")], vec![submit("now")]]);
    assert_eq!(world.play(script).await.ending, submitted("now"));
    assert!(world.prompts()[1].contains("call the tool `submit_result`"));
}

async fn json_in_a_reply_counts_only_after_the_reminder() {
    let world = World::new().await;
    let envelope = r#"{"name": "submit_result", "arguments": {"summary": "text"}}"#;
    let script =
        Script::of([vec![say("```json\n"), say(envelope), say("\n```")], vec![say("See above")]]);
    assert_eq!(world.play(script).await.ending, submitted("text"));
    assert_eq!(world.prompts().len(), 2);
}

async fn a_submission_outlives_the_agent() {
    let world = World::new().await;
    let limit = Act::End(json!({"error": {"code": 429, "message": "Slow down"}}));
    for last in [Act::Die("panic".into()), limit, Act::Hang] {
        let launch = world.puppet(&Script::of([vec![submit("kept"), last]]));
        let launch = Launch { silence: Duration::from_secs(2), ..launch };
        assert_eq!(world.run(launch).await.ending, submitted("kept"));
    }
}

async fn failures_carry_the_agents_words() {
    let world = World::new().await;
    let stop = Act::End(json!({"result": {"stopReason": "novel"}}));
    let error =
        json!({"code": -32603, "message": "Internal error", "data": {"details": "no disk"}});
    for (turns, expected) in [
        (
            [vec![say("Rate limit handling now answers 429.")], vec![stop]],
            "The agent did not call `submit_result`, and stopped with `novel`. \
             It said: Rate limit handling now answers 429.",
        ),
        (
            [vec![submit("")], vec![]],
            "The agent did not call `submit_result`. \
             Its last try was turned down: The summary is empty",
        ),
        (
            [vec![Act::Die("out of ideas".into())], vec![]],
            "The agent exited with code 3. It said: out of ideas",
        ),
        (
            [vec![Act::End(json!({"error": error}))], vec![]],
            "The turn failed: Internal error: no disk",
        ),
    ] {
        assert_eq!(world.play(Script::of(turns)).await.ending, Ending::Failed(expected.into()));
    }
}

async fn trouble_is_not_failure() {
    let world = World::new().await;
    let fault = |code: i32, message: &str, data: Value| {
        Act::End(json!({"error": {"code": code, "message": message, "data": data}}))
    };
    let quota = json!({"details": "You've hit your limit · resets in 2 hours"});
    for (act, kind, resets) in [
        (fault(-32000, "Who are you", Value::Null), Login, false),
        (fault(-32603, "Internal error", quota), Limit, true),
        (fault(-32603, "Internal error", json!({"errorKind": "server_error"})), Outage, false),
        (fault(429, "No capacity available", Value::Null), Outage, false),
        (say("You're out of extra usage · resets in 5h"), Limit, true),
        (Act::Die("Error: not logged in".into()), Login, false),
    ] {
        let ending = world.play(Script::of([vec![act]])).await.ending;
        let Ending::Trouble(trouble) = ending else { panic!("{ending:?}") };
        assert_eq!((trouble.kind, trouble.resets_at.is_some()), (kind, resets), "{trouble:?}");
        assert_eq!(world.prompts().len(), 1);
    }
}

async fn a_bare_error_gains_the_notice_before_it() {
    let world = World::new().await;
    let error = Act::End(json!({"error": {"code": 429, "message": "Refused"}}));
    let ending =
        world.play(Script::of([vec![say("Weekly limit, resets in 2h"), error]])).await.ending;
    let Ending::Trouble(trouble) = ending else { panic!("{ending:?}") };
    assert_eq!(trouble.words, "Refused: Weekly limit, resets in 2h");
    assert!(trouble.resets_at.is_some());
}

async fn a_broken_start_is_trouble() {
    let world = World::new().await;
    let command = |command: Value| {
        let config = json!({"agent_providers": {"broken": {"command": command}}});
        Launch { provider: provider(config, "broken"), ..world.puppet(&Script::default()) }
    };
    let refusal = json!({"error": {"code": -32602, "message": "Bad folder"}});
    for (launch, words) in [
        (command(json!(["no-such-agent"])), "Cannot find `no-such-agent`"),
        (command(json!("echo 'no module acp' >&2; exit 1")), "code 1. It said: no module acp"),
        (world.puppet(&Script::of([]).answering("session/new", refusal)), "no session: Bad folder"),
    ] {
        let ending = world.run(launch).await.ending;
        let Ending::Trouble(trouble) = ending else { panic!("{ending:?}") };
        assert!(trouble.kind == Setup && trouble.words.contains(words), "{trouble:?}");
    }
}

async fn limits_end_a_hung_agent() {
    let world = World::new().await;
    let (hang, short) = (Script::of([vec![Act::Hang]]), Duration::from_millis(50));
    let report = world.run(Launch { silence: short, ..world.puppet(&hang) }).await;
    assert_eq!(report.ending, Ending::Silent);
    let report = world.run(Launch { timeout: short, ..world.puppet(&hang) }).await;
    assert_eq!(report.ending, Ending::Failed("The agent did not finish within 50ms".into()));
}

/// Lets an hour pass at once.
async fn skip_an_hour() {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(3600)).await;
    tokio::task::yield_now().await;
    tokio::time::resume();
}

async fn time_in_a_tool_is_not_silence() {
    let world = World::new().await;
    let slow = Tool::new("slow", "", |_: Map<String, Value>| async {
        skip_an_hour().await;
        Ok("Passed".into())
    });
    let launch = world.puppet(&Script::of([vec![call("slow", json!({})), submit("late")]]));
    let launch = Launch { tools: vec![slow], timeout: Duration::MAX, ..launch };
    assert_eq!(world.run(launch).await.ending, submitted("late"));
    assert_eq!(world.tool_replies()[0], "Passed");
}

async fn an_impatient_agent_takes_a_long_call_up_again() {
    let world = World::new().await;
    let (gate, starts) = (CancellationToken::new(), Arc::new(AtomicUsize::new(0)));
    let (waiting, count) = (gate.clone(), starts.clone());
    let slow = Tool::new("slow", "", move |_: Map<String, Value>| {
        count.fetch_add(1, Ordering::SeqCst);
        let waiting = waiting.clone();
        async move {
            skip_an_hour().await;
            waiting.cancelled().await;
            Ok("Passed".into())
        }
    });
    let open = Tool::new("open", "", move |_: Map<String, Value>| {
        gate.cancel();
        async { Ok(String::new()) }
    });
    let calls = ["slow", "open", "slow"].map(|tool| call(tool, json!({})));
    let launch = world.puppet_as("gemini", &Script::of([calls.into(), vec![submit("late")]]));
    let (timeout, silence) = (Duration::MAX, Duration::MAX);
    world.run(Launch { tools: vec![slow, open], timeout, silence, ..launch }).await;
    let replies = world.tool_replies();
    assert!(replies[0].starts_with("Not finished yet."), "{replies:?}");
    assert_eq!((replies[2].as_str(), starts.load(Ordering::SeqCst)), ("Passed", 1));
}

async fn stopping_ends_the_agent_and_its_tool_call() {
    let world = World::new().await;
    let (cancel, dropped) = (world.cancel.clone(), CancellationToken::new());
    let witness = dropped.clone();
    let endless = Tool::new("endless", "", move |_: Map<String, Value>| {
        let guard = witness.clone().drop_guard();
        cancel.cancel();
        async move {
            let _guard = guard;
            std::future::pending().await
        }
    });
    let acts = vec![Act::Shell("echo $PPID > pid".into()), call("endless", json!({}))];
    let report =
        world.run(Launch { tools: vec![endless], ..world.puppet(&Script::of([acts])) }).await;
    assert_eq!((report.ending, report.session.as_deref()), (Ending::Stopped, Some("new")));
    assert!(dropped.is_cancelled());
    let probe = format!("kill -0 {}", world.read("work/pid").unwrap());
    assert!(
        !std::process::Command::new("sh").args(["-c", &probe]).output().unwrap().status.success()
    );
}

async fn floods_and_garbage_are_survived() {
    let world = World::new().await;
    let print = |text: &str, times| Act::Print(text.into(), times);
    let stray = r#"{"id": 7, "result": 1}
        {"id": {}, "method": 3}
        {"method": "_auth/status_update"}
        {"method": "session/update", "params": 5}
        [1]
    "#;
    let acts = vec![
        Act::Print(vec![0xff, 0, b'{', b'\n'], 100),
        print(stray, 100),
        Act::Update(json!({"sessionUpdate": "from_the_future"})),
        print("x", 20 << 20),
        print(&format!("\n{}", "y".repeat(60_000)), 400),
        print("\n", 1),
        submit("through"),
    ];
    assert_eq!(world.play(Script::of([acts])).await.ending, submitted("through"));
    let transcript = world.read("runs/transcript.jsonl").unwrap();
    assert!(transcript.len() < 17 << 20 && transcript.contains("bytes is left out"));
    let last: Vec<Value> = transcript.lines().rev().take(2).map(|it| it.parse().unwrap()).collect();
    assert_eq!([&last[1]["type"], &last[0]["type"]], ["truncated", "end"]);
}
