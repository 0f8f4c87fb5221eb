//! Providers in trouble. One is parked for every project, and work moves to another or waits.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use maverick_agents::{Trouble, TroubleKind};
use maverick_core::config::Choice;
use maverick_core::ledger::Event;
use maverick_core::resolver::{Request, Resolved};
use maverick_core::{Error, ErrorKind, Result, canonical_name, text};
use tokio::sync::watch;

use crate::job::Job;

/// Where a provider names no time, the wait starts here and doubles.
const FIRST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_mins(15);

#[derive(Default)]
pub(crate) struct Parking(watch::Sender<BTreeMap<String, Parked>>);

#[derive(Clone, Debug)]
pub struct Parked {
    pub provider: String,
    /// Such as "has reached a limit".
    pub reason: &'static str,
    /// The provider's own.
    pub words: String,
    pub until: Timestamp,
    pub(crate) needs_login: bool,
    /// Troubles in a row.
    strikes: u32,
}

impl Parking {
    pub(crate) fn all(&self) -> Vec<Parked> {
        self.0.borrow().values().filter(|parked| parked.until > Timestamp::now()).cloned().collect()
    }

    /// A person is at hand, and may just have logged in or paid, so every provider gets a try.
    pub(crate) fn release_all(&self) {
        self.0.send_if_modified(|all| !std::mem::take(all).is_empty());
    }

    pub(super) fn recovered(&self, provider: &str) {
        self.0
            .send_if_modified(|all| self::lapsed(all, provider) && all.remove(provider).is_some());
    }

    pub(super) fn park(&self, provider: &str, trouble: &Trouble) {
        self.0.send_modify(|all| {
            // Runs that were under way together have met the same trouble once.
            let strikes = all
                .get(provider)
                .map_or(0, |parked| parked.strikes + u32::from(lapsed(all, provider)));
            let parked = Parked {
                provider: provider.to_owned(),
                reason: reason(trouble.kind),
                words: text::headline(&trouble.words, 300),
                until: trouble
                    .resets_at
                    .filter(|reset| *reset > Timestamp::now())
                    .unwrap_or_else(|| back_off(strikes)),
                needs_login: trouble.kind == TroubleKind::Login,
                strikes,
            };
            all.insert(provider.to_owned(), parked);
        });
    }

    pub(super) fn get(&self, provider: &str) -> Option<Parked> {
        self.all().into_iter().find(|parked| parked.provider == provider)
    }
}

fn lapsed(all: &BTreeMap<String, Parked>, provider: &str) -> bool {
    all.get(provider).is_some_and(|parked| parked.until <= Timestamp::now())
}

pub(super) fn reason(kind: TroubleKind) -> &'static str {
    match kind {
        TroubleKind::Login => "is not logged in",
        TroubleKind::Limit => "has reached a limit",
        TroubleKind::Outage => "is unavailable",
        TroubleKind::Setup => "cannot start",
    }
}

impl Job {
    /// Resolves a run. If its provider is parked, gives another that may stand in, or else waits.
    /// `before_waiting` lets the caller give up what it holds.
    pub(crate) async fn available(
        &self,
        request: &Request<'_>,
        mut before_waiting: impl FnMut(),
    ) -> Result<Resolved> {
        let parking = &self.project.shared.parking;
        loop {
            let mut changes = parking.0.subscribe();
            let resolved = self.project.resolve(&self.env(), request)?;
            let Some(parked) = parking.get(&resolved.provider.name) else { return Ok(resolved) };
            let Parked { provider, reason, words, until, .. } = &parked;
            // A person who is planning is at the terminal, and would rather know than wait.
            if parked.needs_login && self.subject.bead.is_none() {
                return Err(Error::new(
                    ErrorKind::Waiting,
                    format!("Provider `{provider}` {reason}"),
                )
                .cause(words)
                .hint("Log in with its own program, and run the command again"));
            }
            if !parked.needs_login
                && let Some(other) = self.stand_in(request, &resolved)?
            {
                self.notice(format!(
                    "`{provider}` {reason}, so `{}` stands in",
                    other.provider.name
                ))?;
                return Ok(other);
            }
            before_waiting();
            let then = match parked.needs_login {
                true => "Log in with its own program".to_owned(),
                false => format!("Trying again at {}", until.strftime("%H:%M:%S UTC")),
            };
            self.pause(&Event::Paused {
                text: format!("`{provider}` {reason} ({words}). {then}"),
                needs_person: parked.needs_login,
            })?;
            let soonest = parking.all().iter().map(|parked| parked.until).min().unwrap_or(*until);
            self.unless_stopped(async {
                tokio::select! {
                    () = sleep_until(soonest) => {}
                    _ = changes.changed() => {}
                }
            })
            .await?;
        }
    }

    /// Another trusted provider that is not parked, through the same resolver and at the same level.
    fn stand_in(&self, request: &Request, first: &Resolved) -> Result<Option<Resolved>> {
        if request.flags.provider.is_some() {
            return Ok(None);
        }
        let settings = self.settings()?;
        let (rotation, trusted) =
            (&settings.config.limits.providers, &settings.config.runtime.trusted);
        let names = if rotation.is_empty() { trusted } else { rotation }
            .iter()
            .map(|name| canonical_name(name));
        Ok(names.filter(|name| self.project.shared.parking.get(name).is_none()).find_map(|name| {
            let flags = Choice {
                provider: Some(name.to_owned()),
                permission: Some(first.permission),
                ..Choice::default()
            };
            self.project.resolve(&self.env(), &Request { flags: &flags, ..*request }).ok()
        }))
    }
}

/// When to try again, after so many failures in a row.
pub(crate) fn back_off(strikes: u32) -> Timestamp {
    Timestamp::now() + FIRST_WAIT.saturating_mul(1 << strikes.min(16)).min(LONGEST_WAIT)
}

/// By the wall clock, which goes on while a laptop sleeps; a timer does not.
pub(crate) async fn sleep_until(time: Timestamp) {
    while let Ok(left) = Duration::try_from(time.duration_since(Timestamp::now())) {
        tokio::time::sleep(left.min(Duration::from_mins(5))).await;
    }
}
