//! Sampling the memory and processor time of the servers that seatrial started.

use std::{cell::RefCell, time::Duration};

use seatrial_client::process::Gauge;
use seatrial_report::load::Usage;
use tokio::time::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Then every other sample is dropped, and they come half as often.
const MOST_SAMPLES: usize = 61;

pub(super) struct Sampler {
    gauges: Vec<Gauge>,
    started: Instant,
    samples: RefCell<Vec<Usage>>,
}

impl Sampler {
    pub async fn start(gauges: Vec<Gauge>) -> Self {
        let sampler = Self { gauges, started: Instant::now(), samples: RefCell::default() };
        sampler.sample().await;
        sampler
    }

    pub async fn keep_sampling(&self) -> ! {
        let mut pause = FIRST_PAUSE;
        loop {
            sleep(pause).await;
            self.sample().await;
            let samples = &mut *self.samples.borrow_mut();
            if samples.len() == MOST_SAMPLES {
                (*samples, pause) = (samples.iter().copied().step_by(2).collect(), pause * 2);
            }
        }
    }

    pub async fn finish(self) -> Vec<Usage> {
        self.sample().await;
        let mut samples = self.samples.into_inner();
        // Processor time is counted too coarsely for a last interval that is short.
        if let [_, .., before, last] = samples[..]
            && last.seconds - before.seconds < FIRST_PAUSE.as_secs_f64() / 2.0
        {
            samples.remove(samples.len() - 2);
        }
        let before = samples.first().map_or(0.0, |first| first.cpu_seconds);
        samples
            .iter_mut()
            .for_each(|sample| sample.cpu_seconds = ((sample.cpu_seconds - before) * 100.0).round() / 100.0);
        samples
    }

    async fn sample(&self) {
        let gauges = self.gauges.clone();
        let read = move || {
            gauges.into_iter().map(Gauge::read).collect::<Option<Vec<_>>>().filter(|each| !each.is_empty())
        };
        if let Ok(Some(each)) = tokio::task::spawn_blocking(read).await {
            self.samples.borrow_mut().push(Usage {
                seconds: self.started.elapsed().as_micros() as f64 / 1e6,
                memory_bytes: each.iter().map(|(bytes, _)| bytes).sum(),
                cpu_seconds: each.iter().map(|(_, time)| time.as_secs_f64()).sum(),
            });
        }
    }
}
