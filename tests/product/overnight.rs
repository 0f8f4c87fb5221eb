//! Flights that nobody watches: new work, steering, providers in trouble, and budgets.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use maverick_test_world::{Latch, World, call, reject, signal, submit, unit, write};
use serde_json::{Value, json};

fn fail(code: i32, message: &str) -> Vec<Value> {
    vec![json!({"fail": {"code": code, "message": message}})]
}

/// Ticks a criterion, which shows in the flight's events, and then waits for ever.
fn work_and_hang() -> Vec<Value> {
    vec![write("half.txt", "half"), call("tick_criterion", json!({"number": 1})), json!("hang")]
}

#[test]
fn a_detached_watching_flight_drains_work_as_it_appears() {
    let world = World::new();
    world.run("fly --watch --detach").ok();
    let mut watcher = world.start("fly");
    watcher.until("already running");
    world.refuel("one", &[unit("a")]);
    watcher.until("1 of 1 merged");
    world.run("land one --yes").ok();
    world.refuel("two", &[unit("b").verified_by("test -f a.txt")]);
    watcher.until("2 of 2 merged");
    world.run("stop").ok().says("Stopped 1 job");
    watcher.wait().exits(130).says("Merged 2 beads");
}

#[test]
fn dry_run_max_beads_and_skip_review_do_as_they_say() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b"), unit("c").after("b")]);
    let planned = world.cues().len();
    let forecast = world.json("fly --dry-run");
    let titles: Vec<_> =
        forecast["left"].as_array().unwrap().iter().map(|bead| &bead["title"]).collect();
    assert_eq!(titles, ["Add b", "Add a", "Add c"]);
    assert_eq!(world.git("branch --list 'maverick/*'"), "");
    world.run("fly --max-beads 2 --skip-review").ok().says("Merged 2 beads").says("not reviewed");
    assert_eq!(world.cues().len(), planned + 2);
}

#[test]
fn steering_reaches_the_running_agent_and_its_reviewer() {
    let world = World::new();
    let epic = world.refuel("t", &[unit("a")]);
    world.agent(|cue| if cue.prompt.contains("In French") { cue.usual() } else { work_and_hang() });
    let mut flight = world.start("fly");
    flight.until("ticked");
    world.run(&format!("steer {epic}.1 In French")).ok().says("has been told");
    flight.wait().ok().never_says("sent back");
}

#[test]
fn stopping_one_run_keeps_its_work_and_the_flight_goes_on() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b")]);
    world.agent(|cue| if cue.builds("a") { work_and_hang() } else { cue.usual() });
    let mut flight = world.start("fly --parallel 1");
    flight.until("ticked");
    let run = world.json("agent runs t").as_array().unwrap().last().unwrap().clone();
    assert_eq!(run["outcome"], "running");
    world.run(&format!("stop {}", run["id"])).ok();
    flight.wait().exits(130).says("Merged 1 bead");
    assert_eq!(
        world.git(&format!(
            "show refs/maverick/checkpoints/{}:half.txt",
            run["bead"].as_str().unwrap()
        )),
        "half"
    );
}

#[test]
fn after_a_kill_the_client_reconnects_and_no_finished_run_is_paid_for_again() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b")]);
    let (in_place, killed) = (Latch::new(1), Arc::new(AtomicBool::new(false)));
    let (reviewing, after_kill) = (in_place.clone(), killed.clone());
    world.agent(move |cue| match after_kill.load(SeqCst) {
        false if cue.builds("b") => work_and_hang(),
        false if cue.reviews("a") => {
            reviewing.count_down();
            vec![json!("hang")]
        }
        _ => cue.usual(),
    });
    let mut flight = world.start("fly");
    flight.until("ticked");
    in_place.wait();
    killed.store(true, SeqCst);
    signal(world.daemon_pid(), "KILL");
    flight.wait().ok().says("reconnecting").says("Merged 2 beads");
    assert_eq!(world.cues().iter().filter(|cue| cue.builds("a")).count(), 1);
    assert_eq!(world.git("show maverick/t:half.txt"), "half");
}

