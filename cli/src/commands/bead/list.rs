use clap::Args;
use maverick_api::Result;
use maverick_api::v1::{BeadSet, ListBeadsRequest};

use super::fields::priority;
use crate::client::Client;
use crate::show::beads;

/// List the beads that are not closed
#[derive(Args)]
pub(super) struct List {
    /// Every bead, closed ones too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filters: Filters,
}

/// List the open beads that nothing holds up
#[derive(Args)]
pub(super) struct Ready {
    #[command(flatten)]
    filters: Filters,
}

/// List the beads that wait for others
#[derive(Args)]
pub(super) struct Blocked {
    #[command(flatten)]
    filters: Filters,
}

/// Find the beads, open or closed, whose text or comments hold all these words
#[derive(Args)]
pub(super) struct Search {
    #[arg(required = true)]
    words: Vec<String>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Args)]
struct Filters {
    /// Only these statuses, with commas between them
    #[arg(long, short, value_delimiter = ',')]
    status: Vec<String>,
    /// Only this priority
    #[arg(long, short, value_parser = priority)]
    priority: Option<u32>,
    /// Only this type
    #[arg(long = "type", short = 't', value_name = "TYPE")]
    issue_type: Option<String>,
    /// Only those assigned to this name
    #[arg(long, short, value_name = "NAME")]
    assignee: Option<String>,
    /// Only those assigned to nobody
    #[arg(long, short, alias = "no-assignee", conflicts_with = "assignee")]
    unassigned: bool,
    /// Only those with all these labels
    #[arg(long, short, value_name = "LABELS", value_delimiter = ',')]
    label: Vec<String>,
    /// Only those with any of these labels
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    label_any: Vec<String>,
    /// Only those below this bead or task, at any depth
    #[arg(long, alias = "epic", value_name = "ID")]
    parent: Option<String>,
    /// How many beads; 0 is all [default: 50]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u64>,
}

const PAGE: u64 = 50;

impl List {
    pub(super) async fn run(mut self, client: &Client) -> Result<()> {
        let any_status = self.filters.status.iter().any(|status| status == "all");
        let is_open_only = !self.all && self.filters.status.is_empty();
        self.filters.status.retain(|_| !any_status);
        self.filters.limit = self.filters.limit.or(self.all.then_some(0));
        let set = if is_open_only { BeadSet::Active } else { BeadSet::Unspecified };
        self.filters.print(client, set, None).await
    }
}

impl Ready {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        self.filters.print(client, BeadSet::Ready, None).await
    }
}

impl Blocked {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        self.filters.print(client, BeadSet::Blocked, None).await
    }
}

impl Search {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        self.filters.print(client, BeadSet::Unspecified, Some(self.words.join(" "))).await
    }
}

impl Filters {
    /// Prints each page as it arrives.
    async fn print(self, client: &Client, set: BeadSet, words: Option<String>) -> Result<()> {
        let limit = Some(self.limit.unwrap_or(PAGE)).filter(|limit| *limit > 0).unwrap_or(u64::MAX);
        let mut request = ListBeadsRequest {
            project: client.project(),
            set: set.into(),
            statuses: self.status,
            assignee: self.assignee.or(self.unassigned.then(String::new)),
            issue_type: self.issue_type.unwrap_or_default(),
            priority: self.priority,
            labels: self.label,
            any_label: self.label_any,
            parent: self.parent.unwrap_or_default(),
            words,
            ..ListBeadsRequest::default()
        };
        let (out, mut shown) = (client.out, 0);
        loop {
            request.page_size = limit - shown;
            let page = client.beads().list_beads(request.clone()).await?.into_inner();
            let is_first = shown == 0;
            shown += page.beads.len() as u64;
            request.page_token = page.next_page_token;
            let is_last = request.page_token.is_empty() || shown >= limit;
            out.page(&page.beads, is_first, is_last, |page| beads::lines(out, page));
            if is_last {
                break;
            }
        }
        if shown == 0 {
            out.note("No beads match");
        } else if !request.page_token.is_empty() {
            out.note(format!("There are more than these {shown}; `--limit 0` shows all"));
        }
        Ok(())
    }
}
