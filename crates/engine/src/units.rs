//! Durations and sizes, as users write them.

use std::time::Duration;

/// Anything longer is the same in practice, and could overflow a clock.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// `500ms`, `2s`, `1m`, `1h`, `7d`, or a number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0), ("", 1.0)];
    let seconds = scaled(text, &units)
        .filter(|seconds| *seconds >= 1e-6)
        .ok_or("expected a duration above zero, such as 500ms, 2s, 1m or 30")?;
    Ok(Duration::try_from_secs_f64(seconds).map_or(LONGEST, |duration| duration.min(LONGEST)))
}

/// `512KiB`, `128MiB`, `1GiB`, or a number of bytes.
pub fn size(text: &str) -> Result<usize, String> {
    let (kib, mib, gib) = (1024.0, 1024.0 * 1024.0, 1024.0 * 1024.0 * 1024.0);
    let units = [
        ("kib", kib),
        ("mib", mib),
        ("gib", gib),
        ("kb", 1e3),
        ("mb", 1e6),
        ("gb", 1e9),
        ("b", 1.0),
        ("", 1.0),
    ];
    let bytes = scaled(text, &units)
        .filter(|bytes| *bytes >= 1.0)
        .ok_or("expected a size, such as 512KiB or 128MiB")?;
    Ok(bytes as usize)
}

fn scaled(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let (number, unit) = text.trim().split_at(text.trim().trim_end_matches(char::is_alphabetic).len());
    let (_, scale) = units.iter().find(|(name, _)| unit.eq_ignore_ascii_case(name))?;
    number
        .trim()
        .parse::<f64>()
        .ok()
        .map(|number| number * scale)
        .filter(|amount| amount.is_finite() && *amount > 0.0)
}
