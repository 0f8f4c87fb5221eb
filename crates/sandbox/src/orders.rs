//! What the daemon and a warden say to each other.
//!
//! One socket is the warden's standard input and standard error. The daemon sends the command's
//! three streams, then the [`Orders`], and later perhaps one byte that asks for a stop. The end of
//! the socket means "kill everything". The warden's last line is its [`Report`].
//!
//! So the command's variables appear in no argument list, and never act on the warden.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use maverick_core::{Error, Result};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use crate::Ending;
use crate::rules::Access;

/// The command to start.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Orders {
    pub(crate) program: PathBuf,
    /// Starts with the name that the program sees as its own.
    pub(crate) argv: Vec<OsString>,
    pub(crate) cwd: PathBuf,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) restraint: Option<Restraint>,
}

/// The part of the confinement that the warden applies itself, on Linux.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Restraint {
    /// The version of Landlock to use, or 0.
    pub(crate) abi: i32,
    /// `None` leaves the file system to bubblewrap.
    pub(crate) paths: Option<BTreeMap<PathBuf, Access>>,
    pub(crate) own_network: bool,
}

impl Orders {
    /// Each field is a letter, a value and a NUL byte. An empty field ends the orders.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut field = |tag: u8, value: &OsStr| {
            bytes.push(tag);
            bytes.extend_from_slice(value.as_bytes());
            bytes.push(0);
        };
        field(b'p', self.program.as_os_str());
        field(b'c', self.cwd.as_os_str());
        self.argv.iter().for_each(|arg| field(b'a', arg));
        for (name, value) in &self.env {
            field(b'n', name);
            field(b'v', value);
        }
        if let Some(restraint) = &self.restraint {
            field(b'L', restraint.abi.to_string().as_ref());
            if restraint.own_network {
                field(b'N', "".as_ref());
            }
            if let Some(paths) = &restraint.paths {
                field(b'F', "".as_ref());
                for (path, access) in paths {
                    let tag = match access {
                        Access::Hidden => b'H',
                        Access::Read => b'R',
                        Access::Write => b'W',
                    };
                    field(tag, path.as_os_str());
                }
            }
        }
        bytes.push(0);
        bytes
    }

    pub(crate) fn decode(reader: &mut impl BufRead) -> Result<Self> {
        let mut orders = Self::default();
        let mut name = OsString::new();
        loop {
            let mut field = Vec::new();
            reader.read_until(0, &mut field)?;
            let (tag, value) = match field.as_slice() {
                [0] => return Ok(orders),
                [tag, value @ .., 0] => (*tag, OsStr::from_bytes(value)),
                _ => return Err(Error::failed("The warden's orders are cut short")),
            };
            match (tag, &mut orders.restraint) {
                (b'p', _) => orders.program = value.into(),
                (b'c', _) => orders.cwd = value.into(),
                (b'a', _) => orders.argv.push(value.into()),
                (b'n', _) => name = value.into(),
                (b'v', _) => orders.env.push((std::mem::take(&mut name), value.into())),
                (b'L', restraint) => {
                    let abi = value.to_string_lossy().parse()?;
                    *restraint = Some(Restraint { abi, ..Restraint::default() });
                }
                (b'N', Some(restraint)) => restraint.own_network = true,
                (b'F', Some(restraint)) => restraint.paths = Some(BTreeMap::new()),
                (b'H' | b'R' | b'W', Some(Restraint { paths: Some(paths), .. })) => {
                    let access = match tag {
                        b'R' => Access::Read,
                        b'W' => Access::Write,
                        _ => Access::Hidden,
                    };
                    paths.insert(value.into(), access);
                }
                _ => return Err(Error::failed("The warden and the daemon differ in version")),
            }
        }
    }
}

/// How a command ended, or why it never started.
#[derive(Debug, PartialEq)]
pub(crate) enum Report {
    Ended(Ending),
    Failed(String),
}

impl Report {
    pub(crate) fn encode(&self) -> String {
        match self {
            Self::Ended(Ending::Exited(code)) => format!("\nwarden exited {code}\n"),
            Self::Ended(Ending::Signalled(signal)) => format!("\nwarden signalled {signal}\n"),
            Self::Ended(Ending::TimedOut | Ending::Cancelled) => "\nwarden cancelled 0\n".into(),
            Self::Failed(cause) => format!("\nwarden failed {}\n", cause.replace('\n', " ")),
        }
    }

    /// Finds the report among everything that the warden and its wrappers said.
    pub(crate) fn decode(said: &str) -> Option<Self> {
        let line = said.lines().rev().find_map(|line| line.strip_prefix("warden "))?;
        match line.split_once(' ')? {
            ("exited", code) => Some(Self::Ended(Ending::Exited(code.parse().ok()?))),
            ("signalled", signal) => Some(Self::Ended(Ending::Signalled(signal.parse().ok()?))),
            ("cancelled", _) => Some(Self::Ended(Ending::Cancelled)),
            ("failed", cause) => Some(Self::Failed(cause.into())),
            _ => None,
        }
    }
}

const STREAMS_SPACE: usize = rustix::cmsg_space!(ScmRights(3));

pub(crate) fn send_streams(socket: &UnixStream, streams: [BorrowedFd; 3]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); STREAMS_SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&streams));
    sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

pub(crate) fn receive_streams(socket: &UnixStream) -> Result<[OwnedFd; 3]> {
    let mut space = [MaybeUninit::uninit(); STREAMS_SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let not_the_daemon = || Error::usage("Only the daemon starts a warden");
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())
        .map_err(|cause| not_the_daemon().cause(cause))?;
    let Some(RecvAncillaryMessage::ScmRights(streams)) = control.drain().next() else {
        return Err(not_the_daemon());
    };
    streams.collect::<Vec<_>>().try_into().map_err(|_| not_the_daemon())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_arrive_whole_or_not_at_all() {
        let paths = [("/a", Access::Hidden), ("/a/b", Access::Write), ("/c", Access::Read)];
        let paths = Some(paths.map(|(path, access)| (path.into(), access)).into());
        let orders = Orders {
            program: "/bin/x".into(),
            argv: vec!["x".into(), "".into(), OsStr::from_bytes(b"\xff\n").into()],
            cwd: "/".into(),
            env: vec![("A".into(), "b=c".into()), ("EMPTY".into(), "".into())],
            restraint: Some(Restraint { abi: 6, paths, own_network: true }),
        };
        let bytes = orders.encode();
        assert_eq!(Orders::decode(&mut &bytes[..]).unwrap(), orders);
        (0..bytes.len()).for_each(|end| assert!(Orders::decode(&mut &bytes[..end]).is_err()));
    }
}
