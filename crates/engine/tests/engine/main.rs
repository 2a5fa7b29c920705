mod config;
mod files;
mod hosts;
mod suites;

use std::path::Path;

use seatrial_client::Target;
use seatrial_engine::{
    config::{Config, Environment},
    files::Source,
    selection::{Selection, Several},
};
use seatrial_wire::mask::Mask;

const VARIABLES: [(&str, &str); 6] = [
    ("PATH", "/bin"),
    ("OTHER", "other"),
    ("TOKEN", "t0ken-value"),
    ("TRICKY", "two words ${OTHER} {{port}}"),
    ("SEATRIAL_CLIENT_SECRET", "ours-alone"),
    ("SEATRIAL_INPUT_API_KEY", "typed-in"),
];

/// Every server of a config, or its mistakes, one to a line.
fn load(name: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<Target>, String> {
    let environment = Environment {
        variables: VARIABLES.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        withheld: &[],
    };
    let selected = Source::decode(Path::new(name), bytes.as_ref())
        .map_err(Vec::from)
        .and_then(|source| Config::read(&source, Path::new("/project")))
        .and_then(|config| {
            Selection::default().select(&config, Several::TakeAll, &environment, &mut Mask::default())
        });
    let lines = |mistakes: Vec<_>| mistakes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
    selected.map(|servers| servers.into_iter().map(|server| server.target).collect()).map_err(lines)
}

fn one(name: &str, text: &str) -> Target {
    let mut targets = load(name, text).unwrap();
    assert_eq!(targets.len(), 1);
    targets.remove(0)
}

/// With `<port>` and `<tmp>` where a start would fill something in.
fn words(target: &Target) -> Vec<String> {
    let launch = target.launch.as_ref().unwrap();
    [&launch.program].into_iter().chain(&launch.args).map(|word| word.fill("<port>", "<tmp>")).collect()
}

fn pairs(pairs: &[(String, seatrial_client::Template)]) -> Vec<String> {
    pairs.iter().map(|(name, value)| format!("{name}={}", value.fill("<port>", "<tmp>"))).collect()
}

fn inherited(target: &Target) -> Vec<String> {
    target
        .launch
        .as_ref()
        .unwrap()
        .inherited
        .iter()
        .map(|(name, _)| name.to_string_lossy().into_owned())
        .collect()
}
