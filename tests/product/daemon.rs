//! The daemon: one for each user, on a private socket.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use maverick_test_world::{Latch, World, is_alive, signal, unit};
use serde_json::json;

#[test]
fn twenty_commands_at_once_start_one_daemon() {
    let world = World::bare();
    let started: Vec<_> = (0..20).map(|_| world.start("daemon start --json")).collect();
    let pids: BTreeSet<_> =
        started.into_iter().map(|run| run.wait().ok().json()["pid"].as_u64()).collect();
    assert_eq!(pids.len(), 1);
    let log = world.run("daemon logs").ok().stdout;
    assert_eq!(log.matches("listening").count(), 1, "{log}");
    world.sh("maverickd").exits(1).says("A daemon already runs");
}

#[test]
fn what_the_daemon_keeps_is_private() {
    let world = World::bare();
    world.run("status").ok();
    let mode = |name: &str| world.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [mode("maverick"), mode("maverick/maverick.sock"), mode("maverick/maverick.db")],
        [0o700, 0o600, 0o600]
    );
}

#[test]
fn a_killed_daemon_is_replaced_and_a_stopped_one_is_gone() {
    let world = World::new();
    let killed = world.daemon_pid();
    signal(killed, "KILL");
    world.run("status").ok();
    let second = world.daemon_pid();
    assert_ne!(second, killed);
    world.run("daemon stop").ok();
    world.run("daemon status").exits(1).says("not running");
    assert!(!world.path("maverick/maverick.sock").exists());
    assert!(!is_alive(killed));
}

#[test]
fn a_daemon_that_cannot_start_says_why_through_the_client() {
    let world = World::bare();
    world.write("../maverick/maverick.db", &"not a database".repeat(100));
    world.run("status").exits(1).says("is damaged, and was left as it is");
    assert_eq!(world.read("../maverick/maverick.db"), "not a database".repeat(100));
}

#[cfg(target_os = "linux")]
#[test]
fn a_home_too_deep_for_a_socket_still_works() {
    let world = World::bare();
    world.set_env("MAVERICK_HOME", world.path(&"deep folder/".repeat(12)).to_str().unwrap());
    world.run("status").ok();
}

#[test]
fn a_project_keeps_its_data_when_it_moves_and_a_copy_is_its_own() {
    let world = World::new();
    world.refuel("one", &[unit("a")]);
    world.run("fly").ok();
    world.refuel("two", &[unit("b")]);
    world.sh("cd .. && mv shop 'movéd shop' && cp -R 'movéd shop' copy").ok();
    world.run("-C 'movéd shop' fly").ok().says("Merged 1 bead");
    assert_eq!(world.json("-C copy brief --all"), json!([]));
    assert_eq!(world.json("projects").as_array().unwrap().len(), 2);
}

#[test]
fn a_client_can_leave_stall_or_attach_and_the_flight_goes_on() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    let go = Latch::new(1);
    let agent_go = go.clone();
    world.agent(move |cue| {
        agent_go.wait();
        cue.usual()
    });
    let [mut leaves, mut stalls] = [world.start("fly"), world.start("fly")];
    leaves.until("implementer started");
    signal(leaves.pid(), "HUP");
    stalls.until("implementer started");
    signal(stalls.pid(), "STOP");

    let mut attached = world.start("fly");
    attached.until("implement: Add a");
    go.count_down();
    attached.wait().ok().says("Merged 2 beads");
    assert_eq!(world.cues().iter().filter(|cue| cue.builds("a")).count(), 1);
}

#[test]
#[ignore = "needs grpcurl"]
fn grpcurl_lists_and_calls_the_api() {
    let world = World::new();
    world.refuel("orders", &[unit("a")]);
    let program =
        std::env::var("MAVERICK_TEST_GRPCURL").expect("MAVERICK_TEST_GRPCURL names grpcurl");
    let socket = world.path("maverick/maverick.sock");
    let grpcurl = |flags: &str, verb: &str| {
        world.sh(&format!("{program} -plaintext {flags} unix://{} {verb}", socket.display()))
    };
    grpcurl("", "list").ok().says("maverick.v1.WorkService").says("grpc.health.v1.Health");
    grpcurl("", "describe maverick.v1.WorkService.Watch").ok().says("from a cursor");
    grpcurl("", "grpc.health.v1.Health/Check").ok().says("SERVING");
    let status =
        grpcurl(r#"-d '{"project": "shop"}'"#, "maverick.v1.ProjectService/GetStatus").ok().json();
    assert_eq!(status["tasks"][0]["name"], "orders");
    grpcurl(r#"-d '{"epic": "odrers"}'"#, "maverick.v1.BeadService/Brief")
        .says("ERROR_KIND_NOT_FOUND")
        .says("Did you mean `orders`?");

    let job = grpcurl(r#"-d '{"fly": {}}'"#, "maverick.v1.WorkService/StartJob").ok().json()["job"]
        .clone();
    let watch = |after: &str| {
        grpcurl(
            &format!(r#"-d '{{"job": {job}, "after": {after}}}'"#),
            "maverick.v1.WorkService/Watch",
        )
    };
    watch("0").ok().says("implement: Add a").says("landable");
    watch("1000000").ok().never_says("implement: Add a");
}

#[test]
fn after_a_flight_no_process_is_left_and_a_bystander_of_the_same_name_lives() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    let bystander = world.start_sh("exec tail -f /dev/null");
    let litter = json!({"unasked": "setsid tail -f \"$PWD/test.sh\" >/dev/null 2>&1 </dev/null &"});
    world.agent(move |cue| [litter.clone()].into_iter().chain(cue.usual()).collect());
    world.run("fly").ok();
    assert_eq!(world.processes(), [""; 0]);
    assert!(is_alive(bystander.pid()));
}
