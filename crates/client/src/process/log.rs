//! A server's stderr: always drained, and its end kept.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};

const KEPT: usize = 64 << 10;
/// Taps see no more of one line than this.
const LONGEST_LINE: usize = 8 << 10;

#[derive(Clone, Debug, Default)]
pub(super) struct Log(Arc<Mutex<VecDeque<u8>>>);

impl Log {
    pub async fn read_all(self, mut output: impl AsyncRead + Unpin, show: impl Fn(&[u8])) {
        let (mut chunk, mut line) = (Vec::with_capacity(KEPT), Vec::new());
        while let Ok(1..) = output.read_buf(&mut chunk).await {
            self.keep(&chunk);
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(&piece[..piece.len().min(LONGEST_LINE - line.len())]);
                if piece.ends_with(b"\n") {
                    show(line.trim_ascii_end());
                    line.clear();
                }
            }
            chunk.clear();
            // A flood must not starve the timers.
            tokio::task::yield_now().await;
        }
        if !line.is_empty() {
            show(&line);
        }
    }

    fn keep(&self, bytes: &[u8]) {
        let mut kept = self.0.lock();
        kept.extend(bytes);
        let excess = kept.len().saturating_sub(KEPT);
        kept.drain(..excess);
    }

    pub fn text(&self) -> String {
        let mut kept = self.0.lock();
        let is_full = kept.len() == KEPT;
        let bytes = &*kept.make_contiguous();
        // The first line of a full log has lost its start, which might leave half of a secret.
        let start = memchr::memchr(b'\n', bytes).filter(|_| is_full).map_or(0, |end| end + 1);
        String::from_utf8_lossy(&bytes[start..]).into_owned()
    }
}
