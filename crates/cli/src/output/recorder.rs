//! `--record`: the traffic, in a file.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    sync::{
        Arc, Once,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime},
};

use seatrial_engine::files::{Mistake, folder_of};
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
    begun: Once,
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
        let recorder = Self::new(path, sink, mask);
        recorder.begin();
        Ok(recorder)
    }

    /// A further recording after what the file holds. The file is left alone until there is something to add.
    pub fn add_to(path: &Path, mask: &Arc<Mask>) -> Result<Self, Mistake> {
        let is_usable = fs::create_dir_all(folder_of(path)).and_then(|()| match path.exists() {
            true => File::options().append(true).open(path).map(drop),
            false => Ok(()),
        });
        is_usable.map_err(|error| unwritable(path, &error.to_string()))?;
        Ok(Self::new(path, Sink::for_device(path), mask))
    }

    fn new(path: &Path, sink: Sink, mask: &Arc<Mask>) -> Self {
        let (path, mask) = (path.to_owned(), mask.clone());
        let shared = Shared { path, sink, mask, begun: Once::new(), gap: 0.into(), dropped: 0.into() };
        Self { shared: Arc::new(shared), encoder: Encoder { started: Instant::now(), connection: None } }
    }

    fn begin(&self) {
        self.shared.begun.call_once(|| self.shared.sink.push(Encoder::header(now().as_millis())));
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

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// For a folder, a new file in it whose name sorts after those of earlier runs. Any other path is returned as it is.
pub fn file_for_run(path: &Path, server: &str) -> Result<PathBuf, Mistake> {
    let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
    if !path.is_dir() && !names_folder {
        return Ok(path.to_owned());
    }
    let time =
        jiff::Timestamp::try_from(SystemTime::now()).unwrap_or_default().strftime("%Y%m%dT%H%M%S%.3fZ");
    let name: String = server.chars().take(60).map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
    fs::create_dir_all(path).map_err(|error| unwritable(path, &error.to_string()))?;
    Ok(path.join(format!("{time}-{name}-{}.jsonl", std::process::id())))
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
        tap.begin();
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
