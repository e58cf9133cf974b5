//! Durations as Go's flags write them.

use std::time::Duration;

const UNITS: [(&str, f64); 8] = [
    ("ns", 1e-9),
    ("us", 1e-6),
    ("µs", 1e-6),
    ("μs", 1e-6),
    ("ms", 1e-3),
    ("s", 1.0),
    ("m", 60.0),
    ("h", 3600.0),
];

/// Reads a duration such as `1m30s`. A negative one is zero.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(Duration::ZERO);
    }
    let mut seconds = 0.0;
    loop {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let (unit, size) = UNITS.iter().find(|(unit, _)| after.starts_with(unit))?;
        seconds += number.parse::<f64>().ok()? * size;
        rest = &after[unit.len()..];
        if rest.is_empty() {
            return Duration::try_from_secs_f64(if text.starts_with('-') { 0.0 } else { seconds }).ok();
        }
    }
}

/// Writes a duration as Go does.
pub fn format_duration(duration: Duration) -> String {
    let (hours, minutes) = (duration.as_secs() / 3600, duration.as_secs() / 60 % 60);
    let seconds = (duration.as_nanos() % 60_000_000_000) as f64 / 1e9;
    match (hours, minutes) {
        _ if duration.is_zero() => "0s".into(),
        (0, 0) => format!("{duration:?}"),
        (0, _) => format!("{minutes}m{seconds}s"),
        _ => format!("{hours}h{minutes}m{seconds}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::{format_duration, parse_duration};

    #[test]
    fn durations_are_read_and_written_as_in_go() {
        for (given, written) in
            [("1.5h500ms", "1h30m0.5s"), ("90s", "1m30s"), ("1500us", "1.5ms"), ("0", "0s")]
        {
            assert_eq!(format_duration(parse_duration(given).unwrap()), written);
        }
        assert!(parse_duration("-1s").unwrap().is_zero());
        assert!(["", "5", "1x", "s", "1s2"].iter().all(|text| parse_duration(text).is_none()));
    }
}
