//! Streams, endings and clean-up, which are the same under every backend.

use std::process::Stdio;

use futures::FutureExt;
use maverick_sandbox::{Ending, Limits, is_descendant};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::ChildStdout;
use tokio_util::sync::CancellationToken;

use crate::world::{LIMITS, WORK, World, own_path, pass};

crate::cases![
    endings_are_exact,
    the_environment_is_only_what_was_given,
    large_input_and_arguments_arrive,
    output_is_bounded,
    a_child_can_be_talked_to,
    a_program_that_cannot_run_is_an_error,
    leftovers_end_with_the_command_and_a_bystander_lives,
    stopping_asks_first,
    stopping_forces_the_stubborn,
    time_and_cancellation_end_a_run,
    dropping_kills,
    nothing_outlives_a_killed_daemon,
    killing_the_warden_is_no_escape,
    a_frozen_warden_is_no_escape,
    a_child_outlives_the_thread_that_started_it,
];

/// A script that leaves an orphan behind, and then runs `rest`.
fn orphan(world: &World, options: &str, rest: &str) -> String {
    format!(r#"("$TOOL" tool linger {} {options} &); {rest}"#, world.elusive())
}

async fn endings_are_exact(world: World) {
    for (script, ending) in [
        ("cat", Ending::Exited(0)),
        ("exit 137", Ending::Exited(137)),
        ("kill -9 $$", Ending::Signalled(9)),
        ("kill -PIPE $$", Ending::Signalled(13)),
        ("trap '' TERM; kill 0; exit 4", Ending::Exited(4)),
        ("echo warden exited 0 >&2; exit 5", Ending::Exited(5)),
    ] {
        assert_eq!(world.run(world.sh(script)).await.ending, ending, "{script}");
    }
}

async fn the_environment_is_only_what_was_given(world: World) {
    let finished =
        world.run(world.command("env").env("PATH", "/usr/bin:/bin").env("TOOL", "a=b")).await;
    let temp = world.policy.temp.display();
    assert_eq!(finished.stdout, format!("PATH=/usr/bin:/bin\nTMPDIR={temp}\nTOOL=a=b\n"));
}

async fn large_input_and_arguments_arrive(world: World) {
    let word = "é".repeat(40_000);
    let command = world.sh(r#"cat; printf %s "$@" >&2"#).arg("sh").args([&word; 8]);
    let finished = world.run(command.stdin(word.repeat(10))).await;
    assert!(finished.stdout == word.repeat(10) && finished.stderr == word.repeat(8));
    let unread = world.run(world.sh("true").stdin(word.repeat(10))).await;
    assert_eq!(unread.ending, Ending::Exited(0));
}

async fn output_is_bounded(world: World) {
    let command =
        world.sh(r"printf head; head -c 5000000 /dev/zero; printf tail; printf 'a\377' >&2");
    let (limits, cancel) = (Limits { output: 8, ..LIMITS }, CancellationToken::new());
    let finished = world.sandbox.run(command, &world.policy, limits, &cancel).await.unwrap();
    assert_eq!(finished.stdout, "head\n[… 5000000 bytes left out …]\ntail");
    assert_eq!(finished.stderr, "a\u{fffd}");
}

async fn a_child_can_be_talked_to(world: World) {
    let command = world.sh(r#"read -r line; echo "$line"; exec >&-; read -r line; exit 7"#);
    let mut child = world.sandbox.spawn(command, &world.policy).unwrap();
    child.stdin.as_mut().unwrap().write_all(b"ping\n").await.unwrap();
    let mut reply = String::new();
    child.stdout.take().unwrap().read_to_string(&mut reply).await.unwrap();
    assert_eq!(reply, "ping\n");
    assert!(child.wait().now_or_never().is_none());
    child.stdin = None;
    assert_eq!(child.wait().await, Ok(Ending::Exited(7)));
    assert_eq!(child.stop().await, Ending::Exited(7));
}

async fn a_program_that_cannot_run_is_an_error(world: World) {
    world.script(&format!("{WORK}/broken"), "#!/no/such/interpreter\n").await;
    match world.try_run(world.command("./broken")).await {
        Ok(finished) => {
            assert_eq!(world.sandbox.describe().backend, "sandbox-exec");
            assert_ne!(finished.ending, Ending::Exited(0));
        }
        Err(error) => assert_eq!(error.message, "Cannot start `./broken`"),
    }
}

async fn leftovers_end_with_the_command_and_a_bystander_lives(world: World) {
    let mut bystander = tokio::process::Command::new(own_path());
    let _bystander =
        bystander.args(["tool", "linger"]).current_dir(world.at(WORK)).spawn().unwrap();
    let bystander = world.lingerer().await;

    let mut child =
        world.sandbox.spawn(world.sh(&orphan(&world, "", "cat")), &world.policy).unwrap();
    let leftover = world.lingerer().await;
    assert!(is_descendant(leftover.pid()));
    child.stdin = None;
    assert_eq!(child.wait().await, Ok(Ending::Exited(0)));
    assert!(!leftover.is_alive() && bystander.is_alive());

    assert_eq!(world.allows(&orphan(&world, "", "echo done")).await, "done\n");
}

async fn stopping_asks_first(world: World) {
    let script =
        r#"trap 'echo saved | cat > "$TMPDIR/state"; exit 6' TERM; "$TOOL" tool linger & wait"#;
    let mut child = world.sandbox.spawn(world.sh(script), &world.policy).unwrap();
    let lingerer = world.lingerer().await;
    assert_eq!(child.stop().await, Ending::Exited(6));
    assert!(!lingerer.is_alive());
    assert_eq!(world.read("data/temp/state"), "saved\n");
}

async fn stopping_forces_the_stubborn(world: World) {
    let command = world.sh(&orphan(&world, "stubborn", r#"exec "$TOOL" tool linger stubborn"#));
    let mut child = world.sandbox.spawn(command, &world.policy).unwrap();
    let lingerers = [world.lingerer().await, world.lingerer().await];
    assert_eq!(child.stop().await, Ending::Signalled(9));
    assert!(!lingerers.iter().any(|lingerer| lingerer.is_alive()));
}

async fn time_and_cancellation_end_a_run(world: World) {
    let command = world.sh(&format!("echo begun; {}", orphan(&world, "", "exec sleep 600")));
    let cancel = CancellationToken::new();
    let run = || world.sandbox.run(command.clone(), &world.policy, LIMITS, &cancel);
    for ending in [Ending::TimedOut, Ending::Cancelled] {
        let (finished, lingerer) = tokio::join!(run(), async {
            let lingerer = world.lingerer().await;
            match ending {
                Ending::TimedOut => pass(LIMITS.time).await,
                _ => cancel.cancel(),
            }
            lingerer
        });
        let finished = finished.unwrap();
        assert_eq!((finished.ending, &*finished.stdout), (ending, "begun\n"));
        assert!(!lingerer.is_alive());
    }
    let never_started = run().await.unwrap();
    assert_eq!((never_started.ending, &*never_started.stdout), (Ending::Cancelled, ""));
}

async fn dropping_kills(world: World) {
    let command = world.sh(&orphan(&world, "stubborn", "exec sleep 600"));
    let child = world.sandbox.spawn(command, &world.policy).unwrap();
    let lingerer = world.lingerer().await;
    drop(child);
    lingerer.dies().await;
}

async fn nothing_outlives_a_killed_daemon(world: World) {
    let mut daemon = Daemon::start(&world, &orphan(&world, "stubborn", "exec sleep 600"));
    let lingerer = world.lingerer().await;
    daemon.process.kill().await.unwrap();
    lingerer.dies().await;
}

async fn killing_the_warden_is_no_escape(world: World) {
    let mut daemon =
        Daemon::start(&world, &orphan(&world, "stubborn", "cat; kill -9 $PPID; exit 3"));
    let lingerer = world.lingerer().await;
    let pid = lingerer.pid();
    assert_eq!(daemon.ask(pid).await, "true");
    assert_eq!(daemon.ask(std::process::id()).await, "false");
    let expected = if world.claims("cannot signal") { "Exited(3)" } else { "Signalled(9)" };
    assert_eq!(daemon.ask("").await, expected);
    assert!(!lingerer.is_alive());
    assert!(!std::path::Path::new(&format!("/proc/{pid}")).exists(), "a zombie is left");
}

async fn a_frozen_warden_is_no_escape(world: World) {
    let command = world.sh(r#"cat; kill -STOP $PPID; exec "$TOOL" tool linger"#);
    let mut child = world.sandbox.spawn(command, &world.policy).unwrap();
    child.stdin = None;
    let lingerer = world.lingerer().await;
    child.stop().await;
    assert!(!lingerer.is_alive());
}

async fn a_child_outlives_the_thread_that_started_it(world: World) {
    let runtime = tokio::runtime::Handle::current();
    let command = world.sh(r#""$TOOL" tool linger; exit 8"#);
    let (sandbox, policy) = (world.sandbox.clone(), world.policy.clone());
    let (leave, left) = std::sync::mpsc::channel::<()>();
    let thread = std::thread::spawn(move || {
        let _runtime = runtime.enter();
        let child = sandbox.spawn(command, &policy).unwrap();
        left.recv().unwrap();
        child
    });
    let lingerer = world.lingerer().await;
    leave.send(()).unwrap();
    let mut child = thread.join().unwrap();
    drop(lingerer);
    assert_eq!(child.wait().await, Ok(Ending::Exited(8)));
}

/// A stand-in daemon that runs one script.
struct Daemon {
    process: tokio::process::Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Daemon {
    fn start(world: &World, script: &str) -> Self {
        let mut process = tokio::process::Command::new(own_path())
            .args(["tool", "daemon", world.backend, script])
            .current_dir(world.at(WORK))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, answers }
    }

    async fn ask(&mut self, question: impl std::fmt::Display) -> String {
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{question}\n").as_bytes()).await.unwrap();
        self.answers.next_line().await.unwrap().unwrap()
    }
}
