//! The user's hooks. They run unconfined in the checkout, so they need consent.

use std::time::Duration;

use maverick_core::config::{Hook, HookEvent};
use maverick_core::{Error, Result, text};
use maverick_sandbox::{Command, Ending, Finished, Limits, Policy, Sandbox};
use serde_json::Value;

use crate::job::Job;
use crate::settings::Settings;

const DEFAULT_SECONDS: u32 = 30;
const MAX_OUTPUT: usize = 64 << 10;

impl Job {
    /// Runs the blocking hooks. Gives what they add to the prompt; anything but a clean exit denies.
    pub(crate) async fn hooks_allow(
        &self,
        settings: &Settings,
        run: &Value,
    ) -> Result<Vec<String>> {
        let mut additions = Vec::new();
        for hook in hooks(settings, HookEvent::BeforeAgentRun) {
            match self.run_hook(settings, hook, run).await {
                Ok(output) => additions.extend(addition(&output)),
                Err(_) if self.cancel.is_cancelled() => return Err(Error::interrupted()),
                Err(reason) => {
                    let of = self
                        .subject
                        .bead
                        .as_ref()
                        .map(|id| format!(" of `{id}`"))
                        .unwrap_or_default();
                    return Err(Error::refused(format!("Hook `{}` denied the run{of}", hook.run))
                        .cause(reason)
                        .hint("Meet the hook's condition, or change `hooks` in `.maverick/config.json`"));
                }
            }
        }
        Ok(additions)
    }

    /// Runs the hooks that only observe. Their failures are warnings.
    pub(crate) async fn tell_hooks(
        &self,
        settings: &Settings,
        event: HookEvent,
        facts: &Value,
    ) -> Result<()> {
        for hook in hooks(settings, event) {
            if let Err(reason) = self.run_hook(settings, hook, facts).await
                && !self.cancel.is_cancelled()
            {
                self.notice(format!("warning: hook `{}` failed: {reason}", hook.run))?;
            }
        }
        Ok(())
    }

    /// Gives the hook's output, or why it failed.
    async fn run_hook(
        &self,
        settings: &Settings,
        hook: &Hook,
        facts: &Value,
    ) -> Result<String, String> {
        let mut input = facts.clone();
        input["event"] = hook.event.to_string().into();
        let seconds = hook.timeout_seconds.map_or(DEFAULT_SECONDS, Into::into);
        let run = async {
            let shared = &self.project.shared;
            let temp = tempfile::tempdir_in(shared.home.temp())?;
            let command = Command::from_words(hook.run.words(), &self.env())?;
            let command = command.cwd(self.repo.root()).stdin(format!("{input}\n"));
            let policy = Policy { temp: temp.path().to_owned(), ..Policy::default() };
            let limits = Limits { time: Duration::from_secs(seconds.into()), output: MAX_OUTPUT };
            let sandbox = Sandbox::unconfined(shared.programs.warden.clone());
            sandbox.run(command, &policy, limits, &self.cancel).await
        };
        let Finished { ending, stdout, stderr, .. } =
            run.await.map_err(|error: Error| error.to_string())?;
        let words = self.secrets(settings).mask(&text::excerpt(stderr.trim(), 2_000));
        match ending {
            Ending::Exited(0) => Ok(stdout),
            Ending::Exited(2) if !words.is_empty() => Err(words),
            Ending::Exited(code) => {
                Err(format!("It exited with status {code}. {words}").trim().to_owned())
            }
            Ending::Signalled(signal) => Err(format!("It was ended by signal {signal}")),
            Ending::TimedOut | Ending::Cancelled => {
                Err(format!("It did not answer within {seconds} s"))
            }
        }
    }
}

fn hooks(settings: &Settings, event: HookEvent) -> impl Iterator<Item = &Hook> {
    settings.config.hooks.iter().filter(move |hook| hook.event == event)
}

fn addition(output: &str) -> Option<String> {
    let output: Value = serde_json::from_str(output).ok()?;
    output["appendPrompt"].as_str().map(str::to_owned)
}
