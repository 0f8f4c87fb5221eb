//! A bead's way from ready to merged. Each step is stored before it is taken, so any can be
//! taken again after a crash.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::review::Finding;
use crate::verdict::Verdict;
use crate::{Oid, Role, text};

pub const FIX_ROUNDS: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub step: Step,
    /// The commit of the task's branch that the work is built on.
    pub base: Oid,
    /// The work so far: a descendant of `base`, or `base` itself.
    pub checkpoint: Oid,
    /// Fix rounds begun since the start, or since a person last sent the bead on.
    pub round: u32,
    /// One line for each setback, oldest first.
    pub history: Vec<String>,
    /// The implementer's last account of its work.
    pub summary: String,
    /// Its subject for the commit, where the bead's title will not do.
    #[serde(default)]
    pub subject: Option<String>,
    /// Why the implementer says that no change is needed.
    pub no_change_reason: Option<String>,
    /// What the reviewer still objects to.
    pub objections: Vec<Finding>,
    /// What the implementer took for granted. A person hears of each once the bead merges.
    pub assumptions: Vec<String>,
    /// What people said to the bead's agents.
    pub guidance: Vec<String>,
    /// Gates, and `review`, that a person set aside, each with the checkpoint that they saw.
    /// What a waiver of `review` or `scope` covers ends there.
    pub waived: BTreeMap<String, Oid>,
    /// Files that were left with conflict markers.
    pub conflicted: Vec<String>,
    /// Git's words on those conflicts that leave no markers.
    pub conflict_notes: Vec<String>,
    /// Positions in the bead's checklist, from 1, that an agent ticked.
    pub ticked: BTreeSet<usize>,
    pub sessions: BTreeMap<Role, Session>,
    /// Runs since the start, or since a person last sent the bead on.
    pub runs: u32,
}

/// A conversation that a later run can load again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub provider: String,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
pub enum Step {
    Implement,
    Fix {
        setback: Setback,
    },
    Gates,
    Review,
    Queue,
    /// The branch is about to move to `commit`, or has just moved.
    Merging {
        commit: Oid,
        verified: bool,
    },
    /// `commit` is absent when the bead rightly changed nothing.
    Merged {
        commit: Option<Oid>,
        verified: bool,
    },
    /// Only a person can move it on.
    Stuck {
        setback: Setback,
    },
}

/// Why work went back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Setback {
    /// The run ended without a result.
    Unfinished {
        reason: String,
    },
    /// Nothing changed, and the agent did not say that nothing should.
    NoChange,
    Gates {
        failures: Vec<Verdict>,
    },
    Review {
        findings: Vec<Finding>,
    },
    /// No reviewer gave a verdict.
    Unreviewed {
        reason: String,
    },
    Conflict {
        files: Vec<String>,
    },
    /// Green alone, red together with what merged meanwhile.
    Combined {
        failures: Vec<Verdict>,
    },
    /// The bead has had all the runs that it may.
    Spent {
        runs: u32,
    },
    /// A person sent the work back, or answered a question.
    Guidance,
}

/// How a step ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Setback(Setback),
}

/// The name under which the reviewer's objections are waived.
pub const REVIEW: &str = "review";

impl Progress {
    pub fn new(base: Oid) -> Self {
        Self {
            step: Step::Implement,
            checkpoint: base.clone(),
            base,
            round: 0,
            history: Vec::new(),
            summary: String::new(),
            subject: None,
            no_change_reason: None,
            objections: Vec::new(),
            assumptions: Vec::new(),
            guidance: Vec::new(),
            waived: BTreeMap::new(),
            conflicted: Vec::new(),
            conflict_notes: Vec::new(),
            ticked: BTreeSet::new(),
            sessions: BTreeMap::new(),
            runs: 0,
        }
    }

    /// Takes the step that follows `outcome`.
    pub fn advance(&mut self, outcome: Outcome) {
        self.step = match (&self.step, outcome) {
            (_, Outcome::Setback(setback)) => self.after_setback(setback),
            (Step::Implement | Step::Fix { .. }, Outcome::Done) => Step::Gates,
            (Step::Gates, Outcome::Done) if self.waived.get(REVIEW) == Some(&self.checkpoint) => {
                Step::Queue
            }
            (Step::Gates, Outcome::Done) => Step::Review,
            (Step::Review, Outcome::Done) => {
                self.objections.clear();
                Step::Queue
            }
            (Step::Merging { commit, verified }, Outcome::Done) => {
                Step::Merged { commit: Some(commit.clone()), verified: *verified }
            }
            (step @ (Step::Queue | Step::Merged { .. } | Step::Stuck { .. }), Outcome::Done) => {
                step.clone()
            }
        };
    }

