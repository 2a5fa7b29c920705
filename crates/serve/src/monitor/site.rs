//! What the monitor serves, all of it read-only.

use std::{collections::HashMap, sync::Arc, time::Duration};

use hyper::Method;
use seatrial_engine::units;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{
    board::Board,
    metrics,
    page::{self, View},
};
use crate::{
    history::{Reader, Summary, Time, now, rfc_3339},
    http::{
        Request, Site,
        reply::{self, Reply, Response},
    },
};

const USUAL_WINDOW: &str = "24h";
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; base-uri 'none'";

pub(super) struct StatusSite {
    board: Arc<Board>,
    /// One reader at a time, so that visitors cannot take the machine from the probes.
    reading: Arc<Semaphore>,
}

fn respond(status: u16, media_type: &str, body: String) -> Response {
    let headers = [
        ("content-type", media_type),
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("cache-control", "no-store"),
    ];
    reply::respond(status, headers, reply::whole(body))
}

fn json_response(status: u16, body: &Value) -> Response {
    respond(status, "application/json", format!("{body}\n"))
}

impl StatusSite {
    pub fn new(board: &Arc<Board>) -> Self {
        Self { board: board.clone(), reading: Arc::new(Semaphore::new(1)) }
    }

    async fn summaries(&self, names: Vec<String>, window: Duration) -> Result<Vec<Summary>, String> {
        let (turn, db) = (self.reading.clone().acquire_owned().await, self.board.db.clone());
        let read = move || {
            let (_turn, reader, since) = (turn, Reader::open(&db)?, now() - window.as_millis() as Time);
            names.iter().map(|name| reader.summary(name, since)).collect::<Result<_, _>>()
        };
        tokio::task::spawn_blocking(read)
            .await
            .map_err(|error| error.to_string())?
            .map_err(|mistake| mistake.message)
    }

    fn status(&self) -> Value {
        let now = self.board.now.lock();
        let servers = now.servers.iter().map(|(name, row)| {
            let mut server =
                row.last.as_ref().map_or(json!({"server": name, "state": null}), |(health, _)| json!(health));
            server["at"] = json!(row.last.as_ref().map(|(_, at)| rfc_3339(*at)));
            server["consecutive_failures"] = json!(row.standing.failures);
            server["down_since"] =
                json!(row.standing.failing_since.filter(|_| row.standing.is_down).map(rfc_3339));
            server
        });
        json!({
            "format": 1, "servers": servers.collect::<Vec<_>>(), "config_ok": !now.is_config_broken,
            "history_ok": self.board.writer.is_working(), "undelivered_alerts": self.board.post.waiting(),
        })
    }

    async fn history(&self, name: Option<&String>, window: Duration) -> Response {
        let Some(name) = name else {
            return json_response(400, &json!({"error": "name a server, as in /api/history?server=NAME"}));
        };
        if !self.board.now.lock().servers.contains_key(name) {
            return json_response(404, &json!({"error": "no such server is watched"}));
        }
        match self.summaries(vec![name.clone()], window).await {
            Ok(summaries) => json_response(200, &json!({"format": 1, "servers": summaries})),
            Err(why) => json_response(503, &json!({"error": why})),
        }
    }
}

impl Site for StatusSite {
    fn max_body_bytes(&self) -> usize {
        1 << 10
    }

    async fn answer(&self, request: Request) -> Reply {
        if ![Method::GET, Method::HEAD].contains(&request.head.method) {
            return Ok(reply::respond(405, [("allow", "GET, HEAD")], reply::whole("")));
        }
        let query: HashMap<_, _> =
            url::form_urlencoded::parse(request.head.uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect();
        let since = query.get("since").map_or(USUAL_WINDOW, String::as_str);
        let window = match units::duration(since) {
            Ok(window) => window,
            Err(why) => return Ok(json_response(400, &json!({"error": format!("since: {why}")}))),
        };
        Ok(match request.head.uri.path() {
            "/healthz" => respond(200, "text/plain; charset=utf-8", "ok\n".into()),
            "/metrics" => {
                respond(200, "text/plain; version=0.0.4; charset=utf-8", metrics::render(&self.board))
            }
            "/api/status" => json_response(200, &self.status()),
            "/api/history" => self.history(query.get("server"), window).await,
            "/" => {
                let view = View::of(&self.board, query.get("q").map_or("", |filter| filter.trim()), since);
                let summaries = self.summaries(view.names(), window).await;
                respond(200, "text/html; charset=utf-8", page::render(&view, summaries))
            }
            _ => json_response(
                404,
                &json!({"error": "there are /, /metrics, /healthz, /api/status and /api/history?server=NAME"}),
            ),
        })
    }
}
