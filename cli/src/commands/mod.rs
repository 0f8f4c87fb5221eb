//! One file a command: its arguments, its help, and one function.

mod agent;
pub(crate) mod allow;
mod bead;
mod brief;
mod daemon;
mod demo;
mod doctor;
mod flow;
mod fly;
mod init;
mod land;
mod r#loop;
mod plan;
mod projects;
mod refuel;
mod review;
mod serve_inbox;
mod service;
mod status;
mod steer;
mod stop;
mod takeoff;
mod workspace;

use std::path::PathBuf;

use clap::Subcommand;
use maverick_api::Result;

use crate::client::Client;
use crate::output::Output;

#[derive(Subcommand)]
pub(crate) enum Command {
    Demo(demo::Demo),
    Takeoff(takeoff::Takeoff),
    Status(status::Status),
    Review(review::Review),
    Land(land::Land),
    Init(init::Init),
    #[command(subcommand)]
    Plan(plan::Plan),
    Refuel(refuel::Refuel),
    Fly(fly::Fly),
    #[command(subcommand)]
    Loop(r#loop::Loop),
    Steer(steer::Steer),
    Stop(stop::Stop),
    Brief(brief::Brief),
    Bead(bead::Bead),
    #[command(subcommand)]
    Agent(agent::Agent),
    #[command(subcommand)]
    Flow(flow::Flow),
    Allow(allow::Allow),
    Doctor(doctor::Doctor),
    Projects(projects::Projects),
    #[command(subcommand)]
    Daemon(daemon::Daemon),
    #[command(subcommand)]
    Service(service::Service),
    #[command(subcommand)]
    Workspace(workspace::Workspace),
    #[command(hide = true)]
    ServeInbox(serve_inbox::ServeInbox),
    /// Be an ACP agent that replays a script
    #[command(hide = true)]
    ReplayAgent {
        script: PathBuf,
    },
}

impl Command {
    pub(crate) fn run(self, project: Option<String>, out: Output) -> Result<()> {
        match self {
            Self::ServeInbox(command) => command.run(),
            Self::ReplayAgent { script } => Ok(maverick_replay::serve(&script)?),
            command => {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                runtime.block_on(command.call(project, out))
            }
        }
    }

    async fn call(self, project: Option<String>, out: Output) -> Result<()> {
        let client = Client::connect(project, out);
        match self {
            Self::Demo(command) => command.run(out).await,
            Self::Daemon(command) => command.run(out).await,
            Self::Service(command) => command.run(out).await,
            Self::Workspace(command) => command.run(&mut client.await?).await,
            Self::Takeoff(command) => command.run(&mut client.await?).await,
            Self::Status(command) => command.run(&client.await?).await,
            Self::Land(command) => command.run(&mut client.await?).await,
            Self::Init(command) => command.run(&mut client.await?).await,
            Self::Plan(command) => command.run(&mut client.await?).await,
            Self::Refuel(command) => command.run(&mut client.await?).await,
            Self::Fly(command) => command.run(&mut client.await?).await,
            Self::Stop(command) => command.run(&mut client.await?).await,
            Self::Brief(command) => command.run(&mut client.await?).await,
            Self::Bead(command) => command.run(&mut client.await?).await,
            Self::Agent(command) => command.run(&mut client.await?).await,
            Self::Review(command) => command.run(&client.await?).await,
            Self::Loop(command) => command.run(&mut client.await?).await,
            Self::Steer(command) => command.run(&client.await?).await,
            Self::Flow(command) => command.run(&mut client.await?).await,
            Self::Doctor(command) => command.run(&mut client.await?).await,
            Self::Allow(command) => command.run(&client.await?).await,
            Self::Projects(command) => command.run(&client.await?).await,
            Self::ServeInbox(_) | Self::ReplayAgent { .. } => unreachable!("these need no runtime"),
        }
    }
}
