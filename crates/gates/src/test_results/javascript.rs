//! TAP, `node --test`, Jest, Vitest, Mocha and Bun.

use regex::Regex;

use super::{Reader, Run, number_of, pattern};

pub(super) const READERS: &[Reader] = &[tap, node_spec, jest, vitest, mocha, bun];

fn tap(lines: &[&str], run: &mut Run) {
    if !any(lines, pattern!(r"^(?:TAP version \d+$|1\.\.\d+)")) {
        return;
    }
    // Only tape's comments are titles. Those of others may hold anything.
    let is_tape = any(lines, pattern!(r"^# pass  \d+$"));
    let point = pattern!(r"^ *(not )?ok(?: \d+)?(?: -)?(?: (\S.*))?$");
    let (mut suites, mut yaml) = (Suites::default(), None);
    let (mut passes, mut summary) = (0, None);
    for line in lines {
        let (depth, text) = indented(line);
        if yaml.is_some_and(|start| depth >= start || text.is_empty()) {
            yaml.take_if(|start| *start == depth && text == "...");
            continue;
        }
        yaml = (text == "---" && depth > 0).then_some(depth);
        if let Some(count) = pattern!(r"^# pass +(\d+)$").captures(line) {
            summary = Some(count[1].parse().unwrap_or(0usize).saturating_add(summary.unwrap_or(0)));
        } else if let Some(title) = text.strip_prefix("# Subtest: ") {
            suites.open(depth, title);
        } else if let Some(title) = line.strip_prefix("# ").filter(|_| is_tape) {
            suites.open(0, title);
        } else if let Some(test) = point.captures(line) {
            let title = test.get(2).map_or("", |title| title.as_str());
            if pattern!(r"(?i)(?:^| )# *(?:skip|todo)").is_match(title) {
                continue;
            }
            let title = pattern!(r" *# time=.*").replace(title, "");
            let passed = test.get(1).is_none();
            passes += usize::from(passed);
            match (&*title, passed) {
                ("", true) => {}
                ("", false) => run.record("A test without a name", false),
                _ => node_test(run, &suites.name(depth + usize::from(is_tape), &title), passed),
            }
        }
    }
    run.count(summary.unwrap_or(passes));
}

fn node_spec(lines: &[&str], run: &mut Run) {
    if !any(lines, pattern!(r"^(?:ℹ tests \d+|[✔✖] .* \(\d+\.\d+ms\))$")) {
        return;
    }
    let (mut suites, mut repeats) = (Suites::default(), false);
    for line in lines {
        let (depth, text) = indented(line);
        // The closing list names failures again, without their suites.
        repeats = *line == "✖ failing tests:" || repeats && !line.starts_with(['▶', '✔']);
        if let Some(count) = line.strip_prefix("ℹ pass ") {
            run.count(count.parse().unwrap_or(0));
        } else if let Some(test) = pattern!(r"^([✔✖]) (.*) \([0-9.]+ms\)$").captures(text) {
            if !repeats {
                node_test(run, &suites.name(depth, &test[2]), &test[1] == "✔");
            }
        } else if let Some(title) = text.strip_prefix("▶ ") {
            suites.open(depth, title);
        }
    }
}

/// Node reports a file that crashed as a test, by its path. Other names do not tell their file.
fn node_test(run: &mut Run, name: &str, passed: bool) {
    match pattern!(r"^(?:/.*/|\S*/)?([^\s/]+\.[cm]?[jt]sx?)$").captures(name) {
        Some(file) if passed => run.record(&file[1], true),
        Some(file) => run.not_loaded(&file[1], String::new()),
        None => run.record(name, passed),
    }
}

fn jest(lines: &[&str], run: &mut Run) {
    if !any(lines, pattern!(r"^Test Suites: ")) {
        return;
    }
    let (mut file, mut tree) = (None, None);
    for line in lines {
        let (depth, text) = indented(line);
        if let Some(header) =
            pattern!(r"^ ?(?:PASS|FAIL) +(?:\./)?(.+?)(?: \([0-9.]+ [^)]*\))?$").captures(line)
        {
            (file, tree) = (Some(header[1].to_owned()), Some(Suites::default()));
        } else if line.starts_with("Tests: ") {
            run.count(number_of("passed", line));
            file = None;
        }
        let Some(file) = file.as_ref().filter(|_| depth != 1) else { continue };
        tree.take_if(|_| text.is_empty() || text.starts_with('●'));
        match (line.strip_prefix("  ● "), &mut tree) {
            (Some("Test suite failed to run"), _) => run.not_loaded(file, format!("{file} › ")),
            (Some(name), _) if name != "Console" && !name.starts_with(' ') => {
                run.record(&format!("{file} › {name}"), false);
            }
            (None, Some(suites)) if depth > 0 => {
                match pattern!(r"^✓ (.*?)(?: \([0-9.]+ ?m?s\))?$").captures(text) {
                    Some(test) => {
                        run.record(&format!("{file} › {}", suites.name(depth, &test[1])), true)
                    }
                    None => suites.open(depth, text),
                }
            }
            _ => {}
        }
    }
}

