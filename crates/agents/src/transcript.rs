//! A run's record: one JSON object a line, masked, and bounded in size.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use jiff::Timestamp;
use maverick_core::text::excerpt;
use maverick_core::{Result, lock};
use serde_json::{Value, json};

use crate::secrets::each_string;
use crate::{Report, Secrets};

const MAX_BYTES: usize = 16 << 20;
const MAX_STRING: usize = 64 << 10;
/// Streamed text is written at each line's end, or when this much has gathered.
const MAX_PENDING: usize = 1024;

/// Text that arrives in pieces.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stream {
    Message,
    Thought,
    /// Whatever the agent prints outside its protocol.
    Stdout,
    Stderr,
}

#[derive(Default)]
pub(crate) struct Transcript {
    secrets: Mutex<Secrets>,
    page: Mutex<Page>,
}

#[derive(Default)]
struct Page {
    file: Option<fs_err::File>,
    written: usize,
    pending: BTreeMap<Stream, String>,
}

impl Transcript {
    pub(crate) fn create(path: &Path, secrets: Secrets) -> Result<Self> {
        path.parent().map(fs_err::create_dir_all).transpose()?;
        let page = Page { file: Some(fs_err::File::create(path)?), ..Page::default() };
        Ok(Self { secrets: secrets.into(), page: page.into() })
    }

    pub(crate) fn secrets(&self) -> MutexGuard<'_, Secrets> {
        lock(&self.secrets)
    }

    pub(crate) fn record(&self, kind: &str, fields: Value) {
        let (mut page, secrets) = (lock(&self.page), self.secrets());
        page.flush(&secrets, |text| secrets.settled(text));
        page.add(&secrets, kind, fields);
    }

    pub(crate) fn stream(&self, stream: Stream, text: &str) {
        let (mut page, secrets) = (lock(&self.page), self.secrets());
        if page.written > MAX_BYTES {
            return;
        }
        let pending = page.pending.entry(stream).or_default();
        pending.push_str(text);
        if text.contains('\n') || pending.len() > MAX_PENDING {
            let text = pending.drain(..secrets.settled(pending)).collect();
            page.add_text(&secrets, stream, text);
        }
    }

    /// Writes the last line, even after the limit.
    pub(crate) fn end(&self, report: &Report) {
        let (mut page, secrets) = (lock(&self.page), self.secrets());
        page.flush(&secrets, str::len);
        page.write(&secrets, "end", json!(report));
        page.file = None;
    }
}

impl Page {
    fn flush(&mut self, secrets: &Secrets, ready: impl Fn(&str) -> usize) {
        for (stream, mut text) in std::mem::take(&mut self.pending) {
            self.pending.insert(stream, text.split_off(ready(&text)));
            self.add_text(secrets, stream, text);
        }
    }

    fn add_text(&mut self, secrets: &Secrets, stream: Stream, text: String) {
        let kind = match stream {
            Stream::Message => "message",
            Stream::Thought => "thought",
            Stream::Stdout => "stdout",
            Stream::Stderr => "stderr",
        };
        if !text.is_empty() {
            self.add(secrets, kind, json!({"text": text}));
        }
    }

    fn add(&mut self, secrets: &Secrets, kind: &str, fields: Value) {
        if self.written <= MAX_BYTES {
            self.write(secrets, kind, fields);
            if self.written > MAX_BYTES {
                self.write(secrets, "truncated", json!({}));
            }
        }
    }

    fn write(&mut self, secrets: &Secrets, kind: &str, mut fields: Value) {
        let Some(file) = &mut self.file else { return };
        each_string(&mut fields, &mut |text| *text = excerpt(&secrets.mask(text), MAX_STRING));
        let mut entry = json!({"at": Timestamp::now(), "type": kind});
        if let (Some(entry), Value::Object(fields)) = (entry.as_object_mut(), fields) {
            entry.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
        }
        let line = format!("{entry}\n");
        self.written += line.len();
        if let Err(error) = file.write_all(line.as_bytes()) {
            tracing::warn!(%error, "The transcript ends early");
            self.file = None;
        }
    }
}
