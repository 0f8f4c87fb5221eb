//! Lends the user's login to a run.
//!
//! Agents replace their credential file by renaming, which defeats a link, a mount and a Landlock
//! rule alike. So the run works on a copy, and whichever side renews its tokens, the other follows.

use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use maverick_core::{Context, Result};
use serde_json::Value;

use crate::{Secrets, folder};

pub(crate) struct SharedLogin {
    own: PathBuf,
    state: Dir,
    copy: PathBuf,
    /// What both files held when they were last the same.
    agreed: Value,
    /// Someone else renewed the login during the run, which spends the tokens that it began with.
    pub(crate) overtaken: bool,
}

impl SharedLogin {
    /// `None` if the user has no such file.
    pub(crate) fn lend(own: &Path, state: &Dir, copy: &Path) -> Result<Option<Self>> {
        let agreed = read_json(Some(own.to_owned()))?;
        if !agreed.is_object() {
            return Ok(None);
        }
        folder::write(state, copy, format!("{agreed:#}").as_bytes())?;
        let (own, state) = (fs_err::canonicalize(own)?, state.try_clone()?);
        Ok(Some(Self { own, state, copy: copy.to_owned(), agreed, overtaken: false }))
    }

    pub(crate) fn add_tokens_to(&self, secrets: &mut Secrets) {
        secrets.add_tokens(&self.agreed);
    }

    /// Carries a change on either side to the other, and tells whether there was one.
    pub(crate) fn reconcile(&mut self) -> io::Result<bool> {
        let parse =
            |content: io::Result<Vec<u8>>| serde_json::from_slice::<Value>(&content.ok()?).ok();
        // A file that is gone or half written is left alone.
        let Some(own) = parse(fs_err::read(&self.own)) else { return Ok(false) };
        if own != self.agreed {
            folder::write(&self.state, &self.copy, format!("{own:#}").as_bytes())?;
            (self.agreed, self.overtaken) = (own, true);
            return Ok(true);
        }
        let copy = parse(folder::read(&self.state, &self.copy));
        let renewed = copy.map(|copy| renew(&own, &copy)).filter(|renewed| *renewed != own);
        let (Some(renewed), Some(parent), Some(name)) =
            (renewed, self.own.parent(), self.own.file_name())
        else {
            return Ok(false);
        };
        folder::write(&folder::open(parent)?, Path::new(name), format!("{renewed:#}").as_bytes())?;
        self.agreed = renewed;
        Ok(true)
    }
}

/// The user's login with the run's newer tokens. The user's own agent trusts this file, so a run
/// can add nothing to it, empty nothing, and change no other field.
fn renew(own: &Value, copy: &Value) -> Value {
    let Some(fields) = own.as_object() else { return own.clone() };
    let renewed = fields.iter().map(|(key, old)| {
        let (name, new) = (key.to_lowercase(), &copy[key]);
        let is_renewable =
            ["token", "access", "refresh", "expir"].iter().any(|it| name.contains(it));
        let is_alike = match old {
            Value::String(_) => new.as_str().is_some_and(|text| !text.is_empty()),
            Value::Number(_) => new.as_f64().is_some_and(|number| number > 0.0),
            _ => false,
        };
        (key, if is_renewable && is_alike { new.clone() } else { renew(old, new) })
    });
    renewed.collect()
}

/// One of the user's files of settings, or `null` if there is none.
pub(crate) fn read_settings(
    path: Option<PathBuf>,
    parse: impl FnOnce(&str) -> Result<Value>,
) -> Result<Value> {
    let Some(path) = path.filter(|path| path.is_file()) else { return Ok(Value::Null) };
    match fs_err::read_to_string(&path)?.trim() {
        "" => Ok(Value::Null),
        // A parser's own message may quote a token.
        text => parse(text).map_err(|_| maverick_core::Error::failed("Its syntax is wrong")),
    }
    .context(|| format!("Cannot read `{}`", path.display()))
}

/// Comments are allowed.
pub(crate) fn read_json(path: Option<PathBuf>) -> Result<Value> {
    read_settings(path, |text| Ok(json5::from_str(text)?))
}

/// An object with only these of the keys.
pub(crate) fn pick(settings: &Value, keys: &[&str]) -> Value {
    keys.iter().filter_map(|&key| Some((key, settings.get(key)?.clone()))).collect()
}
