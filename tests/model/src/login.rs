//! Logging an agent in as a subscriber does: by a credential file, with no key in a variable.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::agent::write;
use crate::{Agent, KEY, Model, Step};

/// The refresh token in each login file, before and after [`FileLogin::renewal`].
const REFRESH: &str = "dummy-refresh-token";
pub const RENEWED: &str = "dummy-renewed-token";

/// A token with no claims and no valid signature.
const EMPTY_JWT: &str = "e30.e30.e30";
const FAR_FUTURE_MS: u64 = 4_000_000_000_000;

pub struct FileLogin {
    /// As [`Agent::connect`] gives them.
    pub env: Vec<(String, String)>,
    /// The user's credential file, relative to their home.
    pub file: &'static str,
    /// Puts [`RENEWED`] into the agent's own credential file, by renaming. A real refresh would
    /// need the maker's TLS certificate, so this is a shell command and needs `full`.
    pub renewal: Step,
}

impl Agent {
    /// Requests then come with [`KEY`] from the file. Copilot's needs GitHub, so it has none.
    pub fn connect_by_file(self, model: &Model, home: &Path) -> Option<FileLogin> {
        let mut env = self.connect(model, home);
        env.retain(|(_, value)| value != KEY);
        let replace = |file: &str, old: &str, new: &str| {
            let settings = fs::read_to_string(home.join(file)).expect("the agent's settings");
            write(&home.join(file), &settings.replace(old, new));
        };
        let (file, its_own, login) = match self {
            Self::Claude => {
                let tokens = json!({
                    "accessToken": KEY, "refreshToken": REFRESH, "expiresAt": FAR_FUTURE_MS,
                    "scopes": ["user:inference"],
                });
                let login = json!({"claudeAiOauth": tokens});
                (".claude/.credentials.json", "$CLAUDE_CONFIG_DIR/.credentials.json", login)
            }
            Self::Codex => {
                let key = "env_key = 'OPENAI_API_KEY'";
                replace(".codex/config.toml", key, "requires_openai_auth = true");
                let tokens = json!({
                    "id_token": EMPTY_JWT, "access_token": KEY, "refresh_token": REFRESH,
                    "account_id": "account",
                });
                let login = json!({"tokens": tokens, "last_refresh": "2096-01-01T00:00:00Z"});
                (".codex/auth.json", "$CODEX_HOME/auth.json", login)
            }
            Self::Gemini => {
                // It checks an OAuth token with Google, so the key is in a file of its own.
                write(&home.join(".gemini/.env"), &format!("GEMINI_API_KEY=\"{KEY}\"\n"));
                let login = json!({"refresh_token": REFRESH});
                (".gemini/oauth_creds.json", "$MAVERICK_STATE_DIR/.gemini/oauth_creds.json", login)
            }
            Self::OpenCode => {
                replace(
                    ".config/opencode/opencode.json",
                    r#","apiKey":"{env:SCRIPTED_API_KEY}""#,
                    "",
                );
                let other =
                    json!({"type": "oauth", "access": KEY, "refresh": REFRESH, "expires": 1});
                let login = json!({"scripted": {"type": "api", "key": KEY}, "other": other});
                (".local/share/opencode/auth.json", "$XDG_DATA_HOME/opencode/auth.json", login)
            }
            Self::Copilot => return None,
        };
        write(&home.join(file), &login.to_string());
        let renewal = format!(
            r#"f="{its_own}"; sed s/{REFRESH}/{RENEWED}/ "$f" > "$f.new" && mv "$f.new" "$f""#
        );
        Some(FileLogin { env, file, renewal: Step::Shell(renewal) })
    }
}
