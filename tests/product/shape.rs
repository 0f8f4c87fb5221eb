//! The project's own shape: thin clients, and a reference that matches the program.

use std::path::Path;

use maverick_test_world::World;

fn top() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn dependencies_point_one_way() {
    for (member, allowed) in [
        ("cli", "api replay"),
        ("crates/api", ""),
        ("crates/replay", ""),
        ("daemon", "api core engine sandbox"),
        ("crates/engine", "agents core gates sandbox store vcs"),
        ("crates/agents", "core sandbox"),
        ("crates/gates", "core"),
        ("crates/sandbox", "core"),
        ("crates/store", "core"),
        ("crates/vcs", "core sandbox"),
        ("crates/core", ""),
    ] {
        let manifest = std::fs::read_to_string(top().join(member).join("Cargo.toml")).unwrap();
        let section = manifest.split("[dependencies]").nth(1).unwrap().split("\n[").next().unwrap();
        let ours: Vec<_> = section
            .lines()
            .filter_map(|line| line.strip_prefix("maverick-")?.split(['.', ' ']).next())
            .collect();
        assert_eq!(ours.join(" "), allowed, "{member}");
    }
}

/// With `MAVERICK_TEST_UPDATE` set, this writes the page instead.
#[test]
fn the_command_reference_is_the_programs_own_help() {
    let world = World::bare();
    let mut page = String::from(
        "# Commands\n\nThis page is the output of `--help`, and a test keeps it so.\n",
    );
    add_help(&world, "", &mut page);
    let path = top().join("docs/commands.md");
    if std::env::var_os("MAVERICK_TEST_UPDATE").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page,
        "run this test with MAVERICK_TEST_UPDATE=1"
    );
}

fn add_help(world: &World, command: &str, page: &mut String) {
    let help = world.run(&format!("{command} -h")).ok().stdout;
    let own = if command.is_empty() {
        &help
    } else {
        help.split("Options for every command:").next().unwrap()
    };
    page.push_str(&format!("\n## maverick{command}\n\n```text\n{}\n```\n", own.trim_end()));
    let listed = help.split("Commands:\n").nth(1).unwrap_or_default().split("\n\n").next().unwrap();
    for name in listed.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        if !name.is_empty() && name != "help" {
            add_help(world, &format!("{command} {name}"), page);
        }
    }
}
