//! `--save`: binary content in files that we name, so that a server cannot choose a path or overwrite anything.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use seatrial_engine::files::Mistake;

pub struct Saver<'a> {
    folder: &'a Path,
    stem: String,
    last_number: usize,
}

impl<'a> Saver<'a> {
    /// The files are named after `subject`, which is a tool, a prompt or a URI.
    pub fn new(folder: &'a Path, subject: &str) -> Self {
        let last = subject.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let stem = last.split('.').find(|part| !part.is_empty()).unwrap_or("content");
        let stem =
            stem.chars().take(60).map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' }).collect();
        Self { folder, stem, last_number: 0 }
    }

    pub fn decode(base64: &str) -> Option<Vec<u8>> {
        let digits: Vec<_> =
            base64.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').collect();
        BASE64_STANDARD_NO_PAD.decode(digits).ok()
    }

    pub fn save(&mut self, bytes: &[u8], media_type: &str) -> Result<PathBuf, Mistake> {
        loop {
            self.last_number += 1;
            let path =
                self.folder.join(format!("{}-{}.{}", self.stem, self.last_number, extension(media_type)));
            match File::create_new(&path).and_then(|mut file| file.write_all(bytes)) {
                Ok(()) => return Ok(path),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => {
                    return Err(Mistake::at(
                        path.display().to_string(),
                        format!("it cannot be written: {error}"),
                    ));
                }
            }
        }
    }
}

fn extension(media_type: &str) -> &'static str {
    let media_type = media_type.split(';').next().unwrap_or_default().trim();
    let known = mime_guess::get_mime_extensions_str(media_type).unwrap_or_default();
    // The table's own order is alphabetical.
    let usual = ["bin", "txt", "jpg", "mp3"].into_iter().find(|usual| known.contains(usual));
    let own = known.iter().copied().find(|known| media_type.ends_with(known));
    usual.or(own).or(known.first().copied()).unwrap_or("bin")
}
