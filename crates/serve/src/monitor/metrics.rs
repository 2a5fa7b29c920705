//! `/metrics`, in Prometheus's text format.

use std::fmt::Write;

use seatrial_report::health::{Drift, Health, State};

use super::board::{Board, Row};

type Reading = fn(&Health, &Row) -> Option<f64>;

/// A server has none of these until its first probe has ended.
const OF_SERVERS: [(&str, &str, Reading); 7] = [
    ("up", "1 if the last probe found the server healthy or degraded.", |health, _| {
        Some(health.state.is_up().into())
    }),
    ("consecutive_failures", "Failed probes in a row.", |_, row| Some(row.standing.failures.into())),
    ("probe_duration_seconds", "What the last probe took.", |health, _| Some(health.duration_ms / 1000.0)),
    ("last_probe_timestamp_seconds", "When the last probe began.", |_, row| {
        row.last.as_ref().map(|(_, at)| *at as f64 / 1000.0)
    }),
    ("probes_total", "Probes since the monitor started.", |_, row| Some(row.probes as f64)),
    ("tools", "The tools that the last probe listed.", |health, _| health.tools.map(|tools| tools as f64)),
    (
        "drift",
        "0 as locked, 1 changed compatibly, 2 broken. Absent where it was not checked.",
        |health, _| match health.drift {
            Drift::NotChecked => None,
            Drift::None => Some(0.0),
            Drift::Compatible => Some(1.0),
            Drift::Breaking => Some(2.0),
        },
    ),
];

pub(super) fn render(board: &Board) -> String {
    let (now, mut text) = (board.now.lock(), String::new());
    let probed = || now.servers.values().filter_map(|row| Some((&row.last.as_ref()?.0, row)));
    let server = |health: &Health| {
        format!(
            "server=\"{}\"",
            health.server.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
        )
    };
    let mut family = |name: &str, help: &str, samples: &mut dyn Iterator<Item = (String, f64)>| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP seatrial_{name} {help}\n# TYPE seatrial_{name} {kind}");
        for (labels, value) in samples {
            let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
            let _ = writeln!(text, "seatrial_{name}{labels} {}", (value * 1e6).round() / 1e6);
        }
    };
    for (name, help, reading) in OF_SERVERS {
        family(
            name,
            help,
            &mut probed().filter_map(|(health, row)| Some((server(health), reading(health, row)?))),
        );
    }
    let mut states = probed().flat_map(|(health, _)| {
        State::ALL
            .map(|state| (format!("{},state=\"{state}\"", server(health)), (state == health.state).into()))
    });
    family("state", "1 for the state that the last probe found.", &mut states);
    let mut stages = probed().flat_map(|(health, _)| {
        health
            .stages_ms
            .iter()
            .map(move |(stage, ms)| (format!("{},stage=\"{}\"", server(health), stage.word()), ms / 1000.0))
    });
    family("stage_duration_seconds", "What each stage of the last probe took.", &mut stages);
    let own = [
        ("servers", "The servers that are watched.", now.servers.len() as f64),
        (
            "max_lateness_seconds",
            "The longest that a probe has begun after its turn.",
            now.lateness.as_secs_f64(),
        ),
        ("undelivered_alerts", "Alerts that wait for a recipient.", board.post.waiting() as f64),
        ("history_ok", "0 while the history cannot be written.", board.writer.is_working().into()),
        ("config_ok", "0 while an edit of the config has not been taken.", (!now.is_config_broken).into()),
    ];
    own.into_iter()
        .for_each(|(name, help, value)| family(name, help, &mut [(String::new(), value)].into_iter()));
    text
}
