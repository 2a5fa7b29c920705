//! Every seatrial command that the manual or a `--help` shows is run, and has to pass.

use std::collections::BTreeSet;

use super::{pages, stage::Stage};
use crate::support::Sandbox;

fn all_pass(lines: &BTreeSet<String>) {
    let stage = Stage::new();
    let failures: String = lines.iter().filter_map(|line| stage.try_out(line).err()).collect();
    assert!(failures.is_empty(), "{failures}");
}

fn in_the_helps() -> BTreeSet<String> {
    let (sandbox, mut lines) = (Sandbox::new(), BTreeSet::new());
    let help = sandbox.run("--help", &[]).out;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands =
        listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name));
    for command in commands {
        let help = sandbox.run(&format!("{command} --help"), &[]).out;
        assert!(help.contains(&format!("\n  seatrial {command}")), "{command} has no example");
        let examples = help.lines().filter(|line| line.starts_with("  seatrial "));
        lines.extend(examples.map(|line| line.split("  ").nth(1).unwrap().to_owned()));
    }
    lines
}

fn in_the_manual() -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for (_, text) in pages() {
        let text = text.replace("\\\n", " ");
        let blocks = text.split("```").skip(1).step_by(2);
        let scripts = blocks.clone().filter(|block| block.starts_with("sh\n")).flat_map(str::lines);
        let typed = blocks.flat_map(str::lines).filter_map(|line| line.strip_prefix("$ "));
        let cells = text.lines().filter_map(|line| line.strip_suffix("` |")?.rsplit('`').next());
        let is_ours = |line: &&str| {
            let mut words = line.split(' ').skip_while(|word| word.contains('='));
            words.next() == Some("seatrial") && words.next().is_some()
        };
        let commands = scripts.chain(typed).chain(cells).filter(is_ours);
        lines.extend(commands.map(|line| line.split("  #").next().unwrap().trim().to_owned()));
    }
    lines
}

#[test]
fn every_command_has_examples_that_work() {
    all_pass(&(&in_the_helps() - &in_the_manual()));
}

#[test]
fn the_manuals_commands_work() {
    let lines = in_the_manual();
    assert!(lines.len() > 80, "{lines:?}");
    all_pass(&lines);
}
