//! The daemon as a service: starting at login, finding the user's tools, and upgrades.

use maverick_test_world::{Latch, World, programs, unit};
use serde_json::json;

/// Installs both programs in a folder of the world's, and gives the path of `maverick`, quoted.
fn install(world: &World, folder: &str) -> String {
    let folder = world.path(folder);
    std::fs::create_dir_all(&folder).unwrap();
    for name in ["maverick", "maverickd"] {
        // Another process copies, so that no child of this one inherits a file open for writing.
        let (from, to) = (programs().join(name), folder.join(name));
        world
            .sh(&format!("cp '{}' '{1}.new' && mv '{1}.new' '{1}'", from.display(), to.display()))
            .ok();
    }
    format!("'{}'", folder.join("maverick").display())
}

/// A stand-in `systemctl` writes its arguments down, and fails while `no-bus` exists.
#[cfg(target_os = "linux")]
fn with_systemctl() -> World {
    let world = World::bare();
    world.set_env("MAVERICK_HOME", world.path("100% hôme").to_str().unwrap());
    let script =
        "#!/bin/sh\nif [ -e ~/no-bus ]; then echo No bus >&2; exit 1; fi\necho \"$*\" >> ~/calls\n";
    world.write("../script", script);
    world.sh("cp ../script ../bin/systemctl; chmod +x ../bin/systemctl").ok();
    world
}

#[cfg(target_os = "linux")]
const UNIT: &str = "../user/.config/systemd/user/maverick.service";

#[cfg(target_os = "linux")]
#[test]
fn the_service_is_installed_and_removed() {
    let world = with_systemctl();
    world.write("../user/no-bus", "");
    world.run("service install").exits(1).says("No bus");
    assert_eq!(world.json("service status")["installed"], false);

    world.sh("rm ~/no-bus; maverick daemon start").ok();
    world.run("service install").ok().says("starts at login");
    assert!(world.read(UNIT).contains("100%% hôme\""));
    let status = world.json("service status");
    assert_eq!([&status["enabled"], &status["current"], &status["running"]], [true, true, false]);
    world.sh("MAVERICK_HOME=~/other maverick service uninstall").exits(4).says("for another");
    for _ in 0..2 {
        world.run("service uninstall").ok().says("not installed");
    }
    let calls =
        world.sh("grep -v is-enabled ~/calls | sed 's/--user //; s/ maverick.service//'").stdout;
    assert_eq!(calls, "daemon-reload\nenable\nstart\ndisable --now\ndaemon-reload\n");
    world.sh("maverick daemon start && maverickd --service").ok();
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_accepts_the_unit() {
    let world = with_systemctl();
    let maverick = install(&world, "my 100%n $tools");
    world.sh(&format!("{maverick} service install")).ok();
    let verified = world.sh(&format!("XDG_RUNTIME_DIR=$HOME systemd-analyze --user verify {UNIT}"));
    verified.ok().never_says("maverick.service");
}

/// Only the login shell has the tool that the gate needs, and its profile is noisy.
fn with_profile() -> World {
    let world = World::with_settings("validation: {test_cmd: [own-tool]}");
    world.write("../user/tools/own-tool", "#!/bin/sh\ntest \"$FLAVOUR\" = 'two\nlines-7f3a'\n");
    let profile = "echo asked >> ~/asked; echo Welcome; printf 'PATH=/no \\377'; echo oops >&2
        export PATH=~/tools:$PATH FLAVOUR='two\nlines-7f3a'; trap 'echo Bye' EXIT";
    world.write("../user/.profile", &profile.replace('~', "$HOME"));
    world.sh("chmod +x ~/tools/own-tool").ok();
    world.set_env("SHELL", "/bin/sh");
    world
}

fn start_flight_from_afar(world: &World) -> maverick_test_world::Running {
    world.start_sh("MAVERICK_SOCKET=$MAVERICK_HOME/maverick.sock exec maverick fly")
}

#[test]
fn a_remote_clients_work_gets_the_login_shells_variables_which_are_never_stored() {
    let world = with_profile();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    world
        .sh("maverick daemon stop && maverick daemon start && maverick status && test ! -e ~/asked")
        .ok();
    start_flight_from_afar(&world).wait().ok().says("Merged 2 beads");
    start_flight_from_afar(&world).wait().ok();
    assert_eq!(world.read("../user/asked"), "asked\n");
    world.sh("grep -rl lines-7f3a \"$MAVERICK_HOME\" .maverick").exits(1);
}

#[test]
fn a_flight_that_resumes_with_no_client_finds_the_users_tools() {
    let world = with_profile();
    world.refuel("t", &[unit("a")]);
    let (stopped, reviewed) = (Latch::new(1), Latch::new(1));
    let (agent_stopped, agent_reviewed) = (stopped.clone(), reviewed.clone());
    world.agent(move |cue| {
        agent_stopped.wait();
        if cue.reviews("a") {
            agent_reviewed.count_down();
        }
        cue.usual()
    });
    world.start_sh(". ~/.profile; exec maverick fly").until("implementer started");
    world.run("daemon stop").ok().says("resumes 1 job");
    stopped.count_down();
    world.run("daemon start").ok();
    reviewed.wait();
    start_flight_from_afar(&world).wait().ok();
    assert_eq!(world.subjects("t"), ["Add a"]);
}

#[test]
fn after_an_upgrade_a_busy_daemon_finishes_and_an_idle_one_is_replaced() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    let maverick = install(&world, "installed");
    let pid = || world.sh(&format!("{maverick} daemon start --json")).ok().json()["pid"].clone();
    world.run("daemon stop").ok();
    let (first, go) = (pid(), Latch::new(1));
    let agent_go = go.clone();
    world.agent(move |cue| {
        agent_go.wait();
        cue.usual()
    });
    let mut flight = world.start_sh(&format!("exec {maverick} fly"));
    flight.until("implementer started");
    // The next version's warden is one that this daemon cannot use.
    world
        .sh("cd ../installed; printf '#!/bin/sh\\nexit 9' > new; chmod +x new; mv new maverickd")
        .ok();
    assert_eq!((pid(), &world.json("daemon status")["outdated"]), (first.clone(), &json!(true)));
    go.count_down();
    flight.wait().ok().says("Merged 1 bead");

    install(&world, "installed");
    assert_ne!(pid(), first);
    assert_eq!(world.json("daemon status")["outdated"], false);
}
