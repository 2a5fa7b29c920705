mod alerts;
mod health;
mod history;
mod site;

use std::{
    process::Child,
    sync::{Arc, Mutex},
};

use seatrial_fixtures::{Page, eventually, http::spawn_behind};
use serde_json::{Value, json};

use crate::support::{Output, Sandbox, signal};

pub const TESTED_RULES: [&str; 2] = ["health/deadline", "health/slow"];

/// A server whose troubles a test switches on and off. It also does as a webhook.
struct Endpoint {
    url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Of every response.
    status: Option<u16>,
    tools: Option<Value>,
    /// What was posted and taken.
    alerts: Vec<Value>,
    requests: usize,
}

impl Endpoint {
    fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let url = spawn_behind(json!({"era": "handshake"}), move |request| {
            let mut state = shared.lock().unwrap();
            state.requests += 1;
            let (status, body) = match (state.status, &state.tools) {
                (Some(status), _) => (status, json!({})),
                _ if request.body["event"].is_string() => {
                    state.alerts.push(request.body.clone());
                    (200, json!({}))
                }
                (_, Some(tools)) if request.body["method"] == "tools/list" => {
                    (200, json!({"jsonrpc": "2.0", "id": request.body["id"], "result": {"tools": tools}}))
                }
                _ => return None,
            };
            let headers = [("Content-Type".into(), "application/json".into())].into();
            Some(Page { status, headers, body: body.to_string() })
        });
        Self { url, state }
    }

    fn answer_with(&self, status: Option<u16>) {
        self.state.lock().unwrap().status = status;
    }

    fn offer(&self, names: &[&str]) {
        let tools = names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
        self.state.lock().unwrap().tools = Some(tools.collect());
    }

    fn alerts(&self) -> Vec<Value> {
        self.state.lock().unwrap().alerts.clone()
    }

    fn events(&self) -> Vec<String> {
        self.alerts().iter().map(|alert| alert["event"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    fn await_events(&self, events: &[&str]) {
        eventually("the alerts come", || self.events().len() >= events.len());
        assert_eq!(self.events(), events);
    }

    /// Enough for a few more probes.
    #[track_caller]
    fn await_requests(&self) {
        let requests = || self.state.lock().unwrap().requests;
        let wanted = requests() + 20;
        eventually("it is probed again", || requests() >= wanted);
    }
}

/// A config with one server, `orders`, and a webhook.
fn watched() -> (Sandbox, Endpoint, Endpoint) {
    let (sandbox, server, hook) = (Sandbox::new(), Endpoint::start(), Endpoint::start());
    let config = json!({"servers": {"orders": {"url": server.url}}, "alerts": {"webhook": hook.url}});
    sandbox.write("seatrial.yaml", config.to_string());
    (sandbox, server, hook)
}

/// Dropping it is a SIGKILL.
struct Running<'a>(&'a Sandbox, Option<Child>);

impl<'a> Running<'a> {
    fn start(sandbox: &'a Sandbox, options: &str) -> Self {
        Self(sandbox, Some(sandbox.command(&format!("monitor --every 30ms {options}"), &[]).spawn().unwrap()))
    }

    #[track_caller]
    fn await_words(&self, words: &str) {
        eventually(words, || self.0.read(".err").contains(words));
    }

    #[track_caller]
    fn stop(mut self) -> Output {
        let child = self.1.take().unwrap();
        signal(child.id(), libc::SIGTERM);
        self.0.finish(child).exits(143)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Some(child) = &mut self.1 {
            let _ = (child.kill(), child.wait());
        }
    }
}

/// From another folder, since a running monitor has the sandbox's output files.
fn history(sandbox: &Sandbox) -> Value {
    let db = sandbox.path("seatrial.db").display().to_string();
    Sandbox::new().run("history --format json --db", &[db]).exits(0).json()
}
