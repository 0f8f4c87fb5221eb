//! Providers that are plain commands.

use maverick_agents::{Ending, Launch, Setting, TroubleKind};
use maverick_core::Permission;
use serde_json::{Value, json};

use crate::world::{World, provider, submitted};

trials![it_gets_the_prompt_and_the_schema, it_is_asked_twice, its_failures_are_told_apart];

fn command(world: &World, line: &str) -> Launch {
    let config = json!({"agent_providers": {"plain": {"command": line, "protocol": "command"}}});
    world.launch(provider(config, "plain"), Permission::Full)
}

async fn it_gets_the_prompt_and_the_schema() {
    let world = World::new().await;
    let line =
        r#"cat > prompt; echo "$MAVERICK_META" > meta; echo "{\"summary\": \"$MAVERICK_MODEL\"}""#;
    let model = Some(Setting { value: "large".into(), required: true });
    assert_eq!(
        world.run(Launch { model, ..command(&world, line) }).await.ending,
        submitted("large")
    );
    let prompt = world.read("work/prompt").unwrap();
    let schema: Value = prompt.lines().last().unwrap().parse().unwrap();
    assert!(prompt.starts_with("Do the work.") && schema["required"] == json!(["summary"]));
    assert_eq!(world.read("work/meta").unwrap().trim(), r#"{"bead":"b-1"}"#);
}

async fn it_is_asked_twice() {
    let world = World::new().await;
    let line =
        r#"grep -q 'summary is empty' && echo '{"summary": "mended"}' || echo '{"summary": ""}'"#;
    assert_eq!(world.run(command(&world, line)).await.ending, submitted("mended"));
}

async fn its_failures_are_told_apart() {
    let world = World::new().await;
    // It reads none of a prompt that no pipe can hold.
    let run = async |line| {
        world.run(Launch { prompt: "x".repeat(1 << 20), ..command(&world, line) }).await.ending
    };
    let failed = |reason: &str| Ending::Failed(reason.into());
    assert_eq!(run("echo Hello").await, failed("The command printed no result. It said: Hello"));
    assert_eq!(
        run("echo Oops >&2; exit 2").await,
        failed("The command exited with code 2. It said: Oops")
    );
    let ending = run("echo 'HTTP 429' >&2; exit 1").await;
    assert!(matches!(&ending, Ending::Trouble(it) if it.kind == TroubleKind::Limit), "{ending:?}");

    let ending = world
        .run(Launch { permission: Permission::Edit, ..command(&world, "touch ran") })
        .await
        .ending;
    assert!(matches!(&ending, Ending::Trouble(it) if it.words.contains("cannot honour `edit`")));
    assert_eq!(world.read("work/ran"), None);
}
