//! A connection to the daemon, for one project.

use std::path::{Path, PathBuf};

use maverick_api::v1::agent_service_client::AgentServiceClient;
use maverick_api::v1::bead_service_client::BeadServiceClient;
use maverick_api::v1::inbox_service_client::InboxServiceClient;
use maverick_api::v1::project_service_client::ProjectServiceClient;
use maverick_api::v1::work_service_client::WorkServiceClient;
use maverick_api::v1::{Caller, Error};
use maverick_api::{Connection, Endpoint, Paths, Result, VERSION};
use tonic::transport::Channel;

use crate::output::Output;

pub(crate) struct Client {
    pub(crate) out: Output,
    /// The name that changes and decisions are recorded under.
    pub(crate) actor: String,
    endpoint: Endpoint,
    connection: Connection,
    project: String,
}

/// The daemon that this environment points at.
pub(crate) fn endpoint() -> Result<Endpoint> {
    if let Some(socket) = std::env::var_os("MAVERICK_SOCKET").filter(|socket| !socket.is_empty()) {
        return Ok(Endpoint::Socket(socket.into()));
    }
    let paths = Paths::create(std::env::var_os("MAVERICK_HOME").map(PathBuf::from))?;
    let beside = fs_err::canonicalize(std::env::current_exe()?)?.with_file_name("maverickd");
    Ok(Endpoint::Own { paths, program: if beside.exists() { beside } else { "maverickd".into() } })
}

impl Client {
    pub(crate) async fn connect(project: Option<String>, out: Output) -> Result<Self> {
        let endpoint = endpoint()?;
        let project = selector(project, &endpoint)?;
        let connection = endpoint.connect().await?;
        if connection.daemon.version != VERSION {
            let theirs = &connection.daemon.version;
            out.note(format!(
                "warning: the daemon is version {theirs}, and this command {VERSION}"
            ));
        }
        let actor = std::env::var("USER").unwrap_or_default();
        Ok(Self { out, actor, endpoint, connection, project })
    }

    pub(crate) async fn reconnect(&mut self) -> Result<()> {
        self.connection = self.endpoint.connect().await?;
        Ok(())
    }

    /// Says whether a daemon answers, and starts none.
    pub(crate) async fn rejoin(&mut self) -> Result<bool> {
        let connection = self.endpoint.connect_if_running().await?;
        Ok(connection.map(|connection| self.connection = connection).is_some())
    }

    pub(crate) fn project(&self) -> String {
        self.project.clone()
    }

    /// Through another daemon's socket, this machine's variables are nobody's business.
    pub(crate) fn caller(&self) -> Option<Caller> {
        let variables =
            std::env::vars_os().filter(|_| matches!(self.endpoint, Endpoint::Own { .. }));
        let environment =
            variables.filter_map(|(n, v)| Some((n.into_string().ok()?, v.into_string().ok()?)));
        Some(Caller { environment: environment.collect(), name: self.actor.clone() })
    }

    pub(crate) fn agents(&self) -> AgentServiceClient<Channel> {
        AgentServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub(crate) fn beads(&self) -> BeadServiceClient<Channel> {
        BeadServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub(crate) fn inbox(&self) -> InboxServiceClient<Channel> {
        InboxServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub(crate) fn projects(&self) -> ProjectServiceClient<Channel> {
        ProjectServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    pub(crate) fn work(&self) -> WorkServiceClient<Channel> {
        WorkServiceClient::new(self.channel()).max_decoding_message_size(usize::MAX)
    }

    fn channel(&self) -> Channel {
        self.connection.channel.clone()
    }
}

/// What to send as `project`: a folder's absolute path, or a name.
fn selector(asked: Option<String>, endpoint: &Endpoint) -> Result<String> {
    let is_remote = matches!(endpoint, Endpoint::Socket(_));
    let folder = match asked {
        Some(name)
            if !name.contains('/')
                && !name.starts_with('.')
                && (is_remote || !Path::new(&name).is_dir()) =>
        {
            return Ok(name);
        }
        Some(folder) => std::path::absolute(folder)?,
        None => {
            let here = std::env::current_dir()?;
            if is_remote && !here.ancestors().any(|folder| folder.join(".git").exists()) {
                return Ok(String::new());
            }
            here
        }
    };
    folder.into_os_string().into_string().map_err(|path| {
        Error::failed(format!("The path `{}` is not UTF-8", path.display()))
            .hint("Rename the folder")
    })
}
