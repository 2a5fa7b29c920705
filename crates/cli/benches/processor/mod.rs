//! Processor time, from `/proc`.

const TICKS_A_SECOND: f64 = 100.0;

/// Of the process alone, in user space and in the kernel. It can be read until the process is waited for.
pub fn seconds(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}
