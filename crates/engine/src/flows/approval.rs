//! Gates that only a person passes. An approval is of exact content, and lapses when that changes.

use jiff::Timestamp;
use maverick_core::bead::Bead;
use maverick_core::flow::{self, HUMAN_REVIEW};
use maverick_core::inbox::{Ask, AskKind, Change, Decision, Verb};
use maverick_core::ledger::{Event, Subject};
use maverick_core::task::Task;
use maverick_core::{BeadId, Error, ErrorKind, Result, TaskName, text};
use maverick_store::{Db, Selection};
use maverick_vcs::Repo;

use crate::checkout::task_file;
use crate::inbox::{self, Answer};
use crate::plan::PLAN_FILE;
use crate::{Caller, Project, tasks};

/// Bytes of a plan that its approval shows.
const MAX_SHOWN: usize = 32_000;

/// What a flow's approvals are about.
#[derive(Default)]
pub(crate) struct Content {
    pub(crate) digest: String,
    change: Option<Change>,
    document: String,
}

/// One approval gate of one task.
#[derive(Clone, Copy)]
pub(super) struct Approval<'a> {
    pub(super) task: &'a TaskName,
    pub(super) flow: &'a str,
    pub(super) gate: &'a str,
}

impl Project {
    /// Records a person's approval of what the task holds now.
    pub async fn approve(
        &self,
        flow: &str,
        task: &TaskName,
        gate: &str,
        caller: &Caller,
    ) -> Result<Decision> {
        let found = self.flow(flow)?;
        let Some((_, question)) = found.approvals().find(|(name, _)| *name == gate) else {
            let names = text::quoted(found.approvals().map(|(name, _)| name));
            return Err(Error::usage(format!("Flow `{flow}` has no approval gate `{gate}`"))
                .cause("Approving never turns a command's verdict green")
                .hint(if names.is_empty() {
                    "`maverick flow list` shows each flow's gates".into()
                } else {
                    format!("It has {names}")
                }));
        };
        let (approval, content) = (
            Approval { task, flow, gate },
            self.content(flow, task, &self.repo(caller).await?).await?,
        );
        self.store.write(|db| {
            if approval.open(db)?.iter().any(|(_, asked)| *asked != content.digest) {
                return Err(outdated(flow, task));
            }
            let subject = Subject { task: Some(task.clone()), ..Subject::default() };
            approve(
                db,
                &approval.ask(db, &subject, question, &content)?,
                &content.digest,
                Some(&caller.name),
            )
        })
    }

    pub(crate) async fn content(
        &self,
        flow: &str,
        name: &TaskName,
        repo: &Repo,
    ) -> Result<Content> {
        if flow == flow::SPEC {
            let checkout = self.checkout()?;
            let found = ["SPEC.md", PLAN_FILE]
                .iter()
                .find_map(|file| checkout.read(&task_file(name, file)).transpose());
            let document = found.transpose()?.ok_or_else(|| {
                Error::not_found(format!("Task `{name}` has no plan to approve"))
                    .hint(format!("Write one with `maverick plan generate {name} --from-prd FILE`"))
            })?;
            return Ok(Content { digest: text::digest(&document), change: None, document });
        }
        let task = self.task(Some(name.as_str()))?;
        let base = repo.branch(&task.base).await?.map(|base| base.tip);
        let tip = tasks::tip(repo, &task).await?;
        let from = repo.merge_base(&base.as_ref().unwrap_or(&tip).id, &tip.id).await?;
        Ok(Content {
            digest: tip.tree.to_string(),
            change: Some(Change { from, to: tip.id }),
            ..Content::default()
        })
    }

    /// Fails unless each approval that the project added to `ship` has been given. Gives those
    /// that no person gave.
    pub(crate) async fn check_ship_approvals(
        &self,
        task: &TaskName,
        repo: &Repo,
    ) -> Result<Vec<String>> {
        let (ship, mut automatic) = (self.flow(flow::SHIP)?, Vec::new());
        for (gate, _) in ship.approvals().filter(|(gate, _)| *gate != HUMAN_REVIEW) {
            let (content, auto) =
                (self.content(flow::SHIP, task, repo).await?, self.auto_approves(flow::SHIP)?);
            let approval = Approval { task, flow: flow::SHIP, gate };
            match self.store.read(|db| approval.decision(db, &content.digest, auto))? {
                Some(decision) if decision.verb == Verb::Approve => {
                    automatic.extend(decision.auto.then(|| gate.to_owned()))
                }
                _ => {
                    return Err(Error::new(
                        ErrorKind::Waiting,
                        format!("Task `{task}` lacks the approval `{gate}` of what it holds now"),
                    )
                    .hint(format!("Run `maverick flow run ship {task}`, and decide it")));
                }
            }
        }
        Ok(automatic)
    }

