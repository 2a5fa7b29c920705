//! Reading `--require`.

use seatrial_engine::units;
use seatrial_report::load::{Kind, Measure, Threshold};
use seatrial_shape::spelling::suggestion;

const EXAMPLES: &str = "such as 'p99<50ms', 'errors<1%' or 'rate>500', in quotes";

/// `[TOOL:]MEASURE OPERATOR LIMIT`
pub fn threshold(written: &str) -> Result<Threshold, String> {
    let written = written.trim();
    let at = written.find(['<', '>', '=']).ok_or_else(|| format!("expected a comparison, {EXAMPLES}"))?;
    let (subject, limit) = (written[..at].trim(), written[at..].trim_start_matches(['<', '>', '=']));
    let (operator, limit) = (&written[at..written.len() - limit.len()], limit.trim());
    let (tool, name) =
        subject.rsplit_once(':').map_or((None, subject), |(tool, name)| (Some(tool.trim()), name.trim()));
    let name = name.to_lowercase().replace('-', "_");
    let percentile = name.strip_prefix('p').and_then(|number| number.parse().ok());
    let kind = Kind::ALL.into_iter().find(|(_, key, _)| [*key, &format!("{key}s")].contains(&name.as_str()));
    let in_percent = limit.ends_with('%');
    let measure = match name.as_str() {
        "max" => Measure::Percentile(100.0),
        "mean" => Measure::Mean,
        "rate" => Measure::Rate,
        "errors" => Measure::Failures { kind: None, in_percent },
        _ if let Some((kind, ..)) = kind => Measure::Failures { kind: Some(kind), in_percent },
        _ if let Some(percent) = percentile.filter(|percent| (0.0..=100.0).contains(percent)) => {
            Measure::Percentile(percent)
        }
        _ => {
            let known: Vec<_> = ["p50", "p99", "max", "mean", "rate", "errors"]
                .into_iter()
                .chain(Kind::ALL.map(|(_, key, _)| key))
                .collect();
            let near = Some(suggestion(&name, known.clone())).filter(|near| !near.is_empty());
            return Err(format!(
                "`{name}` is not measured{}",
                near.unwrap_or_else(|| format!("; there are {}", known.join(", ")))
            ));
        }
    };
    let number = |text: &str| {
        let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
        number.ok_or_else(|| format!("`{limit}` is not a number, as in thresholds {EXAMPLES}"))
    };
    // Other tools take a bare number as milliseconds, so the report shows what it is here.
    let is_bare_time = matches!(measure, Measure::Percentile(_) | Measure::Mean) && number(limit).is_ok();
    let written = format!("{written}{}", if is_bare_time { "s" } else { "" });
    let limit = match measure {
        Measure::Rate => number(limit.trim_end_matches("/s"))?,
        Measure::Failures { .. } => number(limit.trim_end_matches('%'))?,
        _ => units::duration(limit)?.as_micros() as f64 / 1e6,
    };
    let may_equal = match (measure, operator) {
        (Measure::Rate, ">" | ">=") => operator == ">=",
        (Measure::Rate, _) => return Err("a rate has a floor, as in 'rate>500'".into()),
        (_, "<") if limit == 0.0 => return Err(format!("nothing is below 0; write '{subject}<=0'")),
        (_, "<" | "<=") => operator == "<=",
        (_, "=" | "==") if limit == 0.0 => true,
        _ => return Err(format!("`{name}` has a ceiling, so it takes < or <=")),
    };
    Ok(Threshold { written, tool: tool.map(str::to_owned), measure, limit, may_equal })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn whatever_is_taken_has_a_limit_that_can_be_met(text in r"(\PC{0,3}:)?(p[0-9.]{0,4}|errors|rate|pNaN|\PC{0,3}) ?[<>=]{0,3}[-0-9.einf]{0,5}(ms|%|/s|\PC)?") {
            if let Ok(read) = threshold(&text) {
                prop_assert!(read.limit.is_finite() && read.limit >= 0.0);
                prop_assert!(read.limit > 0.0 || read.may_equal || read.measure == Measure::Rate);
            }
        }

        #[test]
        fn a_percentile_reads_back(percent in 1..100_u32, ms in 1..100_000_u32, tool in "[a-z:/_]{1,9}") {
            let read = threshold(&format!("{tool}: p{percent} <= {ms}ms")).unwrap();
            prop_assert_eq!((read.tool, read.measure, read.may_equal), (Some(tool), Measure::Percentile(percent.into()), true));
            prop_assert!((read.limit * 1000.0 - f64::from(ms)).abs() < 0.002);
        }
    }
}
