//! A person's decision, and what follows from it. Each is one transaction.

use jiff::{SignedDuration, Timestamp};
use maverick_core::bead::{Bead, Work, edge};
use maverick_core::inbox::{AskKind, Decision, Verb};
use maverick_core::ledger::{Event, Subject};
use maverick_core::progress::{Progress, REVIEW, Step};
use maverick_core::{BeadId, Error, ErrorKind, Result, flow, text};
use maverick_store::Db;

use super::Case;
use crate::prompts::{bullets, paragraphs};
use crate::{Caller, Project, flows, tasks};

const MAX_TEXT: usize = 16_000;
const DEFERRAL: SignedDuration = SignedDuration::from_hours(24);

/// What a person says to a human bead.
pub struct Answer {
    pub verb: Verb,
    pub text: String,
    pub waive: Vec<String>,
    /// The content that they were shown.
    pub content: String,
}

impl Project {
    pub async fn decide(&self, id: &BeadId, answer: Answer, caller: &Caller) -> Result<Decision> {
        let ask = self.store.read(|db| db.bead(id))?.ask;
        if let Some(ask) = ask.filter(|_| answer.verb != Verb::Defer)
            && let AskKind::Approval { flow, content, .. } = &ask.kind
        {
            match self.content(flow, &ask.task, &self.repo(caller).await?).await {
                Ok(now) if now.digest != *content => {
                    self.store.write(|db| flows::lapse(db, id))?;
                    return Err(flows::outdated(flow, &ask.task));
                }
                // The question about a task that is not here can still be put away.
                Err(error) if error.kind != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        self.store.write(|db| record(db, id, &answer, Some(&caller.name)))
    }
}

/// With nobody as `by`, the decision is a flow's auto-approval.
pub(crate) fn record(db: &Db, id: &BeadId, answer: &Answer, by: Option<&str>) -> Result<Decision> {
    let case = Case::read(db, id)?;
    check(&case, answer)?;
    let ask = case.human.ask.as_ref();
    let decision = Decision {
        human: id.clone(),
        verb: answer.verb,
        text: answer.text.trim().to_owned(),
        waived: answer.waive.clone(),
        by: by.unwrap_or("auto-approval").to_owned(),
        content: case.content.clone(),
        auto: by.is_none(),
        gate: ask.and_then(|ask| match &ask.kind {
            AskKind::Approval { flow, gate, .. } => Some(format!("{flow}/{gate}")),
            _ => None,
        }),
        made: act(db, &case, answer)?,
    };
    db.update_bead(id, |human| match answer.verb {
        Verb::Defer => human.defer_until = Some((Timestamp::now() + DEFERRAL).into()),
        _ => human.close(&decision.line(), Timestamp::now()),
    })?;
    // Both beads tell of it in their stories, and the task's record has it once.
    let event = Event::Decided(decision.clone());
    db.append(
        &Subject { job: None, task: ask.map(|ask| ask.task.clone()), bead: Some(id.clone()) },
        &event,
    )?;
    if let Some(about) = case.about {
        db.append(&Subject { bead: Some(about.id), ..Subject::default() }, &event)?;
    }
    Ok(decision)
}

fn check(case: &Case, answer: &Answer) -> Result<()> {
    let (id, verb) = (&case.human.id, answer.verb);
    let flags = case.verbs.iter().map(|verb| match verb {
        Verb::Reject | Verb::Answer => format!("--{verb} TEXT"),
        Verb::Waive => format!("--waive {}", case.waivable.join(" --waive ")),
        verb => format!("--{verb}"),
    });
    let choices = format!("Choose one of {}", text::quoted(flags));
    let is_red = matches!(
        case.human.ask.as_ref().map(|ask| &ask.kind),
        Some(AskKind::Escalation { .. } | AskKind::Dispute { .. })
    );
    let unknown: Vec<_> =
        answer.waive.iter().filter(|name| !case.waivable.contains(name)).collect();
    Err(match verb {
        _ if case.verbs.is_empty() => Error::failed(format!("Bead `{id}` is already decided"))
            .cause(&case.human.close_reason)
            .hint("`maverick review` shows what is left"),
        _ if answer.content != case.content => {
            Error::failed(format!("Bead `{id}` has changed since you saw it"))
                .hint(format!("Look again with `maverick review {id}`"))
        }
        Verb::Waive if !unknown.is_empty() => Error::usage(format!(
            "{} cannot be waived",
            text::quoted(unknown)
        ))
        .cause(
            "Only the reviewer, and the checks that the plan gave this one bead, can be set aside",
        )
        .hint(choices),
        Verb::Approve if is_red && !case.verbs.contains(&verb) => {
            Error::usage("Approving cannot turn a red gate green").hint(choices)
        }
        _ if !case.verbs.contains(&verb) => {
            Error::usage(format!("`{verb}` does not apply to bead `{id}`")).hint(choices)
        }
        _ if (verb == Verb::Waive) == answer.waive.is_empty() => {
            Error::usage("Name what to waive, and only with `waive`").hint(choices)
        }
        Verb::Reject | Verb::Answer if answer.text.trim().is_empty() => {
            Error::usage("The text is empty").hint("Say what the agent should do")
        }
        _ if answer.text.len() > MAX_TEXT => {
            Error::usage(format!("The text is longer than the limit of {MAX_TEXT} bytes"))
                .hint("Shorten it")
        }
        _ => return Ok(()),
    })
}

/// Gives the bead that the decision makes, if it makes one.
fn act(db: &Db, case: &Case, answer: &Answer) -> Result<Option<BeadId>> {
    let (kind, words) = (case.human.ask.as_ref().map(|ask| &ask.kind), answer.text.trim());
    match (answer.verb, kind, case.about.as_ref().zip(case.held.clone())) {
        (Verb::Defer, ..) | (Verb::Reject, Some(AskKind::FollowUp { .. }), _) => Ok(None),
        // A plan is mended in its file, and not by a bead.
        (Verb::Reject, Some(AskKind::Approval { flow, .. }), _) if flow == flow::SPEC => Ok(None),
        (Verb::Approve, Some(AskKind::FollowUp { title }), _) => {
            follow_up(db, case, title, words).map(Some)
        }
        (Verb::Drop, _, Some((about, _))) => {
            super::close_with_predecessors(db, &about.id, format!("Dropped. {words}").trim_end())
                .map(|()| None)
        }
        (verb, Some(AskKind::Question), Some((about, mut progress))) => {
            let words = if words.is_empty() && verb == Verb::Approve {
                "Go on as you think best."
            } else {
                words
            };
            progress
                .guidance
                .push(format!("The agent asked: {}\nThe answer: {words}", case.human.description));
            db.put_progress(&about.id, &progress).map(|()| None)
        }
        (Verb::Reject, ..) => correction(db, case, words).map(Some),
        (verb, _, Some((about, mut progress))) => {
            progress.guidance.extend(Some(words.to_owned()).filter(|words| !words.is_empty()));
            progress.waived.extend(
                answer.waive.iter().map(|name| (name.clone(), progress.checkpoint.clone())),
            );
            if answer.waive.iter().any(|name| name == REVIEW) && !progress.objections.is_empty() {
                let findings = bullets(std::mem::take(&mut progress.objections));
                progress.guidance.push(format!("These findings are waived:\n{findings}"));
            }
            match (verb, kind) {
                (Verb::Waive, Some(AskKind::Escalation { .. })) => progress.step = Step::Gates,
                (Verb::Waive, _) => {
                    progress.guidance.push(format!("{} is waived.", text::quoted(&answer.waive)))
                }
                (_, Some(AskKind::Dispute { check })) => {
                    progress.guidance.push(format!("`{check}` stands. Try it again."))
                }
                _ => {}
            }
            db.put_progress(&about.id, &progress).map(|()| None)
        }
        (_, _, None) => Ok(None),
    }
}

/// A bead of the same task that carries the guidance and the history. Where the rejected work has
/// not merged, it goes on from that work.
fn correction(db: &Db, case: &Case, guidance: &str) -> Result<BeadId> {
    let rejected = case.about.as_ref().unwrap_or(&case.human);
    let task = tasks::task_of(db, &rejected.id)?;
    let parent = rejected.parent().cloned().or(task.map(|task| task.epic));
    let title = match &case.about {
        Some(about) if case.held.is_some() => about.title.clone(),
        _ => guidance.to_owned(),
    };
    let mut bead = Bead::headed(db.new_bead_id(parent.as_ref())?, &title, Timestamp::now());
    let list = |title: &str, items: String| {
        if items.is_empty() { items } else { format!("{title}:\n{items}") }
    };
    bead.description = paragraphs([
        format!(
            "A person rejected the work on {} ({}), and says:\n{guidance}",
            rejected.id, rejected.title
        )
        .as_str(),
        &list(
            "What they were asked",
            if case.about.is_some() && case.held.is_none() {
                case.human.description.clone()
            } else {
                String::new()
            },
        ),
        &list("What was tried", bullets(&case.history)),
        &list("The reviewer's findings", bullets(&case.findings)),
        &list("The original work", rejected.description.clone()),
    ]);
    bead.priority = rejected.priority.min(1);
    bead.labels = case
        .about
        .iter()
        .flat_map(|about| about.labels.clone())
        .filter(|label| label != "correction")
        .collect();
    bead.labels.push("correction".to_owned());
    parent.iter().for_each(|parent| bead.link(edge::PARENT, parent));
    bead.link(edge::DISCOVERED_FROM, &case.human.id);
    if let (Some(about), Some(held)) = (&case.about, &case.held) {
        bead.acceptance_criteria.clone_from(&about.acceptance_criteria);
        bead.work = Work { takes_over: Some(about.id.clone()), ..about.work.clone() };
        let mut progress = Progress { sessions: Default::default(), ..held.clone() };
        progress.guidance.push(guidance.to_owned());
        if !matches!(progress.step, Step::Fix { .. }) {
            progress.rearm(maverick_core::progress::Setback::Guidance);
        }
        db.put_progress(&bead.id, &progress)?;
    }
    db.put_bead(&bead)?;
    // Whatever waited for the answer now waits for the correction. A parent does so by itself.
    for waiting in db.dependents(&case.human.id)?.iter().filter(|id| parent.as_ref() != Some(id)) {
        db.update_bead(waiting, |waiting| waiting.link(edge::BLOCKS, &bead.id))?;
    }
    Ok(bead.id)
}

/// A bead outside the task, which starts from the work in which it was noticed.
fn follow_up(db: &Db, case: &Case, title: &str, words: &str) -> Result<BeadId> {
    let mut bead = Bead::headed(db.new_bead_id(None)?, title, Timestamp::now());
    bead.description = paragraphs([case.human.description.as_str(), words]);
    bead.labels.push("follow-up".to_owned());
    case.about.iter().for_each(|about| bead.link(edge::BLOCKS, &about.id));
    bead.link(edge::DISCOVERED_FROM, &case.human.id);
    db.put_bead(&bead)?;
    Ok(bead.id)
}
