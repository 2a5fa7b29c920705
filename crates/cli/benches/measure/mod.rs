//! What the benchmarks share.

use std::time::{Duration, Instant};

pub fn median(runs: usize, mut run: impl FnMut()) -> Duration {
    let timed = |_| {
        let started = Instant::now();
        run();
        started.elapsed()
    };
    let mut times: Vec<_> = (0..runs).map(timed).collect();
    times.sort();
    times[runs / 2]
}

/// In MiB, of the largest so far.
#[cfg(unix)]
pub fn peak_of_children() -> f64 {
    // SAFETY: all zeroes is a valid `rusage`, which the call fills in.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage.ru_maxrss as f64 / if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 }
    }
}

#[cfg(not(unix))]
pub fn peak_of_children() -> f64 {
    f64::NAN
}
