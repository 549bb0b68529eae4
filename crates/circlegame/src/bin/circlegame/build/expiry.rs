//! The value of `--expires`.

use anyhow::{Context, Result, bail};
use circlegame::UnixTime;
use jiff::{Span, Timestamp, civil, tz::TimeZone};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expires {
    At(UnixTime),
    Never,
}

pub(crate) fn parse(text: &str) -> Result<Expires> {
    let moment = if text.eq_ignore_ascii_case("never") {
        return Ok(Expires::Never);
    } else if let Ok(moment) = text.parse::<Timestamp>() {
        moment
    } else if let Ok(moment) = text.parse::<civil::DateTime>() {
        TimeZone::UTC.to_timestamp(moment)?
    } else if let Ok(span) = text.parse::<Span>() {
        Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_add(span)?.timestamp()
    } else {
        bail!("give a date (2030-01-31), a time (2030-01-31T12:00:00Z), a span (36h, 7d) or never");
    };
    Ok(Expires::At(UnixTime(moment.as_second().try_into().context("that is before 1970")?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expiry_is_a_date_a_time_a_span_or_never() {
        let at = |seconds| Expires::At(UnixTime(seconds));
        assert_eq!(parse("1970-01-02").unwrap(), at(86_400));
        assert_eq!(parse("1970-01-02T01:00:00+01:00").unwrap(), at(86_400));
        let before = UnixTime::now();
        let week = parse("7d").unwrap();
        let after = UnixTime::now();
        assert!((before.0..=after.0).any(|now| week == at(now + 7 * 86_400)));
        assert_eq!(parse("never").unwrap(), Expires::Never);
        assert!(["soon", "7", "1969-12-31", ""].iter().all(|text| parse(text).is_err()));
    }
}
