//! What a schema says to its reader, and keywords that we do not know.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    change::{Kind, quoted},
    form::Form,
    keywords::{Role, TEXTS},
};
use crate::canonical;

/// The values of each keyword. A set, since a reference or a choice may move them about.
type Said<'a> = BTreeMap<&'a str, BTreeSet<String>>;

fn said<'a>(form: &Form<'a>, role: Role) -> Said<'a> {
    let mut said = Said::new();
    let misfits = form.misfits.iter().filter(|_| role == Role::Foreign).copied();
    for (keyword, value) in form.keywords(role).chain(misfits) {
        let text = match value {
            Value::String(text) if TEXTS.contains(&keyword) => text.clone(),
            other => canonical::text(other),
        };
        said.entry(keyword).or_default().insert(text);
    }
    // The descriptions of fixed choices could otherwise change places unseen.
    let choices = form.sources.iter().filter(|_| role == Role::Annotation && form.branches.len() > 1);
    for (value, text) in
        choices.filter_map(|part| Some((part.get("const")?, part.get("description")?.as_str()?)))
    {
        let texts = said.entry("description").or_default();
        texts.remove(text);
        texts.insert(format!("{}: {text}", canonical::text(value)));
    }
    said
}

pub(super) fn compare(old: &Form<'_>, new: &Form<'_>) -> Vec<Kind> {
    let joined = |said: &Said<'_>, keyword: &str| {
        let between = if keyword == "title" { ", " } else { "\n" };
        said.get(keyword).into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(between)
    };
    let (was, is) = (said(old, Role::Annotation), said(new, Role::Annotation));
    let differing =
        |keyword| Some((joined(&was, keyword), joined(&is, keyword))).filter(|(old, new)| old != new);
    let texts = TEXTS
        .into_iter()
        .filter_map(|keyword| differing(keyword).map(|(old, new)| Kind::Text { keyword, old, new }));
    let mut changes: Vec<_> =
        texts.chain(differing("default").map(|(old, new)| Kind::Default { old, new })).collect();
    let (was, is) = (said(old, Role::Foreign), said(new, Role::Foreign));
    for keyword in was.keys().chain(is.keys()).collect::<BTreeSet<_>>() {
        let show = |said: &Said<'_>| quoted(&format!("{keyword}: {}", joined(said, keyword)));
        changes.extend(match (was.get(keyword), is.get(keyword)) {
            (old, new) if old == new => None,
            (None, _) => Some(Kind::Unclassed(format!("now has {}", show(&is)))),
            (_, None) => Some(Kind::Unclassed(format!("no longer has {}", show(&was)))),
            _ => Some(Kind::Unclassed(format!("went from {} to {}", show(&was), show(&is)))),
        });
    }
    changes
}