    /// Makes the bead ready to go on from `setback` with all its rounds, once a person says so.
    pub fn rearm(&mut self, setback: Setback) {
        (self.round, self.runs) = (0, 0);
        self.step = match setback {
            Setback::Unreviewed { .. } => Step::Gates,
            Setback::Spent { .. } => {
                Step::Fix { setback: Setback::Unfinished { reason: setback.summary() } }
            }
            setback => Step::Fix { setback },
        };
    }

    fn after_setback(&mut self, setback: Setback) -> Step {
        self.history.push(setback.summary());
        if let Setback::Review { findings } = &setback {
            self.objections.clone_from(findings);
        }
        match setback {
            // Another round of fixing would mend neither.
            Setback::Unreviewed { .. } | Setback::Spent { .. } => Step::Stuck { setback },
            _ if self.round < FIX_ROUNDS => {
                self.round += 1;
                Step::Fix { setback }
            }
            // Green work goes in, and a person hears of the objections.
            Setback::Review { .. } if self.no_change_reason.is_none() => Step::Queue,
            _ => Step::Stuck { setback },
        }
    }
}

impl Step {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Implement => "implement",
            Self::Fix { .. } => "fix",
            Self::Gates => "gates",
            Self::Review => "review",
            Self::Queue | Self::Merging { .. } => "merge",
            Self::Merged { .. } => "merged",
            Self::Stuck { .. } => "stuck",
        }
    }
}

impl Setback {
    /// One line.
    pub fn summary(&self) -> String {
        let gates = || text::quoted(self.failures().iter().map(|verdict| &verdict.gate));
        match self {
            Self::Unfinished { reason } => {
                format!("the agent did not finish: {}", text::headline(reason, 200))
            }
            Self::NoChange => "the agent changed nothing".to_owned(),
            Self::Gates { .. } => format!("{} failed", gates()),
            Self::Review { findings } => {
                let first = findings.first().map(|finding| text::headline(&finding.issue, 160));
                let more = match findings.len() {
                    0 | 1 => String::new(),
                    n => format!(" (and {} more)", n - 1),
                };
                format!("the reviewer objected: {}{more}", first.unwrap_or_default())
            }
            Self::Unreviewed { reason } => {
                format!("the reviewer gave no verdict: {}", text::headline(reason, 200))
            }
            Self::Conflict { files } => {
                format!("conflict in {}", text::quoted(files.iter().take(8)))
            }
            Self::Combined { .. } => format!("{} failed once combined with the branch", gates()),
            Self::Spent { runs } => format!("the bead had its {runs} runs (`loop.maxRunsPerBead`)"),
            Self::Guidance => "a person gave guidance".to_owned(),
        }
    }

    pub fn failures(&self) -> &[Verdict] {
        match self {
            Self::Gates { failures } | Self::Combined { failures } => failures,
            _ => &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays outcomes, one letter each, and gives the steps that they lead to.
    fn play(mut progress: Progress, outcomes: &str) -> String {
        let steps = outcomes.chars().map(|letter| {
            progress.advance(match letter {
                '.' => Outcome::Done,
                'g' => Outcome::Setback(Setback::Gates { failures: Vec::new() }),
                'r' => Outcome::Setback(Setback::Review { findings: Vec::new() }),
                'c' => Outcome::Setback(Setback::Conflict { files: Vec::new() }),
                _ => Outcome::Setback(Setback::Unreviewed { reason: String::new() }),
            });
            progress.step.name()
        });
        steps.collect::<Vec<_>>().join(" ")
    }

    fn fresh() -> Progress {
        Progress::new(Oid::new("0"))
    }

    #[test]
    fn every_fix_goes_through_the_gates_and_review_again() {
        assert_eq!(play(fresh(), "..."), "gates review merge");
        assert_eq!(play(fresh(), "..r..."), "gates review fix gates review merge");
        assert_eq!(play(fresh(), "...c..."), "gates review merge fix gates review merge");
    }

    #[test]
    fn when_the_rounds_run_out_only_green_work_goes_in() {
        assert!(play(fresh(), ".g.g.g.g").ends_with("fix gates stuck"));
        assert!(play(fresh(), "..r..r..r..r").ends_with("review merge"));
        assert!(play(fresh(), "..r..r..r..rc").ends_with("merge stuck"));
    }

    #[test]
    fn an_empty_change_or_a_missing_verdict_never_goes_in() {
        let empty = Progress { no_change_reason: Some("done already".into()), ..fresh() };
        assert!(play(empty, "..r..r..r..r").ends_with("review stuck"));
        assert_eq!(play(fresh(), "..u"), "gates review stuck");
    }
}
