mod commands;
mod stage;

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use seatrial_report::explain;
use seatrial_rules::catalogue;

use crate::support::Sandbox;

#[test]
fn rules_page_and_hosts_page_are_current() {
    for (name, current) in [("rules.md", explain::manual_page()), ("hosts.md", explain::hosts_page())] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name);
        if std::env::var_os("SEATRIAL_UPDATE_DOCS").is_some() {
            fs::write(&path, &current).unwrap();
        }
        assert!(
            fs::read_to_string(path).unwrap() == current,
            "refresh {name}: SEATRIAL_UPDATE_DOCS=1 cargo test -- rules_page"
        );
    }
}

#[test]
fn every_rule_has_its_own_id_and_whole_sentences() {
    let mut ids = HashSet::new();
    for rule in catalogue::all() {
        assert!(
            ids.insert(rule.id) && [rule.summary, rule.why, rule.fix].iter().all(|text| text.ends_with('.')),
            "{}",
            rule.id
        );
    }
}

#[test]
fn explain_takes_an_id_a_part_of_one_or_a_glob() {
    let sandbox = Sandbox::new();
    sandbox
        .run("explain stdio/exits-on-eof", &[])
        .exits(0)
        .says("Fix: Exit when stdin ends")
        .says("https://modelcontextprotocol.io/");
    assert_eq!(sandbox.run("explain exits-on-eof --format json", &[]).json()["severity"], "warning");
    assert_eq!(sandbox.run("explain stdio/*", &[]).out.lines().count(), 3);
    sandbox.run("explain stdio/exit-on-eof", &[]).exits(2).says("did you mean `stdio/exits-on-eof`?");
}

#[test]
fn completions_know_the_commands_and_options() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        Sandbox::new()
            .run(&format!("completions {shell}"), &[])
            .exits(0)
            .says("explain")
            .says("start-timeout");
    }
}

/// Each page of the manual, with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        docs.filter(|path| path.extension().is_some_and(|end| end == "md")).chain([root.join("README.md")]);
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_manuals_links_lead_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, place) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_place = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == place)
            };
            assert!(target.exists() && (place.is_empty() || has_place()), "{link} in {}", page.display());
        }
    }
}
