use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{
    Bead, BriefRequest, DecideRequest, Decision, Error, ErrorKind, GetCaseRequest, GetCaseResponse,
};

use super::status;
use crate::client::Client;
use crate::{ask, show};

/// Decide what waits for you: one bead, or the whole inbox
#[derive(Args)]
pub(crate) struct Review {
    /// A human bead's id
    bead: Option<String>,
    #[command(flatten)]
    verb: Verb,
    /// Guidance or a reason, with any decision
    #[arg(long, value_name = "TEXT", requires = "Verb", conflicts_with_all = ["reject", "answer"])]
    note: Option<String>,
    /// Show the whole diff, and all of each failure
    #[arg(long)]
    full: bool,
}

#[derive(Args)]
#[group(multiple = false, requires = "bead")]
struct Verb {
    /// Accept it. This never turns a red gate green
    #[arg(long)]
    approve: bool,
    /// Make a correction bead with this guidance
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reject: Option<String>,
    /// Answer an agent's question
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    answer: Option<String>,
    /// Give the bead fresh fix rounds
    #[arg(long)]
    retry: bool,
    /// Set a named finding aside, on the record; may be given several times
    #[arg(long, value_name = "NAME")]
    waive: Vec<String>,
    /// Close the bead unmerged. Its work stays on its checkpoint
    #[arg(long)]
    drop: bool,
    /// Put it off for a day
    #[arg(long)]
    defer: bool,
}

/// A decision, before it is bound to a bead's content.
#[derive(Default)]
pub(super) struct Said {
    pub(super) verb: String,
    pub(super) text: String,
    pub(super) waive: Vec<String>,
}

impl Review {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let out = client.out;
        if let (Some(id), Some(said)) = (&self.bead, self.verb.said(self.note)) {
            let decision = decide(client, &fetch(client, id).await?, said).await?;
            out.data(&decision, |decision| out.line(&decision.text));
            return status::name_next(client).await;
        }
        let mut cases = Vec::new();
        let ids = match &self.bead {
            Some(id) => vec![id.clone()],
            None => due(client).await?,
        };
        for id in &ids {
            let case = fetch(client, id).await?;
            if out.is_json() {
                cases.push(case);
            } else {
                walk(client, &case, self.full).await?;
            }
        }
        match (&self.bead, cases.first()) {
            (Some(_), Some(case)) => out.data(case, |_| {}),
            _ if ids.is_empty() => out.data(&cases, |_| out.line("Nothing waits for you")),
            _ => out.data(&cases, |_| {}),
        }
        // Where nobody could be asked, the inbox as a whole still waits.
        if self.bead.is_none() && !ids.is_empty() && !ask::is_interactive() {
            return Err(Error::new(ErrorKind::Waiting, ""));
        }
        status::name_next(client).await
    }
}

impl Verb {
    fn said(self, note: Option<String>) -> Option<Said> {
        let given = [
            ("approve", self.approve),
            ("reject", self.reject.is_some()),
            ("answer", self.answer.is_some()),
            ("retry", self.retry),
            ("waive", !self.waive.is_empty()),
            ("drop", self.drop),
            ("defer", self.defer),
        ];
        let (verb, _) = given.into_iter().find(|(_, given)| *given)?;
        Some(Said {
            verb: verb.to_owned(),
            text: self.reject.or(self.answer).or(note).unwrap_or_default(),
            waive: self.waive,
        })
    }
}

/// Shows one bead and, on a terminal, asks.
async fn walk(client: &Client, case: &GetCaseResponse, full: bool) -> Result<()> {
    show::case::case(client.out, case, full);
    if !case.verbs.is_empty() && !ask::is_interactive() {
        show::case::choices(client.out, case);
    }
    client.out.line("");
    if ask::is_interactive()
        && let Some(said) = question(case)?
    {
        client.out.note(format!("{}\n", decide(client, case, said).await?.text));
    }
    Ok(())
}

fn question(case: &GetCaseResponse) -> Result<Option<Said>> {
    // The first is what a stray Enter chooses, so it decides nothing.
    let choices =
        case.verbs.iter().map(|verb| format!("{verb}: {}", show::case::meaning(case, verb)));
    let choices: Vec<_> =
        ["skip: leave it for now".to_owned()].into_iter().chain(choices).collect();
    while choices.len() > 1 {
        let Some(index) =
            ask::choose("Your decision", &choices)?.and_then(|index| index.checked_sub(1))
        else {
            break;
        };
        let mut said = Said { verb: case.verbs[index].clone(), ..Said::default() };
        match said.verb.as_str() {
            "reject" | "answer" => said.text = ask::words("Tell the agent")?,
            "retry" => return Ok(Some(Said { text: ask::words("Guidance, if any")?, ..said })),
            "waive" => said.waive.extend(
                ask::choose("Which", &case.waivable)?.map(|index| case.waivable[index].clone()),
            ),
            _ => return Ok(Some(said)),
        }
        if !said.text.trim().is_empty() || !said.waive.is_empty() {
            return Ok(Some(said));
        }
    }
    Ok(None)
}

/// The inbox, less what has been put off.
async fn due(client: &Client) -> Result<Vec<String>> {
    let is_put_off = |bead: &Bead| {
        bead.defer_until.iter().any(|time| {
            time.parse().is_ok_and(|time: jiff::Timestamp| time > jiff::Timestamp::now())
        })
    };
    let (later, now): (Vec<_>, Vec<_>) =
        inbox(client, String::new()).await?.into_iter().partition(is_put_off);
    if !later.is_empty() {
        client.out.note(format!(
            "{} put off; `maverick brief --human` lists them",
            show::count(later.len(), "bead")
        ));
    }
    Ok(now.into_iter().map(|bead| bead.id).collect())
}

pub(super) async fn inbox(client: &Client, epic: String) -> Result<Vec<Bead>> {
    let request =
        BriefRequest { project: client.project(), epic, human: true, ..BriefRequest::default() };
    Ok(client.beads().brief(request).await?.into_inner().beads)
}

pub(super) async fn fetch(client: &Client, id: &str) -> Result<GetCaseResponse> {
    Ok(client
        .inbox()
        .get_case(GetCaseRequest { project: client.project(), bead: id.to_owned() })
        .await?
        .into_inner())
}

pub(super) async fn decide(
    client: &Client,
    case: &GetCaseResponse,
    Said { verb, text, waive }: Said,
) -> Result<Decision> {
    let (bead, content) = (case.id.clone(), case.content.clone());
    let request = DecideRequest {
        project: client.project(),
        caller: client.caller(),
        bead,
        verb,
        text,
        waive,
        content,
    };
    Ok(client.inbox().decide(request).await?.into_inner().decision.unwrap_or_default())
}
