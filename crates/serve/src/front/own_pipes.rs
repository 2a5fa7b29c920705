//! Our own stdin and stdout, without the thread that the runtime would put between us and each of them.

use tokio::io::{AsyncRead, AsyncWrite};

pub(super) type Input = Box<dyn AsyncRead + Send + Unpin>;
pub(super) type Output = Box<dyn AsyncWrite + Send + Unpin>;

#[cfg(unix)]
pub(super) use self::unix::{OwnPipes, reader_has_gone};

#[cfg(not(unix))]
#[derive(Default)]
pub(super) struct OwnPipes {}

#[cfg(not(unix))]
impl OwnPipes {
    pub fn take(&mut self) -> (Input, Output) {
        (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
    }
}

#[cfg(not(unix))]
pub(super) async fn reader_has_gone() {
    std::future::pending().await
}

#[cfg(unix)]
mod unix {
    use std::{
        fs::File,
        io,
        os::{
            fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd},
            unix::fs::{FileTypeExt, MetadataExt},
        },
        time::Duration,
    };

    use tokio::net::unix::pipe::{Receiver, Sender};

    use super::{Input, Output};

    const HANG_UP_POLL: Duration = Duration::from_millis(500);

    /// Puts back the flags that it changed, since a shell may use the same pipes after us.
    #[derive(Default)]
    pub struct OwnPipes(Vec<(RawFd, libc::c_int)>);

    impl OwnPipes {
        pub fn take(&mut self) -> (Input, Output) {
            let input =
                self.unblocked(io::stdin().as_fd()).and_then(|fd| Receiver::from_owned_fd_unchecked(fd).ok());
            let output =
                self.unblocked(io::stdout().as_fd()).and_then(|fd| Sender::from_owned_fd_unchecked(fd).ok());
            (
                input.map_or_else(|| Box::new(tokio::io::stdin()) as Input, |pipe| Box::new(pipe)),
                output.map_or_else(|| Box::new(tokio::io::stdout()) as Output, |pipe| Box::new(pipe)),
            )
        }

        /// `None` for a file or a terminal, and for what stderr shares, whose writer expects to block.
        fn unblocked(&mut self, fd: BorrowedFd<'_>) -> Option<OwnedFd> {
            let about = |fd: BorrowedFd<'_>| File::from(fd.try_clone_to_owned().ok()?).metadata().ok();
            let own = about(fd).filter(|own| own.file_type().is_fifo() || own.file_type().is_socket())?;
            if about(io::stderr().as_fd()).is_some_and(|log| (log.dev(), log.ino()) == (own.dev(), own.ino()))
            {
                return None;
            }
            // SAFETY: the descriptor is open, and neither command takes a pointer.
            let flags = unsafe {
                let flags = libc::fcntl(fd.as_raw_fd(), libc::F_GETFL);
                (flags >= 0 && libc::fcntl(fd.as_raw_fd(), libc::F_SETFL, flags | libc::O_NONBLOCK) == 0)
                    .then_some(flags)
            };
            self.0.push((fd.as_raw_fd(), flags?));
            fd.try_clone_to_owned().ok()
        }
    }

    impl Drop for OwnPipes {
        fn drop(&mut self) {
            for (fd, flags) in self.0.iter().rev() {
                // SAFETY: stdin and stdout are never closed, and the command takes no pointer.
                unsafe { libc::fcntl(*fd, libc::F_SETFL, *flags) };
            }
        }
    }

    /// The end of stdin is not seen while a server that has stopped reading holds it up.
    pub async fn reader_has_gone() {
        let mut stdout = libc::pollfd { fd: libc::STDOUT_FILENO, events: 0, revents: 0 };
        while stdout.revents & (libc::POLLERR | libc::POLLHUP) == 0 {
            tokio::time::sleep(HANG_UP_POLL).await;
            // SAFETY: the pointer is to one `pollfd`, which outlives the call.
            unsafe { libc::poll(&mut stdout, 1, 0) };
        }
    }
}
