//! Reading recordings from files and folders, a line at a time.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use seatrial_wire::{
    json::DEFAULT_MAX_BYTES,
    replay::{Answered, Decoder},
    text,
};

use crate::files::{Mistake, unreadable};

/// What was no message is written as text, with escapes.
const MAX_LINE_BYTES: usize = 4 * DEFAULT_MAX_BYTES;
const EXTENSIONS: [&str; 2] = ["jsonl", "ndjson"];

/// A folder stands for the recordings in it, in the order of their names. No file comes twice.
pub fn files_in(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Mistake> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let entries = fs::read_dir(path).map_err(|error| unreadable(path, &error))?;
        let is_recording = |file: &PathBuf| {
            file.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
                && file.metadata().is_ok_and(|about| about.is_file() && about.len() > 0)
        };
        let mut inside: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(is_recording).collect();
        if inside.is_empty() {
            return Err(Mistake::at(
                path.display().to_string(),
                "this folder has no *.jsonl recording in it",
            ));
        }
        inside.sort();
        files.extend(inside);
    }
    let mut seen = std::collections::HashSet::new();
    files.retain(|file| seen.insert(crate::files::resolved(file)));
    Ok(files)
}

/// Returns a remark for each place where the recording was cut short, which loses that line only.
pub fn read(path: &Path, mut visit: impl FnMut(Answered)) -> Result<Vec<Mistake>, Mistake> {
    let mut reader = Reader::open(path)?;
    while let Some(answered) = reader.next_line()? {
        answered.into_iter().for_each(&mut visit);
    }
    Ok(reader.cuts)
}

pub struct Reader<'a> {
    path: &'a Path,
    file: BufReader<File>,
    decoder: Decoder,
    line: Vec<u8>,
    number: u64,
    /// Several where recordings have been joined.
    pub cuts: Vec<Mistake>,
}

impl<'a> Reader<'a> {
    pub fn open(path: &'a Path) -> Result<Self, Mistake> {
        let file =
            BufReader::with_capacity(1 << 16, File::open(path).map_err(|error| unreadable(path, &error))?);
        Ok(Self { path, file, decoder: Decoder::default(), line: Vec::new(), number: 0, cuts: Vec::new() })
    }

    /// The one that was read last.
    pub fn line(&self) -> &[u8] {
        &self.line
    }

    /// The requests that the next line answers. `None` at the end.
    pub fn next_line(&mut self) -> Result<Option<Vec<Answered>>, Mistake> {
        self.number += 1;
        self.line.clear();
        let (path, number, had_header) = (self.path, self.number, self.decoder.has_header());
        let mistake = |why: String| Mistake::at(format!("{}:{number}", path.display()), why);
        let read = (&mut self.file).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut self.line);
        let why = match read.map_err(|error| unreadable(path, &error))? {
            0 if had_header => return Ok(None),
            0 => {
                let why = "this file is empty; make a recording with --record FILE";
                return Err(Mistake::at(path.display().to_string(), why));
            }
            MAX_LINE_BYTES => {
                return Err(mistake(format!("this line is longer than {}", text::size(MAX_LINE_BYTES))));
            }
            _ => match self.decoder.line(&self.line) {
                Ok(answered) => return Ok(Some(answered)),
                Err(why) => why,
            },
        };
        let is_last = self.file.fill_buf().is_ok_and(<[u8]>::is_empty);
        if !had_header || !is_last && !self.decoder.resumes_in(&self.line) {
            return Err(mistake(why));
        }
        self.cuts.push(mistake("the recording was cut short in this line, which is left out".into()));
        Ok(Some(Vec::new()))
    }
}
