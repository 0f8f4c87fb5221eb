//! Dates and durations, as people type them.

use jiff::civil::{DateTime, Weekday};
use jiff::{Span, Timestamp, ZonedDateTime};

/// An RFC 3339 time. Empty text, which ends a deferral, stays empty.
pub(super) fn from_now(text: &str) -> Result<String, &'static str> {
    if text.is_empty() {
        return Ok(String::new());
    }
    Ok(parse(text, &ZonedDateTime::now())?.to_string())
}

fn parse(text: &str, now: &ZonedDateTime) -> Result<Timestamp, &'static str> {
    let words = text.trim().to_lowercase();
    let length = words.trim_start_matches('+').trim_start_matches("in ");
    if length.strip_suffix('m').is_some_and(|number| number.parse::<u32>().is_ok()) {
        return Err("`m` may mean minutes or months; write `min` or `mo`");
    }
    let local = |time: DateTime| time.to_zoned_datetime(now.time_zone().clone()).ok();
    let day = match words.trim_start_matches("next ") {
        "tomorrow" => now.date().tomorrow().ok(),
        name => weekday(name).and_then(|day| now.date().nth_weekday(1, day).ok()),
    };
    let span = length.replace("next ", "1 ").parse::<Span>().ok();
    let zoned = day
        .map(DateTime::from)
        .or_else(|| text.trim().parse().ok())
        .and_then(local)
        .or_else(|| now.checked_add(span?).ok());
    (text.trim().parse().ok().or(zoned.map(|time| time.timestamp())))
        .ok_or("write it like `2027-03-01`, `2027-03-01 14:30`, `tomorrow`, `monday` or `+2d`")
}

fn weekday(name: &str) -> Option<Weekday> {
    let names = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    let mut days = Weekday::Monday.cycle_forward().zip(names);
    days.find(|(_, full)| name.len() >= 3 && full.starts_with(name)).map(|(day, _)| day)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_the_users_zone() {
        let saturday: ZonedDateTime = "2027-01-02T10:00+02:00[+02:00]".parse().unwrap();
        for (text, expected) in [
            ("2027-03-01", "2027-02-28T22:00:00Z"),
            ("2027-03-01 14:30", "2027-03-01T12:30:00Z"),
            ("2027-03-01T14:30:00-05:00", "2027-03-01T19:30:00Z"),
            ("Tomorrow", "2027-01-02T22:00:00Z"),
            ("next monday", "2027-01-03T22:00:00Z"),
            ("sat", "2027-01-08T22:00:00Z"),
            ("next week", "2027-01-09T08:00:00Z"),
            ("+6h", "2027-01-02T14:00:00Z"),
            ("in 2 days", "2027-01-04T08:00:00Z"),
            ("1h30m", "2027-01-02T09:30:00Z"),
            ("1mo", "2027-02-02T08:00:00Z"),
        ] {
            assert_eq!(parse(text, &saturday).unwrap().to_string(), expected, "{text}");
        }
        for text in ["+3m", "01/02/2027", "soon", "5", "2027-02-30", "99999y"] {
            assert!(parse(text, &saturday).is_err(), "{text}");
        }
    }
}
