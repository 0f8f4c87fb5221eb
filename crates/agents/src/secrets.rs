//! Keeps credentials out of whatever is stored or shown.

use std::path::Path;

use maverick_core::Environment;
use maverick_sandbox::is_credential;
use serde_json::Value;

const MASK: &str = "[secret]";

/// Shorter values are switches such as `true`, and masking them would only garble text.
const MIN_BYTES: usize = 8;

/// The values to mask.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// The values of the variables that look like credentials.
    pub fn of(env: &Environment) -> Self {
        let mut secrets = Self::default();
        secrets.add_credentials(env);
        secrets
    }

    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        if value.len() < MIN_BYTES {
            return;
        }
        let json = Value::from(value).to_string();
        for form in [value, &json[1..json.len() - 1]] {
            if !self.0.iter().any(|known| known == form) {
                self.0.push(form.to_owned());
            }
        }
    }

    pub fn mask(&self, text: &str) -> String {
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for (start, end) in self.spans(text) {
            if start >= done {
                masked.push_str(&text[done..start]);
                masked.push_str(MASK);
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }

    pub(crate) fn add_credentials(&mut self, env: &Environment) {
        // These lead to a secret without being one, and their values are everyday words.
        let is_label =
            |name: &str| ["REGION", "PROFILE", "DISPLAY"].iter().any(|w| name.ends_with(w));
        let names_a_file = |value| Path::new(value).is_absolute() && Path::new(value).exists();
        env.iter()
            .filter(|&(name, value)| is_credential(name) && !is_label(name) && !names_a_file(value))
            .for_each(|(_, value)| self.add(value));
        for (_, value) in env.iter() {
            // A short password is masked along with its whole address.
            Environment::login_in(value)
                .inspect(|login| self.add(if login.len() < MIN_BYTES { value } else { login }));
        }
    }

    /// Adds the tokens and keys of a provider's login or settings.
    pub(crate) fn add_tokens(&mut self, login: &Value) {
        const WORDS: [&str; 6] = ["token", "key", "secret", "access", "refresh", "authorization"];
        for (name, value) in login.as_object().into_iter().flatten() {
            let name = name.to_lowercase();
            let name = name.trim_end_matches('s');
            if WORDS.iter().any(|word| name.ends_with(word)) {
                let tokens = value.as_object().into_iter().flat_map(|tokens| tokens.values());
                tokens.chain([value]).filter_map(Value::as_str).for_each(|token| self.add(token));
            }
            self.add_tokens(value);
        }
    }

    pub(crate) fn mask_json(&self, value: &mut Value) {
        each_string(value, &mut |text| *text = self.mask(text));
    }

    /// How much of a stream's text can be masked now, whatever follows it.
    pub(crate) fn settled(&self, text: &str) -> usize {
        let longest = self.0.iter().map(String::len).max().unwrap_or(0);
        let begins_one = |&at: &usize| {
            let rest = &text.as_bytes()[at..];
            self.0.iter().any(|s| s.len() > rest.len() && s.as_bytes().starts_with(rest))
        };
        let open = (text.len().saturating_sub(longest)..text.len()).find(begins_one);
        let spans = self.spans(text).into_iter().rev();
        spans.fold(
            open.unwrap_or(text.len()),
            |cut, (start, end)| {
                if start < cut && cut < end { start } else { cut }
            },
        )
    }

    fn spans(&self, text: &str) -> Vec<(usize, usize)> {
        let found = self.0.iter().flat_map(|secret| text.match_indices(secret));
        let mut spans: Vec<_> = found.map(|(at, secret)| (at, at + secret.len())).collect();
        spans.sort_unstable();
        spans
    }
}

pub(crate) fn each_string(value: &mut Value, change: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|field| each_string(field, change)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secrets(values: &[&str]) -> Secrets {
        let mut secrets = Secrets::default();
        values.iter().for_each(|value| secrets.add(value));
        secrets
    }

    #[test]
    fn overlapping_and_escaped_secrets_leave_nothing() {
        let secrets = secrets(&["abcdefgh", "efghijklm", "line one\nline two", "true"]);
        assert_eq!(secrets.mask("true: abcdefghijklm."), "true: [secret].");
        assert_eq!(secrets.mask(r#"{"k":"line one\nline two"}"#), r#"{"k":"[secret]"}"#);
    }

    #[test]
    fn a_stream_is_masked_wherever_it_is_split() {
        let secrets = secrets(&["sk-ñ-12345s", "5s and more"]);
        let text = "keys: sk-ñ-12345s and sk-ñ-12345s and more, sk-";
        for (split, _) in text.char_indices() {
            let (first, rest) = text.split_at(secrets.settled(&text[..split]));
            assert_eq!(secrets.mask(first) + &secrets.mask(rest), secrets.mask(text));
        }
    }

    #[test]
    fn a_login_gives_its_tokens_and_not_its_other_fields() {
        let mut secrets = Secrets::default();
        secrets.add_tokens(&json!({
            "oauth": {"accessToken": "access-1234", "subscriptionType": "enterprise"},
            "copilotTokens": {"host:user": "gho_12345678"},
        }));
        assert_eq!(
            secrets.mask("access-1234 enterprise gho_12345678"),
            "[secret] enterprise [secret]"
        );
    }
}
