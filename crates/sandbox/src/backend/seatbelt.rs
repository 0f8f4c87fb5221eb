//! A policy as a profile for `sandbox-exec` on macOS.
//!
//! In a profile the last rule that matches wins, so deeper paths come later. Paths are passed as
//! parameters and never become profile text.

use std::ffi::OsString;
use std::path::Path;

use crate::Network;
use crate::orders::Orders;
use crate::rules::{Access, Rules};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow file-read*)
(allow file-write* file-ioctl
  (regex #"^/dev/(null|zero|tty|ptmx|dtracehelper|ttys[0-9]+|fd/[0-9]+)$"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-outbound (remote unix-socket (subpath "/")))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.FSEvents"))
"#;

const LOOPBACK: &str = r#"(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(deny network-outbound (remote unix-socket (literal "/private/var/run/mDNSResponder")))
"#;

const HOST: &str = r#"(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*"))
(allow system-socket)
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.networkd"))
"#;

/// Makes `orders` run their command through `sandbox-exec`. The warden stays outside.
pub(super) fn wrap(rules: &Rules, network: Network, orders: &mut Orders) {
    let mut parameters = Vec::new();
    let mut parameter = |path: &Path| {
        let name = format!("P{}", parameters.len());
        let mut definition = OsString::from(format!("-D{name}="));
        definition.push(path);
        parameters.push(definition);
        format!("(param \"{name}\")")
    };

    let mut profile = BASE.to_owned();
    profile += match network {
        Network::Loopback => LOOPBACK,
        Network::Host => HOST,
    };
    for (path, access) in &rules.paths {
        let path = format!("(subpath {})", parameter(path));
        let (read, write) = match access {
            Access::Hidden => ("deny", "deny"),
            Access::Read => ("allow", "deny"),
            Access::Write => ("allow", "allow"),
        };
        profile += &format!(
            "({read} file-read* {path})\n\
             ({read} network-outbound (remote unix-socket {path}))\n\
             ({write} file-write* {path})\n\
             ({write} network-bind network-inbound (local unix-socket {path}))\n"
        );
    }
    for folder in rules.pinned() {
        profile += &format!("(deny file-write-unlink (literal {}))\n", parameter(folder));
    }
    // Resolving a granted path inspects the hidden folders above it.
    profile += "(allow file-read-metadata)\n";

    let program = std::mem::replace(&mut orders.program, PROGRAM.into());
    let words = [PROGRAM.into(), "-p".into(), profile.into()].into_iter().chain(parameters);
    orders.argv.splice(..1, words.chain(["--".into(), program.into()]));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(network: Network) -> Vec<String> {
        let paths = [
            ("/home/work \") (allow default)/.git", Access::Read),
            ("/home/work \") (allow default)", Access::Write),
            ("/home", Access::Hidden),
        ];
        let paths = paths.map(|(path, access)| (path.into(), access)).into();
        let mut orders = Orders {
            program: "/bin/ls".into(),
            argv: vec!["ls".into(), "-l".into()],
            ..Orders::default()
        };
        wrap(&Rules { paths, links: Vec::new() }, network, &mut orders);
        assert_eq!(orders.program, Path::new(PROGRAM));
        orders.argv.into_iter().map(|word| word.into_string().unwrap()).collect()
    }

    #[test]
    fn paths_are_parameters() {
        let words = wrapped(Network::Loopback);
        let expected = [
            "-DP0=/home",
            "-DP1=/home/work \") (allow default)",
            "-DP2=/home/work \") (allow default)/.git",
            "-DP3=/home/work \") (allow default)",
            "--",
            "/bin/ls",
            "-l",
        ];
        assert_eq!(words[3..], expected);
        assert!(!words[2].contains("allow default"));
        assert_eq!(words[2].matches('(').count(), words[2].matches(')').count());
    }

    #[test]
    fn denies_by_default_and_deeper_rules_come_later() {
        let words = wrapped(Network::Loopback);
        let mut lines = words[2].lines();
        for rule in [
            "(deny default)",
            r#"(deny file-read* (subpath (param "P0")))"#,
            r#"(deny network-outbound (remote unix-socket (subpath (param "P0"))))"#,
            r#"(allow file-read* (subpath (param "P1")))"#,
            r#"(allow file-write* (subpath (param "P1")))"#,
            r#"(deny file-write* (subpath (param "P2")))"#,
            r#"(deny file-write-unlink (literal (param "P3")))"#,
        ] {
            assert!(lines.any(|line| line == rule), "{rule}");
        }
    }

    #[test]
    fn only_the_host_network_reaches_other_hosts() {
        let reaches = |network| wrapped(network)[2].contains(r#"(remote ip "*:*")"#);
        assert!(reaches(Network::Host) && !reaches(Network::Loopback));
    }
}
