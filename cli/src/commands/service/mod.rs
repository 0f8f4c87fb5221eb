mod manager;

use std::path::{Path, PathBuf};

use clap::Subcommand;
use maverick_api::v1::{Error, ErrorKind};
use maverick_api::{Endpoint, Result};
use serde::Serialize;

use self::manager::{Manager, Step};
use crate::client::endpoint;
use crate::output::Output;

/// Start the daemon at login, so that flights go on after a restart of the machine
#[derive(Subcommand)]
pub(crate) enum Service {
    /// Set up and start a systemd user unit, or a launchd agent
    Install,
    /// Stop and remove it. Your projects and their work stay
    Uninstall,
    /// Say whether it is installed
    Status,
}

#[derive(Serialize)]
struct State {
    file: PathBuf,
    installed: bool,
    enabled: bool,
    /// Whether the file is what `install` would write now.
    current: bool,
    running: bool,
}

impl Service {
    pub(super) async fn run(self, out: Output) -> Result<()> {
        let (endpoint, manager) = (endpoint()?, Manager::HERE);
        let Endpoint::Own { paths, program } = &endpoint else {
            return Err(Error::new(
                ErrorKind::Usage,
                "The service belongs on the daemon's machine",
            )
            .hint("Run this command there, without `MAVERICK_SOCKET`"));
        };
        let (file, text) = (manager.file()?, manager.text(program, paths.home()));
        match self {
            Self::Install if !program.is_absolute() => {
                return Err(Error::failed("Cannot find `maverickd`")
                    .hint("Install `maverickd` beside `maverick`"));
            }
            Self::Install => install(&endpoint, &file, &text.clone()?, out).await?,
            Self::Uninstall if file.exists() => {
                if manager.is_for_another(&fs_err::read_to_string(&file)?, paths.home()) {
                    let message = format!("`{}` is for another `MAVERICK_HOME`", file.display());
                    return Err(Error::new(ErrorKind::Refused, message)
                        .hint("Run this command with the `MAVERICK_HOME` that the file names"));
                }
                if let Err(error) = manager.take(Step::Disable) {
                    out.note(format!("warning: {}: {}", error.message, error.causes.join(": ")));
                }
                fs_err::remove_file(&file)?;
                manager.take(Step::Reload).ok();
            }
            Self::Uninstall | Self::Status => {}
        }
        let installed = file.exists();
        let state = State {
            installed,
            enabled: installed && manager.take(Step::IsEnabled).is_ok(),
            current: installed && fs_err::read_to_string(&file).ok() == text.ok(),
            running: endpoint.connect_if_running().await?.is_some(),
            file,
        };
        out.data(&state, |state| describe(out, state));
        out.next(if state.enabled && state.current {
            "maverick status"
        } else {
            "maverick service install"
        });
        Ok(())
    }
}

async fn install(endpoint: &Endpoint, file: &Path, text: &str, out: Output) -> Result<()> {
    let (manager, earlier) = (Manager::HERE, fs_err::read(file).ok());
    fs_err::create_dir_all(file.parent().unwrap_or(file))?;
    fs_err::write(file, text)?;
    if let Err(error) = manager.take(Step::Reload).and_then(|()| manager.take(Step::Enable)) {
        earlier.map_or_else(|| fs_err::remove_file(file), |text| fs_err::write(file, text))?;
        return Err(error);
    }
    if let Some(daemon) = endpoint.connect_if_running().await?
        && !endpoint.shut_down(&daemon, true).await?
    {
        out.note("The daemon is busy, so the service takes over at your next login");
        return Ok(());
    }
    // launchd refuses to load an agent twice.
    if matches!(manager, Manager::Launchd) {
        manager.take(Step::Disable).ok();
    }
    manager.take(Step::Start)
}

fn describe(out: Output, state: &State) {
    let file = state.file.display();
    out.line(match state {
        State { installed: false, .. } => "The service is not installed".to_owned(),
        State { current: false, .. } => {
            format!("`{file}` is for another program or home, or has been edited")
        }
        State { enabled: false, .. } => format!("`{file}` is installed, but not enabled"),
        _ => format!("The daemon starts at login, from `{file}`"),
    });
}
