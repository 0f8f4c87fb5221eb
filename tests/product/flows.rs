//! Flows, and the approvals in them.

use maverick_test_world::{World, submit, unit, write};

fn flown() -> World {
    let world = World::new();
    world.refuel("t", &[unit("a")]);
    world.run("fly").ok();
    world
}

fn commit_to_the_task(world: &World) {
    world.sh("git switch -q maverick/t && echo more >> a.txt && git commit -qam More && git switch -q main").ok();
}

#[test]
fn an_approval_is_a_human_bead_and_lapses_when_its_content_changes() {
    let world = flown();
    world.run("flow run ship t").exits(3).says("`human-review` waits for you");
    world.run("flow run ship t").exits(3);
    let [human] = <[String; 1]>::try_from(world.inbox()).unwrap();
    world.run(&format!("review {human}")).ok().says("+a");

    commit_to_the_task(&world);
    world.run("flow approve ship t human-review").exits(1).says("has changed since");
    world.run(&format!("review {human} --approve")).exits(1).says("has changed since");
    assert!(world.inbox().is_empty());
    world.run("flow run ship t").exits(3);
    world.run("flow approve ship t human-review").ok();
    world.run("flow run ship t").ok().says("by tester");
    commit_to_the_task(&world);
    world.run("flow run ship t").exits(3);
    world.run("flow approve ship t test").exits(2).says("no approval gate `test`");

    world.run("land --yes").ok();
    assert!(world.inbox().is_empty());
}

#[test]
fn a_plan_can_be_approved_before_it_has_beads() {
    let world = World::new();
    world.run_with_input("plan generate t --from-prd -", "Files.").ok();
    world.run("flow approve spec t spec-approval").ok();
    world.run("flow run spec t").ok().says("approved");
    world.sh("echo More. >> .maverick/tasks/t/flight-plan.md").ok();
    world.run("flow run spec t").exits(3);
}

#[test]
fn auto_approval_is_opt_in_marked_and_never_passes_a_red_command() {
    let world = flown();
    world.run("flow auto-approve ship on").ok();
    world.run("flow list").ok().says("human-review (auto-approved)");
    world.write(".maverick/flows/ship.yaml", "gates: [{name: audit, run: 'false'}]");
    world.run("flow run ship t").exits(1).says("not-asked");
    world.write(".maverick/flows/ship.yaml", "gates: [{name: audit, run: 'true'}]");
    world.run("flow run ship t").ok().says("auto-approved");
    world.run("brief --all").ok().says("was auto-approved");
    world.run("flow auto-approve ship off").ok();
    world.run("flow run ship t").exits(3);
}

#[test]
fn an_agent_mends_a_projects_own_flow() {
    let world = flown();
    world.write(
        ".maverick/flows/release.yaml",
        "gates:\n  - checks\n  - name: notes\n    run: grep Added NOTES\n",
    );
    world.run("flow run release t").exits(1).says("Gate `notes` is red").says("--agent");
    world.agent(|cue| match cue.role.as_str() {
        "implementer" if cue.prompt.contains("NOTES: No such file") => {
            vec![write("NOTES", "Added a\n"), submit("Notes")]
        }
        _ => cue.usual(),
    });
    world.run("flow run release t --agent").ok();
    assert_eq!(world.subjects("t"), ["Add a", "Make `notes` pass"]);
}

#[test]
fn what_a_project_adds_to_build_and_ship_is_enforced() {
    let world = World::new();
    world.write(".maverick/flows/build.yaml", "gates: [{name: no-b, run: 'test ! -e b.txt'}]");
    world
        .write(".maverick/flows/ship.yaml", "gates: [{name: legal, approval: Has legal seen it?}]");
    world.refuel("t", &[unit("a"), unit("b")]);
    world.run("fly").exits(3).says("`no-b` failed");
    world.run(&format!("review {} --drop", world.inbox()[0])).ok();
    world.run("land --yes").exits(3).says("lacks the approval `legal`");
    world.run("flow approve ship t legal").ok();
    world.run("land --yes").ok();
}

#[test]
fn land_marks_an_auto_approval_and_takes_none_once_that_is_off() {
    let world = flown();
    world
        .write(".maverick/flows/ship.yaml", "gates: [{name: legal, approval: Has legal seen it?}]");
    world.run("flow auto-approve ship on").ok();
    world.run("flow run ship t").ok();
    world.run("land --dry-run").ok().says("`legal` was auto-approved");
    world.run("flow auto-approve ship off").ok();
    world.run("land --yes").exits(3).says("lacks the approval `legal`");
}

#[test]
fn a_merge_takes_the_question_about_the_old_branch_out_of_the_inbox() {
    let world = World::new();
    world.refuel("t", &[unit("a"), unit("b").after("a")]);
    world.run("fly --max-beads 1").ok();
    world.run("flow run ship t").exits(3);
    world.run("fly").ok();
}

#[test]
fn a_rejected_plan_makes_no_bead() {
    let world = World::new();
    world.run_with_input("plan generate t --from-prd -", "Files.").ok();
    world.run("flow run spec t").exits(3);
    world
        .run(&format!("review {} --reject 'Cover paging'", world.inbox()[0]))
        .ok()
        .never_says("which made");
    world.run("flow run spec t").exits(1).says("Cover paging").says("Edit it in");
}

#[test]
fn a_flow_that_no_agent_can_mend_points_at_its_escalation() {
    let world = flown();
    world.write(".maverick/flows/release.yaml", "gates: [{name: never, run: 'false'}]");
    world.run("flow run release t --agent").exits(3).says("maverick review");
}
