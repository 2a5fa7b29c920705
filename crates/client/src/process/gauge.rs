//! What processes use of the machine.

use std::time::Duration;

/// Of all the processes of one server.
#[derive(Clone, Copy, Debug)]
pub struct Gauge(#[cfg_attr(not(target_os = "linux"), expect(dead_code))] pub(super) u32);

impl Gauge {
    /// Their resident bytes and the processor time that they have used, or `None` once they are gone. It blocks.
    pub fn read(self) -> Option<(u64, Duration)> {
        #[cfg(target_os = "linux")]
        {
            // SAFETY: `sysconf` takes no pointers.
            let [page, hertz] =
                [libc::_SC_PAGESIZE, libc::_SC_CLK_TCK].map(|name| unsafe { libc::sysconf(name) } as u64);
            let each =
                super::census::descendants(self.0).into_iter().filter_map(super::census::pages_and_ticks);
            let (pages, ticks) =
                each.reduce(|sum, own| (sum.0 + own.0, sum.1 + own.1)).filter(|(pages, _)| *pages > 0)?;
            Some((pages * page, Duration::from_millis(ticks * 1000 / hertz.max(1))))
        }
        #[cfg(not(target_os = "linux"))]
        None
    }
}

/// Otherwise many connections at once would use up the usual 1,024 descriptors, and make servers look down.
pub fn allow_many_sockets() {
    #[cfg(unix)]
    // SAFETY: all zeroes is a valid `rlimit`, which the first call fills in and the second only reads.
    unsafe {
        let mut limit: libc::rlimit = std::mem::zeroed();
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(limit.rlim_max.min(if cfg!(target_os = "macos") {
                10_240
            } else {
                65_536
            }));
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