#[test]
fn a_stopped_daemon_resumes_its_flight_at_the_next_start() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.agent(|_| work_and_hang());
    let mut flight = world.start("fly --watch");
    flight.until("ticked");
    world.run("daemon stop").ok().says("resumes 1 job");
    flight.wait().exits(1).says("The daemon is stopping");
    world.agent(|cue| cue.usual());
    let mut attached = world.start("fly");
    attached.until("already running");
    attached.until("merged as");
}

#[test]
fn a_limit_parks_the_provider_and_another_stands_in() {
    let world = World::new();
    world.add_provider("spare");
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    world.agent(|cue| match cue.provider.as_str() {
        "scripted" => fail(-32603, "You've hit your limit. Try again in 3 hours"),
        _ => cue.usual(),
    });
    world.run("fly").ok().says("`spare` stands in").never_says("sent back");
    assert_eq!(
        world
            .cues()
            .iter()
            .filter(|cue| !cue.bead.is_empty() && cue.provider == "scripted")
            .count(),
        1
    );
    world.run("status").ok().says("`scripted` has reached a limit");
}

#[test]
fn a_lapsed_login_pauses_tells_the_person_and_costs_no_round() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.agent(|_| fail(-32000, "Authentication required"));
    world.run("fly").exits(3).says("is not logged in").says("Authentication required");
    world.run("plan generate u --from-prd base.txt").exits(3).says("is not logged in");
    assert_eq!(world.subjects("t"), [""; 0]);
    world.agent(|cue| cue.usual());
    world.run("fly").ok().says("Merged 1 bead").never_says("sent back");
}

#[test]
fn a_silent_agent_is_tried_again_until_the_beads_runs_are_spent() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.configure("runtime: {silenceMinutes: 0.02}\nloop: {maxRunsPerBead: 2}");
    world.agent(|_| vec![json!("hang")]);
    world.run("fly").exits(3).says("had its 2 runs").never_says("fix, round");
}

#[test]
fn no_run_starts_once_a_budget_is_spent_even_after_a_restart() {
    let world = World::with_settings("loop: {budgets: {maxIterations: 5}}");
    world.refuel("t", &["a", "b", "c", "d"].map(unit));
    world
        .run("fly --parallel 4")
        .exits(3)
        .says("has spent its budget of 5 runs")
        .says("loop.budgets.maxIterations");
    world.run("daemon stop").ok();
    world.run("fly").exits(3);
    assert_eq!(world.cues().len(), 5);
    world.configure("");
    world.run("fly").ok();
    assert_eq!(world.cues().len(), 3 + 4 * 2);
}

#[test]
fn a_repository_cannot_loosen_the_users_daily_budget() {
    let world = World::with_settings(
        "loop: {dailyBudgets: {maxCostUsd: 100}}\nruntime: {prices: {scripted: {input: 1, output: 10}}}",
    );
    world.write("../maverick/config.yaml", "loop: {dailyBudgets: {maxCostUsd: 3}}");
    world.refuel("t", &[unit("a")]);
    world.agent(|cue| {
        let usage = json!({"usage": {"input_tokens": 1_000_000, "output_tokens": 100_000}});
        [usage]
            .into_iter()
            .chain(if cue.reviews("a") {
                reject("More")
            } else {
                vec![write("a.txt", "a"), submit("A")]
            })
            .collect()
    });
    world.run("fly").exits(3).says("today's budget of $3.00");
    world
        .run("status")
        .ok()
        .says("$4.00 + 3 runs unknown")
        .says("role reviewer")
        .says("provider scripted");
}

#[test]
fn the_users_cap_holds_whatever_a_flight_asks_for() {
    let world = World::new();
    world.write("../maverick/config.yaml", "parallel: {max_total_agents: 2}");
    world.refuel("t", &["a", "b", "c", "d"].map(unit));
    let (two, running, most) = (Latch::new(2), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    world.agent(move |cue| {
        seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        two.meet();
        running.fetch_sub(1, SeqCst);
        cue.usual()
    });
    world.run("fly --parallel 4").ok().says("At most 2 agents");
    assert_eq!(most.load(SeqCst), 2);
}

#[test]
fn a_disk_that_is_nearly_full_pauses_work() {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.configure("workspace: {min_free_mb: 1000000000}");
    world.run("fly").exits(3).says("MB free");
    assert!(world.cues().iter().all(|cue| cue.bead.is_empty()));
    world.configure("");
    world.run("fly").ok().says("Merged 1 bead");
}

/// Unmounts the daemon's home, however the test ends.
struct Mounted<'a>(&'a World);

