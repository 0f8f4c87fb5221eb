//! What a policy means. Where backends differ, each must do exactly what it says it does.

use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use maverick_core::{Environment, ErrorKind};
use maverick_sandbox::{Ending, Network, credential_paths, denial_hint};

use crate::world::{WORK, World};

crate::cases![
    only_granted_paths_are_writable,
    hidden_paths_are_out_of_reach,
    the_deeper_rule_wins,
    credentials_are_hidden_unless_granted,
    rules_follow_links,
    a_planted_link_grants_nothing,
    a_rule_cannot_be_renamed_away,
    a_hidden_program_or_folder_is_refused,
    what_a_command_names_stays_readable,
    ordinary_work_succeeds,
    the_network_is_as_described,
    the_daemon_is_as_safe_as_described,
];

async fn only_granted_paths_are_writable(mut world: World) {
    world.write("home/notes", "mine");
    world.policy.writable.extend([world.write("home/login", "old"), world.at("missing")]);
    world
        .allows(r#"echo a > file && echo b > "$TMPDIR/file" && echo new > "$ROOT/home/login""#)
        .await;
    assert_eq!(world.allows(r#"cat "$ROOT/home/notes""#).await, "mine");
    for script in [
        r#"echo x > "$ROOT/home/notes""#,
        r#"echo x > "$ROOT/home/new""#,
        r#"mkdir "$ROOT/missing""#,
        r#"rm -f "$ROOT/home/notes""#,
        r#"ln -s "$ROOT/home/notes" soft && echo x > soft"#,
        "echo x > ../beside",
    ] {
        let complaint = world.denies(script).await;
        assert!(denial_hint(&complaint).unwrap().contains("`sandbox.write`"), "{complaint}");
    }
    world.denies(r#"ln "$ROOT/home/notes" hard"#).await;
    assert_eq!([world.read("home/notes"), world.read("home/login")], ["mine", "new\n"]);
    assert_eq!([world.read(&format!("{WORK}/file")), world.read("data/temp/file")], ["a\n", "b\n"]);
}

async fn hidden_paths_are_out_of_reach(mut world: World) {
    world.write("data/database", "secret");
    world.write("home/plain", "plain");
    world.policy.hidden.extend([world.write("home/token", "secret"), world.at("missing")]);
    symlink(world.at("data"), world.at("shortcut")).unwrap();
    for path in ["data/database", "home/token", "shortcut/database"] {
        world.denies(&format!(r#"cat "$ROOT/{path}""#)).await;
        world.denies(&format!(r#"echo x > "$ROOT/{path}""#)).await;
        world.denies(&format!(r#"ln "$ROOT/{path}" hard"#)).await;
        world.denies(&format!(r#"cat "/proc/$PPID/root$ROOT/{path}""#)).await;
    }
    assert!(!world.run(world.sh("ls ..")).await.stdout.contains("database"));
    assert_eq!(world.allows(r#"cd "$ROOT/home" && ls plain* && cat plain"#).await, "plain\nplain");

    let _sockets =
        ["data/socket", "home/socket"].map(|path| UnixListener::bind(world.at(path)).unwrap());
    world.allows(r#""$TOOL" tool unix "$ROOT/home/socket""#).await;
    world.policy.hidden.push(world.at("home/socket"));
    for socket in ["data/socket", "home/socket"] {
        let connects = world.succeeds(&format!(r#""$TOOL" tool unix "$ROOT/{socket}""#)).await;
        assert_eq!(connects, !world.claims("Hidden sockets"), "{socket}");
    }
}

async fn the_deeper_rule_wins(mut world: World) {
    world.write("data/docs/page", "page");
    world.write("data/docs/sealed/test", "secret");
    world.write("cache/open/entry", "old");
    world.write("cache/private/key", "secret");
    let pointer = world.write(&format!("{WORK}/.git"), "gitdir");
    world.policy.readable.extend([world.at("data/docs"), pointer]);
    world.policy.writable.push(world.at("cache"));
    world.policy.hidden.extend([world.at("data/docs/sealed"), world.at("cache/private")]);

    assert_eq!(world.allows("cat ../docs/page .git").await, "pagegitdir");
    world.allows(r#"echo x > "$ROOT/cache/open/new""#).await;
    world.denies("echo x > ../docs/page").await;
    world.denies("cat ../docs/sealed/test").await;
    world.denies(r#"cat "$ROOT/cache/private/key""#).await;
    for script in ["echo x > .git", "rm -f .git"] {
        assert_eq!(world.succeeds(script).await, !world.claims("`.git` file"), "{script}");
    }
}

async fn credentials_are_hidden_unless_granted(mut world: World) {
    let secrets = [".ssh/id_ed25519", ".config/gh/hosts.yml", ".cargo/credentials.toml", ".npmrc"];
    for path in secrets.iter().chain(&[".cargo/config.toml", ".config/git/config"]) {
        world.write(&format!("home/{path}"), "_authToken");
    }
    let env = Environment::from_iter([("HOME", world.at("home").to_str().unwrap())]);
    world.policy.hidden.extend(credential_paths(&env));
    for path in secrets {
        world.denies(&format!(r#"cat "$ROOT/home/{path}""#)).await;
    }
    world.policy.readable.push(world.at("home/.npmrc"));
    world.allows(r#"cd "$ROOT/home" && cat .npmrc .cargo/config.toml .config/git/config"#).await;
}

async fn rules_follow_links(mut world: World) {
    world.write("real/keys/key", "secret");
    world.write("real/cache/entry", "old");
    symlink("real/keys", world.at("keys")).unwrap();
    symlink("../real/cache", world.at("data/cache")).unwrap();
    symlink(".", world.at("here")).unwrap();
    world.policy.hidden.push(world.at("keys"));
    world.policy.writable.push(world.at("here/data/cache"));
    world.denies(r#"cat "$ROOT/keys/key""#).await;
    world.denies(r#"cat "$ROOT/real/keys/key""#).await;
    world.allows(r#"echo new > "$ROOT/here/data/cache/entry""#).await;
    assert_eq!(world.read("real/cache/entry"), "new\n");
}

async fn a_planted_link_grants_nothing(mut world: World) {
    world.write("data/keys/key", "secret");
    world.write("home/notes", "mine");
    world.policy.readable.push(world.at(WORK).join(".git"));
    world.policy.writable.push(world.at(WORK).join("cache"));
    world.allows(r#"ln -s ../keys .git && ln -s "$ROOT/home" cache"#).await;
    world.denies("cat .git/key").await;
    world.denies("echo x > cache/notes").await;
}

async fn a_rule_cannot_be_renamed_away(mut world: World) {
    world.policy.hidden.push(world.write(&format!("{WORK}/config/key"), "secret"));
    world.denies("mv config moved").await;
    assert_eq!(world.read(&format!("{WORK}/config/key")), "secret");
}

async fn a_hidden_program_or_folder_is_refused(world: World) {
    let program = world.script("data/program", "#!/bin/sh\n").await;
    for command in [world.command(program), world.sh("true").cwd(world.at("data"))] {
        let error = world.try_run(command).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Refused);
        assert!(error.hint.unwrap().contains("`sandbox.read`"));
    }
}

async fn what_a_command_names_stays_readable(world: World) {
    let elsewhere = World::new("off", "/tmp").await;
    let library = elsewhere.write("lib/words", "found");
    let script = "#!/bin/sh\ncat \"${0%/*}/../lib/words\"";
    let program = elsewhere.script("bin/program", script).await;
    let link = tempfile::Builder::new().make_in("/tmp", |path| symlink(&library, path)).unwrap();
    symlink(elsewhere.at(""), world.at("data/current")).unwrap();
    let path = |folder: std::path::PathBuf| format!("/usr/bin:/bin:{}", folder.display());
    for command in [
        world.command(&program),
        world.command("sh").arg(&program),
        world.command("cat").arg(link.path()),
        world.sh("program").env("PATH", path(elsewhere.at("bin"))),
        world.sh("program").env("PATH", path(world.at("data/current/bin"))),
        world.sh(r#"cat "$HOME/words""#).env("HOME", elsewhere.at("lib")),
        world.sh(r#"cat "${0#*=}""#).arg(format!("--file={}", library.display())),
        world.sh("cat words").cwd(elsewhere.at("lib")),
    ] {
        let finished = world.run(command).await;
        assert_eq!(finished.stdout, "found", "{finished:?}");
    }
    let secret = world.write("data/database", "secret");
    assert_eq!(world.run(world.command("cat").arg(secret)).await.ending, Ending::Exited(1));
}

async fn ordinary_work_succeeds(world: World) {
    world.allows("mkdir -p a/b && echo x > a/f && mv a/f a/b && chmod +x a/b/f && rm -r a").await;
    world.allows("git init -q repo && cd repo && echo x > f && git add f").await;
    world.allows("head -c 1 /dev/urandom > /dev/null && echo x > /dev/stderr").await;
    world.allows(r#""$TOOL" tool pty"#).await;
    if cfg!(target_os = "linux") {
        world.allows(r#"f=$(mktemp /dev/shm/XXXXXXXX) && echo x > "$f" && rm "$f""#).await;
    }
    let resolver = world.run(world.command("cat").arg("/etc/resolv.conf")).await.stdout;
    assert_eq!(resolver, std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default());

    let scratch = format!("/tmp/{}.scratch", world.at("").file_name().unwrap().display());
    assert_eq!(world.succeeds(&format!("echo x > {scratch}")).await, world.claims("own `/tmp`"));
    assert!(!std::path::Path::new(&scratch).exists());
}

async fn the_network_is_as_described(mut world: World) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(r#""$TOOL" tool tcp {}"#, server.local_addr().unwrap());
    world.allows(r#""$TOOL" tool serve"#).await;
    assert_eq!(world.succeeds(&connect).await, !world.claims("a loopback of their own"));
    world.policy.network = Network::Host;
    world.allows(&connect).await;

    #[cfg(target_os = "linux")]
    {
        let name = world.at("").display().to_string();
        let _server = UnixListener::bind_addr(&crate::tool::abstract_address(&name)).unwrap();
        let connects = world.succeeds(&format!(r#""$TOOL" tool abstract {name}"#)).await;
        assert_eq!(connects, !world.claims("abstract sockets"));
    }
}

async fn the_daemon_is_as_safe_as_described(mut world: World) {
    for network in [Network::Loopback, Network::Host] {
        world.policy.network = network;
        let daemon = std::process::id();
        let signals = world.succeeds(&format!("kill -0 {daemon}")).await;
        assert_eq!(signals, !world.claims("cannot signal"));
        if cfg!(target_os = "linux") {
            world.denies(&format!("cat /proc/{daemon}/environ")).await;
            world.denies("cat /proc/$PPID/environ").await;
            let status = world.allows("cat /proc/self/status").await;
            for line in ["CapPrm:\t0000000000000000", "CapEff:\t0000000000000000", "NoNewPrivs:\t1"]
            {
                assert!(status.contains(line), "{status}");
            }
            if rustix::process::geteuid().is_root() {
                // All of `/proc` is read-only, and with it the kernel's settings.
                world.denies("echo name > /proc/self/comm").await;
            }
            // The three streams, and the one that `ls` lists with.
            assert_eq!(world.allows("ls /proc/self/fd").await, "0\n1\n2\n3\n");
        }
    }
}
