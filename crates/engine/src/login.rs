//! The user's variables for work that no client sent any with. A daemon that starts at login has
//! few of its own, so their login shell is asked. The answer is only ever held in memory.

use std::sync::Arc;
use std::time::Duration;

use maverick_core::Environment;
use maverick_sandbox::{Command, Limits, Policy, Sandbox};
use tokio::sync::watch;

use crate::registry::Shared;

/// A profile that takes longer is waiting for something.
const LIMITS: Limits = Limits { time: Duration::from_secs(15), output: 4 << 20 };
/// Sets the variables apart from whatever a profile prints.
const MARK: &str = "--maverick-variables--";

impl Shared {
    /// Asks the shell at the first call.
    pub(crate) async fn login_env(&self) -> &Environment {
        self.login
            .get_or_init(async || self.ask_shell().await.unwrap_or_else(|| self.env.clone()))
            .await
    }

    /// Gives a job the shell's variables, unless it has some or a client brings some meanwhile.
    pub(crate) async fn log_in(&self, job: watch::Sender<Arc<Environment>>) {
        if job.borrow().is_empty() {
            let login = Arc::new(self.login_env().await.clone());
            job.send_modify(|env| {
                if env.is_empty() {
                    *env = login;
                }
            });
        }
    }

    async fn ask_shell(&self) -> Option<Environment> {
        let shell = self.env.get("SHELL")?;
        let script = format!("echo {MARK}; /usr/bin/env -0; echo {MARK}");
        let (sandbox, policy) =
            (Sandbox::unconfined(self.programs.warden.clone()), Policy::default());
        // Version managers set themselves up in the files of an interactive shell, but those may
        // also hang, or start a terminal multiplexer.
        for flags in [&["-l", "-i", "-c"][..], &["-l", "-c"]] {
            let command = Command::new(shell, &self.env).args(flags).arg(&script);
            let command = command.cwd(self.env.home().unwrap_or("/".as_ref()));
            if let Ok(finished) = sandbox.run(command, &policy, LIMITS, &self.shutdown).await
                && let Some(env) = read(&finished.stdout, &self.env)
            {
                return Some(env);
            }
        }
        tracing::warn!(shell, "the login shell gave no variables, so the daemon's own are used");
        None
    }
}

/// The daemon's `own` variables, under those that the shell printed.
fn read(output: &str, own: &Environment) -> Option<Environment> {
    let (_, rest) = output.split_once(&format!("{MARK}\n"))?;
    let (variables, _) = rest.split_once(&format!("\0{MARK}\n"))?;
    let mut env = own.clone();
    for (name, value) in variables.split('\0').filter_map(|variable| variable.split_once('=')) {
        match (name, own.get("PATH")) {
            ("_" | "SHLVL" | "PWD" | "OLDPWD", _) => {}
            // A system's profile may start `PATH` afresh, and lose what the daemon was given.
            ("PATH", Some(given)) => {
                let added =
                    value.split(':').filter(|folder| given.split(':').all(|f| f != *folder));
                env.set(name, added.chain([given]).collect::<Vec<_>>().join(":"));
            }
            _ => env.set(name, value),
        }
    }
    Some(env)
}
