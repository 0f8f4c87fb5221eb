//! Telling a person who is away, by desktop and ntfy. A message holds only counts and the
//! project's name: no titles, no code, and nothing that an agent wrote.

use std::sync::Arc;
use std::time::Duration;

use maverick_core::job::{Order, Report};
use maverick_core::ledger::Event;
use maverick_core::{ErrorKind, Result, text};
use maverick_sandbox::Command;
use tokio::time::{Instant, timeout_at};

use crate::job::Job;
use crate::settings::Settings;

/// What happens within this time goes into one message.
const GATHERING: Duration = Duration::from_secs(3);
/// After a message, the next waits this long, unless the flight ends.
const QUIET: Duration = Duration::from_mins(1);
const TIME_LIMIT: Duration = Duration::from_secs(15);
const DEFAULT_SERVER: &str = "https://ntfy.sh";

/// What has not been told yet.
#[derive(Default)]
struct News {
    asked: usize,
    paused: bool,
    ending: Option<String>,
}

/// Reads a job's entries from here on, for as long as it runs.
pub(crate) fn follow(job: &Job, order: &Order) -> Result<()> {
    let (job, mut cursor) = (job.clone(), job.project.store.read(|db| db.cursor())?);
    let flies = matches!(order, Order::Fly(flight) if !flight.dry_run);
    // A flight may end because its settings no longer load. That must be told too.
    let at_start = job.settings().ok();
    tokio::spawn(async move {
        let settings = || job.settings().ok().or_else(|| at_start.clone());
        let (mut news, mut due, mut earliest, mut told_of_pause) =
            (News::default(), None, Instant::now(), false);
        loop {
            let next = job.project.entries_after(job.id, cursor);
            let entries = match due {
                Some(due) => timeout_at(due, next).await.ok(),
                None => Some(next.await),
            };
            let Some(entries) = entries else {
                send(&job, settings(), &std::mem::take(&mut news)).await;
                (due, earliest) = (None, Instant::now() + QUIET);
                continue;
            };
            let Some(entries) = entries.ok().filter(|entries| !entries.is_empty()) else { break };
            for entry in entries {
                cursor = entry.seq;
                match entry.event {
                    Event::Asked { .. } => news.asked += 1,
                    Event::Paused { needs_person: true, .. } => {
                        news.paused |= !std::mem::replace(&mut told_of_pause, true)
                    }
                    Event::Merged { .. } | Event::Watching => told_of_pause = false,
                    Event::JobEnded { ending: Ok(Report::Flight(report)) } => {
                        let stopped = report
                            .error
                            .as_ref()
                            .is_some_and(|error| error.kind == ErrorKind::Interrupted);
                        let how = if report.error.is_some() { "ended early" } else { "ended" };
                        let merged = text::count(report.merged.len(), "bead");
                        let worth_telling =
                            !stopped && (report.spend.total.runs > 0 || report.error.is_some());
                        news.ending =
                            worth_telling.then(|| format!("The flight {how}: {merged} merged."));
                    }
                    Event::JobEnded { ending: Err(error) }
                        if flies && error.kind != ErrorKind::Interrupted =>
                    {
                        news.ending = Some("The flight could not go on.".to_owned());
                    }
                    _ => {}
                }
            }
            if news.asked > 0 || news.paused {
                due.get_or_insert_with(|| earliest.max(Instant::now() + GATHERING));
            }
        }
        send(&job, settings(), &news).await;
    });
    Ok(())
}

async fn send(job: &Job, settings: Option<Arc<Settings>>, news: &News) {
    let asked = (news.asked > 0)
        .then(|| format!("Waiting for you: {}.", text::count(news.asked, "new decision")));
    let paused = news.paused.then(|| "Work is paused, and needs you.".to_owned());
    let message =
        [news.ending.clone(), asked, paused].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let Some(settings) = settings.filter(|_| !message.is_empty()) else { return };
    let notifications = settings.config.notifications.clone();
    if notifications.enabled == Some(false) {
        return;
    }
    let title = format!("Maverick: {}", job.project.name());
    if let Some(command) = desktop(job, &title, &message) {
        command.output(TIME_LIMIT).await.ok();
    }
    let Some(topic) = notifications.topic else { return };
    let server = notifications.server.unwrap_or_else(|| DEFAULT_SERVER.to_owned());
    let url = format!("{}/{topic}", server.trim_end_matches('/'));
    let post = move || {
        let request =
            ureq::post(url).config().timeout_global(Some(TIME_LIMIT)).max_redirects(0).build();
        request.query("title", title).send(message).map(drop)
    };
    if let Ok(Err(error)) = tokio::task::spawn_blocking(post).await {
        tracing::warn!(%error, "cannot send a notification to ntfy");
    }
}

/// The text goes in arguments, and is never part of a script.
fn desktop(job: &Job, title: &str, message: &str) -> Option<Command> {
    let env = job.env();
    if cfg!(target_os = "macos") {
        let script = [
            "on run words",
            "display notification (item 2 of words) with title (item 1 of words)",
            "end run",
        ];
        return Some(
            Command::new("osascript", &env)
                .args(script.iter().flat_map(|line| ["-e", line]))
                .args([title, message]),
        );
    }
    let has_desktop = ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"]
        .iter()
        .any(|name| env.get(name).is_some());
    has_desktop.then(|| {
        Command::new("notify-send", &env).args(["--app-name=Maverick", "--", title, message])
    })
}
