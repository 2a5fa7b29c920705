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

/// Without running it: `--help` is acted on only after the options before it have been read.
fn assert_understood(sandbox: &Sandbox, line: &str) {
    let words = shlex::split(line).unwrap_or_else(|| panic!("{line}"));
    let own = words[1..].iter().take_while(|word| !["--", "&&", "|", ">", "&"].contains(&word.as_str()));
    let output =
        sandbox.run("", &Vec::from_iter(own.cloned().chain(["--color=never".into(), "--help".into()])));
    assert_eq!(output.code, 0, "{line}\n{}", output.err);
}

#[test]
fn every_command_has_examples_whose_options_exist() {
    let sandbox = Sandbox::new();
    let help = sandbox.run("--help", &[]).out;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands =
        listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name));
    for command in commands {
        let help = sandbox.run(&format!("{command} --help"), &[]).out;
        assert!(help.contains(&format!("\n  seatrial {command}")), "{command} has no example");
        for example in help
            .lines()
            .filter_map(|line| line.strip_prefix("  "))
            .filter(|line| line.starts_with("seatrial "))
        {
            assert_understood(&sandbox, example.split("  ").next().unwrap());
        }
    }
}

#[test]
fn the_options_in_the_manuals_commands_exist() {
    let (sandbox, mut count) = (Sandbox::new(), 0);
    for (_, text) in pages() {
        let text = text.replace("\\\n", " ");
        let blocks = text.split("```").skip(1).step_by(2);
        let scripts = blocks.clone().filter(|block| block.starts_with("sh\n")).flat_map(str::lines);
        let typed = blocks.flat_map(str::lines).filter_map(|line| line.strip_prefix("$ "));
        let cells = text.lines().filter_map(|line| line.strip_suffix("` |")?.rsplit('`').next());
        for line in scripts
            .chain(typed)
            .chain(cells)
            .filter(|line| line.starts_with("seatrial ") && !line.contains('…'))
        {
            assert_understood(&sandbox, line);
            count += 1;
        }
    }
    assert!(count > 50, "{count}");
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
