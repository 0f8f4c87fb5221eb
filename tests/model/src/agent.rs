//! The real agents: where they are installed, and how to point them at the model.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;

use crate::Model;

/// The dummy key that every agent logs in with.
pub const KEY: &str = "dummy-key-for-the-scripted-model";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Copilot,
    OpenCode,
}

impl Agent {
    pub const ALL: [Self; 5] =
        [Self::Claude, Self::Codex, Self::Gemini, Self::Copilot, Self::OpenCode];

    /// Its name as a provider.
    pub fn provider(self) -> &'static str {
        match self {
            Self::Claude => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
            Self::OpenCode => "opencode",
        }
    }

    /// Its entry in `runtime.bins`. `MAVERICK_TEST_AGENTS` names the folder with `node_modules`.
    pub fn bin(self) -> PathBuf {
        let folder = env::var_os("MAVERICK_TEST_AGENTS")
            .expect("`MAVERICK_TEST_AGENTS` names the folder where the agents are installed");
        let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        let program = match self {
            Self::Claude => ".bin/claude-agent-acp".to_owned(),
            Self::Codex => ".bin/codex-acp".to_owned(),
            Self::Gemini => ".bin/gemini".to_owned(),
            Self::Copilot => ".bin/copilot".to_owned(),
            // The one in `.bin` works only after an install script.
            Self::OpenCode => format!("opencode-linux-{processor}/bin/opencode"),
        };
        let program = Path::new(&folder).join("node_modules").join(program);
        assert!(program.is_file(), "`{}` is not installed", program.display());
        std::path::absolute(program).expect("a working directory")
    }

    /// Writes the user's settings into a scratch `home`, and returns the variables to add to an
    /// environment that has only `HOME`, and a `PATH` with Node 22. It panics unless the network
    /// has only loopback.
    pub fn connect(self, model: &Model, home: &Path) -> Vec<(String, String)> {
        assert_only_loopback();
        let url = model.url(self);
        let versioned = format!("{url}/v1");
        if let Some((path, content)) = self.settings(&versioned) {
            write(&home.join(path), &content);
        }
        let variables: &[(&str, &str)] = match self {
            Self::Claude => &[
                ("ANTHROPIC_BASE_URL", &url),
                ("ANTHROPIC_API_KEY", KEY),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ],
            Self::Codex => &[("OPENAI_API_KEY", KEY)],
            Self::Gemini => &[("GOOGLE_GEMINI_BASE_URL", &url), ("GEMINI_API_KEY", KEY)],
            Self::Copilot => &[
                ("COPILOT_PROVIDER_BASE_URL", &versioned),
                ("COPILOT_PROVIDER_API_KEY", KEY),
                ("COPILOT_MODEL", "gpt-4.1"),
                ("COPILOT_OFFLINE", "true"),
            ],
            Self::OpenCode => &[
                ("SCRIPTED_API_KEY", KEY),
                ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                ("npm_config_offline", "true"),
            ],
        };
        variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    fn settings(self, url: &str) -> Option<(&'static str, String)> {
        match self {
            Self::Claude | Self::Copilot => None,
            Self::Codex => Some((
                ".codex/config.toml",
                format!(
                    "model_provider = 'scripted'\n[model_providers.scripted]\nname = 'scripted'\n\
                     base_url = '{url}'\nenv_key = 'OPENAI_API_KEY'\nwire_api = 'responses'\n"
                ),
            )),
            Self::Gemini => {
                let settings = json!({"privacy": {"usageStatisticsEnabled": false}});
                Some((".gemini/settings.json", settings.to_string()))
            }
            Self::OpenCode => {
                let limit = json!({"context": 200_000, "output": 8_000});
                let model = json!({"cost": {"input": 1, "output": 1}, "limit": limit});
                let provider = json!({
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": url, "apiKey": "{env:SCRIPTED_API_KEY}"},
                    "models": {"first": model, "second": model},
                });
                let settings = json!({
                    "model": "scripted/first",
                    "enabled_providers": ["scripted"],
                    "provider": {"scripted": provider},
                });
                Some((".config/opencode/opencode.json", settings.to_string()))
            }
        }
    }
}

pub(crate) fn write(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().expect("a folder")).expect("a writable home");
    fs::write(path, content).expect("a writable home");
}

/// Real agents call home, so they run only where they cannot.
pub fn assert_only_loopback() {
    // The kernel gives every namespace these idle tunnels once their module is loaded.
    const IDLE: [&str; 9] = [
        "tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0",
    ];
    let table = fs::read_to_string("/proc/self/net/dev").expect("Linux");
    let devices = table.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    let devices: Vec<_> = devices.filter(|device| !IDLE.contains(device)).collect();
    assert_eq!(devices, ["lo"], "real agents run only under `unshare -n`, with loopback up");
}
