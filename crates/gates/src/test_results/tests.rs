use super::*;

/// An excerpt of a real run.
macro_rules! sample {
    ($name:literal) => {
        include_str!(concat!("samples/", $name, ".txt"))
    };
}

fn shown(output: &str) -> String {
    let TestResults { passed, failed, passed_count } = read(output);
    let list = |mark, names: BTreeSet<String>| -> String {
        names.iter().map(|name| format!("  {mark} {name}\n")).collect()
    };
    format!("passed: {passed_count:?}\n{}{}", list('+', passed), list('-', failed))
}

#[test]
fn each_runner_is_read() {
    macro_rules! all {
        ($($name:literal)*) => { [$(($name, sample!($name))),*] };
    }
    let samples = all!(
        "bun" "cargo" "cargo-q" "go" "go-v" "jest" "jest-v" "mocha" "nextest" "node-spec" "node-tap"
        "pytest-collect" "pytest-q" "pytest-v" "pytest-xdist" "tape" "unittest" "unittest-v" "vitest"
        "vitest-v"
    );
    let timing = pattern!(r"\d+(\.\d+)?( ?m?s\b)");
    for (name, output) in samples {
        let again = timing.replace_all(output, "7${1}${2}").replace("/home/ana", "/srv/2");
        let again = again.replace("(line ", "(line 1").replace('\n', "\x1b[0m\r\n");
        assert_eq!(read(&again), read(output), "{name}");
        assert_eq!(regressions(output, &again), [""; 0], "{name}");
    }
    let read = samples.map(|(name, output)| format!("{name}, {}", shown(output)));
    insta::assert_snapshot!(read.join("\n"));
}

#[test]
fn plain_tap_is_read_without_ordinals() {
    let output = "1..5\nok 1\nok 2 - reads /tmp/x7/a.txt # time=3ms\nnot ok 3 writes\n\
        not ok 4 later # TODO\nnot ok 5";
    assert_eq!(
        shown(output),
        "passed: Some(2)\n  + reads <temporary>\n  - A test without a name\n  - writes\n"
    );
    assert_eq!(read("ok so\nERROR src/a.py - unused import\nFAIL lint"), TestResults::default());
}

#[test]
fn what_got_worse_is_named() {
    let check = |before: &str, edits: &[(&str, &str)], wanted: &[&str]| {
        let after = edits.iter().fold(before.to_owned(), |after, (from, to)| {
            assert!(after.contains(from), "{from}");
            after.replace(from, to)
        });
        assert_eq!(regressions(before, &after), wanted, "{edits:?}");
    };
    let (cargo, pytest) = (sample!("cargo"), sample!("pytest-q"));
    check(cargo, &[("tests::adds ... ok", "tests::adds ... FAILED")], &["tests::adds"]);
    check(
        cargo,
        &[("tests::adds ... ok", "tests::adds ... ignored"), ("2 passed", "1 passed")],
        &["tests::adds (passed before, and no longer runs)"],
    );
    check(
        cargo,
        &[("(line 1) ... ok", "(line 1) ... FAILED"), ("FAILED. 1 p", "FAILED. 0 p")],
        &["src/lib.rs - add"],
    );
    check(cargo, &[("test tests::adds ... ok", "[… 9 bytes left out …]")], &[]);
    // One test is mended and another breaks, so the counts stay.
    check(pytest, &[("test_breaks", "test_adds")], &["tests/test_shop.py::test_adds"]);
    check(pytest, &[("2 passed", "1 passed")], &["2 tests passed before this change, and now 1"]);
    check(pytest, &[("FAILED tests/test_shop.py::test_breaks", ""), ("2 passed", "3 passed")], &[]);
    check(
        sample!("go"),
        &[("ok  \tshop/b\t", "FAIL\tshop/b [build failed] ")],
        &[
            "shop/b (does not build or finish)",
            "shop/b (package) (passed before, and no longer runs)",
        ],
    );
    // Tests that could not load before had not passed.
    check(
        sample!("go"),
        &[("FAIL\tshop/c [build failed]", "--- FAIL: TestX (0.00s)\nFAIL\tshop/c\t1s")],
        &[],
    );
    check(sample!("jest"), &[("Test suite failed to run", "now loads")], &[]);
    check(sample!("node-tap"), &[("- b.test.js", "- now loads")], &[]);
    check(sample!("node-tap"), &[("ok 2 - top", "not ok 2 - top")], &["top"]);
    check(sample!("node-tap"), &[("soon # TODO", "soon")], &["soon"]);
    // Jest names passes only while there is one file.
    assert_eq!(regressions(sample!("jest-v"), sample!("jest")), [""; 0]);
}

#[test]
fn a_suite_that_stops_running_is_worse_and_one_that_never_ran_cannot_be() {
    let (compiler, collection) = ("error[E0425]: cannot find value `x`", sample!("pytest-collect"));
    for (ran, broken) in [(sample!("cargo"), compiler), (sample!("pytest-q"), collection)] {
        assert_eq!(
            regressions(ran, broken),
            ["The tests ran before this change, and now none does"]
        );
        assert_eq!(regressions(broken, ran), [""; 0]);
    }
}
