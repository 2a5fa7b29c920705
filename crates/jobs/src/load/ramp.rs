//! `--ramp`: a higher rate at each step, until one does not hold.

use std::str::FromStr;

use seatrial_report::load::{self, Doubt, Measure, Ramp, Step, judge};

use super::{Campaign, pace::Stretch};

const MOST_STEPS: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Growth {
    Times(f64),
    Plus(f64),
}

impl FromStr for Growth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = |text: &str, above: f64| {
            text.parse().ok().filter(|number: &f64| number.is_finite() && *number > above)
        };
        let growth = match text.strip_suffix('x') {
            Some(factor) => number(factor, 1.0).map(Self::Times),
            None => number(text, 0.0).map(Self::Plus),
        };
        growth.ok_or("expected a factor above 1, such as 2x, or a rate to add, such as +100".into())
    }
}

impl Growth {
    fn after(self, rate: f64) -> f64 {
        match self {
            Self::Times(factor) if rate * (factor - 1.0) >= 5.0 => (rate * factor).round(),
            Self::Times(factor) => rate * factor,
            Self::Plus(more) => rate + more,
        }
    }
}

impl Campaign<'_> {
    pub(super) async fn ramp(&mut self, growth: Growth, stretch: Stretch) {
        let (mut ramp, mut rate) = (Ramp::default(), stretch.rate.unwrap_or(1.0));
        let most = self.options.max_rate.unwrap_or(super::HIGHEST_RATE);
        loop {
            let held = ramp.held_rate.map(|held| format!("{} held, ", load::rate(held))).unwrap_or_default();
            let label = format!("{held}trying {}: ", load::rate(rate));
            let (figures, strain) = self.measure(Stretch { rate: Some(rate), ..stretch }, &label).await;
            // A floor on the rate is for the step that holds last.
            let thresholds =
                self.load.thresholds.iter().filter(|threshold| threshold.measure != Measure::Rate);
            // A rare scenario may not come up in a short step.
            let readings = judge(thresholds, &figures).into_iter();
            let broken = readings.filter(|reading| !reading.holds && reading.doubt != Some(Doubt::NoRequest));
            let broken = broken.min_by_key(|reading| reading.doubt.is_some());
            let is_ours = strain.is_busy || broken.as_ref().is_some_and(|reading| reading.doubt.is_some());
            let total = figures.total();
            let broke = match broken {
                _ if self.iterations.run.stop.is_cancelled() => Some("the run was stopped".into()),
                Some(_) if is_ours => Some("seatrial itself could not keep up".into()),
                Some(reading) if total.errors() > 0 && !reading.name.contains('<') => Some(reading.found),
                Some(reading) => Some(format!("{}, as it was {}", reading.name, reading.found)),
                None => self.iterations.is_over().then(|| "the server ended the run".into()),
            };
            let p99_ms = total.latency.percentile(99.0).as_micros() as f64 / 1000.0;
            let step = Step { rate, per_second: total.per_second, p99_ms, errors: total.errors(), broke };
            let has_held = step.broke.is_none();
            ramp.steps.push(step);
            match (has_held, ramp.held_rate) {
                (true, _) => (self.load.figures, ramp.held_rate) = (figures, Some(rate)),
                (false, None) => self.keep(figures, strain),
                (false, Some(_)) => {
                    let remark =
                        "seatrial itself could not keep up with the last step, so the server may take more";
                    self.remarks.extend(is_ours.then(|| remark.into()));
                    ramp.breaking = Some(figures);
                }
            }
            let is_last = rate >= most || ramp.steps.len() == MOST_STEPS;
            if has_held && is_last {
                self.remarks.push("every step held, so the server may take more".into());
            }
            if !has_held || is_last {
                break;
            }
            rate = growth.after(rate).min(most);
        }
        self.load.ramp = Some(ramp);
    }
}
