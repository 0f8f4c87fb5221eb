//! A command that a test started, and what it printed.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Instant;

use rustix::process::{Pid, Signal};
use serde_json::Value;

use crate::sync::PATIENCE;

pub struct Running {
    child: Child,
    lines: Receiver<(Stream, String)>,
    ran: Ran,
}

#[derive(Clone, Copy)]
enum Stream {
    Out,
    Err,
}

#[derive(Clone, Debug, Default)]
pub struct Ran {
    pub line: String,
    /// Absent if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Sends `INT`, `TERM`, `HUP`, `STOP` or `KILL` to a process that the test started.
pub fn signal(pid: u32, name: &str) {
    let signal = match name {
        "INT" => Signal::INT,
        "TERM" => Signal::TERM,
        "HUP" => Signal::HUP,
        "STOP" => Signal::STOP,
        "KILL" => Signal::KILL,
        _ => panic!("no signal {name}"),
    };
    rustix::process::kill_process(Pid::from_raw(pid.try_into().unwrap()).unwrap(), signal).unwrap();
}

/// The id and the command line of every live process.
pub(crate) fn processes() -> Vec<(u32, String)> {
    let Ok(entries) = std::fs::read_dir("/proc") else {
        let listed =
            Command::new("ps").args(["-A", "-ww", "-o", "pid=,args="]).output().unwrap().stdout;
        let parse = |line: &str| {
            line.trim()
                .split_once(' ')
                .and_then(|(pid, line)| Some((pid.parse().ok()?, line.to_owned())))
        };
        return String::from_utf8_lossy(&listed).lines().filter_map(parse).collect();
    };
    let read = |entry: std::fs::DirEntry| {
        let line =
            std::fs::read(entry.path().join("cmdline")).ok().filter(|line| !line.is_empty())?;
        Some((
            entry.file_name().to_str()?.parse().ok()?,
            String::from_utf8_lossy(&line).replace('\0', " "),
        ))
    };
    entries.flatten().filter_map(read).collect()
}

pub fn is_alive(pid: u32) -> bool {
    processes().iter().any(|(alive, _)| *alive == pid)
}

impl Running {
    pub fn start(command: &mut Command, line: &str) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, lines) = channel();
        forward(child.stdout.take().unwrap(), Stream::Out, sender.clone());
        forward(child.stderr.take().unwrap(), Stream::Err, sender);
        Self { child, lines, ran: Ran { line: line.to_owned(), ..Ran::default() } }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    #[must_use]
    pub fn with_input(mut self, input: &str) -> Self {
        self.child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
        self
    }

    /// Waits for the next line that holds `text`, on either stream, and gives it.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.next_line(deadline) {
                Some(line) if line.contains(text) => return line,
                Some(_) => {}
                None => panic!("never printed {text:?}\n{}", self.ran),
            }
        }
    }

    /// The next line, on either stream; none once the command has ended.
    #[track_caller]
    pub fn line(&mut self) -> Option<String> {
        self.next_line(Instant::now() + PATIENCE)
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        self.child.stdin = None;
        while self.line().is_some() {}
        self.ran.code = self.child.wait().unwrap().code();
        std::mem::take(&mut self.ran)
    }

    #[track_caller]
    fn next_line(&mut self, deadline: Instant) -> Option<String> {
        match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok((stream, line)) => {
                match stream {
                    Stream::Out => self.ran.stdout.push_str(&line),
                    Stream::Err => self.ran.stderr.push_str(&line),
                }
                Some(line)
            }
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("it hangs\n{}", self.ran),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn forward(pipe: impl Read + Send + 'static, stream: Stream, lines: Sender<(Stream, String)>) {
    std::thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            lines.send((stream, String::from_utf8_lossy(&line).into_owned())).ok();
            line.clear();
        }
    });
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "wanted exit code {code}\n{self}");
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "wanted {text:?}\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "did not want {text:?}\n{self}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "$ {}\n{}--- stderr\n{}--- exit {:?}",
            self.line, self.stdout, self.stderr, self.code
        )
    }
}
