//! Reads when a limit ends from a provider's words.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan, ZonedDateTime};
use regex::{Captures, Regex};

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("the pattern is fixed and valid")
}

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:\||resets?_?at\W{1,4})(?<unix>\d{10})\b",
        r"|(?:reset|again|until)\D{0,12}(?<iso>\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z|[+-]\d\d:\d\d))"
    ))
});

static WAIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:again|retry|resets?)(?: in| after| in about) ((?:[\d.]+ ?[a-z]+(?:,| and)? ?)+)")
});

static AMOUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"([\d.]+) ?(ms|milli|[dhms])"));

static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?:again|resets?)(?: at| on)? ",
        r"(?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? ",
        r"(?:(?<year>\d{4}),? )?(?:at )?)?",
        r"(?<hour>\d\d?)(?::(?<minute>\d\d))? ?(?<half>am|pm)?",
        r"(?: \(?(?<zone>UTC|GMT|[a-z]+/[a-z_/+-]+))?",
    ))
});

/// A time of day with no zone is in that of `now`.
pub(crate) fn resets_at(words: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let stamp = || {
        let found = STAMP.captures(words)?;
        let unix = || Timestamp::from_second(number(&found, "unix")?).ok();
        unix().or_else(|| number(&found, "iso"))
    };
    let at = stamp().or_else(|| after_wait(words, now)).or_else(|| on_clock(words, now))?;
    (at > now.timestamp()).then_some(at)
}

fn after_wait(words: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let wait = WAIT.captures(words)?;
    let amounts = AMOUNT.captures_iter(&wait[1]).map(|amount| {
        let unit = match amount[2].to_lowercase().as_str() {
            "d" => 86_400.0,
            "h" => 3_600.0,
            "m" => 60.0,
            "s" => 1.0,
            _ => 0.001,
        };
        Some(amount[1].parse::<f64>().ok()? * unit)
    });
    let wait = SignedDuration::try_from_secs_f64(amounts.sum::<Option<f64>>()?).ok()?;
    now.timestamp().checked_add(wait).ok()
}

fn on_clock(words: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let found = CLOCK.captures(words)?;
    let hour: i8 = number(&found, "hour")?;
    let hour = match found.name("half") {
        Some(half) => hour % 12 + if half.as_str().eq_ignore_ascii_case("pm") { 12 } else { 0 },
        None => found.name("minute").map(|_| hour)?,
    };
    let time = Time::new(hour, number(&found, "minute").unwrap_or(0), 0, 0).ok()?;
    let zone = match found.name("zone") {
        Some(zone) if zone.len() == 3 => TimeZone::UTC,
        Some(zone) => TimeZone::get(zone.as_str()).ok()?,
        None => now.time_zone().clone(),
    };
    let today = now.with_time_zone(zone.clone()).date();
    let (date, period) = match found.name("month") {
        Some(month) => {
            let year = number(&found, "year").unwrap_or(today.year());
            let date = format!("{year} {} {}", month.as_str(), &found["day"]);
            (Date::strptime("%Y %b %d", date).ok()?, 1.year())
        }
        None => (today, 1.day()),
    };
    let at = date.to_datetime(time).to_zoned_datetime(zone).ok()?;
    let next = if at > *now { at } else { at.checked_add(period).ok()? };
    // A time that has only just passed does not mean the same time tomorrow, or next year.
    let soon = now.checked_add(period).ok()?.checked_sub(10.minutes()).ok()?;
    (next < soon && next < now.checked_add(60.days()).ok()?).then(|| next.timestamp())
}

fn number<T: std::str::FromStr>(found: &Captures<'_>, name: &str) -> Option<T> {
    found.name(name)?.as_str().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ways_that_providers_name_a_reset() {
        let now: ZonedDateTime = "2026-12-30T10:00+02:00[+02:00]".parse().unwrap();
        for (words, expected) in [
            ("You've hit your limit · resets 6am UTC", Some("2026-12-31T06:00:00Z")),
            ("out of extra usage · resets 12:30pm (UTC)", Some("2026-12-30T12:30:00Z")),
            ("weekly limit · resets Jan 2, 3pm (UTC)", Some("2027-01-02T15:00:00Z")),
            ("or try again at 3:45 PM.", Some("2026-12-30T13:45:00Z")),
            ("Try again at Jan 5th, 2027 12:05 AM.", Some("2027-01-04T22:05:00Z")),
            ("try again in 1 day 2 hours 5 minutes.", Some("2026-12-31T10:05:00Z")),
            ("Your quota will reset after 1h2m3s.", Some("2026-12-30T09:02:03Z")),
            ("Please retry in 1.5s", Some("2026-12-30T08:00:01.5Z")),
            ("usage limit reached|1798624800", Some("2026-12-30T10:00:00Z")),
            ("quota resets at 2026-12-31T00:00:00Z", Some("2026-12-31T00:00:00Z")),
            ("resets 8am UTC", None),
            ("resets Dec 29, 3pm", None),
            ("resets 99:99", None),
            ("try again in 99999999999999999999 days", None),
            ("try again 3 times, or later", None),
        ] {
            let found = resets_at(words, &now).map(|at| at.to_string());
            assert_eq!(found.as_deref(), expected, "{words}");
        }
    }
}
