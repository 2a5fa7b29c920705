//! `seatrial call`, `read` and `prompt`

use std::{fs, path::Path, sync::Arc};

use seatrial_client::{CallOptions, ListingEnd, Reply, Session};
use seatrial_engine::{arguments::Arguments, files::Mistake};
use seatrial_report::{
    Outcome,
    style::{DIM, paint},
};
use seatrial_shape::spelling;
use seatrial_wire::{ListKind, mask::Mask, text};
use serde_json::{Value, json};

use super::{
    Ran,
    errand::{Errand, Setback},
};
use crate::{
    answers::Script,
    args::{Fetch, Format},
    context::Context,
    output::Console,
    show::{self, Contents, Saver},
};

/// Enough for a suggestion, without holding every name of a huge list.
const NAMES_KEPT: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tool,
    Resource,
    Prompt,
}

pub async fn run(
    kind: Kind,
    Fetch { mut words, args, save, answers, mut common }: Fetch,
    console: &Console,
) -> Ran {
    // A lone URL is the resource to read, but cannot be a tool or a prompt.
    common.take_url(&mut words, usize::from(kind == Kind::Resource));
    let (command, noun) = match kind {
        Kind::Tool => ("call", "tool"),
        Kind::Resource => ("read", "resource"),
        Kind::Prompt => ("prompt", "prompt"),
    };
    let (name, words) = words
        .split_first()
        .ok_or_else(|| Mistake::new(format!("name the {noun}; `seatrial list` shows them")))?;
    if kind == Kind::Resource && (!words.is_empty() || args.is_some()) {
        return Err(
            Mistake::new("read takes one URI and no arguments; put `--` before a server's command").into()
        );
    }
    let (arguments, mut mask) = (Arguments::parse(args.as_deref(), words)?, Mask::default());
    mask.add_json(&arguments.as_text());
    let script = Script::parse(&answers, &mut mask)?;
    if let Some(folder) = &save {
        fs::create_dir_all(folder).map_err(|error| {
            Mistake::at(folder.display().to_string(), format!("the folder cannot be made: {error}"))
        })?;
    }
    let mut errand = Errand::new(command, common, script, mask, console)?;
    errand
        .on_each(async |context, _, session| {
            let reply = fetch(kind, name, &arguments, context, session).await?;
            present(kind, name, &reply, save.as_deref(), context).await
        })
        .await;
    errand.finish().await
}

async fn fetch(
    kind: Kind,
    name: &str,
    arguments: &Arguments,
    context: &Context,
    session: &Session,
) -> Result<Reply, Setback> {
    let options = CallOptions { on_progress: Some(progress_display(context)), ..CallOptions::default() };
    let waiting = || context.console.status(&context.run.mask.text(&format!("waiting for {name}…")));
    let owner = |noun: &str| format!("the {noun} `{name}`");
    Ok(match kind {
        Kind::Resource => {
            waiting();
            session.read_resource(name, &options).await?
        }
        Kind::Tool => {
            let tool = definition(ListKind::Tools, name, session).await?;
            let arguments = arguments.typed_by(&tool["inputSchema"], &owner("tool"))?;
            waiting();
            session.call_tool(name, arguments, &options).await?
        }
        Kind::Prompt => {
            let prompt = definition(ListKind::Prompts, name, session).await?;
            let declared = prompt["arguments"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|argument| argument["name"].as_str());
            let properties: Value = declared.map(|name| (name, json!({"type": "string"}))).collect();
            arguments.typed_by(&json!({"properties": properties}), &owner("prompt"))?;
            waiting();
            session.get_prompt(name, arguments.as_text(), &options).await?
        }
    })
}

/// `null` when the list is broken, and so cannot say that there is no such thing.
async fn definition(kind: ListKind, name: &str, session: &Session) -> Result<Value, Setback> {
    let (mut found, mut names) = (None, Vec::new());
    let end = session.each_page(kind, |items, _| {
        found = found.take().or_else(|| items.iter().find(|item| item["name"] == name).cloned());
        let more = items
            .iter()
            .filter_map(|item| item["name"].as_str())
            .take(NAMES_KEPT.saturating_sub(names.len()));
        names.extend(more.map(|name| text::clip(name, 200).into_owned()));
    });
    let is_certain = matches!(end.await?, ListingEnd::Complete) || !session.offers(kind);
    if found.is_some() || !is_certain {
        return Ok(found.unwrap_or_default());
    }
    let advice = match spelling::nearest(name, names.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None if names.is_empty() => "it lists none".into(),
        None => format!("it has {}", text::clip(&names.join(", "), 300)),
    };
    Err(Mistake::new(format!("the server has no {} `{name}`; {advice}", kind.noun())).into())
}

fn progress_display(context: &Context) -> Arc<dyn Fn(&Value) + Send + Sync> {
    let (console, mask, last) =
        (context.console.clone(), context.run.mask.clone(), parking_lot::Mutex::new(String::new()));
    Arc::new(move |params| {
        let numbers: Vec<_> = ["progress", "total"]
            .into_iter()
            .filter_map(|key| params[key].as_f64())
            .map(|n| n.to_string())
            .collect();
        let message = mask.text(params["message"].as_str().unwrap_or_default());
        let line = format!("{} {}", numbers.join("/"), text::clip(&message, 200)).trim().to_owned();
        if console.has_status_line() {
            console.status(&line);
        } else if std::mem::replace(&mut *last.lock(), line.clone()) != line {
            console.chatter(|| format!("{} {}", paint(DIM, "progress:"), text::escape_line(&line)));
        }
    })
}

async fn present(
    kind: Kind,
    name: &str,
    reply: &Reply,
    save: Option<&Path>,
    context: &Context,
) -> Result<Outcome, Setback> {
    let result = reply.result();
    let mut contents = Contents {
        saver: save.map(|folder| Saver::new(folder, name)),
        text: String::new(),
        mistakes: Vec::new(),
    };
    let (add, key): (fn(&mut _, &Value), _) = match kind {
        Kind::Tool => (Contents::add_call, "content"),
        Kind::Resource => (Contents::add_read, "contents"),
        Kind::Prompt => (Contents::add_prompt, "messages"),
    };
    if context.common.format == Format::Text || save.is_some() {
        add(&mut contents, result);
    }
    let is_well_formed = result[key].is_array();
    match context.common.format {
        Format::Text if reply.error().is_some() => {
            context.console.error(&describe_error(reply, &context.run.mask))
        }
        Format::Text if is_well_formed => context.relay(contents.text).await,
        _ => context.relay(show::exact(reply.exact_outcome().get())).await,
    }
    if context.common.format == Format::Text && result["isError"] == true {
        context.console.error(&format!("the tool `{name}` reported a failure"));
    }
    if !contents.mistakes.is_empty() {
        return Err(Setback::User(contents.mistakes));
    }
    Ok(if is_well_formed && !reply.is_failure() { Outcome::Passed } else { Outcome::Failed })
}

fn describe_error(reply: &Reply, mask: &Mask) -> String {
    let error = reply.error().unwrap_or(&Value::Null);
    let message = error["message"]
        .as_str()
        .map_or_else(|| error.to_string(), |text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let data = error
        .get("data")
        .filter(|data| !data.is_null() && *data != "")
        .map(|data| format!(" {data}"))
        .unwrap_or_default();
    text::clip(
        &mask.text(&format!("the server answered with error {}: {message}{data}", error["code"])),
        4000,
    )
    .into_owned()
}