/// Only the verbose reporter's passes are taken. Others name just some, depending on the run.
fn vitest(lines: &[&str], run: &mut Run) {
    if !any(lines, pattern!(r"^ Test Files  ")) {
        return;
    }
    for line in lines {
        if let Some(file) = pattern!(r"^ FAIL  (.+) \[ .+ \]$").captures(line) {
            run.not_loaded(&file[1], format!("{} > ", &file[1]));
        } else if let Some(name) = line.strip_prefix(" FAIL  ") {
            run.record(name, false);
        } else if let Some(test) = pattern!(r"^ ✓ (.+ > .+?)(?: [0-9.]+m?s)?$").captures(line) {
            run.record(&test[1], true);
        } else if line.starts_with("      Tests  ") {
            run.count(number_of("passed", line));
        }
    }
}

fn mocha(lines: &[&str], run: &mut Run) {
    let summary = pattern!(r"^  \d+ passing \(");
    let Some(end) = lines.iter().rposition(|line| summary.is_match(line)) else { return };
    let (mut suites, mut in_log) = (Suites::default(), false);
    for line in &lines[..=end] {
        let (depth, text) = indented(line);
        if summary.is_match(line) {
            run.count(number_of("passing", line));
        } else if let Some(test) = pattern!(r"^ +[✔✓] (.*?)(?: \(\d+m?s\))?$").captures(line) {
            run.record(&suites.name(depth, &test[1]), true);
            in_log = false;
        } else if depth == 0 {
            // An object that a test logs is indented like a suite.
            in_log = text.ends_with(['{', '[']);
        } else if !in_log && !pattern!(r"^(?:\d+\)|-|at) ").is_match(text) {
            suites.open(depth, text);
        }
    }
    // Each failure's titles stand on a line each, and the last ends with a colon.
    let mut titles: Option<Vec<&str>> = None;
    for line in &lines[end..] {
        let number = pattern!(r"^  \d+\) ").find(line);
        if number.is_some() {
            titles = Some(Vec::new());
        }
        let Some(open) = &mut titles else { continue };
        open.push(line[number.map_or(0, |number| number.end())..].trim());
        if let Some(name) = open.join(" › ").strip_suffix(':') {
            // A hook is reported with whichever test came next.
            run.record(&pattern!(r#"" hook for ".*"$"#).replace(name, "\" hook"), false);
            titles = None;
        }
        titles.take_if(|_| line.is_empty());
    }
}

fn bun(lines: &[&str], run: &mut Run) {
    if !any(lines, pattern!(r"^Ran \d+ tests? across ")) {
        return;
    }
    for line in lines {
        if let Some(test) = pattern!(r"^\((pass|fail)\) (.*?)(?: \[[0-9.]+m?s\])?$").captures(line)
        {
            run.record(&test[2], &test[1] == "pass");
        } else if pattern!(r"^ +\d+ pass$").is_match(line) {
            run.count(number_of("pass", line));
        }
    }
}

/// The suites that are open, by their indentation.
#[derive(Default)]
struct Suites(Vec<(usize, String)>);

impl Suites {
    fn open(&mut self, depth: usize, title: &str) {
        self.0.retain(|(outer, _)| *outer < depth);
        self.0.push((depth, title.to_owned()));
    }

    fn name(&mut self, depth: usize, title: &str) -> String {
        self.0.retain(|(outer, _)| *outer < depth);
        self.0
            .iter()
            .map(|(_, suite)| suite.as_str())
            .chain([title])
            .collect::<Vec<_>>()
            .join(" › ")
    }
}

fn indented(line: &str) -> (usize, &str) {
    let text = line.trim_start_matches(' ');
    (line.len() - text.len(), text)
}

fn any(lines: &[&str], pattern: &Regex) -> bool {
    lines.iter().any(|line| pattern.is_match(line))
}
