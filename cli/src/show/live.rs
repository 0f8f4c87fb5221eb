//! A flight as it happens: redrawn on a terminal, and one line an event anywhere else.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::Timestamp;
use maverick_api::v1::event::Detail;
use maverick_api::v1::{Event, JobResult};

use super::local_time;
use crate::follow::{View, leave_if_paused};
use crate::output::{Output, one_line};

/// On a terminal, these events stay in the scrollback.
const KEPT: &[&str] =
    &["notice", "sent-back", "merged", "parked", "paused", "asked", "accepted-red"];

pub(crate) struct Live {
    out: Output,
    /// Whether the flight waits for more beads, and its client with it.
    watching: bool,
    board: Option<Board>,
}

struct Board {
    lines: MultiProgress,
    total: ProgressBar,
    beads: HashMap<String, Row>,
}

struct Row {
    bar: ProgressBar,
    step: String,
    agent: String,
    title: String,
}

impl Live {
    pub(crate) fn new(out: Output, watching: bool) -> Self {
        Self { out, watching, board: None }
    }
}

impl View for Live {
    fn event(&mut self, event: &Event) {
        let subject = if event.bead.is_empty() { &event.task } else { &event.bead };
        let parts = [&local_time(&event.at, "%H:%M:%S"), subject, &event.text];
        let line = one_line(
            &parts
                .into_iter()
                .filter(|part| !part.is_empty())
                .cloned()
                .collect::<Vec<_>>()
                .join("  "),
        );
        if !self.out.terminal().is_term() || console::is_dumb() {
            return self.out.line(line);
        }
        let board = self.board.get_or_insert_with(|| Board::new(self.out));
        board.update(event);
        if KEPT.contains(&event.kind.as_str()) {
            board.lines.suspend(|| self.out.line(line));
        }
    }

    fn leave(&self, event: &Event) -> Option<JobResult> {
        leave_if_paused(event).filter(|_| !self.watching)
    }

    fn clear(&mut self) {
        if let Some(board) = self.board.take() {
            board
                .beads
                .values()
                .map(|row| &row.bar)
                .chain([&board.total])
                .for_each(ProgressBar::finish_and_clear);
        }
    }
}

impl Board {
    fn new(out: Output) -> Self {
        let lines = MultiProgress::with_draw_target(ProgressDrawTarget::term(out.terminal(), 10));
        let total = lines.add(ticking("{bar:20} {pos} of {len} merged  {elapsed}"));
        Self { lines, total, beads: HashMap::new() }
    }

    fn update(&mut self, event: &Event) {
        let id = one_line(&event.bead);
        match &event.detail {
            Some(Detail::Tally(tally)) => {
                self.total.set_length(tally.total);
                self.total.set_position(tally.merged);
            }
            Some(Detail::Step(step)) => {
                let row = self.beads.entry(id.clone()).or_insert_with(|| {
                    // A client that attaches late still shows how long the bead has been flying.
                    let age = event
                        .at
                        .parse()
                        .map(|at: Timestamp| Timestamp::now().duration_since(at).unsigned_abs());
                    let bar = ticking("{spinner} {prefix} {elapsed:>4}  {wide_msg}")
                        .with_elapsed(age.unwrap_or_default());
                    let bar = self.lines.insert_before(&self.total, bar.with_prefix(id.clone()));
                    Row {
                        bar,
                        step: String::new(),
                        agent: String::new(),
                        title: one_line(&step.title),
                    }
                });
                row.step = if step.name == "fix" && step.round > 0 {
                    format!("fix {}", step.round)
                } else {
                    step.name.clone()
                };
                row.agent.clear();
            }
            Some(Detail::RunStarted(run)) => {
                if let Some(row) = self.beads.get_mut(&id) {
                    row.agent = one_line(format!("{} {}", run.provider, run.model).trim());
                }
            }
            None if matches!(event.kind.as_str(), "merged" | "parked") => {
                if let Some(row) = self.beads.remove(&id) {
                    row.bar.finish_and_clear();
                    self.lines.remove(&row.bar);
                }
            }
            None | Some(Detail::Paused(_)) => {}
        }
        if let Some(row) = self.beads.get(&id) {
            row.bar.set_message(format!(
                "{:<9}  {:<18}  {}",
                one_line(&row.step),
                row.agent,
                row.title
            ));
        }
    }
}

fn ticking(template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar =
        ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden()).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}
