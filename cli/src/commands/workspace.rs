use clap::Subcommand;
use indicatif::HumanBytes;
use maverick_api::Result;
use maverick_api::v1::get_disk_response::Item;
use maverick_api::v1::start_job_request::Order;
use maverick_api::v1::{CleanWorkspaces, GetDiskRequest};

use crate::client::Client;

/// Show or free the disk that the project's workspaces, caches and sessions take
#[derive(Subcommand)]
pub(crate) enum Workspace {
    /// List them, with their sizes
    Status,
    /// Remove those that are idle. Unsaved work always stays
    Clean,
}

impl Workspace {
    pub(super) async fn run(self, client: &mut Client) -> Result<()> {
        let (out, mut items) = (client.out, disk(client).await?);
        if matches!(self, Self::Clean) {
            let before = total(&items);
            client.run_job(Order::CleanWorkspaces(CleanWorkspaces {})).await?;
            items = disk(client).await?;
            out.line(format!("Freed {}", HumanBytes(before.saturating_sub(total(&items)))));
        }
        out.data(&items, |items| {
            let rows = items.iter().map(|item| {
                let state = if item.kept_for.is_empty() { "idle" } else { &item.kept_for };
                let size = HumanBytes(item.bytes).to_string();
                [item.kind.clone(), size, state.to_owned(), item.path.clone()]
            });
            if !items.is_empty() {
                out.table(["KIND", "SIZE", "STATE", "FOLDER"], rows);
            }
            out.line(format!("{} in all", HumanBytes(total(items))));
        });
        let any_idle = items.iter().any(|item| item.kept_for.is_empty());
        out.next(if any_idle { "maverick workspace clean" } else { "maverick status" });
        Ok(())
    }
}

async fn disk(client: &Client) -> Result<Vec<Item>> {
    let request = GetDiskRequest { project: client.project() };
    Ok(client.projects().get_disk(request).await?.into_inner().items)
}

fn total(items: &[Item]) -> u64 {
    items.iter().map(|item| item.bytes).sum()
}
