//! `--record`: the traffic, in a file.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Instant, SystemTime},
};

use seatrial_engine::files::Mistake;
use seatrial_wire::{
    Closing, ConnectionInfo, Frame, Observer, Revision, Tap, Transport, mask::Mask, recording::Encoder, text,
};

use super::{Console, reports::is_special, sink::Sink};

/// Beyond this, frames are dropped and a gap is noted. Waiting for the file would make the server look slow.
const BACKLOG: usize = 32 << 20;

#[derive(Clone)]
pub struct Recorder {
    shared: Arc<Shared>,
    encoder: Encoder,
}

struct Shared {
    path: PathBuf,
    sink: Sink,
    mask: Arc<Mask>,
    /// Since the last line that was written.
    gap: AtomicU64,
    dropped: AtomicU64,
}

impl Recorder {
    pub fn create(path: &Path, mask: &Arc<Mask>) -> Result<Self, Mistake> {
        let sink = if is_special(path) {
            Sink::for_device(path)
        } else {
            Sink::new(File::create(path).map_err(|error| unwritable(path, &error.to_string()))?)
        };
        sink.push(Encoder::header(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()));
        let shared =
            Shared { path: path.to_owned(), sink, mask: mask.clone(), gap: 0.into(), dropped: 0.into() };
        Ok(Self { shared: Arc::new(shared), encoder: Encoder { started: Instant::now(), connection: None } })
    }

    pub async fn finish(&self, console: &Console) -> Result<(), Mistake> {
        let Shared { path, sink, dropped, .. } = &*self.shared;
        self.write(Vec::new());
        sink.finish().await.map_err(|error| unwritable(path, &error.to_string()))?;
        if let dropped @ 1.. = dropped.load(Relaxed) {
            console.warn(&format!(
                "{} lacks {}, which came faster than it could be written",
                path.display(),
                text::count(dropped as usize, "frame")
            ));
        }
        Ok(())
    }

    fn write(&self, line: Vec<u8>) {
        if let lines @ 1.. = self.shared.gap.swap(0, Relaxed) {
            self.shared.sink.push(Encoder { connection: None, ..self.encoder }.gap(lines));
        }
        self.shared.sink.push(line);
    }
}

fn unwritable(path: &Path, why: &str) -> Mistake {
    Mistake::at(path.display().to_string(), format!("the recording cannot be written: {why}"))
}

impl Observer for Recorder {
    fn opened(&self, connection: &ConnectionInfo) -> Box<dyn Tap> {
        let tap = Self {
            encoder: Encoder { connection: Some(connection.number), ..self.encoder },
            shared: self.shared.clone(),
        };
        tap.write(tap.encoder.open(connection));
        Box::new(tap)
    }
}

impl Tap for Recorder {
    fn frame(&mut self, frame: &Frame) {
        if self.shared.sink.backlog() < BACKLOG {
            return self.write(self.encoder.frame(frame, &self.shared.mask));
        }
        self.shared.gap.fetch_add(1, Relaxed);
        self.shared.dropped.fetch_add(1, Relaxed);
    }

    fn settled(&mut self, transport: Transport, revision: Revision) {
        self.write(self.encoder.settled(transport, revision));
    }

    fn closed(&mut self, closing: &Closing) {
        self.write(self.encoder.close(closing));
    }
}
