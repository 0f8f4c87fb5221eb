//! cargo test, nextest and go test.

use std::collections::BTreeMap;

use super::{Reader, Run, number_of, pattern};

pub(super) const READERS: &[Reader] = &[rust, go];

fn rust(lines: &[&str], run: &mut Run) {
    // nextest repeats what the standard harness printed.
    let is_nextest =
        lines.iter().any(|line| pattern!(r"^ +Starting \d+ tests? across ").is_match(line));
    if is_nextest { nextest(lines, run) } else { cargo(lines, run) }
}

/// Names leave the binary out: cargo prints it on the other stream.
fn cargo(lines: &[&str], run: &mut Run) {
    let name =
        |name: &str| pattern!(r" ?\(line \d+\).*| - should panic$").replace(name, "").into_owned();
    // The list of failures so far, once the tests' own output has begun.
    let mut listed: Option<Vec<&str>> = None;
    for line in lines {
        if let Some(summary) = line.strip_prefix("test result: ") {
            listed.take().into_iter().flatten().for_each(|test| run.record(&name(test), false));
            run.count(number_of("passed", summary));
        } else if *line == "failures:" {
            listed = Some(Vec::new());
        } else if let Some(listed) = &mut listed {
            listed.extend(line.strip_prefix("    "));
        } else if let Some(test) =
            pattern!(r"^test (.+) \.\.\. (ok|FAILED)(?: <.*>)?$").captures(line)
        {
            run.record(&name(&test[1]), &test[2] == "ok");
        }
    }
}

fn nextest(lines: &[&str], run: &mut Run) {
    let verdict = pattern!(concat!(
        r"^ *(?:TRY \d+ )?(PASS|LEAK|FLAKY \d+/\d+|FAIL(?: \+ LEAK)?|LEAK-FAIL|XFAIL|TIMEOUT|ABORT|SIG\w+) ",
        r"\[[^\]]*\] (?:\([^)]*\) )?(.+)"
    ));
    // Of several tries, the last counts.
    let mut tests = BTreeMap::new();
    for line in lines {
        if let Some(test) = verdict.captures(line) {
            let passed = ["PASS", "LEAK"].contains(&&test[1]) || test[1].starts_with("FLAKY");
            tests.insert(test[2].split_whitespace().collect::<Vec<_>>().join(" "), passed);
        } else if line.trim_start().starts_with("Summary [") {
            run.count(number_of("passed", line));
        }
    }
    tests.iter().for_each(|(name, passed)| run.record(name, *passed));
}

/// A package counts as a test, since without `-v` no other pass is named.
fn go(lines: &[&str], run: &mut Run) {
    let mut tests = Vec::new();
    for line in lines {
        if let Some(test) = pattern!(r"--- (PASS|FAIL): (\S+) \([0-9.]+s\)$").captures(line) {
            tests.push((test[2].to_owned(), &test[1] == "PASS"));
        } else if let Some(end) = pattern!(r"^(ok  |FAIL)\t(\S+)").captures(line) {
            let (package, passed) = (&end[2], &end[1] != "FAIL");
            if !passed && tests.iter().all(|(_, passed)| *passed) {
                run.not_loaded(
                    &format!("{package} (does not build or finish)"),
                    format!("{package} "),
                );
            } else if !line.ends_with("[no tests to run]") {
                run.record(&format!("{package} (package)"), passed);
            }
            tests
                .drain(..)
                .for_each(|(test, passed)| run.record(&format!("{package} {test}"), passed));
        }
    }
}
