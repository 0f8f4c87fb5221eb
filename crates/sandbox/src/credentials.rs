//! Where a user's secrets usually are, and the sockets that lead out of a sandbox.

use std::io::Read;
use std::path::{Path, PathBuf};

use maverick_core::Environment;

/// Places by their base folder: the variable that moves the base, and its default under `HOME`.
#[rustfmt::skip]
const PLACES: [(&str, &str, &[&str]); 6] = [
    ("HOME", "", &[
        ".ssh", ".gnupg", ".password-store", ".1password", ".pki", ".Xauthority",
        ".aws", ".azure", ".kube", ".oci", ".boto", ".s3cfg", ".fly", ".vault-token",
        ".terraformrc", ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json",
        ".netrc", ".git-credentials", ".git-credential-cache", ".pgpass", ".my.cnf",
        ".pypirc", ".gem/credentials", ".pub-cache/credentials.json", ".m2/settings-security.xml",
        ".docker", ".colima", ".lima", ".orbstack",
        ".mozilla", ".thunderbird", "snap/firefox", "snap/chromium", ".var/app",
        ".bash_history", ".zsh_history",
        "Library/Keychains", "Library/Cookies", "Library/Safari",
        "Library/Application Support/Google/Chrome", "Library/Application Support/Chromium",
        "Library/Application Support/Firefox", "Library/Application Support/BraveSoftware",
        "Library/Application Support/Microsoft Edge",
    ]),
    ("XDG_CONFIG_HOME", ".config", &[
        "gh", "hub", "glab-cli", "tea", "git/credentials",
        "gcloud", "doctl", "hcloud", "netlify", "rclone", "op", "sops", "Bitwarden", "Bitwarden CLI",
        "containers/auth.json", "helm/registry", "pypoetry/auth.toml", "composer/auth.json",
        "google-chrome", "chromium", "BraveSoftware", "microsoft-edge", "vivaldi", "opera", "mozilla",
    ]),
    ("XDG_DATA_HOME", ".local/share", &[
        "keyrings", "kwalletd", "python_keyring", "gem/credentials", "uv/credentials",
        "com.vercel.cli", "fish/fish_history",
    ]),
    ("XDG_CACHE_HOME", ".cache", &["git/credential", "huggingface/token", "huggingface/stored_tokens"]),
    ("CARGO_HOME", ".cargo", &["credentials", "credentials.toml"]),
    ("CLOUDSDK_CONFIG", ".config/gcloud", &[""]),
];

/// Settings under `HOME` that builds read, and the words that show a secret among them.
const MIXED: [(&str, &[&str]); 6] = [
    (".npmrc", &["_auth", "_password"]),
    (".yarnrc.yml", &["npmauthtoken", "npmauthident"]),
    (".bunfig.toml", &["token", "password"]),
    (".m2/settings.xml", &["<password>", "<passphrase>"]),
    (".gradle/gradle.properties", &["password", "token", "secret", "signing"]),
    (".nuget/NuGet/NuGet.Config", &["password", "apikeys"]),
];

/// Variables whose value is a secret's path, or a list of them.
const POINTERS: [&str; 14] = [
    "SSH_AUTH_SOCK",
    "GNUPGHOME",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "KUBECONFIG",
    "NETRC",
    "DOCKER_CONFIG",
    "DOCKER_HOST",
    "CONTAINER_HOST",
    "GH_CONFIG_DIR",
    "AZURE_CONFIG_DIR",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
];

/// Services that would run a command for whoever connects, and secrets that root could read.
#[rustfmt::skip]
const SYSTEM: [&str; 17] = [
    "/var/run/docker.sock", "/run/docker", "/run/containerd", "/run/podman", "/run/libvirt",
    "/run/dbus", "/run/systemd/private", "/run/snapd.socket", "/run/screen", "/run/secrets",
    "/run/WSL", "/var/lib/incus/unix.socket", "/var/snap/lxd/common/lxd/unix.socket",
    "/tmp/.X11-unix", "/etc/shadow", "/etc/shadow-", "/etc/ssl/private",
];

/// The secrets of the user that `env` belongs to, and the sockets that would act in their name.
///
/// Pass the environment before it is filtered. Paths that do not exist are listed too.
pub fn credential_paths(env: &Environment) -> Vec<PathBuf> {
    let home = env.home();
    let mut paths = Vec::new();
    for (variable, default, places) in PLACES {
        let bases = [env.get(variable).map(PathBuf::from), home.map(|home| home.join(default))];
        for base in bases.iter().flatten() {
            paths.extend(places.iter().map(|place| base.join(place)));
        }
    }
    for (file, signs) in MIXED {
        paths.extend(home.map(|home| home.join(file)).filter(|path| mentions(path, signs)));
    }
    for value in POINTERS.iter().filter_map(|variable| env.get(variable)) {
        paths.extend(std::env::split_paths(value.strip_prefix("unix://").unwrap_or(value)));
    }
    paths.extend(env.get("TMUX").and_then(|value| value.split(',').next()).map(PathBuf::from));
    let user = rustix::process::getuid().as_raw();
    paths.extend([format!("/run/user/{user}"), format!("/tmp/tmux-{user}")].map(PathBuf::from));
    paths.extend(SYSTEM.map(PathBuf::from));

    // A variable that names `/tmp`, the home folder or `/dev/null` points at no secret of its own.
    let is_general = |path: &Path| {
        [Path::new("/tmp"), Path::new("/dev/null")]
            .into_iter()
            .chain(home)
            .any(|general| general.starts_with(path))
    };
    paths.retain(|path| path.is_absolute() && !is_general(path));
    paths.sort();
    paths.dedup();
    paths
}