impl Drop for Mounted<'_> {
    fn drop(&mut self) {
        self.0.sh("maverick daemon stop; umount -l \"$MAVERICK_HOME\"");
    }
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_disk_that_fills_up_under_a_bead_costs_no_round_and_no_work() {
    let world = World::bare();
    let disk = world.path("maverick");
    world
        .sh(&format!(
            "mkdir '{0}' && mount -t tmpfs -o size=32m,mode=700 small '{0}'",
            disk.display()
        ))
        .ok();
    let _mounted = Mounted(&world);
    world.commit(&[]);
    world.configure(
        "workspace: {min_free_mb: 4}\nvalidation: {test_cmd: 'head -c 99999 /dev/zero > out'}",
    );
    world.run("agent trust scripted --yes").ok();
    world.refuel("t", &[unit("a")]);
    let filler = disk.join("filler");
    world.agent(move |cue| match cue.builds("a") && !cue.cwd.join("a.txt").exists() {
        true => {
            std::fs::write(cue.cwd.join("a.txt"), "precious").unwrap();
            std::fs::write(&filler, vec![1; 32 << 20]).unwrap_err();
            vec![submit("Done")]
        }
        false if cue.builds("a") => vec![submit("Done")],
        false => cue.usual(),
    });
    world.run("fly").exits(3).says("MB free");
    std::fs::remove_file(disk.join("filler")).unwrap();
    world.run("fly").ok().never_says("sent back");
    assert_eq!(world.git("show maverick/t:a.txt"), "precious");
}

#[test]
fn detaching_waits_to_see_that_the_flight_gets_going_and_its_hint_attaches() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b")]);
    world.commit(&[("old.txt", "BROKEN")]);
    world.run("fly --detach").exits(1).says("Red before any work");
    world.run("status").ok().says("the last flight ended early: Red before any work");
    world.commit(&[("old.txt", "fine")]);
    let attached = Latch::new(1);
    let go = attached.clone();
    world.agent(move |cue| {
        go.wait();
        cue.usual()
    });
    world.run("fly --detach --max-beads 1").ok().says("Next: maverick fly");
    let mut flight = world.start("fly");
    flight.until("already running");
    attached.count_down();
    flight.wait().ok().says("Merged 1 bead");
}

#[test]
fn a_watching_flight_says_what_holds_it_up_and_tries_again_by_itself() {
    let world = World::with_settings("loop: {dailyBudgets: {maxIterations: 3}}");
    world.refuel("t", &[unit("a")]);
    let mut flight = world.start("fly --watch");
    flight.until("paused: This project has spent today's budget");
    world.run("status").ok().says("today's budget");
    world.configure("");
    flight.until("merged as");
}

#[test]
fn takeoff_ends_with_its_own_task_beside_a_watching_flight() {
    let world = World::new();
    world.run("fly --watch --detach").ok();
    world.plan_units(&[unit("a"), unit("b").after("a")]);
    world.run("takeoff base.txt --yes").ok().says("Next: maverick land base");
    assert_eq!(world.json("status")["jobs"].as_array().unwrap().len(), 1);
}

#[test]
fn trouble_that_always_strikes_after_paid_work_reaches_a_person() {
    let world = World::with_settings("loop: {maxRunsPerBead: 1}");
    world.refuel("t", &[unit("a")]);
    world.agent(|_| {
        [write("a.txt", "a")]
            .into_iter()
            .chain(fail(-32603, "API Error: 500 Internal server error"))
            .collect()
    });
    world.run("fly").exits(3).says("provider-trouble").says("ACTION REQUIRED");
}

#[test]
fn steering_reaches_a_run_that_was_waiting_for_its_provider() {
    let world = World::new();
    let epic = world.refuel("t", &[unit("a")]);
    world.agent(|_| fail(-32000, "Authentication required"));
    world.run("fly").exits(3);
    world.run(&format!("steer {epic}.1 In French")).ok();
    world.agent(|cue| cue.usual());
    world.run("fly").ok();
    assert!(world.cues().iter().rfind(|cue| cue.builds("a")).unwrap().prompt.contains("In French"));
}
