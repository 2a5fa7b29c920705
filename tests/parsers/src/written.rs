//! The readers of what users write.

use std::{path::Path, sync::Arc};

use seatrial_engine::{config::Config, files::Source, suite::Suite};
use seatrial_jobs::faults::{Chaos, Fault};
use seatrial_shape::{
    matcher::{Matcher, OPERATORS, Subject},
    node::Node,
    template::{Notes, Scope},
};
use seatrial_wire::{Message, Payload};
use serde_json::{Value, json};

use crate::picks::Picks;

/// `None` for a matcher with a mistake or a variable.
fn holds(matcher: &Value, actual: &Value) -> Option<bool> {
    let mut notes = Notes::default();
    let matcher = Matcher::read(&Node::from(matcher), Subject::Json, &mut notes);
    let verdict = notes.mistakes.is_empty().then(|| matcher.holds_of(actual, &Scope::default()));
    verdict.filter(|_| notes.variables.is_empty() && !matcher.has_snapshot())
}

/// A matcher means the same inside each operator that holds others.
pub fn matchers(input: &[u8]) {
    let (mut picks, keys) = (Picks(input), [&OPERATORS[..], &["a", "b", "type", "mask"]].concat());
    let (matcher, actual) = (picks.value(&keys, 4), picks.data());
    let Some(verdict) = holds(&matcher, &actual) else { return };
    let (list, map) = (json!([actual]), json!({"a": actual}));
    for (outer, value) in [
        (json!({"$all": [matcher]}), &actual),
        (json!({"$any": [matcher]}), &actual),
        (json!({"$every": matcher}), &list),
        (json!({"$some": matcher}), &list),
        (json!({"$unordered": [matcher]}), &list),
        (json!([matcher]), &list),
        (json!({"a": matcher}), &map),
    ] {
        assert_eq!(holds(&outer, value), Some(verdict), "{outer} of {value}");
    }
    // What could not be judged passes neither way.
    assert!(!verdict || holds(&json!({"$not": matcher}), &actual) == Some(false), "{matcher} of {actual}");
}

/// The first line is a fault, and the rest is a reply for it to strike.
pub fn faults(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (spec, reply) = text.split_once('\n').unwrap_or((&text, ""));
    let Ok(mut fault) = spec.parse::<Fault>() else { return };
    assert!((0.0..=1.0).contains(&fault.rate));
    fault.size %= 1 << 16;
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "search"}});
    let chaos = Chaos::new(vec![fault], input.len() as u64, Arc::new(|_| {}));
    if let Some(strike) = chaos.strike(0, Message(&request)) {
        assert!(!strike.to_string().is_empty());
        strike.instead();
        let _ = strike.tamper(Payload::read(reply.to_owned().into()));
    }
}

/// A suite or a config that is refused is told why.
pub fn files(input: &[u8]) {
    for name in ["a.yaml", "a.json", "a.toml"] {
        let path = Path::new("/nonexistent").join(name);
        let Ok(source) = Source::decode(&path, input) else { return };
        let refusals = [Config::read(&source, &path).err(), Suite::read(source).err()];
        assert!(refusals.iter().flatten().all(|mistakes| !mistakes.is_empty()));
    }
}
