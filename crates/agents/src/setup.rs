//! Everything that a provider's process starts with: arguments, variables and its state folder.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cap_std::fs::Dir;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use maverick_core::{Context, Environment, Permission, Result};
use serde_json::Value;

use crate::builtin::{self, BuiltIn, Habits};
use crate::login::SharedLogin;
use crate::{Probe, Secrets, Setting, folder};

/// What a run asks of its provider.
pub(crate) struct Wish {
    pub(crate) level: Permission,
    pub(crate) model: Option<Setting>,
    pub(crate) effort: Option<Setting>,
    /// The names of the inbox's tools.
    pub(crate) tools: Vec<&'static str>,
    pub(crate) timeout: Duration,
}

/// The model and effort in force.
#[derive(Clone, Default)]
pub(crate) struct Choice {
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
}

pub(crate) struct Setup {
    pub(crate) level: Permission,
    /// What is still to be set in the session.
    pub(crate) model: Option<Setting>,
    pub(crate) effort: Option<Setting>,
    /// What the arguments already set.
    pub(crate) given: Choice,
    pub(crate) tools: Vec<&'static str>,
    pub(crate) timeout: Duration,
    pub(crate) workspace: PathBuf,
    /// Where the process and its session start.
    pub(crate) cwd: PathBuf,
    /// The user's variables with the provider's own on top.
    pub(crate) user_env: Environment,
    pub(crate) env: Environment,
    pub(crate) args: Vec<String>,
    /// The `_meta` of `session/new` and `session/load`.
    pub(crate) session_meta: Value,
    /// Goes in front of the prompt.
    pub(crate) note: String,
    pub(crate) secrets: Secrets,
    pub(crate) login: Option<SharedLogin>,
    pub(crate) built_in: Option<&'static BuiltIn>,
    pub(crate) habits: Habits,
    state: Dir,
    pub(crate) state_dir: PathBuf,
}

impl Setup {
    pub(crate) fn new(site: &Probe, wish: Wish, secrets: Secrets) -> Result<Self> {
        let built_in = builtin::find(&site.provider);
        let (state, state_dir) = open_state(&site.state_dir, built_in)
            .context(|| format!("Cannot prepare `{}`", site.state_dir.display()))?;
        let mut setup = Self {
            level: wish.level,
            model: wish.model,
            effort: wish.effort,
            given: Choice::default(),
            tools: wish.tools,
            // Agents' timers overflow at 25 days.
            timeout: wish.timeout.min(Duration::from_hours(24)),
            workspace: site.workspace.clone(),
            cwd: site.workspace.clone(),
            user_env: site.user_env.clone(),
            env: site.env.clone(),
            args: site.provider.command.iter().skip(1).cloned().collect(),
            session_meta: Value::Null,
            note: String::new(),
            secrets,
            login: None,
            built_in,
            habits: builtin::habits(&site.provider),
            state,
            state_dir,
        };
        if let Some(built_in) = built_in {
            setup.env.retain(|name, _| !matches_any(name, built_in.own_variables));
            setup.pass(built_in.login_variables);
        }
        setup.set("MAVERICK_STATE_DIR", setup.state_path(""));
        setup.set("MAVERICK_PERMISSION", setup.level);
        for (name, value) in &site.provider.env {
            setup.set_configured(name, value, &site.user_env);
        }
        let is_there = |path: &&str| site.workspace.join(path).symlink_metadata().is_ok();
        if setup.habits.runs_code_from.iter().any(is_there) {
            setup.start_apart()?;
        }
        built_in.map(|built_in| (built_in.configure)(&mut setup)).transpose()?;
        setup.secrets.add_credentials(&setup.env);
        Ok(setup)
    }

    /// The time, in the zone that the agent prints its times in.
    pub(crate) fn now(&self) -> ZonedDateTime {
        let zone = self.env.get("TZ").and_then(|name| TimeZone::get(name).ok());
        Timestamp::now().to_zoned_datetime(zone.unwrap_or_else(TimeZone::system))
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Display) {
        self.env.set(name, value.to_string());
    }

