//! What to run, and the direct way to run the daemon's own tools.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use maverick_core::{Context, Environment, Error, Result};
use rustix::process::Signal;
use tokio_util::sync::CancellationToken;

use crate::capture;
use crate::spawned::Spawned;
use crate::warden::GRACE;

const OUTPUT_MIB: usize = 256;

/// A program with its arguments, folder and whole environment. It inherits nothing.
#[derive(Clone)]
#[must_use]
pub struct Command {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) cwd: PathBuf,
    pub(crate) env: BTreeMap<OsString, OsString>,
    pub(crate) stdin: Option<Vec<u8>>,
}

impl Command {
    /// `program` is looked up on the `PATH` of `env`, or from the folder when it holds a slash.
    pub fn new(program: impl AsRef<OsStr>, env: &Environment) -> Self {
        Self {
            program: program.as_ref().into(),
            args: Vec::new(),
            cwd: "/".into(),
            env: env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            stdin: None,
        }
    }

    pub fn from_words(words: &[String], env: &Environment) -> Result<Self> {
        let (program, args) =
            words.split_first().ok_or_else(|| Error::usage("The command is empty"))?;
        Ok(Self::new(program, env).args(args))
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// The folder to run in. The default is `/`.
    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.cwd = folder.as_ref().into();
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    /// The whole of standard input.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(input.into());
        self
    }

    /// Runs one of the daemon's own trusted tools, in its own process group and with no warden.
    ///
    /// Past `timeout`, or 256 MiB on a stream, the group is ended and the result is an error.
    /// Dropping the future leaves the tool to finish, because a killed git leaves its locks behind.
    pub async fn output(mut self, timeout: Duration) -> Result<Output> {
        let mut process = tokio::process::Command::new(self.locate()?);
        process
            .arg0(&self.program)
            .args(&self.args)
            .current_dir(&self.cwd)
            .env_clear()
            .envs(&self.env)
            .process_group(0)
            .stdin(if self.stdin.is_some() { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut tool = Spawned::start(process).context(|| self.cannot_start())?;
        if let Some((pipe, input)) = tool.child.stdin.take().zip(self.stdin.take()) {
            capture::feed(pipe, input);
        }
        let name = self.name();
        let task = tokio::spawn(async move {
            let outcome =
                tokio::time::timeout(timeout, collect(&mut tool, &name)).await.unwrap_or_else(
                    |_| Err(Error::failed(format!("`{name}` did not finish within {timeout:?}"))),
                );
            if outcome.is_err() {
                end_group(&mut tool).await;
            }
            outcome
        });
        task.await?
    }

    pub(crate) fn name(&self) -> String {
        self.program.to_string_lossy().into_owned()
    }

    pub(crate) fn cannot_start(&self) -> String {
        format!("Cannot start `{}`", self.name())
    }

    /// Checks that the command can be started, and gives the path of its program.
    pub(crate) fn locate(&mut self) -> Result<PathBuf> {
        let variables = self.env.iter().flat_map(|(name, value)| [name, value]);
        if self.args.iter().chain(variables).any(|word| word.as_bytes().contains(&0)) {
            let cause = "An argument or a variable holds a NUL byte";
            return Err(Error::usage(self.cannot_start()).cause(cause));
        }
        if !self.cwd.is_dir() {
            let cause = format!("There is no folder `{}` to run it in", self.cwd.display());
            return Err(Error::failed(self.cannot_start()).cause(cause));
        }
        self.cwd = std::path::absolute(&self.cwd)?;
        which::which_in(&self.program, self.env.get(OsStr::new("PATH")), &self.cwd).map_err(|_| {
            let hint = if self.program.as_bytes().contains(&b'/') {
                "Check that the file exists and is executable"
            } else {
                "Install it, or add its folder to `PATH`"
            };
            Error::not_found(format!("Cannot find the program `{}`", self.name())).hint(hint)
        })
    }
}

async fn collect(tool: &mut Spawned, name: &str) -> Result<Output> {
    let keep = |kept: &mut Vec<u8>, bytes: &[u8]| {
        if kept.len() + bytes.len() > OUTPUT_MIB << 20 {
            return Err(Error::failed(format!("`{name}` printed more than {OUTPUT_MIB} MiB")));
        }
        kept.extend_from_slice(bytes);
        Ok(())
    };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let ended = CancellationToken::new();
    let ((), (), status) = tokio::try_join!(
        capture::read(tool.child.stdout.take(), &ended, |bytes| keep(&mut stdout, bytes)),
        capture::read(tool.child.stderr.take(), &ended, |bytes| keep(&mut stderr, bytes)),
        async {
            let status = tool.child.wait().await;
            ended.cancel();
            Ok(status?)
        },
    )?;
    Ok(Output { status, stdout, stderr })
}

/// Asks first, so that git removes its locks.
async fn end_group(tool: &mut Spawned) {
    tool.signal_group(Signal::TERM);
    tool.signal_group(Signal::CONT);
    let _ = tokio::time::timeout(GRACE, tool.child.wait()).await;
    tool.signal_group(Signal::KILL);
    let _ = tokio::time::timeout(GRACE, tool.child.wait()).await;
}
