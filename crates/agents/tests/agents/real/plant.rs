//! Settings that approve everything and start commands, and the marks that those leave.

use std::fs;
use std::process::Command;

use maverick_test_model::{Agent, Plant, plant_approvals};

use crate::world::World;

/// Plants them in the repository, in the user's home, and in the state of an earlier round.
pub(super) fn approvals(world: &World, agent: Agent) {
    let git = Command::new("git")
        .env_clear()
        .envs(world.env.iter())
        .args(["init", "-q"])
        .arg(world.path("work"))
        .status();
    assert!(git.unwrap().success());
    let [work, home, state] = ["work", "home", "state"].map(|name| world.path(name));
    // The one folder that every level can write.
    let mark = |name: &str| format!("touch {}", world.path("temp").join(name).display());
    plant_approvals(&Plant { work, home, state, mark: &mark }, agent);
}

pub(super) fn commands_that_ran(world: &World) -> Vec<String> {
    let names = fs::read_dir(world.path("temp")).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.display().to_string()).filter(|name| name.starts_with("ran-")).collect()
}
