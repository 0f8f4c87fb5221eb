//! The ways to confine a command, and what each one changes about its launch.

mod bubblewrap;
mod enforcement;
#[cfg(target_os = "linux")]
pub(crate) mod landlock;
#[cfg(target_os = "linux")]
mod network;
mod seatbelt;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use maverick_core::config::SandboxBackend;
use maverick_core::{Environment, Error, Result};

pub use self::enforcement::Enforcement;
use crate::orders::{Orders, Restraint};
use crate::rules::Rules;
use crate::{Command, Network, Policy};

/// `abi` is the version of Landlock that the kernel offers, or 0.
#[derive(Clone, Debug)]
pub(crate) enum Backend {
    Off,
    Bubblewrap { program: PathBuf, abi: i32 },
    Landlock { abi: i32, own_network: bool },
    Seatbelt,
}

impl Backend {
    /// What to try, best first. An error tells why a backend is not worth trying.
    pub(crate) fn candidates(choice: SandboxBackend, env: &Environment) -> Vec<Result<Self>> {
        #[cfg(target_os = "linux")]
        let abi = landlock::abi();
        #[cfg(not(target_os = "linux"))]
        let abi = 0;
        let bubblewrap =
            Command::new("bwrap", env).locate().map(|program| Self::Bubblewrap { program, abi });
        let landlock = match abi {
            0 => vec![Err(Error::failed("The kernel does not offer Landlock"))],
            _ => [true, false].map(|own_network| Ok(Self::Landlock { abi, own_network })).into(),
        };
        match choice {
            SandboxBackend::Auto if cfg!(target_os = "macos") => vec![Ok(Self::Seatbelt)],
            SandboxBackend::Auto => [vec![bubblewrap], landlock].concat(),
            SandboxBackend::Bubblewrap => vec![bubblewrap],
            SandboxBackend::Landlock => landlock,
            SandboxBackend::Off => vec![Ok(Self::Off)],
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Bubblewrap { .. } => "bubblewrap",
            Self::Landlock { .. } => "landlock",
            Self::Seatbelt => "sandbox-exec",
        }
    }

    /// Puts `policy` into `orders`, and gives the words that go before the warden's own.
    pub(crate) fn confine(
        &self,
        warden: &[OsString],
        policy: &Policy,
        orders: &mut Orders,
    ) -> Result<Vec<OsString>> {
        let resolve = |policy: &Policy| -> Result<Rules> {
            let rules = Rules::new(policy)?;
            rules.require(&orders.program)?;
            rules.require(&orders.cwd)?;
            Ok(rules)
        };
        match *self {
            Self::Off => {}
            Self::Bubblewrap { ref program, abi } => {
                // The warden runs inside, so it must be visible there.
                let mut policy = policy.clone();
                let files = warden.iter().map(Path::new).filter(|word| word.is_absolute());
                policy.readable.extend(files.filter(|word| word.is_file()).map(Path::to_owned));
                let words = bubblewrap::words(program, &resolve(&policy)?, policy.network, orders);
                orders.restraint = Some(Restraint { abi, ..Restraint::default() });
                return Ok(words);
            }
            Self::Landlock { abi, own_network } => {
                let paths = Some(resolve(policy)?.paths);
                let own_network = own_network && policy.network == Network::Loopback;
                orders.restraint = Some(Restraint { abi, paths, own_network });
            }
            Self::Seatbelt => seatbelt::wrap(&resolve(policy)?, policy.network, orders),
        }
        Ok(Vec::new())
    }
}
