//! The status page. It has no script.

use std::cmp::Reverse;

use seatrial_report::{
    health::{State, milliseconds},
    html::{self, escape},
};
use seatrial_wire::text::count;
use url::form_urlencoded::byte_serialize;

use super::board::{Board, Row};
use crate::history::{Bucket, Summary, now, span, when};

/// Each costs a reading of its history.
const MOST_SERVERS: usize = 50;
const MOST_EVENTS: usize = 5;
const WINDOWS: [&str; 4] = ["1h", "24h", "7d", "30d"];
const REFRESH: &str = r#"<meta http-equiv="refresh" content="30">"#;

/// What is shown, as it stood when the page was asked for.
pub(super) struct View<'a> {
    /// Those that match the filter, gravest first.
    servers: Vec<(String, Row)>,
    matching: usize,
    /// The state of every server, shown or not.
    states: Vec<Option<State>>,
    troubles: Vec<String>,
    filter: &'a str,
    since: &'a str,
}

fn state_of(row: &Row) -> Option<State> {
    row.last.as_ref().map(|(health, _)| health.state)
}

fn tone(state: Option<State>) -> &'static str {
    state.map_or("none", |state| ["good", "doubtful", "other", "bad"][state as usize])
}

fn pill(state: Option<State>, words: &str) -> String {
    format!(r#"<span class="pill {}">{words}</span>"#, tone(state))
}

impl<'a> View<'a> {
    pub fn of(board: &Board, filter: &'a str, since: &'a str) -> Self {
        let (now, wanted) = (board.now.lock(), filter.to_lowercase());
        let mut servers: Vec<_> =
            now.servers.iter().filter(|(name, _)| name.to_lowercase().contains(&wanted)).collect();
        servers.sort_by_key(|(_, row)| Reverse(state_of(row)));
        let troubles = [
            now.is_config_broken
                .then(|| "The last edit of the config was not taken. The monitor's log says why.".into()),
            (!board.writer.is_working())
                .then(|| "The history cannot be written. Probes and alerts go on.".into()),
            Some(board.post.waiting())
                .filter(|waiting| *waiting > 0)
                .map(|waiting| format!("Not delivered yet: {}.", count(waiting, "alert"))),
        ];
        Self {
            matching: servers.len(),
            servers: servers
                .into_iter()
                .take(MOST_SERVERS)
                .map(|(name, row)| (name.clone(), row.clone()))
                .collect(),
            states: now.servers.values().map(state_of).collect(),
            troubles: troubles.into_iter().flatten().collect(),
            filter,
            since,
        }
    }

    pub fn names(&self) -> Vec<String> {
        self.servers.iter().map(|(name, _)| name.clone()).collect()
    }

    fn headline(&self) -> String {
        let with = |state| self.states.iter().filter(|own| **own == state).count();
        match (
            with(Some(State::Unhealthy)),
            with(Some(State::Healthy)) + with(Some(State::Degraded)),
            self.states.len(),
        ) {
            (_, _, 0) => "No server is watched".into(),
            (0, up, all) if up == all => format!(
                "{} up",
                if all == 1 { "The server is".into() } else { format!("All {all} servers are") }
            ),
            (0, up, all) => format!("{up} of {} known to be up", count(all, "server")),
            (down, _, all) => format!("{down} of {} down", count(all, "server")),
        }
    }

    fn header(&self) -> String {
        let counts = State::ALL.into_iter().rev().map(Some).chain([None]).filter_map(|state| {
            let number = self.states.iter().filter(|own| **own == state).count();
            (number > 0)
                .then(|| pill(state, &format!("{number} {}", state.map_or("not probed yet", State::word))))
        });
        let filter: String = byte_serialize(self.filter.as_bytes()).collect();
        let windows = WINDOWS.map(|window| {
            format!(
                r#"<a href="?since={window}&amp;q={filter}"{}>{window}</a>"#,
                if window == self.since { r#" aria-current="page""# } else { "" }
            )
        });
        format!(
            r#"<header><div class="row"><h1>{}</h1><nav class="end" aria-label="Time span">{}</nav></div><div class="row"><p class="row">{}</p><form class="end"><input type="hidden" name="since" value="{}"><input type="search" name="q" value="{}" placeholder="Filter by name" aria-label="Filter by name"></form></div></header>"#,
            self.headline(),
            windows.concat(),
            counts.collect::<String>(),
            escape(self.since),
            escape(self.filter),
        )
    }
}

pub(super) fn render(view: &View<'_>, summaries: Result<Vec<Summary>, String>) -> String {
    let unread = summaries.as_ref().err().map(|why| format!("The history cannot be read: {why}."));
    let banners: String = view
        .troubles
        .iter()
        .chain(&unread)
        .map(|trouble| format!(r#"<p class="banner doubtful">{}</p>"#, escape(trouble)))
        .collect();
    let summaries = summaries.unwrap_or_default();
    let cards: String =
        view.servers.iter().enumerate().map(|(at, (name, row))| card(name, row, summaries.get(at))).collect();
    let rest = match view.matching - view.servers.len() {
        0 if view.servers.is_empty() && !view.filter.is_empty() => "No server has that in its name. ".into(),
        0 => String::new(),
        more => format!("{more} more are not shown; filter by name to see them. "),
    };
    let footer = format!(
        r#"<footer class="dim">{rest}seatrial monitor at {} UTC · <a href="metrics">metrics</a> · <a href="api/status">JSON</a></footer>"#,
        when(now())
    );
    html::page(
        &format!("{} · seatrial", view.headline()),
        REFRESH,
        &format!("{}{banners}<main>{cards}</main>{footer}", view.header()),
    )
}

fn card(name: &str, row: &Row, summary: Option<&Summary>) -> String {
    let state = pill(state_of(row), state_of(row).map_or("not probed yet", State::word));
    let (ago, gist) = row.last.as_ref().map_or_else(Default::default, |(health, at)| {
        let gaps: String = health
            .not_checked
            .iter()
            .map(|gap| format!(r#" <span class="dim">· {}</span>"#, escape(gap)))
            .collect();
        (
            format!("probed {} ago", span((now() - at).max(1000) / 1000 * 1000)),
            format!("<p>{}{gaps}</p>", escape(&health.gist())),
        )
    });
    let past = summary.filter(|summary| summary.whole.probes > 0).map(|summary| {
        format!(r#"<div class="halves">{}{}</div>{}"#, uptime(summary), latency(summary), events(summary))
    });
    format!(
        r#"<section class="card"><div class="row"><h2>{}</h2>{state}<span class="dim end">{ago}</span></div>{gist}{}</section>"#,
        escape(name),
        past.unwrap_or_default()
    )
}

/// `drawing` is as wide as there are buckets, and 1 high.
fn figure(summary: &Summary, [title, detail]: [String; 2], drawing: &str) -> String {
    let [first, last] = [summary.first_probe, summary.last_probe].map(|time| when(time.unwrap_or_default()));
    format!(
        r#"<div><div class="row apart"><b>{title}</b><span class="dim">{detail}</span></div><svg role="img" aria-label="{title}" viewBox="0 0 {} 1" preserveAspectRatio="none">{drawing}</svg><div class="row apart dim"><span>{first}</span><span>{last}</span></div></div>"#,
        summary.buckets.len()
    )
}

fn uptime(summary: &Summary) -> String {
    let width = 1.0 - 0.25 * summary.buckets.len() as f64 / 60.0;
    let bars = summary.buckets.iter().enumerate().map(|(at, Bucket { from, tally })| {
        let told = tally.uptime().map_or(String::new(), |uptime| format!(", {uptime} up"));
        let title = format!("From {}: {}{told}", when(*from), count(tally.probes, "probe"));
        format!(
            r#"<rect class="{}" x="{at}" width="{width:.2}" height="1"><title>{title}</title></rect>"#,
            tone(tally.worst())
        )
    });
    let title = summary.whole.uptime().map_or("Uptime unknown".into(), |uptime| format!("{uptime} uptime"));
    figure(summary, [title, count(summary.whole.probes, "probe")], &bars.collect::<String>())
}

fn latency(summary: &Summary) -> String {
    let Some(whole) = summary.whole.latency_ms else { return String::new() };
    let readings = || summary.buckets.iter().map(|bucket| bucket.tally.latency_ms);
    let highest = readings().flatten().map(|latency| latency.p90).fold(f64::MIN_POSITIVE, f64::max);
    let line = |is_median: bool| {
        // A gap breaks the line, and a lone point is a dot.
        let (mut path, mut is_joined) = (String::new(), false);
        for (at, reading) in readings().enumerate() {
            if let Some(latency) = reading {
                let height = 0.96 - 0.92 * if is_median { latency.p50 } else { latency.p90 } / highest;
                path += &if is_joined {
                    format!("L{at}.5 {height:.3}")
                } else {
                    format!("M{at}.5 {height:.3}h0")
                };
            }
            is_joined = reading.is_some();
        }
        path
    };
    let drawing = format!(
        r#"<title>The median and the 90th percentile, from 0 to {}</title><path class="axis" d="M0 .98H{}"/><path class="faint" d="{}"/><path d="{}"/>"#,
        milliseconds(highest),
        summary.buckets.len(),
        line(false),
        line(true)
    );
    let trend = summary.trend().map(|trend| format!(" · {trend}")).unwrap_or_default();
    let detail = format!("p90 {} · p99 {}{trend}", milliseconds(whole.p90), milliseconds(whole.p99));
    figure(summary, [format!("{} median", milliseconds(whole.p50)), detail], &drawing)
}

fn events(summary: &Summary) -> String {
    let incidents = summary.incidents.iter().map(|incident| {
        (incident.began, pill(Some(incident.state), &incident.length()), escape(&incident.reason))
    });
    let changes = summary.changes.iter().map(|change| {
        let state = [(change.changes.is_empty(), State::Healthy), (change.breaking, State::Unhealthy)]
            .into_iter()
            .find(|(holds, _)| *holds);
        let told: Vec<_> = change.changes.iter().map(|one| escape(one)).collect();
        (
            change.at,
            pill(Some(state.map_or(State::Degraded, |(_, state)| state)), change.kind()),
            told.join("<br>"),
        )
    });
    let table = |(title, rows): (&str, Vec<_>)| {
        let shown = rows.iter().take(MOST_EVENTS).map(|(at, pill, told)| {
            format!(r#"<tr><td class="dim">{}</td><td>{pill}</td><td>{told}</td></tr>"#, when(*at))
        });
        let more = if rows.len() > MOST_EVENTS { format!(", the last {MOST_EVENTS}") } else { String::new() };
        if rows.is_empty() {
            String::new()
        } else {
            format!("<h3>{title}{more}</h3><table>{}</table>", shown.collect::<String>())
        }
    };
    [("Incidents", incidents.collect()), ("Contract changes", changes.collect())].map(table).concat()
}