fn mentions(file: &Path, signs: &[&str]) -> bool {
    let mut bytes = Vec::new();
    if file.is_file() {
        let _ =
            std::fs::File::open(file).and_then(|file| file.take(1 << 20).read_to_end(&mut bytes));
    }
    let text = String::from_utf8_lossy(&bytes).to_lowercase();
    let mut settings = text.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
    settings.any(|line| signs.iter().any(|sign| line.contains(sign)))
}

/// Whether a variable of this name holds a secret or leads to one.
pub fn is_credential(variable: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: [&str; 10] = [
        "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "GPG_AGENT_INFO", "SSH_AGENT_PID",
        "TMUX", "STY", "DATABASE_URL", "MYSQL_PWD", "BW_SESSION",
    ];
    const PREFIXES: [&str; 6] =
        ["AWS_", "AZURE_", "CLOUDSDK_", "OP_SESSION", "VAULT_", "VSCODE_IPC"];
    const WORDS: [&str; 8] = ["KEY", "KEYS", "PASS", "PAT", "AUTH", "JWT", "DSN", "WEBHOOK"];
    #[rustfmt::skip]
    const ENDINGS: [&str; 14] = [
        "TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "PASSFILE", "ASKPASS",
        "CREDENTIAL", "CREDENTIALS", "APIKEY", "ACCESSKEY", "PRIVATEKEY", "COOKIE",
    ];

    let name = variable.to_ascii_uppercase();
    // This names a git setting, and git fails when one of the numbered set is missing.
    if name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    NAMES.iter().chain(&POINTERS).any(|known| *known == name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.split(|c: char| !c.is_ascii_alphabetic()).any(|word| {
            WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_credentials_from_settings() {
        let secret = "GITHUB_TOKEN ANTHROPIC_API_KEY PGPASSWORD SSH_AUTH_SOCK AWS_PROFILE DB_PASS \
            npm_config__authToken CARGO_REGISTRIES_X_TOKEN DBUS_SESSION_BUS_ADDRESS GIT_ASKPASS \
            GOOGLE_APPLICATION_CREDENTIALS DOCKER_HOST CLIENT_SECRET OPENAI_KEY2 XDG_RUNTIME_DIR";
        let plain = "PATH HOME PWD LANG CARGO_HOME GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM \
            KEYBOARD_LAYOUT SSL_CERT_FILE HTTPS_PROXY GIT_CONFIG_KEY_0 PIP_INDEX_URL \
            PYTHON_KEYRING_BACKEND MAX_THINKING_TOKENS PROXY_BYPASS ANTHROPIC_BASE_URL";
        secret.split(' ').for_each(|name| assert!(is_credential(name), "{name}"));
        plain.split(' ').for_each(|name| assert!(!is_credential(name), "{name}"));
    }

    #[test]
    fn lists_secrets_and_leaves_what_builds_need() {
        let home = tempfile::tempdir().unwrap();
        let home = home.path();
        std::fs::write(home.join(".npmrc"), "registry=http://localhost\n; _authToken=x\n").unwrap();
        std::fs::write(home.join(".yarnrc.yml"), "npmAuthToken: x\n").unwrap();
        let env = Environment::from_iter([
            ("HOME", home.to_str().unwrap()),
            ("XDG_CONFIG_HOME", "/settings"),
            ("XDG_DATA_HOME", "relative"),
            ("XDG_RUNTIME_DIR", "/tmp"),
            ("DOCKER_CONFIG", home.to_str().unwrap()),
            ("DOCKER_HOST", "unix:///engine.sock"),
            ("KUBECONFIG", "/one:/two"),
            ("TMUX", "/mux/default,12,0"),
        ]);
        let paths = credential_paths(&env);
        let hides = |path: &str| paths.iter().any(|hidden| home.join(path).starts_with(hidden));
        let secret = ".ssh/id_rsa .config/gh/hosts.yml /settings/gh .cargo/credentials.toml \
            .yarnrc.yml /engine.sock /two /mux/default";
        let needed = ".npmrc .cargo/config.toml .cargo/bin .gitconfig .config/git/config /tmp";
        secret.split(' ').for_each(|path| assert!(hides(path), "{path}"));
        needed.split(' ').for_each(|path| assert!(!hides(path), "{path}"));
        assert!(paths.iter().all(|path| path.is_absolute()));
    }
}
