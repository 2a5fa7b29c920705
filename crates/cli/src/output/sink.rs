//! A writer on its own thread, so that a full pipe or a slow disk blocks nothing else.

use std::{
    fs::File,
    io::{self, Write},
    mem,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use tokio::{sync::Notify, time::timeout};

/// Small enough that a slow reader shows as progress.
const PIECE: usize = 16 << 10;
const FILE_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Sink(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    filled: Condvar,
    progressed: Notify,
}

#[derive(Default)]
struct Queue {
    /// Until the thread is needed.
    unstarted: Option<Box<dyn Write + Send>>,
    waiting: Vec<u8>,
    /// Those that the thread has taken count too.
    unwritten: usize,
    error: Option<io::Error>,
}

impl Sink {
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        let queue = Mutex::new(Queue { unstarted: Some(Box::new(writer)), ..Queue::default() });
        Self(Arc::new(Shared { queue, filled: Condvar::new(), progressed: Notify::new() }))
    }

    /// It is opened when it is first written to, since for a device or a named pipe even that can block.
    pub fn for_device(path: &Path) -> Self {
        Self::new(Device { path: path.to_owned(), file: None })
    }

    /// For a file that nobody is expected to page through.
    pub async fn finish(&self) -> io::Result<()> {
        if !self.drain(FILE_PATIENCE).await {
            return Err(io::Error::other("it is not being read"));
        }
        self.take_error().map_or(Ok(()), Err)
    }

    pub fn backlog(&self) -> usize {
        self.0.queue.lock().unwritten
    }

    pub fn push(&self, bytes: Vec<u8>) {
        if bytes.is_empty() {
            return;
        }
        let mut queue = self.0.queue.lock();
        queue.unwritten += bytes.len();
        if queue.waiting.is_empty() {
            queue.waiting = bytes;
        } else {
            queue.waiting.extend_from_slice(&bytes);
        }
        if let Some(writer) = queue.unstarted.take() {
            let shared = self.0.clone();
            thread::spawn(move || shared.write_all(writer));
        }
        self.0.filled.notify_one();
    }

    /// Returns false if nothing could be written for as long as `patience`.
    pub async fn drain(&self, patience: Duration) -> bool {
        loop {
            let progressed = self.0.progressed.notified();
            if self.backlog() == 0 {
                return true;
            }
            if timeout(patience, progressed).await.is_err() {
                return false;
            }
        }
    }

    pub fn take_error(&self) -> Option<io::Error> {
        self.0.queue.lock().error.take()
    }
}

impl Shared {
    fn write_all(&self, mut writer: Box<dyn Write + Send>) {
        loop {
            let mut queue = self.queue.lock();
            self.filled.wait_while(&mut queue, |queue| queue.waiting.is_empty());
            let batch = mem::take(&mut queue.waiting);
            drop(queue);
            for piece in batch.chunks(PIECE) {
                let written = writer.write_all(piece).and_then(|()| writer.flush());
                let mut queue = self.queue.lock();
                queue.unwritten -= piece.len();
                queue.error = queue.error.take().or(written.err());
                self.progressed.notify_waiters();
            }
        }
    }
}

struct Device {
    path: PathBuf,
    file: Option<File>,
}

impl Write for Device {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file.write(bytes),
            None => {
                self.file.insert(File::options().append(true).create(true).open(&self.path)?).write(bytes)
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
