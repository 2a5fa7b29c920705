//! `seatrial history`

use seatrial_engine::files::Mistake;
use seatrial_serve::history::{self, Reader, Time};
use seatrial_shape::spelling::suggestion;
use seatrial_wire::text::{self, count};
use serde_json::json;

use super::Ran;
use crate::{
    args::{Format, History},
    context::find_config,
    exit::Exit,
    output::Console,
};

pub async fn run(args: History, console: &Console) -> Ran {
    let path = match args.db {
        Some(path) => path,
        None => find_config(args.config.as_deref())?.folder().join(history::FILE_NAME),
    };
    let reader = Reader::open(&path)?;
    let known = reader.servers()?;
    if let Some(name) = args.servers.iter().find(|name| !known.contains(name)) {
        let near = suggestion(name, known.iter().map(String::as_str));
        return Err(Mistake::at(
            path.display().to_string(),
            format!("there is no server `{name}` in this history{near}"),
        )
        .into());
    }
    let since = args.since.map_or(Time::MIN, |window| history::now() - window.as_millis() as Time);
    let names = if args.servers.is_empty() { &known } else { &args.servers };
    let mut summaries =
        names.iter().map(|name| reader.summary(name, since)).collect::<Result<Vec<_>, _>>()?;
    summaries.retain(|summary| summary.state.is_some() || !args.servers.is_empty());
    let undelivered = reader.undelivered_alerts()?;
    let printed = match args.format {
        Format::Json => {
            let all = json!({"format": 1, "command": "history", "servers": summaries, "undelivered_alerts": undelivered});
            text::escape_block(format!("{all:#}\n"))
        }
        Format::Text => {
            let remarks = [
                summaries.is_empty().then(|| "No probe was made in this time.\n".into()),
                (undelivered > 0)
                    .then(|| format!("Not delivered yet: {}\n", count(undelivered as usize, "alert"))),
            ];
            summaries
                .iter()
                .map(history::render)
                .chain(remarks.into_iter().flatten())
                .collect::<Vec<_>>()
                .join("\n")
        }
    };
    console.print(printed).await;
    Ok(Exit::PASSED)
}
