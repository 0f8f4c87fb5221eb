//! Projects with real dependencies, checked by the commands that `init` finds, in the default
//! sandbox. The real Claude agent at `edit` adds a dependency, renames a file and deletes one.

use std::path::PathBuf;
use std::process::Command;

use maverick_test_model::{Agent, Step};
use maverick_test_world::{World, on_path};
use serde_json::json;

use crate::real::{self, BUILD, Parts};

/// A folder of packages, which stands in for a registry.
fn packages(kind: &str) -> String {
    let folder = std::env::var_os("MAVERICK_TEST_PACKAGES")
        .expect("`MAVERICK_TEST_PACKAGES` names a folder that `fetch-packages` has filled");
    PathBuf::from(folder).join(kind).display().to_string()
}

/// Flies `work` beside a rename and a deletion, and gives the commit's changes.
fn change(world: &World, rename: [&str; 2], work: &[Step]) -> Vec<String> {
    world.write("obsolete.md", "Nobody reads this.\n");
    world.git("add --all");
    world.commit(&[]);
    let moves = [
        Step::call("move_file", json!({"from": rename[0], "to": rename[1]})),
        Step::call("delete_file", json!({"path": "obsolete.md"})),
    ];
    let build = [&moves, work, &[Step::call("run_checks", json!({}))]].concat();
    let model = real::model(Parts { build, ..Parts::default() });
    real::install(world, Agent::Claude, &model);
    world.write("../change.md", "Use the new library.");

    let flight = world.run("takeoff ../change.md --trust claude-code --yes").ok();

    flight.never_says("sent back").never_says("unverified");
    let results = real::results(&model, BUILD);
    assert!(results.contains("All checks pass") && results.contains("`test`"), "{results}");
    world.run("land --yes --no-curate").ok();
    let changes = world.git("show --name-status --format=");
    changes.lines().map(|line| line.replace('\t', " ")).collect()
}

#[test]
#[ignore = "needs the real agents, the test packages and a network with only loopback"]
fn rust() {
    let world = World::bare();
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let toolchain = String::from_utf8_lossy(&sysroot);
    world.set_env("PATH", &format!("{}/bin:{}", toolchain.trim(), world.env("PATH")));
    let mirror = format!("[source.mirror]\ndirectory = '{}'\n", packages("crates"));
    let settings = format!("[source.crates-io]\nreplace-with = 'mirror'\n{mirror}");
    world.write("../user/.cargo/config.toml", &settings);
    let manifest = "[package]\nname = \"shop\"\nedition = \"2024\"\n[dependencies]\nitoa = \"1\"\n";
    world.write("Cargo.toml", manifest);
    world.write(".gitignore", "/target\n");
    world.write("src/lib.rs", "pub mod old;\n");
    world.write("src/old.rs", "pub use itoa::Buffer;\n");
    world.sh("cargo generate-lockfile").ok();
    let test = "#[test] fn hashes() { assert!(fnv::FnvHashSet::<u8>::default().is_empty()) }\n";

    let changes = change(
        &world,
        ["src/old.rs", "src/new.rs"],
        &[
            Step::write("Cargo.toml", &format!("{manifest}fnv = \"1\"\n")),
            Step::write("src/lib.rs", &format!("pub mod new;\n{test}")),
        ],
    );

    let renamed = "R100 src/old.rs src/new.rs";
    assert_eq!(changes, ["M Cargo.lock", "M Cargo.toml", "D obsolete.md", "M src/lib.rs", renamed]);
    assert!(world.read("Cargo.lock").contains("name = \"fnv\""));
    world.sh("cargo fmt --check").ok();
}

fn pyproject(dependencies: &str) -> String {
    format!(
        "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.11'\n\
         dependencies = [{dependencies}]\n[project.optional-dependencies]\ntest = ['pytest']\n"
    )
}

fn python_world() -> World {
    let world = World::bare();
    world.write("pyproject.toml", &pyproject("'six'"));
    world.write("old.py", "import six\n\nTEXT = six.text_type\n");
    world.write("test_shop.py", "import old\n\n\ndef test_text():\n    assert old.TEXT is str\n");
    world
}

fn change_python(world: &World) -> Vec<String> {
    let test = "import idna\nimport new\n\n\ndef test_text():\n    assert new.TEXT(idna.decode('a')) == 'a'\n";
    let manifest = Step::write("pyproject.toml", &pyproject("'six', 'idna'"));
    change(world, ["old.py", "new.py"], &[manifest, Step::write("test_shop.py", test)])
}

const PYTHON_CHANGES: [&str; 4] =
    ["R100 old.py new.py", "D obsolete.md", "M pyproject.toml", "M test_shop.py"];

#[test]
#[ignore = "needs the real agents, the test packages, Python and a network with only loopback"]
fn python_with_pip() {
    let world = python_world();
    let settings = format!("[global]\nno-index = true\nfind-links = {}\n", packages("wheels"));
    world.write("../user/.config/pip/pip.conf", &settings);
    assert_eq!(change_python(&world), PYTHON_CHANGES);
}

#[test]
#[ignore = "needs the real agents, the test packages, uv and a network with only loopback"]
fn python_with_uv() {
    let world = python_world();
    world.add_program(&on_path("uv"));
    let settings = format!("no-index = true\nfind-links = ['{}']\n", packages("wheels"));
    world.write("../user/.config/uv/uv.toml", &settings);
    world.sh("uv lock").ok();
    assert_eq!(change_python(&world), [&PYTHON_CHANGES[..], &["M uv.lock"]].concat());
    assert!(world.read("uv.lock").contains("name = \"idna\""));
}

#[test]
#[ignore = "needs the real agents, the test packages and a network with only loopback"]
fn node() {
    let world = World::bare();
    world.add_program(&on_path("npm"));
    world.write("../user/.npmrc", "offline=true\n");
    let archive = |name: &str| format!("file:{}/{name}.tgz", packages("npm"));
    let mut manifest = json!({
        "name": "shop",
        "scripts": {"test": "node --test"},
        "dependencies": {"is-number": archive("is-number-7.0.0")},
    });
    world.write("package.json", &format!("{manifest:#}\n"));
    world.write(".gitignore", "node_modules\n");
    world.write("old.js", "module.exports = require('is-number');\n");
    world.write("shop.test.js", "require('assert').ok(require('./old')(1));\n");
    world.sh("npm install --no-audit").ok();
    manifest["dependencies"]["ms"] = archive("ms-2.1.3").into();
    let test = "require('assert').ok(require('./new')(require('ms')('1s')));\n";

    let changes = change(
        &world,
        ["old.js", "new.js"],
        &[
            Step::write("package.json", &format!("{manifest:#}\n")),
            Step::write("shop.test.js", test),
        ],
    );

    let files = ["M package-lock.json", "M package.json", "M shop.test.js"];
    assert_eq!(changes, [&["R100 old.js new.js", "D obsolete.md"], &files[..]].concat());
    assert!(world.read("package-lock.json").contains("node_modules/ms"));
}
