use clap::Args;
use maverick_api::Result;
use maverick_api::v1::stage::Picked;
use maverick_api::v1::{self, ListStagesRequest, SetStageRequest};

use super::ChoiceFlags;
use crate::client::Client;
use crate::commands::status;
use crate::output::Output;

/// Show or set the provider, model and effort of each step of the workflow
#[derive(Args)]
pub(crate) struct Stage {
    /// `prd`, `tasks`, `build`, `fix` or `review`
    #[arg(required_if_eq("reset", "true"))]
    stage: Option<String>,
    #[command(flatten)]
    choice: ChoiceFlags,
    /// Go back to the recommendation
    #[arg(long, conflicts_with = "ChoiceFlags")]
    reset: bool,
}

impl Stage {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let stage = self.stage.unwrap_or_default();
        if self.reset || self.choice != ChoiceFlags::default() {
            let choice = (!self.reset).then(|| self.choice.into());
            let request = SetStageRequest {
                project: client.project(),
                caller: client.caller(),
                stage: stage.clone(),
                choice,
            };
            client.agents().set_stage(request).await?;
        }
        client.out.data(&fetch(client, stage).await?, |stages| show(client.out, stages));
        status::name_next(client).await
    }
}

pub(in crate::commands) async fn fetch(client: &Client, stage: String) -> Result<Vec<v1::Stage>> {
    let request = ListStagesRequest { project: client.project(), caller: client.caller(), stage };
    Ok(client.agents().list_stages(request).await?.into_inner().stages)
}

pub(in crate::commands) fn show(out: Output, stages: &[v1::Stage]) {
    let rows = stages.iter().map(|stage| {
        let parts = [&stage.provider, &stage.model, &stage.effort];
        let mut settings: Vec<_> =
            parts.iter().copied().flatten().map(|picked| picked.setting.replace('`', "")).collect();
        settings.retain(|setting| !setting.is_empty());
        settings.dedup();
        let value = |picked: &Option<Picked>| {
            picked.as_ref().map_or("-".to_owned(), |picked| picked.value.clone())
        };
        let [provider, model, effort] = parts.map(value);
        [
            stage.name.clone(),
            provider,
            model,
            effort,
            stage.permission.clone(),
            if settings.is_empty() { "recommended".into() } else { settings.join(", ") },
        ]
    });
    out.table(["STAGE", "PROVIDER", "MODEL", "EFFORT", "LEVEL", "FROM"], rows);
    for stage in stages.iter().filter(|stage| !stage.shadowed_by.is_empty()) {
        out.note(format!(
            "Stage `{}` is shadowed by {}",
            stage.name,
            stage.shadowed_by.join(" and ")
        ));
    }
}
