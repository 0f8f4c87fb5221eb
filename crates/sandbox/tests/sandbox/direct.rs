//! What needs no backend: finding programs, the daemon's own tools, and detection.

use std::time::Duration;

use maverick_core::config::SandboxBackend;
use maverick_core::{Environment, ErrorKind};
use maverick_sandbox::{Command, Sandbox, is_descendant};

use crate::world::{LIMITS, WORK, World, environment, warden};

crate::cases![
    output_is_whole,
    programs_are_found_only_where_the_command_says,
    bad_commands_are_named,
    a_slow_tool_is_ended_with_its_group,
    a_flood_is_an_error,
    a_dropped_tool_finishes,
    a_tool_may_leave_a_process_holding_its_output,
    descent_fails_closed,
    a_missing_backend_is_refused_with_the_way_out,
    a_broken_bubblewrap_is_passed_over,
    a_broken_warden_is_an_error,
];

async fn output_is_whole(world: World) {
    let input: Vec<u8> = (0..=255).cycle().take(3 << 20).collect();
    let command = world.sh("cat; echo oops >&2; exit 3").stdin(input.clone());
    let output = command.output(LIMITS.time).await.unwrap();
    assert!(output.stdout == input);
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(3), &b"oops\n"[..]));

    let output = world.command("cat").output(LIMITS.time).await.unwrap();
    assert!(output.status.success() && output.stdout.is_empty());
}

async fn programs_are_found_only_where_the_command_says(world: World) {
    world.script(&format!("{WORK}/bin/greet"), "#!/bin/sh\necho hello").await;
    for command in [
        world.command("bin/greet"),
        world.command("greet").env("PATH", "bin"),
        world.command("greet").env("PATH", world.at(WORK).join("bin")).cwd("/"),
    ] {
        assert_eq!(command.output(LIMITS.time).await.unwrap().stdout, b"hello\n");
    }
    for command in
        [world.command("sh").env("PATH", "bin"), Command::new("sh", &Environment::default())]
    {
        let error = command.output(LIMITS.time).await.unwrap_err();
        assert_eq!(
            (error.kind, &*error.message),
            (ErrorKind::NotFound, "Cannot find the program `sh`")
        );
    }
}

async fn bad_commands_are_named(world: World) {
    assert!(Command::from_words(&[], &environment()).is_err());
    for (command, cause) in [
        (world.command("cat").arg("a\0b"), "NUL byte"),
        (world.command("cat").env("A", "\0"), "NUL byte"),
        (world.command("cat").cwd("/no/such/folder"), "`/no/such/folder`"),
    ] {
        let direct = command.clone().output(LIMITS.time).await.unwrap_err();
        assert!(direct.message.contains("`cat`") && direct.to_string().contains(cause), "{direct}");
        assert_eq!(world.try_run(command).await.unwrap_err(), direct);
    }
}

async fn a_slow_tool_is_ended_with_its_group(world: World) {
    let tool = world.sh(r#""$TOOL" tool linger stubborn & wait"#).output(LIMITS.time);
    let (error, lingerer) = tokio::join!(tool, async {
        let lingerer = world.lingerer().await;
        crate::world::pass(LIMITS.time).await;
        lingerer
    });
    assert_eq!(error.unwrap_err().message, "`sh` did not finish within 60s");
    lingerer.dies().await;
}

async fn a_flood_is_an_error(world: World) {
    let error = world.command("cat").arg("/dev/zero").output(LIMITS.time).await.unwrap_err();
    assert_eq!(error.message, "`cat` printed more than 256 MiB");
}

async fn a_dropped_tool_finishes(world: World) {
    let script = r#""$TOOL" tool linger && echo more && exec "$TOOL" tool linger"#;
    let first_step = tokio::select! {
        _ = world.sh(script).output(LIMITS.time) => panic!("the tool ended early"),
        lingerer = world.lingerer() => lingerer,
    };
    drop(first_step);
    assert!(world.lingerer().await.is_alive());
}

async fn a_tool_may_leave_a_process_holding_its_output(world: World) {
    let command = world.sh(r#""$TOOL" tool linger & echo done"#);
    assert_eq!(command.output(Duration::MAX).await.unwrap().stdout, b"done\n");
    assert!(world.lingerer().await.is_alive());
}

async fn descent_fails_closed(_: World) {
    assert!(!is_descendant(std::process::id().cast_signed()));
    assert!(!is_descendant(1));
    assert!([0, -1, i32::MAX].into_iter().all(is_descendant));
}

async fn a_missing_backend_is_refused_with_the_way_out(_: World) {
    let bare = Environment::default();
    let error = Sandbox::detect(warden(), SandboxBackend::Bubblewrap, &bare).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Refused);
    assert_eq!(error.causes, ["Cannot find the program `bwrap`"]);
    assert!(error.hint.unwrap().contains("`sandbox: {backend: off}`"));
}

async fn a_broken_bubblewrap_is_passed_over(world: World) {
    world.script("bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1").await;
    let env = Environment::from_iter([("PATH", world.at("bin").to_str().unwrap())]);
    let error = Sandbox::detect(warden(), SandboxBackend::Bubblewrap, &env).await.unwrap_err();
    assert!(error.to_string().contains("bwrap: No permissions"), "{error}");

    let name = async |choice| {
        Sandbox::detect(warden(), choice, &env).await.ok().map(|found| found.describe().backend)
    };
    let fallback = match cfg!(target_os = "macos") {
        true => Some("sandbox-exec".into()),
        false => name(SandboxBackend::Landlock).await,
    };
    assert_eq!(name(SandboxBackend::Auto).await, fallback);
}

async fn a_broken_warden_is_an_error(mut world: World) {
    for (warden, cause) in [("/no/such/warden", "`/no/such/warden`"), ("/bin/sh", "no report")] {
        world.sandbox = Sandbox::unconfined(vec![warden.into(), "-c".into(), "exit 0".into()]);
        let error = world.try_run(world.sh("true")).await.unwrap_err().to_string();
        assert!(error.starts_with("Cannot start `sh`") && error.contains(cause), "{error}");
    }
}
