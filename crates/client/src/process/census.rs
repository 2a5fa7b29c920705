//! Finding and signalling processes on Unix. Descendants are found through `/proc`, so only on Linux.

use std::{collections::HashMap, fs};

use super::tree::Survivor;

const SURVIVORS_NAMED: usize = 20;

/// Parents before their children.
pub(super) fn descendants(root: u32) -> Vec<u32> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok())
            && let Some(parent) = parent_of(pid)
        {
            children.entry(parent).or_default().push(pid);
        }
    }
    let (mut found, mut next) = (children.remove(&root).unwrap_or_default(), 0);
    while let Some(pid) = found.get(next) {
        found.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// The numbers of `/proc/PID/stat`, counted from 1 as in its manual.
fn stat<const N: usize>(pid: u32, wanted: [usize; N]) -> Option<[u64; N]> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before these fields may hold anything, brackets included.
    let fields = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    Some(wanted.map(|number| {
        fields.split_whitespace().nth(number - 3).and_then(|field| field.parse().ok()).unwrap_or(0)
    }))
}

fn parent_of(pid: u32) -> Option<u32> {
    stat(pid, [4]).map(|[parent]| parent as u32)
}

/// Resident pages, and clock ticks with those of the children that have ended.
#[cfg(target_os = "linux")]
pub(super) fn pages_and_ticks(pid: u32) -> Option<(u64, u64)> {
    stat(pid, [24, 14, 15, 16, 17]).map(|[pages, ticks @ ..]| (pages, ticks.iter().sum()))
}

pub(super) fn survivors(root: u32) -> Vec<Survivor> {
    let described = descendants(root).into_iter().filter_map(|pid| {
        // A zombie has no command line.
        let words = fs::read(format!("/proc/{pid}/cmdline")).ok().filter(|words| !words.is_empty())?;
        let command = String::from_utf8_lossy(&words).replace('\0', " ");
        Some(Survivor { pid, command: seatrial_wire::text::clip(command.trim_end(), 200).into_owned() })
    });
    described.take(SURVIVORS_NAMED).collect()
}

/// Returns whether the process exists. Signal 0 only asks that.
pub(super) fn signal_process(pid: u32, signal: i32) -> bool {
    // SAFETY: `kill` takes no pointers. Ids below 2 would mean our own group, or init.
    pid > 1 && unsafe { libc::kill(pid as libc::pid_t, signal) } == 0
}

/// Returns whether the group has members. Signal 0 only asks that.
pub(super) fn signal_group(leader: u32, signal: i32) -> bool {
    // SAFETY: `killpg` takes no pointers. Ids below 2 would mean our own group, or every process.
    leader > 1 && unsafe { libc::killpg(leader as libc::pid_t, signal) } == 0
}
