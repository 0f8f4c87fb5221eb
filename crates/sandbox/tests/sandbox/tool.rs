//! What the tests' commands do beyond a shell, so that they need no other program.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use maverick_sandbox::{Command, Policy, adopt_orphans, is_descendant};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::world::{detect, environment};

pub(crate) fn main(args: Vec<String>) -> ExitCode {
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    let outcome = match args[..] {
        ["linger", ref options @ ..] => linger(options),
        ["daemon", backend, script] => crate::block_on(daemon(backend, script)),
        ["unix", path] => UnixStream::connect(path).map(drop),
        #[cfg(target_os = "linux")]
        ["abstract", name] => UnixStream::connect_addr(&abstract_address(name)).map(drop),
        ["tcp", address] => TcpStream::connect(address).map(drop),
        ["serve"] => TcpListener::bind("127.0.0.1:0")
            .and_then(|server| TcpStream::connect(server.local_addr()?).map(drop)),
        ["pty"] => pty(),
        _ => panic!("unknown tool {args:?}"),
    };
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(target_os = "linux")]
pub(crate) fn abstract_address(name: &str) -> std::os::unix::net::SocketAddr {
    use std::os::linux::net::SocketAddrExt;

    std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap()
}

/// Reports to the test, and lives until it is ended or the test is over.
fn linger(options: &[&str]) -> io::Result<()> {
    if options.contains(&"detached") {
        rustix::process::setsid()?;
    }
    if options.contains(&"stubborn") {
        signal_hook::flag::register(signal_hook::consts::SIGTERM, std::sync::Arc::default())?;
    }
    let mut test = UnixStream::connect("roll-call")?;
    test.read_to_end(&mut Vec::new()).map(drop)
}

/// Runs `script` as a daemon would, and answers each line of input: a pid with whether it is a
/// descendant, and an empty line by closing the script's input and printing how it ended.
async fn daemon(backend: &str, script: &str) -> io::Result<()> {
    use tokio::io::AsyncBufReadExt;

    adopt_orphans().unwrap();
    let work = std::env::current_dir()?;
    let command = Command::new("sh", &environment()).args(["-c", script]).cwd(&work);
    let policy = Policy { writable: vec![work], ..Policy::default() };
    let mut child = detect(backend).await.unwrap().spawn(command, &policy).unwrap();
    let mut lines = tokio::io::BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        match line.parse() {
            Ok(pid) => println!("{}", is_descendant(pid)),
            Err(_) => {
                child.stdin = None;
                println!("{:?}", child.wait().await.unwrap());
            }
        }
    }
    Ok(())
}

fn pty() -> io::Result<()> {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    grantpt(&master)?;
    unlockpt(&master)?;
    let name = ptsname(&master, Vec::new())?;
    let terminal = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY, Mode::empty())?;
    assert!(io::IsTerminal::is_terminal(&terminal));
    let mut terminal = std::fs::File::from(terminal);
    terminal.write_all(b"x")?;
    std::fs::File::from(master).read_exact(&mut [0])
}
