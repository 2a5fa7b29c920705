//! Save as test: the one way in which the page can write a file.

use std::path::{Component, Path, PathBuf};

use seatrial_engine::{
    config::Environment,
    files::{self, Mistake, Source, resolved, write::scalar},
    init::ServerText,
    selection::UNNAMED,
    suite::{Suite, is_suite_file, with_test},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Bench, suites::in_words, test_text::Draft};

#[derive(Deserialize)]
pub(super) struct Saving {
    file: PathBuf,
    #[serde(flatten)]
    draft: Draft,
    /// Only show what would be written.
    preview: bool,
}

impl Bench {
    pub(super) fn save(&self, saving: Saving) -> Result<Value, String> {
        let (path, mut of_server) = (permitted(&saving.file)?, Vec::new());
        let is_new = !path.exists();
        let old = match is_new {
            true => self.new_suite(path, &mut of_server).into_bytes(),
            false => files::read_bytes(path).map_err(|mistake| mistake.to_string())?,
        };
        let mut known = self.variables.borrow().clone();
        let (lines, mut variables) =
            saving.draft.lines(&String::from_utf8_lossy(&old), &mut known, &self.run.mask)?;
        let (text, line) = with_test(path, &old, &lines).map_err(in_words)?;
        let suite = Source::decode(path, text.as_bytes()).map_err(Vec::from).and_then(Suite::read);
        let mut cautions = self.cautions(&suite.map_err(in_words)?, is_new)?;
        if !saving.preview {
            let written = std::fs::create_dir_all(files::folder_of(path))
                .and_then(|()| files::replace(path, text.as_bytes()));
            written.map_err(|error| {
                Mistake::at(path.display().to_string(), format!("it cannot be written: {error}")).to_string()
            })?;
            self.variables.replace(known);
            if !(self.project.find_suites)().iter().any(|found| resolved(found) == resolved(path)) {
                cautions
                    .push("It is hidden or ignored, so `seatrial test` runs it only if it is named.".into());
            }
        }
        variables.append(&mut of_server);
        variables.retain(|name| Environment::current().get(name).is_none());
        let yaml = format!("- {}", lines.join("\n  "));
        Ok(json!({"yaml": yaml, "line": line, "variables": variables, "cautions": cautions}))
    }

    /// Where `seatrial test` would not do what the page did. A suite for another server is refused.
    fn cautions(&self, suite: &Suite, is_new: bool) -> Result<Vec<String>, String> {
        let wish = *self.wish.borrow();
        let name = &self.project.servers[wish.server].target.name;
        if !self.project.selection.has_own_target() && !suite.is_for(name) {
            return Err(format!("{} is not for the server `{name}`; choose another file", suite.name));
        }
        let revision = wish.protocol.revision().filter(|_| !is_new);
        let revision = revision
            .map(|revision| format!("It will run in the suite's revisions, which may not be {revision}."));
        let skip = suite.ends_skipped().then(|| "The suite has `skip`, so this test will not run.".into());
        Ok(revision.into_iter().chain(skip).collect())
    }

    fn new_suite(&self, path: &Path, variables: &mut Vec<String>) -> String {
        let revision = self.wish.borrow().protocol.revision();
        let protocol = revision.map(|revision| format!("protocol: {}\n", scalar(&revision.to_string())));
        self.server_key(path, variables) + &protocol.unwrap_or_default()
    }

    fn server_key(&self, path: &Path, variables: &mut Vec<String>) -> String {
        let name = &self.project.servers[self.wish.borrow().server].target.name;
        if name != UNNAMED || !self.project.selection.has_own_target() {
            return format!("server: {}\n", scalar(name));
        }
        // A suite's server runs in the suite's folder, and this one ran in the working folder.
        let mut definition = self.project.selection.options.clone();
        let way_up = "../".repeat(path.components().filter(|part| *part != Component::CurDir).count() - 1);
        if !way_up.is_empty() && !definition.command.is_empty() {
            let own = definition.cwd.as_ref().map_or("", |cwd| cwd.text.as_str());
            definition.cwd = Some(seatrial_engine::config::Setting::typed(
                Path::new(&way_up).join(own).display().to_string(),
            ));
        }
        let server = ServerText::new(&definition, &Environment::current(), &self.run.mask);
        variables.extend(server.variables_to_set.iter().cloned());
        format!("server:{}\n", server.indented(2))
    }
}

/// A suite below the working folder, wherever its links lead.
pub(super) fn permitted(path: &Path) -> Result<&Path, String> {
    if !is_suite_file(path) {
        return Err("a suite's name ends in .trial.yaml".into());
    }
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let nearest = path.ancestors().find(|above| above.symlink_metadata().is_ok()).unwrap_or(Path::new("."));
    let is_inside = nearest.exists() && resolved(nearest).starts_with(resolved(Path::new(".")));
    match is_plain && is_inside && (nearest != path || is_suite_file(&resolved(path))) {
        true => Ok(path),
        false => Err("a test can be saved only in a suite in or below the working folder".into()),
    }
}
