//! The daemon's projects, and what they share.

use std::collections::HashMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use maverick_agents::Inbox;
use maverick_core::config::SandboxBackend;
use maverick_core::{Environment, Error, Result, lock, text};
use maverick_sandbox::Sandbox;
use maverick_store::{ProjectRow, Store};
use maverick_vcs::Repo;
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::run::{AgentPool, Parking};
use crate::{Caller, Home, Project};

/// Holds a project's key, in its git folder.
const KEY_FILE: &str = "maverick-project";

#[derive(Clone)]
pub struct Engine {
    pub(crate) shared: Arc<Shared>,
    /// By key.
    projects: Arc<Mutex<HashMap<String, Arc<Project>>>>,
    registering: Arc<tokio::sync::Mutex<()>>,
}

/// Our own programs, which children are started through.
pub struct Programs {
    /// A command whose `main` is the sandbox's warden.
    pub warden: Vec<OsString>,
    /// The `maverick` program.
    pub cli: PathBuf,
}

pub(crate) struct Shared {
    pub(crate) home: Home,
    pub(crate) programs: Programs,
    /// The daemon's own.
    pub(crate) env: Environment,
    /// The login shell's, for work whose submitter has sent none.
    pub(crate) login: OnceCell<Environment>,
    pub(crate) gate_slots: Arc<Semaphore>,
    pub(crate) agents: AgentPool,
    pub(crate) parking: Parking,
    pub(crate) shutdown: CancellationToken,
    pub(crate) jobs: TaskTracker,
    store: Store,
    inbox: OnceCell<Inbox>,
    sandbox: tokio::sync::Mutex<Option<(SandboxBackend, Sandbox)>>,
}

impl Engine {
    /// Opens the database, and goes on with whatever the last daemon left unfinished.
    pub async fn start(home: Home, programs: Programs, env: Environment) -> Result<Self> {
        let store = Store::open(&home.database())?;
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let shared = Arc::new(Shared {
            home,
            programs,
            env,
            login: OnceCell::new(),
            gate_slots: Arc::new(Semaphore::new(cores.max(2))),
            agents: AgentPool::default(),
            parking: Parking::default(),
            shutdown: CancellationToken::new(),
            jobs: TaskTracker::new(),
            store,
            inbox: OnceCell::new(),
            sandbox: tokio::sync::Mutex::default(),
        });
        let engine = Self { shared, projects: Arc::default(), registering: Arc::default() };
        for row in engine.shared.store.projects()? {
            engine.adopt(row).resume()?;
        }
        Ok(engine)
    }

    /// Checkpoints all work, and leaves it for the next start.
    pub async fn shut_down(&self) {
        self.shared.shutdown.cancel();
        self.shared.jobs.close();
        self.shared.jobs.wait().await;
    }

    pub fn running_jobs(&self) -> usize {
        self.shared.jobs.len()
    }

    pub fn home(&self) -> &Home {
        &self.shared.home
    }

    pub fn projects(&self) -> Vec<Arc<Project>> {
        let mut projects: Vec<_> = lock(&self.projects).values().cloned().collect();
        projects.sort_by_key(|project| project.root());
        projects
    }

    /// The project that holds an absolute path, registered on first use; or the one of a name.
    pub async fn project(&self, selector: &str, caller: &Caller) -> Result<Arc<Project>> {
        if !Path::new(selector).is_absolute() {
            return self.project_named(selector);
        }
        let root = maverick_vcs::find_root(Path::new(selector))?;
        if root.starts_with(self.home().path()) {
            return Err(Error::usage("This folder is one of Maverick's workspaces")
                .hint("Run the command in your own checkout"));
        }
        match key_in(&root).and_then(|key| lock(&self.projects).get(&key).cloned()) {
            Some(project) if project.root() == root => Ok(project),
            _ => self.register(&root, caller).await,
        }
    }

    fn project_named(&self, name: &str) -> Result<Arc<Project>> {
        let mut projects = self.projects();
        projects.retain(|project| name.is_empty() || project.name() == name);
        match projects.as_slice() {
            [project] => Ok(project.clone()),
            [] => Err(Error::not_found(format!("There is no project `{name}`"))
                .hint("See the projects with `maverick projects`")),
            _ => Err(Error::usage("More than one project fits")
                .cause(text::quoted(projects.iter().map(|p| p.root().display().to_string())))
                .hint("Choose one with `--project NAME`, or by its path")),
        }
    }

    async fn register(&self, root: &Path, caller: &Caller) -> Result<Arc<Project>> {
        let _one_at_a_time = self.registering.lock().await;
        let repo = Repo::open(root, caller.env.as_ref().unwrap_or(&self.shared.env)).await?;
        // A copy of a repository has the original's key, but is a project of its own.
        let is_copy = |key: &String| {
            let known = lock(&self.projects).get(key).map(|project| project.root());
            known.is_some_and(|known| known != root && key_in(&known).as_ref() == Some(key))
        };
        let key = match key_in(root).filter(|key| !is_copy(key)) {
            Some(key) => key,
            None => {
                let key = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
                fs_err::write(repo.git_dir().join(KEY_FILE), &key)?;
                key
            }
        };
        let name = text::slug(&root.file_name().unwrap_or_default().to_string_lossy());
        let prefix = name[..name.floor_char_boundary(12)].trim_end_matches('-');
        Ok(self.adopt(self.shared.store.register(&key, root, prefix)?))
    }

    fn adopt(&self, row: ProjectRow) -> Arc<Project> {
        let mut projects = lock(&self.projects);
        let project = projects.entry(row.key.clone()).or_insert_with(|| {
            Arc::new(Project::new(self.shared.clone(), row.key, self.shared.store.project(row.id)))
        });
        project.move_to(row.root);
        project.clone()
    }
}

fn key_in(root: &Path) -> Option<String> {
    let dot_git = root.join(".git");
    let git_dir = match fs_err::read_to_string(&dot_git) {
        Ok(pointer) => root.join(pointer.strip_prefix("gitdir:")?.trim()),
        Err(_) => dot_git,
    };
    let key = fs_err::read_to_string(git_dir.join(KEY_FILE)).ok()?;
    (key.len() == 12 && key.chars().all(|c| c.is_ascii_hexdigit())).then_some(key)
}

impl Shared {
    pub(crate) async fn inbox(&self) -> Result<&Inbox> {
        self.inbox.get_or_try_init(Inbox::start).await
    }

    pub(crate) async fn sandbox(
        &self,
        backend: SandboxBackend,
        env: &Environment,
    ) -> Result<Sandbox> {
        let mut found = self.sandbox.lock().await;
        match &*found {
            Some((known, sandbox)) if *known == backend => Ok(sandbox.clone()),
            _ => {
                let sandbox = Sandbox::detect(self.programs.warden.clone(), backend, env).await?;
                Ok(found.insert((backend, sandbox)).1.clone())
            }
        }
    }
}
