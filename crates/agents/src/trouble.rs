//! Tells a provider's trouble from an agent's failure.

use std::sync::LazyLock;

use jiff::ZonedDateTime;
use regex::Regex;

use crate::resets::{pattern, resets_at};
use crate::{Trouble, TroubleKind};

const AUTH_REQUIRED: i32 = -32000;
const STATUS: &str = r"(?:status|code|error|http|failed)\W{1,4}";

/// The first kind that matches wins: Gemini reports a lack of capacity with status 429.
static PHRASES: LazyLock<[(TroubleKind, Regex); 5]> = LazyLock::new(|| {
    let limit = concat!(
        r"(?:hit|reached|exceeded|exhausted) your [\w' -]{0,30}(?:limit|quota|capacity)",
        r"|out of (?:extra usage|usage|credits)|no quota|quota.exceeded",
        r"|insufficient.(?:quota|credits)",
        r"|(?:usage|spend|weekly|session|hour).?limit|rate.?limit|too many requests",
        r"|resource.exhausted|credit balance|billing.error",
    );
    let login = concat!(
        r"authentication.(?:required|failed|error)|failed to authenticate|unauthenticated",
        r"|unauthori[sz]ed|not (?:logged|signed) in|(?:please|run) \W?(?:log|sign) ?in",
        r"|(?:log|sign) in again|(?:invalid|incorrect|missing) [\w-]{0,2}api.?key|invalid.grant",
        r"|api.?key (?:is )?(?:missing|not valid|invalid)",
        r"|token (?:has |was |is )?(?:expired|revoked)",
    );
    let outage = concat!(
        r"server.error|service unavailable|bad gateway|gateway time|high demand|connection error",
        r"|(?:unable|failed|cannot) (?:to )?connect|connection (?:refused|reset|failed)",
        r"|fetch failed",
        r"|stream disconnected|error sending request|request timed out|network error",
        r"|failed to get response",
        r"|\bE(?:CONNREFUSED|CONNRESET|NOTFOUND|TIMEDOUT|AI_AGAIN)\b",
    );
    let setup = concat!(
        r"model.not.found|(?:unknown|unsupported|invalid) model|model \S+ (?:is not|does not)",
        r"|ERR_TLS|self.signed certificate|certificate verif",
    );
    [
        (TroubleKind::Outage, pattern("no capacity|at capacity|overloaded")),
        (TroubleKind::Limit, pattern(&format!(r"{limit}|{STATUS}(?:402|429)\b"))),
        (TroubleKind::Login, pattern(&format!(r"{login}|{STATUS}40[13]\b"))),
        (TroubleKind::Outage, pattern(&format!(r"{outage}|{STATUS}5\d\d\b"))),
        (TroubleKind::Setup, pattern(setup)),
    ]
});

/// How a provider's own notice begins, as against an agent's prose on the same subject.
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:(?:api )?error:",
        r"|you(?:'ve|’ve| have| are|'re|’re) (?:hit|reached|exceeded|exhausted|no|out of) ",
        r"|(?:claude (?:ai )?)?usage limit reached|no capacity available|credit balance is too low",
        r"|(?:not logged in|invalid api key)\W*(?:$|please))",
    ))
});

/// Reads the words of an error. Never give it an agent's prose.
pub(crate) fn in_error(words: &str, now: &ZonedDateTime) -> Option<Trouble> {
    let (kind, _) = PHRASES.iter().find(|(_, phrases)| phrases.is_match(words))?;
    Some(of_kind(*kind, words, now))
}

/// Reads a JSON-RPC error, whose code some agents set to the HTTP status.
pub(crate) fn in_fault(code: i32, words: &str, now: &ZonedDateTime) -> Option<Trouble> {
    let by_code = match code {
        // OpenCode drops the status of a failed request.
        _ if words.contains(r#""errorName":"APIError""#) => Some(TroubleKind::Outage),
        AUTH_REQUIRED | 401 | 403 => Some(TroubleKind::Login),
        402 | 429 => Some(TroubleKind::Limit),
        404 => Some(TroubleKind::Setup),
        500..600 => Some(TroubleKind::Outage),
        _ => None,
    };
    in_error(words, now).or_else(|| Some(of_kind(by_code?, words, now)))
}

/// Reads what a process printed before it died. Earlier lines may tell of troubles that passed.
pub(crate) fn in_last_words(stderr: &str, now: &ZonedDateTime) -> Option<Trouble> {
    let is_said = |line: &&str| !line.trim().is_empty() && !line.starts_with([' ', '\t']);
    stderr.lines().rev().filter(is_said).take(2).find_map(|line| in_error(line, now))
}

/// Reads a reply, which is trouble only if all of it is a provider's notice.
pub(crate) fn in_reply(reply: &str, now: &ZonedDateTime) -> Option<Trouble> {
    let reply = reply.trim();
    (reply.len() < 1000 && NOTICE.is_match(reply)).then(|| in_error(reply, now)).flatten()
}

fn of_kind(kind: TroubleKind, words: &str, now: &ZonedDateTime) -> Trouble {
    let resets_at = (kind == TroubleKind::Limit).then(|| resets_at(words, now)).flatten();
    Trouble { kind, words: words.trim().to_owned(), resets_at }
}

#[cfg(test)]
mod tests {
    use super::TroubleKind::{Limit, Login, Outage};
    use super::*;

    #[test]
    fn notices_are_trouble_and_prose_is_not() {
        for (reply, expected) in [
            ("You've hit your limit · resets 6am UTC", Some(Limit)),
            ("You're out of extra usage", Some(Limit)),
            ("Error: 402 You have no quota", Some(Limit)),
            ("API Error: 429 No capacity available for model x", Some(Outage)),
            ("API Error: 503 upstream", Some(Outage)),
            ("Invalid API key · Please run /login", Some(Login)),
            ("Rate limit handling is done: the server now answers 429.", None),
            ("I added the message \"You've hit your limit\".", None),
            ("Invalid API key errors now give status 401.", None),
            ("Error handling for rate limits is in place.", None),
            ("Error: the file has 500 lines", None),
        ] {
            let found = in_reply(reply, &ZonedDateTime::default()).map(|trouble| trouble.kind);
            assert_eq!(found, expected, "{reply}");
        }
    }
}
