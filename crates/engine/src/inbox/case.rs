//! A human bead with all that a person needs to decide it.

use std::fmt::Write;

use maverick_core::bead::Bead;
use maverick_core::inbox::{AskKind, Verb};
use maverick_core::progress::{Progress, REVIEW, Setback};
use maverick_core::review::Finding;
use maverick_core::verdict::{SCOPE, VERIFY, Verdict};
use maverick_core::{BeadId, Error, Result, text};
use maverick_store::Db;

use crate::checkout::task_file;
use crate::prompts::{bullets, material};
use crate::{Caller, Project, tasks};

/// Bytes of a diff that are sent to a client.
const MAX_DIFF: usize = 2 << 20;
const ESCALATION_FILE: &str = "LOOP-ESCALATION.md";

pub struct Case {
    pub human: Bead,
    pub about: Option<Bead>,
    /// What was tried, oldest first.
    pub history: Vec<String>,
    /// The implementer's last account.
    pub account: String,
    pub findings: Vec<Finding>,
    pub failures: Vec<Verdict>,
    /// What can be decided. None once the bead is closed.
    pub verbs: Vec<Verb>,
    /// The findings that can be waived.
    pub waivable: Vec<String>,
    /// Names what is shown here. A decision on other content is refused.
    pub content: String,
    pub stat: String,
    pub diff: String,
    /// The stored progress of a bead that waits for this answer.
    pub(super) held: Option<Progress>,
}

impl Project {
    pub async fn case(&self, id: &BeadId, caller: &Caller) -> Result<Case> {
        let mut case = self.store.read(|db| Case::read(db, id))?;
        if let Some(change) = case.human.ask.as_ref().and_then(|ask| ask.change.as_ref()) {
            let repo = self.repo(caller).await?;
            let (stat, diff) =
                (repo.stat(&change.from, &change.to), repo.diff(&change.from, &change.to));
            // An imported bead may name commits that are not here.
            (case.stat, case.diff) = match tokio::try_join!(stat, diff) {
                Ok((stat, diff)) => (stat, text::excerpt(&diff, MAX_DIFF)),
                Err(error) => (String::new(), format!("The change cannot be shown: {error}")),
            };
        }
        Ok(case)
    }

    /// Writes what a task waits for into its folder, or takes the file away if it waits for nothing.
    pub(crate) fn write_escalation(&self, under: &BeadId) -> Result<()> {
        let Some(task) = self.store.read(|db| tasks::task_of(db, under))? else { return Ok(()) };
        let cases: Vec<Case> = self.store.read(|db| {
            super::holding(db, &task)?.iter().map(|human| Case::read(db, &human.id)).collect()
        })?;
        let (checkout, path) = (self.checkout()?, task_file(&task.name, ESCALATION_FILE));
        if cases.is_empty() {
            return checkout.remove(&path);
        }
        let mut page = format!("# Task {} waits for you\n", task.name);
        for case in cases {
            writeln!(page, "\n## {}\n\n{}", case.human.id, material(&case.human.description))?;
            if !case.history.is_empty() {
                writeln!(page, "\nWhat was tried:\n\n{}", material(&bullets(&case.history)))?;
            }
            if !case.findings.is_empty() {
                writeln!(
                    page,
                    "\nThe reviewer's findings:\n\n{}",
                    material(&bullets(&case.findings))
                )?;
            }
            for failure in &case.failures {
                writeln!(page, "\n`{}` failed:\n\n{}", failure.gate, material(&failure.output))?;
            }
            writeln!(page, "\nSee its diff and decide with `maverick review {}`.", case.human.id)?;
        }
        writeln!(
            page,
            "\nOr send the waiting beads on: `maverick loop run {} --resume --note TEXT`.",
            task.name
        )?;
        checkout.keep_out_of_git(&task.name)?;
        checkout.write(&path, &page)
    }
}

impl Case {
    pub(super) fn read(db: &Db, id: &BeadId) -> Result<Self> {
        let human = db.bead(id)?;
        if !human.is_human() {
            return Err(Error::usage(format!("Bead `{id}` is not one that waits for a person"))
                .hint("`maverick brief --human` lists those that do"));
        }
        let ask = human.ask.as_ref();
        let about = ask
            .and_then(|ask| ask.about.as_ref())
            .map(|id| db.find_bead(id))
            .transpose()?
            .flatten();
        let progress = about.as_ref().map(|about| db.progress(&about.id)).transpose()?.flatten();
        // A person may have closed the bead by hand, or let it fly on.
        let waits = match (&about, ask) {
            (Some(about), Some(ask)) if ask.kind.holds_up() => {
                about.is_active()
                    && !db.is_claimed_by_flight(&about.id)?
                    && progress.as_ref().map(|p| &p.checkpoint)
                        == ask.change.as_ref().map(|change| &change.to)
            }
            _ => false,
        };
        let kind = ask.map(|ask| &ask.kind);
        let (findings, failures) = match kind {
            Some(
                AskKind::Assumption { findings }
                | AskKind::Escalation { setback: Setback::Review { findings } },
            ) => (findings.clone(), Vec::new()),
            Some(AskKind::Dispute { check }) if check == REVIEW => (
                progress.as_ref().map(|progress| progress.objections.clone()).unwrap_or_default(),
                Vec::new(),
            ),
            Some(AskKind::Escalation { setback }) => (Vec::new(), setback.failures().to_vec()),
            _ => Default::default(),
        };
        let waivable = if waits { waivable(kind, &failures) } else { Vec::new() };
        Ok(Self {
            verbs: if human.is_active() {
                verbs(kind, waits, !waivable.is_empty())
            } else {
                Vec::new()
            },
            content: match kind {
                Some(AskKind::Approval { content, .. }) => content.clone(),
                _ => text::digest(format!(
                    "{:?}",
                    (&human.title, &human.description, ask.map(|ask| &ask.change), waits)
                )),
            },
            history: progress.as_ref().map(|progress| progress.history.clone()).unwrap_or_default(),
            account: progress.as_ref().map(|progress| progress.summary.clone()).unwrap_or_default(),
            held: progress.filter(|_| waits),
            human,
            about,
            findings,
            failures,
            waivable,
            stat: String::new(),
            diff: String::new(),
        })
    }
}

fn waivable(kind: Option<&AskKind>, failures: &[Verdict]) -> Vec<String> {
    match kind {
        Some(AskKind::Escalation {
            setback: Setback::Review { .. } | Setback::Unreviewed { .. },
        }) => vec![REVIEW.into()],
        Some(AskKind::Dispute { check })
            if [REVIEW, SCOPE].contains(&check.as_str()) || check.starts_with(VERIFY) =>
        {
            vec![check.clone()]
        }
        _ => failures
            .iter()
            .filter(|verdict| verdict.can_be_waived())
            .map(|verdict| verdict.gate.clone())
            .collect(),
    }
}

fn verbs(kind: Option<&AskKind>, waits: bool, can_waive: bool) -> Vec<Verb> {
    use Verb::{Answer, Approve, Defer, Drop, Reject, Retry, Waive};
    match kind {
        // The question has lost its point, and can only be put away.
        Some(kind) if kind.holds_up() && !waits => vec![Approve, Defer],
        Some(AskKind::Question) => vec![Answer, Approve, Reject, Drop, Defer],
        Some(kind) if kind.holds_up() && can_waive => vec![Retry, Reject, Waive, Drop, Defer],
        Some(kind) if kind.holds_up() => vec![Retry, Reject, Drop, Defer],
        _ => vec![Approve, Reject, Defer],
    }
}
