//! The one table of built-in providers. Each file holds what one of them needs to keep to a level.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;
mod untried;

use std::path::{Path, PathBuf};
use std::time::Duration;

use maverick_core::{Environment, Permission, Protocol, Provider, Recommendation, Result, Stage};

use crate::setup::Setup;

pub(crate) static BUILT_IN: [BuiltIn; 8] = [
    claude::CLAUDE,
    codex::CODEX,
    gemini::GEMINI,
    copilot::COPILOT,
    opencode::OPENCODE,
    untried::CURSOR,
    untried::KIRO,
    untried::ANTIGRAVITY,
];

pub(crate) const EVERY_LEVEL: &[Permission] =
    &[Permission::ReadOnly, Permission::Edit, Permission::Full];

pub(crate) struct BuiltIn {
    pub(crate) name: &'static str,
    command: &'static [&'static str],
    levels: &'static [Permission],
    family: Option<&'static str>,
    install: &'static str,
    /// The program that people install, where `command` is an adapter for it.
    pub(crate) adapts: Option<&'static str>,
    /// The model and effort for documents, tasks, building and fixing.
    recommended: Option<[(&'static str, Option<&'static str>); 4]>,
    /// Its own files in the user's home.
    places: &'static [Place],
    /// Variables that would change its settings. They are dropped; `*` ends a prefix.
    pub(crate) own_variables: &'static [&'static str],
    /// Variables that say how it logs in. They are passed on.
    pub(crate) login_variables: &'static [&'static str],
    /// What it needs of the state folder to load a session. Nothing else outlives a run.
    pub(crate) history: &'static [&'static str],
    /// Points it at the state folder, logs it in, and takes away what the level does not grant.
    pub(crate) configure: fn(&mut Setup) -> Result<()>,
    pub(crate) habits: Habits,
}

/// Where agents differ within the protocol.
#[derive(Clone, Copy)]
pub(crate) struct Habits {
    /// The session mode for a level.
    pub(crate) mode: fn(Permission) -> Option<&'static str>,
    /// Whether it takes a model that it does not list.
    pub(crate) takes_unlisted: fn(&str) -> bool,
    /// It reads files only with its shell.
    pub(crate) reads_by_shell: bool,
    /// It may fail to create a file in a folder that does not exist.
    pub(crate) needs_folders: bool,
    /// Settings in the folder it starts in that run code, and that no switch turns off. Where the
    /// workspace has one, it starts elsewhere. Below `full` it may not edit them.
    pub(crate) runs_code_from: &'static [&'static str],
    /// It ends when its input does, and saves the session only then.
    pub(crate) saves_on_exit: bool,
    /// A turn that is cancelled or fails leaves its history, prompt included.
    pub(crate) forgets_broken_turns: bool,
    /// A little less than the time after which it gives up on an MCP call.
    pub(crate) patience: Duration,
    pub(crate) tokens: Tokens,
}

/// What the token counts in the answer to a prompt cover.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tokens {
    Turn,
    Process,
    /// Only the last call to the model, so the run's own are unknown.
    LastCall,
}

impl Habits {
    /// Those of an agent that keeps to the specification.
    pub(crate) const USUAL: Self = Self {
        mode: |_| None,
        takes_unlisted: |_| false,
        reads_by_shell: false,
        needs_folders: false,
        runs_code_from: &[],
        saves_on_exit: false,
        forgets_broken_turns: false,
        patience: Duration::MAX,
        tokens: Tokens::Turn,
    };
}

/// A path below a folder that a variable can move.
#[derive(Clone, Copy)]
struct Place {
    variable: &'static str,
    /// The folder when the variable is not set, relative to the user's home.
    folder: &'static str,
    below: &'static str,
}

pub(crate) fn find(provider: &Provider) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|built_in| built_in.name == provider.name)
}

pub(crate) fn habits(provider: &Provider) -> Habits {
    find(provider).map_or(Habits::USUAL, |built_in| built_in.habits)
}

impl BuiltIn {
    pub(crate) fn provider(&self) -> Provider {
        const STAGES: [&[Stage]; 4] = [
            &[Stage::Prd, Stage::Spec, Stage::Techspec],
            &[Stage::Tasks, Stage::Review, Stage::Judge],
            &[Stage::Build],
            &[Stage::Fix],
        ];
        let rows = self.recommended.into_iter().flatten().zip(STAGES);
        let recommended = rows.flat_map(|((model, effort), stages)| {
            let choice = Recommendation { model: model.into(), effort: effort.map(Into::into) };
            stages.iter().map(move |&stage| (stage, choice.clone()))
        });
        Provider {
            name: self.name.to_owned(),
            command: self.command.iter().map(|&word| word.to_owned()).collect(),
            env: [].into(),
            protocol: Protocol::Acp,
            levels: self.levels.to_vec(),
            family: self.family.map(Into::into),
            recommended: recommended.collect(),
            install: Some(self.install.to_owned()),
        }
    }

    pub(crate) fn paths(&self, env: &Environment) -> impl Iterator<Item = PathBuf> {
        self.places.iter().flat_map(|place| [place.usual(env), place.path(env)]).flatten()
    }
}

impl Place {
    const fn home(below: &'static str) -> Self {
        Self { variable: "HOME", folder: "", below }
    }

    fn path(self, env: &Environment) -> Option<PathBuf> {
        let moved = env.get(self.variable).map(Path::new).filter(|path| path.is_absolute());
        moved.map(|folder| self.under(folder)).or_else(|| self.usual(env))
    }

    fn usual(self, env: &Environment) -> Option<PathBuf> {
        Some(self.under(&env.home()?.join(self.folder)))
    }

    fn under(self, folder: &Path) -> PathBuf {
        folder.join(self.below).components().collect()
    }

    /// The user's own file of this name, here.
    fn file(self, setup: &Setup, name: &str) -> Option<PathBuf> {
        Some(self.path(&setup.user_env)?.join(name))
    }
}
