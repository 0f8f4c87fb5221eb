//! From a failed command's output to the setting that would let it through.

const WRITE: &str = "If the sandbox denied a write, add the path to `sandbox.write`";
const ACCESS: &str =
    "If the sandbox denied access to a path, add it to `sandbox.read` or `sandbox.write`";
const NETWORK: &str = "If the sandbox denied the network, set `sandbox.network: true`";

/// Phrases in lower case, and error codes, which count only as whole words in capitals.
const SIGNS: [(&str, &[&str], &[&str]); 3] = [
    (WRITE, &["read-only file system"], &["EROFS"]),
    (
        NETWORK,
        &[
            "network is unreachable",
            "network unreachable",
            "name resolution",
            "could not resolve host",
            "couldn't resolve host",
            "name or service not known",
            "nodename nor servname",
            "failed to lookup address",
            "no such host",
            "unknownhostexception",
            "dial udp",
            "read udp",
        ],
        &["ENETUNREACH", "EAI_AGAIN", "ENOTFOUND"],
    ),
    (ACCESS, &["permission denied", "operation not permitted"], &["EACCES", "EPERM"]),
];

/// The settings that would grant what `output` complains of, if it reads like a denial.
pub fn denial_hint(output: &str) -> Option<String> {
    let lower = output.to_lowercase();
    let words = || output.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let hints: Vec<_> = SIGNS
        .iter()
        .filter(|(_, phrases, codes)| {
            phrases.iter().any(|phrase| lower.contains(phrase))
                || words().any(|word| codes.contains(&word))
        })
        .map(|(hint, ..)| format!("{hint} in `maverick.yaml`"))
        .collect();
    match hints.as_slice() {
        [] => None,
        [hint] => Some(hint.clone()),
        _ => Some(hints.join(". ") + "."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_settings_that_fit() {
        let cases: [(&str, &[&str]); 8] = [
            ("touch: cannot touch '/opt/x': Read-only file system", &["write"]),
            ("cat: /home/a/.npmrc: Permission denied", &["read", "write"]),
            ("npm error code EACCES", &["read", "write"]),
            ("[Errno -3] Temporary failure in name resolution", &["network"]),
            ("Error: getaddrinfo EAI_AGAIN example.com", &["network"]),
            ("EROFS\nconnect: Network is unreachable", &["write", "network"]),
            ("ModuleNotFoundError: No module named 'x'; FILENOTFOUND; FilePermission", &[]),
            ("assertion failed: left == right", &[]),
        ];
        for (output, expected) in cases {
            let hint = denial_hint(output);
            let names =
                |key: &&str| hint.iter().any(|hint| hint.contains(&format!("sandbox.{key}")));
            let named: Vec<_> = ["read", "write", "network"].into_iter().filter(names).collect();
            assert_eq!(named, expected, "{output}");
            assert_eq!(hint.is_none(), expected.is_empty(), "{output}");
        }
    }
}
