//! What each backend promises, in the words that `maverick doctor` shows.

use super::Backend;

/// What holds on this machine, in plain sentences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enforcement {
    pub backend: String,
    pub enforced: Vec<String>,
    pub not_enforced: Vec<String>,
}

impl Enforcement {
    fn claim(&mut self, holds: bool, enforced: &str, otherwise: &str) {
        match holds {
            true => self.enforced.push(enforced.into()),
            false => self.not_enforced.push(otherwise.into()),
        }
    }

    fn lacks(&mut self, sentence: &str) {
        self.not_enforced.push(sentence.into());
    }
}

impl Backend {
    pub(crate) fn describe(&self) -> Enforcement {
        let (confined, mounts, landlock, abi, own_network) = match *self {
            Self::Off => (false, false, false, 0, false),
            Self::Bubblewrap { abi, .. } => (true, true, false, abi, true),
            Self::Landlock { abi, own_network } => (true, false, true, abi, own_network),
            Self::Seatbelt => (true, false, false, 0, false),
        };
        let seatbelt = matches!(self, Self::Seatbelt);
        let shields_signals = !landlock || abi >= 6;
        let mut it =
            Enforcement { backend: self.name().into(), enforced: vec![], not_enforced: vec![] };

        it.claim(
            cfg!(target_os = "linux") && !seatbelt,
            "No process outlives its command or the daemon",
            "A process that starts a new session and loses its parent can outlive its command",
        );
        it.claim(
            confined,
            "Commands write only to their workspace, their temporary folder and granted paths",
            "Commands can read, write, signal and connect to everything that you can",
        );
        if !confined {
            return it;
        }
        it.enforced.push("Hidden paths cannot be read or listed: Maverick's data, and the usual places for credentials".into());
        it.claim(
            !landlock || abi >= 9,
            "Hidden sockets cannot be connected to",
            "Hidden sockets can be connected to (Linux 7.1 prevents it): the daemon refuses its own commands, but an SSH agent, D-Bus or Docker does not",
        );
        it.claim(
            !landlock,
            "A workspace's `.git` file is read-only",
            "A workspace's `.git` file can be rewritten",
        );
        it.claim(
            own_network,
            "Commands that are not given the network have only a loopback of their own",
            match seatbelt {
                true => "Commands that are not given the network still reach servers on this machine's loopback",
                false => "The network is not restricted, because this user cannot make a network namespace",
            },
        );
        it.claim(
            shields_signals,
            "Commands cannot signal the daemon or your other processes",
            "Commands can signal your other processes (Linux 6.12 prevents it), and one that kills both its warden and the daemon lives on",
        );
        it.claim(
            !seatbelt,
            "Commands cannot read the environment or memory of the daemon or your other processes",
            "Commands may be able to read the environment of your other processes",
        );
        if seatbelt {
            it.enforced.push("Commands that are not given the network reach no other host".into());
        } else {
            it.enforced.push("Commands have no capabilities and gain none, even as root".into());
            it.claim(
                abi >= 6,
                "Commands cannot connect to abstract sockets outside their sandbox",
                "Commands that share this machine's network can connect to its abstract sockets, such as an X server's (Landlock in Linux 6.12 prevents it)",
            );
        }
        it.claim(
            mounts,
            "Each command has its own `/tmp`, shared memory and terminals",
            "Shared memory and terminals are shared with your other processes",
        );
        if landlock {
            it.lacks("The mode, times and extended attributes of any of your files can be changed");
            if abi < 3 {
                it.lacks("Any of your files can be truncated (Linux 6.2 prevents it)");
            }
            if abi < 2 {
                it.lacks("Moving a file to another folder fails even in a workspace (Linux 5.19 allows it)");
            }
        }
        it.lacks("Files and sockets that are not hidden can be read and connected to");
        it.lacks(
            "Commands that are given the network reach every host, and servers on this machine",
        );
        it.lacks("Memory, processor time and disk space are not limited");
        it
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn admits_what_an_older_kernel_lacks() {
        let gaps = ["Moving a file", "truncated", "can signal", "Hidden sockets", "not restricted"];
        let cases = [
            (1, false, 0),
            (2, false, 1),
            (5, false, 2),
            (6, false, 3),
            (9, false, 4),
            (9, true, 5),
        ];
        for (abi, own_network, closed) in cases {
            let admitted =
                Backend::Landlock { abi, own_network }.describe().not_enforced.join("\n");
            let open: Vec<_> = gaps.into_iter().filter(|gap| admitted.contains(gap)).collect();
            assert_eq!(open, gaps[closed..], "version {abi}");
        }
    }
}
