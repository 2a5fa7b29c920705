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

/// Returns a remark if the recording was cut short, which loses its last line only.
pub fn read(path: &Path, mut visit: impl FnMut(Answered)) -> Result<Option<Mistake>, Mistake> {
    let mut file =
        BufReader::with_capacity(1 << 16, File::open(path).map_err(|error| unreadable(path, &error))?);
    let (mut decoder, mut line) = (Decoder::default(), Vec::new());
    for number in 1_u64.. {
        let place = || format!("{}:{number}", path.display());
        line.clear();
        match (&mut file)
            .take(MAX_LINE_BYTES as u64)
            .read_until(b'\n', &mut line)
            .map_err(|error| unreadable(path, &error))?
        {
            0 => break,
            MAX_LINE_BYTES => {
                return Err(Mistake::at(
                    place(),
                    format!("this line is longer than {}", text::size(MAX_LINE_BYTES)),
                ));
            }
            _ => {}
        }
        let had_header = decoder.has_header();
        match decoder.line(&line) {
            Ok(answered) => answered.into_iter().for_each(&mut visit),
            Err(_) if had_header && file.fill_buf().is_ok_and(<[u8]>::is_empty) => {
                return Ok(Some(Mistake::at(
                    place(),
                    "the recording was cut short in this line, which is left out",
                )));
            }
            Err(why) => return Err(Mistake::at(place(), why)),
        }
    }
    match decoder.has_header() {
        true => Ok(None),
        false => Err(Mistake::at(
            path.display().to_string(),
            "this file is empty; make a recording with --record FILE",
        )),
    }
}
