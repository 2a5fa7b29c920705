//! `seatrial list`

use std::collections::HashMap;

use seatrial_client::{Listing, ListingEnd, Session};
use seatrial_engine::files::Mistake;
use seatrial_report::{
    Outcome,
    style::{BOLD, paint},
};
use seatrial_shape::spelling::typo_of;
use seatrial_wire::{ListKind, mask::Mask, message::code, text};
use serde_json::{Value, value::RawValue};

use super::{
    Ran,
    errand::{Errand, Setback},
    stray_word,
};
use crate::{
    answers::Script,
    args::{Format, LIST_KINDS, List},
    context::Context,
    output::Console,
    show,
};

type Lists = HashMap<ListKind, Vec<Box<RawValue>>>;

pub async fn run(List { mut words, long, mut common }: List, console: &Console) -> Ran {
    common.take_url(&mut words, 0);
    let named = words.iter().map(|word| kind_named(word)).collect::<Result<Vec<_>, _>>()?;
    let kinds: Vec<_> =
        ListKind::ALL.into_iter().filter(|kind| named.is_empty() || named.contains(kind)).collect();
    let mut errand = Errand::new("list", common, Script::default(), Mask::default(), console)?;
    let mut by_server = Vec::new();
    errand
        .on_each(async |context, selected, session| {
            let mut lists = Lists::new();
            let outcome = gather(context, session, &kinds, &mut lists).await;
            match (context.common.format, context.servers.len()) {
                (Format::Text, _)
                    if !matches!(outcome, Ok(Outcome::Passed)) && lists.values().all(Vec::is_empty) => {}
                (Format::Text, 1) => context.relay(as_text(&lists, &named, long)).await,
                (Format::Text, _) => {
                    let name = paint(BOLD, format!("== {} ==", text::escape_line(&selected.target.name)));
                    context.relay(format!("{name}\n{}\n", as_text(&lists, &named, long))).await;
                }
                (Format::Json, 1) => context.relay(show::exact(&format!("{{{}}}", members(&[&lists])))).await,
                (Format::Json, _) => by_server.push((selected.target.name.clone(), lists)),
            }
            outcome
        })
        .await;
    if errand.context.common.format == Format::Json && errand.context.servers.len() > 1 {
        let all = members(&by_server.iter().map(|(_, lists)| lists).collect::<Vec<_>>());
        let each = by_server
            .iter()
            .map(|(name, lists)| format!("{}:{{{}}}", Value::from(name.as_str()), members(&[lists])));
        errand
            .context
            .relay(show::exact(&format!(r#"{{{all},"servers":{{{}}}}}"#, each.collect::<Vec<_>>().join(","))))
            .await;
    }
    errand.finish().await
}

fn kind_named(word: &str) -> Result<ListKind, Mistake> {
    let known = LIST_KINDS
        .into_iter()
        .find(|(name, kind)| word == *name || word == kind.key() || word == kind.noun());
    known.map(|(_, kind)| kind).ok_or_else(|| match typo_of(word, LIST_KINDS.map(|(name, _)| name)) {
        Some(near) => Mistake::new(format!("there is no list of `{word}`; did you mean `{near}`?")),
        None => stray_word(word, "the lists are tools, resources, templates and prompts; "),
    })
}

async fn gather(
    context: &Context,
    session: &Session,
    kinds: &[ListKind],
    lists: &mut Lists,
) -> Result<Outcome, Setback> {
    let (mut problems, mut missing) = (Vec::new(), Vec::new());
    for &kind in kinds.iter().filter(|kind| session.offers(**kind)) {
        let Listing { items, end } = session.list(kind).await?;
        let is_missing = matches!(&end, ListingEnd::Refused(reply) if reply.message().error_code() == Some(code::METHOD_NOT_FOUND));
        let problem = end.problem().map(|problem| format!("{} is not complete: {problem}", kind.method()));
        if is_missing { &mut missing } else { &mut problems }
            .extend(problem.filter(|_| !is_missing || kind != ListKind::Templates));
        if !items.is_empty() || matches!(end, ListingEnd::Complete) {
            lists.insert(kind, items);
        }
    }
    // Beside lists that work, a declared list that the server lacks is only the rules' warning.
    problems.extend(missing.into_iter().filter(|_| lists.values().all(Vec::is_empty)));
    problems.iter().for_each(|problem| context.console.error(&context.run.mask.text(problem)));
    Ok(if problems.is_empty() { Outcome::Passed } else { Outcome::Failed })
}

fn as_text(lists: &Lists, named: &[ListKind], long: bool) -> String {
    let all = ListKind::ALL.into_iter().map(|kind| (kind, lists.get(&kind).map_or(&[][..], Vec::as_slice)));
    let shown = all.filter(|(kind, items)| !items.is_empty() || named.contains(kind));
    let blocks: Vec<_> = shown.map(|(kind, items)| show::listing(kind, items, long)).collect();
    if blocks.is_empty() {
        "The server lists no tools, resources or prompts.\n".into()
    } else {
        blocks.join("\n")
    }
}

/// The four members of the JSON form, holding the items of all the given servers.
fn members(servers: &[&Lists]) -> String {
    let member = |kind: ListKind| {
        let items = servers.iter().filter_map(|lists| lists.get(&kind)).flatten().map(|item| item.get());
        format!(r#""{}":[{}]"#, kind.key(), items.collect::<Vec<_>>().join(","))
    };
    ListKind::ALL.map(member).join(",")
}
