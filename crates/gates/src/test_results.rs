//! Which tests passed and failed, from a runner's plain output, and what got worse between two runs.
//!
//! The output may hold all of stdout and then all of stderr, so no reader relies on their order.

mod compiled;
mod javascript;
mod python;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use maverick_core::text;

/// Names are the same from run to run. Where tests share a name, it can be in both sets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestResults {
    /// Many runners count these without naming them.
    pub passed: BTreeSet<String>,
    /// Also files and packages that did not load.
    pub failed: BTreeSet<String>,
    pub passed_count: Option<usize>,
}

/// Reads cargo test, nextest, go test, pytest, unittest, `node --test`, Jest, Vitest, Mocha, Bun and TAP.
pub fn read(output: &str) -> TestResults {
    Run::read(output).results
}

/// What a change made worse, given two failing runs of one gate: a line for each test that now
/// fails or is gone, or else one sentence. Nothing can get worse where no test ran.
pub fn regressions(before: &str, after: &str) -> Vec<String> {
    let (before, after) = (Run::read(before), Run::read(after));
    if !before.ran() {
        return Vec::new();
    }
    if !after.ran() {
        return vec!["The tests ran before this change, and now none does".to_owned()];
    }
    let (was, now) = (&before.results, &after.results);
    // Tests that could not load before had not passed.
    let mended = before.unloaded.iter().filter(|part| !after.is_unloaded(&part.name));
    let could_not_run = |name: &str| {
        !was.passed.contains(name)
            && !after.is_unloaded(name)
            && mended.clone().any(|part| name.starts_with(&part.prefix))
    };
    let failing = now.failed.difference(&was.failed).filter(|name| !could_not_run(name));
    let mut worse: Vec<_> = failing.cloned().collect();
    if after.names_every_pass() {
        worse.extend(was.passed.difference(&now.passed).filter_map(|name| {
            match (was.failed.contains(name), now.failed.contains(name)) {
                (_, false) => Some(format!("{name} (passed before, and no longer runs)")),
                (true, true) => Some(name.clone()),
                (false, true) => None,
            }
        }));
    }
    match (was.passed_count, now.passed_count.unwrap_or(0)) {
        (Some(was), now) if now < was && worse.is_empty() => {
            vec![format!("{} passed before this change, and now {now}", text::count(was, "test"))]
        }
        _ => worse,
    }
}

/// All that one output tells.
#[derive(Default)]
struct Run {
    results: TestResults,
    /// How many passes had a line of their own.
    named_passes: usize,
    unloaded: Vec<Unloaded>,
    /// Part of the output was left out.
    is_cut: bool,
}

/// A file, class or package whose tests never started.
struct Unloaded {
    name: String,
    /// How the names of its tests would begin.
    prefix: String,
}

impl Run {
    fn read(output: &str) -> Self {
        let plain = pattern!(r"\x1b\[[0-9;?]*[A-Za-z]").replace_all(output, "");
        let lines: Vec<_> = plain.lines().map(str::trim_end).collect();
        let mut run = Self { is_cut: plain.contains(" bytes left out …]"), ..Self::default() };
        for reader in [compiled::READERS, python::READERS, javascript::READERS].concat() {
            reader(&lines, &mut run);
        }
        run
    }

    fn ran(&self) -> bool {
        self.named_passes > 0
            || self.results.passed_count > Some(0)
            || self.results.failed.iter().any(|name| !self.is_unloaded(name))
    }

    fn is_unloaded(&self, name: &str) -> bool {
        self.unloaded.iter().any(|part| part.name == name)
    }

    fn names_every_pass(&self) -> bool {
        !self.is_cut && self.named_passes >= self.results.passed_count.unwrap_or(0)
    }

    fn record(&mut self, name: &str, passed: bool) {
        self.named_passes += usize::from(passed);
        let set = if passed { &mut self.results.passed } else { &mut self.results.failed };
        set.insert(stable(name));
    }

    fn not_loaded(&mut self, name: &str, prefix: String) {
        self.record(name, false);
        self.unloaded.push(Unloaded { name: stable(name), prefix });
    }

    fn count(&mut self, passed: usize) {
        self.results.passed_count =
            Some(self.results.passed_count.unwrap_or(0).saturating_add(passed));
    }
}

type Reader = fn(&[&str], &mut Run);

/// A name without the temporary paths and addresses that parameters bring into it.
fn stable(name: &str) -> String {
    let temporary = pattern!(r#"(^|[\s\[(='"-])(?:/[^\s/]+)*/(?:te?mp|var/folders)/[^\s\])'"]+"#);
    let name = temporary.replace_all(name.trim(), "$1<temporary>");
    pattern!(r" at 0x[0-9a-f]+").replace_all(&name, "").into_owned()
}

/// The number that stands before `word` in a summary such as `1 failed, 4 passed`.
fn number_of(word: &str, summary: &str) -> usize {
    let counts = pattern!(r"([0-9]+) (\w+)").captures_iter(summary);
    counts.filter(|count| &count[2] == word).find_map(|count| count[1].parse().ok()).unwrap_or(0)
}

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($pattern:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("it is a constant"));
        &*PATTERN
    }};
}
use pattern;