    /// Sets a variable unless the user has.
    pub(crate) fn suggest(&mut self, name: &str, value: &str) {
        if self.env.get(name).is_none() {
            self.set(name, value);
        }
    }

    /// Passes on those of the user's variables that match.
    pub(crate) fn pass(&mut self, patterns: &[&str]) {
        let matching = self.user_env.iter().filter(|(name, _)| matches_any(name, patterns));
        matching.for_each(|(name, value)| self.env.set(name, value));
    }

    /// Passes on variables that hold keys, whatever their names suggest.
    pub(crate) fn pass_secrets(&mut self, names: &[&str]) {
        self.pass(names);
        let values = names.iter().filter_map(|name| self.user_env.get(name));
        values.for_each(|value| self.secrets.add(value));
    }

    pub(crate) fn add_args(&mut self, args: impl IntoIterator<Item = impl Into<String>>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    pub(crate) fn state_path(&self, below: &str) -> String {
        self.state_dir.join(below).components().as_path().display().to_string()
    }

    pub(crate) fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        folder::write(&self.state, Path::new(path), content)
            .context(|| format!("Cannot write `{}`", self.state_path(path)))
    }

    pub(crate) fn write_json(&mut self, path: &str, settings: &Value) -> Result<()> {
        self.secrets.add_tokens(settings);
        self.write(path, settings.to_string().as_bytes())
    }

    /// Lends the user's credential file to the run, and tells whether there is one.
    pub(crate) fn share(&mut self, own: Option<PathBuf>, copy: &str) -> Result<bool> {
        let lend = |own: PathBuf| SharedLogin::lend(&own, &self.state, Path::new(copy));
        self.login = own.map(lend).transpose()?.flatten();
        self.login.iter().for_each(|login| login.add_tokens_to(&mut self.secrets));
        Ok(self.login.is_some())
    }

    /// Starts the agent in an empty repository, where it finds no settings and looks no higher.
    fn start_apart(&mut self) -> Result<()> {
        self.write("empty/.git/HEAD", b"ref: refs/heads/main\n")?;
        self.state.create_dir("empty/.git/objects")?;
        self.state.create_dir("empty/.git/refs")?;
        self.cwd = self.state_dir.join("empty");
        self.note = format!(
            "The repository is at `{}`, and not in the folder that you start in. Name its files by \
             absolute paths, and run any command there.",
            self.workspace.display(),
        );
        Ok(())
    }

    /// A whole value of the form `$NAME` or `${NAME}` is read from the user's variables.
    fn set_configured(&mut self, name: &str, value: &str, user_env: &Environment) {
        let source = value.strip_prefix('$').map(|source| {
            source.strip_prefix('{').and_then(|source| source.strip_suffix('}')).unwrap_or(source)
        });
        let is_name = |source: &&str| source.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let value = match source.filter(is_name) {
            None | Some("") => value.to_owned(),
            Some("MAVERICK_STATE_DIR") => self.state_path(""),
            Some(source) => {
                let Some(value) = user_env.get(source) else { return };
                if self.env.get(source).is_none() {
                    self.secrets.add(value);
                }
                value.to_owned()
            }
        };
        self.env.set(name, &value);
        self.user_env.set(name, value);
    }
}

impl Drop for Setup {
    /// No copy of a login outlasts the run.
    fn drop(&mut self) {
        if let Some(Err(error)) = self.built_in.map(|it| folder::prune(&self.state, it.history)) {
            tracing::warn!(%error, "A provider's state was not cleared");
        }
    }
}

pub(crate) fn matches_any(name: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == *pattern,
    })
}

/// Each provider has a folder of its own, since a later round may go to another. The agent cannot
/// write above it, and so cannot swap it for a link.
fn open_state(root: &Path, built_in: Option<&BuiltIn>) -> std::io::Result<(Dir, PathBuf)> {
    use std::os::unix::fs::DirBuilderExt;
    let path = root.join(built_in.map_or("custom", |built_in| built_in.name));
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
    let state = folder::open(&path)?;
    built_in.map(|built_in| folder::prune(&state, built_in.history)).transpose()?;
    Ok((state, path))
}
