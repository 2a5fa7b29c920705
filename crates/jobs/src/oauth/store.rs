//! Tokens on disk: one file for each issuer, resource and source, which only its owner can read.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use seatrial_client::Denial;
use seatrial_engine::config::Environment;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::discovery::Issuer;

const FORMAT: u64 = 1;
/// The source of the tokens that a person logged in for.
pub(super) const LOGIN: &str = "login";
/// A token is renewed this long before it expires, or half way if it lives less than twice that.
const MARGIN_MS: u64 = 60_000;
const LOCK_POLL: Duration = Duration::from_millis(15);

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Entry {
    pub format: u64,
    pub issuer: Issuer,
    pub resource: String,
    /// The URLs that it has been used at, so that it can be found before anything is asked.
    pub servers: Vec<String>,
    /// [`LOGIN`], or a digest of the credentials that it came from.
    pub source: String,
    pub client: Client,
    #[serde(flatten)]
    pub tokens: Tokens,
    /// Whether the authorization response named its issuer.
    pub returned_iss: Option<bool>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Client {
    pub id: String,
    pub secret: Option<String>,
    /// How it authenticates, where its registration says so.
    pub method: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub scopes: Vec<String>,
    /// In milliseconds since 1970.
    pub obtained_at: u64,
    pub expires_at: Option<u64>,
}

pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

impl Tokens {
    pub fn is_due(&self) -> bool {
        self.expires_at
            .is_some_and(|end| now() + MARGIN_MS.min(end.saturating_sub(self.obtained_at) / 2) >= end)
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| now() >= end)
    }
}

pub(super) fn digest(parts: &[&str]) -> String {
    Sha256::digest(parts.join("\0"))[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(super) struct Store {
    /// `None` where there is no home folder.
    folder: Option<PathBuf>,
}

/// One entry's file.
pub(super) struct Place(pub PathBuf);

impl Store {
    pub fn of_user(environment: &Environment) -> Self {
        let path = |name: &str| environment.get(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let usual = || match () {
            () if cfg!(windows) => path("LOCALAPPDATA"),
            () if cfg!(target_os = "macos") => Some(path("HOME")?.join("Library/Application Support")),
            () => Some(path("HOME")?.join(".local/state")),
        };
        let state = path("XDG_STATE_HOME").filter(|path| path.is_absolute()).or_else(usual);
        Self { folder: state.map(|state| state.join("seatrial/tokens")) }
    }

    pub fn place(&self, server: &Url, issuer: &str, resource: &str, source: &str) -> Option<Place> {
        let name = format!("{}{}.json", prefix(server), digest(&[issuer, resource, source]));
        Some(Place(self.folder.as_ref()?.join(name)))
    }

    /// Where the successor of the user's own refresh token is, whichever server it was last spent for.
    pub fn succession(&self, issuer: &str, source: &str) -> Option<Place> {
        Some(Place(self.folder.as_ref()?.join(format!("refresh-{}.json", digest(&[issuer, source])))))
    }

    /// Those of every server on this one's host and port.
    pub fn places_near(&self, server: &Url) -> Vec<Place> {
        let (files, prefix) = (self.folder.iter().flat_map(fs::read_dir).flatten().flatten(), prefix(server));
        let is_near = |name: &str| name.starts_with(&prefix) && name.ends_with(".json");
        files
            .filter(|file| is_near(&file.file_name().to_string_lossy()))
            .map(|file| Place(file.path()))
            .collect()
    }
}

fn prefix(server: &Url) -> String {
    let host =
        server.host_str().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    format!("{}_{}_", &host[..host.len().min(100)], server.port_or_known_default().unwrap_or_default())
}

impl Place {
    /// A damaged one is as good as none, and the next login replaces it.
    pub fn read(&self) -> Result<Option<Entry>, Denial> {
        let json: serde_json::Value = match fs::read(&self.0) {
            Ok(bytes) => serde_json::from_slice(&bytes).unwrap_or_default(),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            Err(error) => return Err(self.unusable(&error)),
        };
        match json["format"].as_u64() {
            Some(format) if format > FORMAT => Err(Denial::new(
                format!(
                    "{} has format {format}, and this version of seatrial reads format {FORMAT}",
                    self.0.display()
                ),
                "Upgrade seatrial, or remove the file and log in again.",
            )),
            _ => Ok(serde_json::from_value(json).ok()),
        }
    }

    pub fn write(&self, entry: &Entry) -> io::Result<()> {
        // It is made readable by its owner alone.
        let mut file = tempfile::Builder::new().prefix(".new-").tempfile_in(self.folder())?;
        file.write_all(&serde_json::to_vec_pretty(&Entry { format: FORMAT, ..entry.clone() })?)?;
        file.as_file().sync_all()?;
        file.persist(&self.0).map(drop).map_err(|error| error.error)
    }

    /// Keeps other processes from renewing it, until the file that is returned is dropped.
    pub async fn lock(&self, patience: Duration) -> io::Result<File> {
        let (mut folders, mut options) = (fs::DirBuilder::new(), File::options());
        #[cfg(unix)]
        {
            std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        folders.recursive(true).create(self.folder())?;
        let file = options.create(true).append(true).read(true).open(self.0.with_extension("lock"))?;
        let waiting = async {
            loop {
                match file.try_lock() {
                    Err(fs::TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                    locked => return locked.map_err(io::Error::from),
                }
            }
        };
        let held =
            || io::Error::new(io::ErrorKind::TimedOut, "another seatrial has been holding it for too long");
        tokio::time::timeout(patience, waiting).await.map_err(|_| held())??;
        Ok(file)
    }

    pub fn unusable(&self, error: &io::Error) -> Denial {
        let help = match error.kind() {
            io::ErrorKind::TimedOut => "Finish or stop the other run, which may be waiting for a login.",
            _ => "Make its folder writable, or point XDG_STATE_HOME at one that is.",
        };
        Denial::new(format!("the token store {} cannot be used: {error}", self.0.display()), help)
    }

    fn folder(&self) -> &Path {
        self.0.parent().unwrap_or(Path::new("."))
    }
}
