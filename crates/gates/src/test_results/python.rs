//! pytest and unittest.

use std::collections::BTreeSet;

use super::{Reader, Run, number_of, pattern};

pub(super) const READERS: &[Reader] = &[pytest, unittest];

fn pytest(lines: &[&str], run: &mut Run) {
    let verbose = pattern!(r"^(\S+::\S+?(?:\[.*\])?)(?: <- \S+)? (PASSED|FAILED|ERROR)\b");
    let listed = pattern!(concat!(
        r"^(\[gw\d+\] (?:\[.*?\] )?)?(PASSED|FAILED|ERROR) ",
        r"([^\s:][^:\[]*?(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?$"
    ));
    let summary = pattern!(r"^(?:=+ )?(?:\d+ [a-z ]+,? |no tests ran )+in [0-9.]+s\b");
    // With `-v -rA`, a test has two lines.
    let mut tests = BTreeSet::new();
    let mut in_list = false;
    for line in lines {
        if summary.is_match(line) {
            run.count(number_of("passed", line));
            in_list = false;
        } else if line.starts_with('=') {
            in_list = line.contains("short test summary info");
        } else if let Some(test) = listed.captures(line).filter(|t| in_list || t.get(1).is_some()) {
            tests.insert((test[3].to_owned(), &test[2] == "PASSED"));
        } else if let Some(test) = verbose.captures(line) {
            tests.insert((test[1].to_owned(), &test[2] == "PASSED"));
        }
    }
    for (name, passed) in tests {
        if passed || name.contains("::") {
            run.record(&name, passed);
        } else {
            run.not_loaded(&name, name.clone());
        }
    }
}

fn unittest(lines: &[&str], run: &mut Run) {
    let summary = pattern!(r"^Ran (\d+) tests? in [0-9.]+s$");
    if !lines.iter().any(|line| summary.is_match(line)) {
        return;
    }
    let heading = pattern!(r"^(FAIL: |ERROR: |UNEXPECTED SUCCESS: )?([\w.]+) \(([\w.]+)\)");
    // A test with several failing subtests is one failure.
    let mut failed = BTreeSet::new();
    let (mut running, mut ran) = (None, None);
    for line in lines {
        if let Some(test) = heading.captures(line) {
            let (method, owner) = (&test[2], &test[3]);
            // Since Python 3.11 the brackets repeat the method.
            let owner = owner.strip_suffix(&format!(".{method}")).unwrap_or(owner);
            let name = format!("{owner}.{method}");
            if test.get(1).is_none() {
                running = Some(name);
            } else if owner.starts_with("unittest.loader.") {
                run.not_loaded(method, format!("{method}."));
                failed.insert(name);
            } else if ["setUpClass", "setUpModule", "tearDownClass", "tearDownModule"]
                .contains(&method)
            {
                run.not_loaded(&name, format!("{owner}."));
            } else {
                run.record(&name, false);
                failed.insert(name);
            }
        }
        if let Some(name) = running.take_if(|_| *line == "ok" || line.ends_with(" ... ok")) {
            run.record(&name, true);
        } else if let Some(total) = summary.captures(line) {
            (running, ran) = (None, total[1].parse::<usize>().ok());
        } else if let Some(ran) = ran.take_if(|_| !line.is_empty()) {
            let others = pattern!(r"(?:skipped|expected failures)=(\d+)").captures_iter(line);
            let others = others.filter_map(|count| count[1].parse().ok());
            run.count(
                others.chain([std::mem::take(&mut failed).len()]).fold(ran, usize::saturating_sub),
            );
        }
    }
}
