use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};

use clap::Args;
use maverick_api::Result;

/// Connect an agent that takes only stdio MCP servers to its run's inbox
#[derive(Args)]
pub(crate) struct ServeInbox {
    #[arg(long, env = "MAVERICK_INBOX")]
    address: SocketAddr,
    #[arg(long, env = "MAVERICK_INBOX_TOKEN", hide_env_values = true)]
    token: String,
}

impl ServeInbox {
    pub(super) fn run(self) -> Result<()> {
        let mut inbox = TcpStream::connect(self.address)?;
        inbox.set_nodelay(true)?;
        inbox.write_all(format!("{}\n", self.token).as_bytes())?;
        let mut requests = inbox.try_clone()?;
        std::thread::spawn(move || {
            relay(io::stdin(), &mut requests).ok();
            requests.shutdown(Shutdown::Write).ok();
        });
        Ok(relay(inbox, io::stdout())?)
    }
}

/// Unlike `io::copy`, this never splices: a splice holds the pipe's lock while it waits.
fn relay(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 16 << 10];
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).and_then(|()| to.flush())?,
        }
    }
}
