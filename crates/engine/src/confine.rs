//! The one policy for agents and for the commands that run their code.

use std::path::{Path, PathBuf};

use maverick_core::{Environment, Result, text};
use maverick_sandbox::{Network, Policy, Sandbox, denial_hint, is_credential};
use tempfile::TempDir;

use crate::job::Job;
use crate::settings::Settings;

/// Everything that one confined process starts with.
pub(crate) struct Confinement {
    pub(crate) sandbox: Sandbox,
    pub(crate) policy: Policy,
    /// The user's variables, less credentials, with caches of our own.
    pub(crate) env: Environment,
    /// The names of the user's variables that look like credentials, and are left out.
    withheld: Vec<String>,
    temp: TempDir,
}

/// What a process is, as far as the policy cares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occupant {
    Reader,
    Editor,
    /// An agent with a shell, or a command that installs dependencies.
    Builder,
    Gate,
}

/// Variables, and the folder that each gets among the project's caches.
const CACHES: &[(&str, &str)] = &[
    ("CARGO_HOME", "cargo"),
    ("XDG_CACHE_HOME", "xdg"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("npm_config_cache", "npm"),
    ("npm_config_store_dir", "pnpm"),
    ("pnpm_config_store_dir", "pnpm"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("YARN_GLOBAL_FOLDER", "yarn-global"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("COREPACK_HOME", "corepack"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go-mod"),
    ("GOCACHE", "go-build"),
];

/// These point into the user's checkout, or at a server that would build outside the sandbox.
const DROPPED: &[&str] = &[
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "RUSTC_WRAPPER",
    "UV_PROJECT_ENVIRONMENT",
    "VIRTUAL_ENV",
    "PWD",
    "OLDPWD",
];

impl Job {
    pub(crate) async fn confine(
        &self,
        settings: &Settings,
        workspace: &Path,
        occupant: Occupant,
    ) -> Result<Confinement> {
        let (shared, grants) = (&self.project.shared, &settings.config.sandbox);
        let sandbox = shared.sandbox(settings.backend(), &self.env()).await?;
        let temp = tempfile::Builder::new().prefix("").tempdir_in(shared.home.temp())?;
        let granted =
            |paths: &[String]| paths.iter().map(|path| self.expand(path)).collect::<Vec<_>>();

        let mut policy = Policy { temp: temp.path().to_owned(), ..Policy::default() };
        policy.hidden = maverick_sandbox::credential_paths(&self.env());
        policy.hidden.extend(maverick_agents::login_paths(&self.env()));
        policy.hidden.push(shared.home.path().to_owned());
        policy.hidden.extend(self.git_settings_with_a_login());
        // An env file reaches a workspace only by a grant. Tracked ones are there already.
        let env_files =
            self.project.checkout()?.list(".").into_iter().filter(|name| name.starts_with(".env"));
        policy.hidden.extend(
            env_files.map(|name| self.repo.root().join(name)).filter(|path| path.is_file()),
        );
        let opened = [granted(&grants.read), granted(&grants.write)].concat();
        policy.hidden.retain(|path| path == shared.home.path() || !opened.contains(path));
        policy.readable = vec![self.repo.common_dir().to_owned(), workspace.join(".git")];
        policy.readable.extend(granted(&grants.read));
        if occupant == Occupant::Reader {
            policy.readable.push(workspace.to_owned());
        } else {
            policy.writable.push(workspace.to_owned());
        }
        if occupant != Occupant::Gate || grants.network {
            policy.network = Network::Host;
        }

        let mut env = Environment::clone(&self.env());
        env.retain(|name, value| {
            let ours = name.starts_with("MAVERICK_")
                || name.starts_with("GIT_")
                || DROPPED.contains(&name);
            grants.env.iter().any(|granted| granted == name)
                || !(ours || is_secret(name, value, occupant))
        });
        if matches!(occupant, Occupant::Builder | Occupant::Gate) {
            policy.writable.extend(granted(&grants.write));
            policy.writable.push(self.use_own_caches(&mut env)?);
        }
        // Python takes a file for unchanged if its size and its second are the same.
        env.set("PYTHONDONTWRITEBYTECODE", "1");
        env.set("POETRY_VIRTUALENVS_IN_PROJECT", "true");
        env.set("XDG_RUNTIME_DIR", temp.path().to_string_lossy());
        env.set("GIT_OPTIONAL_LOCKS", "0");
        env.set("NO_COLOR", "1");
        let own = self.env();
        let withheld = own
            .iter()
            .filter(|(name, value)| env.get(name).is_none() && is_secret(name, value, occupant));
        let withheld = withheld.map(|(name, _)| name.to_owned()).collect();
        Ok(Confinement { sandbox, policy, env, withheld, temp })
    }

    fn use_own_caches(&self, env: &mut Environment) -> Result<PathBuf> {
        let home = &self.project.shared.home;
        let caches = home.caches(&self.project.key);
        if !caches.exists() {
            fs_err::create_dir_all(caches.join("cargo"))?;
            // Cargo finds the user's mirrors and linker by itself only from folders below them.
            let own = env.get("CARGO_HOME").map_or_else(|| self.expand("~/.cargo"), PathBuf::from);
            let found =
                own.ends_with(".cargo") && own.parent().is_some_and(|p| home.path().starts_with(p));
            if !found && own.join("config.toml").is_file() {
                std::os::unix::fs::symlink(
                    own.join("config.toml"),
                    caches.join("cargo/config.toml"),
                )
                .ok();
            }
        }
        for (variable, folder) in CACHES {
            env.set(*variable, caches.join(folder).to_string_lossy());
        }
        // Go makes its cache read-only otherwise, and nobody could clean it up.
        env.set(
            "GOFLAGS",
            format!("{} -modcacherw", env.get("GOFLAGS").unwrap_or_default()).trim(),
        );
        Ok(caches)
    }

    /// The repository's git settings, if a remote's address or a header there holds a login.
    fn git_settings_with_a_login(&self) -> Option<PathBuf> {
        let path = self.repo.common_dir().join("config");
        let settings = String::from_utf8_lossy(&fs_err::read(&path).ok()?).to_lowercase();
        let mut addresses = settings.split("https://").skip(1);
        let has_login = settings.contains("extraheader")
            || addresses
                .any(|rest| rest.split(['/', '\n']).next().is_some_and(|host| host.contains('@')));
        has_login.then_some(path)
    }

    fn expand(&self, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), self.env().home()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => self.repo.root().join(path),
        }
    }
}

/// An address with a login counts too, unless it is how the process reaches the network at all.
fn is_secret(name: &str, value: &str, occupant: Occupant) -> bool {
    let is = |words: &[&str]| words.iter().any(|word| name.to_uppercase().contains(word));
    let needed = match occupant {
        Occupant::Gate => false,
        Occupant::Reader | Occupant::Editor => is(&["PROXY"]),
        Occupant::Builder => is(&["PROXY", "INDEX", "REGISTRY"]),
    };
    is_credential(name) || !needed && Environment::login_in(value).is_some()
}

impl Confinement {
    /// A private folder that goes away with the confinement.
    pub(crate) fn scratch(&self) -> &Path {
        self.temp.path()
    }

    /// The settings that would grant what a failed command's output complains of.
    pub(crate) fn hints(&self, output: &str) -> Vec<String> {
        let confined = [denial_hint(output), self.hidden_hint(output), self.server_hint(output)];
        let confined = confined.into_iter().filter(|_| self.sandbox.is_confined());
        confined.chain([self.variable_hint(output)]).flatten().collect()
    }

    /// A hidden path may look missing, which reads like no denial.
    fn hidden_hint(&self, output: &str) -> Option<String> {
        let Policy { hidden, readable, writable, .. } = &self.policy;
        // Any stack trace names the workspace, which lies in a hidden folder.
        let is_shut = |path: &&PathBuf| {
            !readable.iter().chain(writable).any(|open| open.starts_with(path)) && path.exists()
        };
        let paths = hidden.iter().filter(is_shut).map(|path| path.components().as_path());
        let named = paths.map(Path::to_string_lossy).find(|path| output.contains(&**path))?;
        Some(format!("The sandbox hides `{named}`: add it to `sandbox.read` in `maverick.yaml`"))
    }

    fn server_hint(&self, output: &str) -> Option<String> {
        let lower = output.to_lowercase();
        let signs = [
            "connection refused",
            "econnrefused",
            "couldn't connect to server",
            "could not connect to server",
        ];
        let is_refused = signs.iter().any(|sign| lower.contains(sign));
        (is_refused && self.policy.network == Network::Loopback).then(|| {
            "If the server runs outside the gate, set `sandbox.network: true` in `maverick.yaml`".into()
        })
    }

    fn variable_hint(&self, output: &str) -> Option<String> {
        let words = || output.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let named = self.withheld.iter().filter(|name| words().any(|word| word == *name));
        let names = text::quoted(named);
        (!names.is_empty()).then(|| {
            format!("Credentials are withheld: add {names} to `sandbox.env` in `maverick.yaml`")
        })
    }
}