    pub(super) fn auto_approves(&self, flow: &str) -> Result<bool> {
        let settings = self.read_settings()?;
        self.require_consent(&settings)?;
        Ok(settings.config.flows.auto_approve.iter().any(|name| name == flow))
    }
}

impl Approval<'_> {
    /// The latest word on this content. An auto-approval counts only while `auto` is on.
    pub(super) fn decision(&self, db: &Db, content: &str, auto: bool) -> Result<Option<Decision>> {
        let gate = Some(format!("{}/{}", self.flow, self.gate));
        Ok(db.entries(Selection::OfTask(self.task, "decided"))?.into_iter().rev().find_map(
            |entry| match entry.event {
                Event::Decided(decision)
                    if decision.gate == gate
                        && decision.content == content
                        && decision.verb != Verb::Defer
                        && (auto || !decision.auto) =>
                {
                    Some(decision)
                }
                _ => None,
            },
        ))
    }

    /// The human bead for this content. Those for other content are closed.
    pub(super) fn ask(
        &self,
        db: &Db,
        subject: &Subject,
        question: &str,
        content: &Content,
    ) -> Result<BeadId> {
        let mut current = None;
        for (id, asked) in self.open(db)? {
            if asked == content.digest {
                current = Some(id);
            } else {
                lapse(db, &id)?;
            }
        }
        if let Some(id) = current {
            return Ok(id);
        }
        let Self { task, flow, gate } = *self;
        let kind = AskKind::Approval {
            flow: flow.into(),
            gate: gate.into(),
            content: content.digest.clone(),
        };
        let ask = Ask { task: task.clone(), about: None, change: content.change.clone(), kind };
        let (epic, title) = (db.task(task)?.map(|task| task.epic), format!("{task}: {question}"));
        let text = format!(
            "Gate `{gate}` of flow `{flow}`: {question}\n\n{}",
            text::excerpt(&content.document, MAX_SHOWN)
        );
        inbox::ask(db, subject, epic.as_ref(), ask, &title, text.trim_end())
    }

    /// The open human beads of this gate, each with the content that it asks about.
    fn open(&self, db: &Db) -> Result<Vec<(BeadId, String)>> {
        let asked = |human: Bead| match human.ask.filter(|ask| ask.task == *self.task)?.kind {
            AskKind::Approval { flow, gate, content } if flow == self.flow && gate == self.gate => {
                Some((human.id, content))
            }
            _ => None,
        };
        Ok(inbox::waiting(db, None)?.into_iter().filter_map(asked).collect())
    }
}

pub(super) fn approve(
    db: &Db,
    human: &BeadId,
    content: &str,
    by: Option<&str>,
) -> Result<Decision> {
    let answer = Answer {
        verb: Verb::Approve,
        text: String::new(),
        waive: Vec::new(),
        content: content.to_owned(),
    };
    inbox::record(db, human, &answer, by)
}

/// Landing answers an open `human-review` of the same content, and makes other approvals moot.
pub(crate) fn settle_on_landing(db: &Db, task: &Task, landed: &str, by: &str) -> Result<()> {
    for human in inbox::waiting(db, None)? {
        match human.ask.filter(|ask| ask.task == task.name).map(|ask| ask.kind) {
            Some(AskKind::Approval { gate, content, .. })
                if gate == HUMAN_REVIEW && content == landed =>
            {
                approve(db, &human.id, landed, Some(by))?;
            }
            Some(AskKind::Approval { .. }) => lapse(db, &human.id)?,
            _ => {}
        }
    }
    Ok(())
}

/// Closes the questions about a task's branch, once that has moved.
pub(crate) fn lapse_on_merge(db: &Db, task: &TaskName) -> Result<()> {
    for human in inbox::waiting(db, None)? {
        if let Some(ask) = human.ask.filter(|ask| ask.task == *task)
            && matches!(ask.kind, AskKind::Approval { flow, .. } if flow != flow::SPEC)
        {
            lapse(db, &human.id)?;
        }
    }
    Ok(())
}

pub(crate) fn lapse(db: &Db, human: &BeadId) -> Result<()> {
    db.update_bead(human, |human| {
        if human.is_active() {
            human.close("Lapsed: the task has moved on", Timestamp::now())
        }
    })
    .map(drop)
}

pub(crate) fn outdated(flow: &str, task: &TaskName) -> Error {
    Error::failed(format!("Task `{task}` has changed since this approval was asked for"))
        .hint(format!("Run `maverick flow run {flow} {task}` to be shown what it holds now"))
}
