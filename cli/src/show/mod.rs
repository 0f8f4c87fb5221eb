//! How things look in a terminal.

pub(crate) mod beads;
pub(crate) mod case;
pub(crate) mod flight;
pub(crate) mod live;
pub(crate) mod plan;
pub(crate) mod spend;
pub(crate) mod story;

/// "1 bead", "2 beads".
pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "4.2s", "3m 05s", "2h 10m".
pub(crate) fn duration(seconds: f64) -> String {
    let whole = seconds as u64;
    match whole {
        0..60 => format!("{seconds:.1}s"),
        60..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        _ => format!("{}h {:02}m", whole / 3600, whole % 3600 / 60),
    }
}

/// A time in this machine's zone.
pub(crate) fn local_time(time: &str, format: &str) -> String {
    let local =
        time.parse::<jiff::Timestamp>().map(|time| jiff::tz::TimeZone::system().to_datetime(time));
    local.map_or_else(|_| time.to_owned(), |local| local.strftime(format).to_string())
}

/// One word for a command line that a person may paste.
pub(crate) fn word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), Into::into)
}
