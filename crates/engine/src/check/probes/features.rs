//! Requests for what is not there: a page, a resource, a prompt, a level, a capability.

use seatrial_rules::{Severity, catalogue as rule};
use seatrial_wire::{
    ListKind,
    message::{code, integer, meta},
};
use serde_json::{Value, json};

use super::{MADE_UP, ask::Exchange, prober::Prober};

const MISSING_URI: &str = "seatrial-missing://no/such/resource";
const EARLY_NOT_FOUND: i64 = -32002;
const MOST_SUGGESTIONS: usize = 100;

impl Prober<'_> {
    pub async fn probe_features(&mut self) {
        self.probe_ids().await;
        self.probe_lists().await;
        if self.offers(ListKind::Resources) {
            self.probe_resources().await;
        }
        let prompts =
            if self.offers(ListKind::Prompts) { self.fetch("prompts/list", json!({})).await } else { None };
        let prompts = prompts.as_ref().and_then(|result| result["prompts"].as_array());
        if let Some(prompts) = prompts {
            self.probe_prompts(prompts).await;
        }
        self.probe_completion(prompts.map_or(&[], Vec::as_slice)).await;
        if self.declares("/logging") {
            self.probe_logging().await;
        }
    }

    /// The two answers are lists, so they also show whether the order holds.
    async fn probe_ids(&mut self) {
        let mut answers = Vec::new();
        for (what, id) in [
            ("a request with the id 0", json!(0)),
            ("a request with a string as its id", json!("seatrial-7")),
        ] {
            let ask = self.plain(what).edited(|request| request["id"] = id.clone()).hurried();
            let Some(exchange) = self.send(&rule::STRING_AND_INTEGER_IDS, ask).await else { continue };
            let echoed = &exchange.heard.response().0["id"];
            if *echoed != id && (integer(echoed), integer(&id)) != (Some(0), Some(0)) {
                self.report(exchange.finding(format!("{what} did not get that id back")));
            }
            answers.push(exchange);
        }
        let names = |exchange: &Exchange| -> Vec<_> {
            exchange.result()["tools"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|tool| tool["name"].to_string())
                .collect()
        };
        if let [first, second] = answers.as_slice()
            && self.wants(&rule::STABLE_ORDER)
        {
            let (mut before, mut after) = (names(first), names(second));
            let differing = before.iter().zip(&after).position(|(one, other)| one != other);
            let shown =
                differing.map(|at| format!("tool {} was {}, and then {}", at + 1, before[at], after[at]));
            before.sort();
            after.sort();
            if let Some(shown) = shown.filter(|_| before == after) {
                let finding = rule::STABLE_ORDER
                    .finding("the same tools were listed in another order")
                    .about("tools/list");
                self.report(finding.showing(seatrial_wire::text::clip(&shown, 300)));
            }
        }
    }

    async fn probe_lists(&mut self) {
        if ListKind::of_method(self.plain_method()).is_some() {
            let ask = self.request("a made-up cursor", self.plain_method(), json!({"cursor": MADE_UP}));
            self.expect_error(&rule::INVALID_CURSOR, ask, &[code::INVALID_PARAMS]).await;
        }
        for kind in [ListKind::Tools, ListKind::Resources, ListKind::Prompts] {
            let ask = self.request("a list that is not declared", kind.method(), json!({})).hurried();
            if self.known.refuses_unknown_methods
                && self.known.capabilities.is_object()
                && !self.declares(&format!("/{}", kind.capability()))
                && let Some(exchange) = self.send(&rule::CAPABILITIES_DECLARED, ask).await
                && exchange.result()[kind.key()].get(0).is_some()
            {
                self.report(
                    exchange
                        .finding(format!("the server lists {}, but does not declare them", kind.key()))
                        .distinct(),
                );
            }
        }
    }

    async fn probe_resources(&mut self) {
        let is_stateless = self.known.revision.is_stateless();
        let ask = self.request(
            "a read of a resource that does not exist",
            "resources/read",
            json!({"uri": MISSING_URI}),
        );
        if let Some(exchange) =
            self.send(if is_stateless { &rule::NOT_FOUND } else { &rule::NOT_FOUND_EARLY }, ask).await
        {
            let is_empty = exchange.result()["contents"].as_array().is_some_and(Vec::is_empty);
            let wanted = if is_stateless { "error -32602" } else { "error -32002" };
            match exchange.code() {
                Some(code::INVALID_PARAMS) => {}
                Some(EARLY_NOT_FOUND) if !is_stateless => {}
                Some(EARLY_NOT_FOUND) => self.report(exchange.instead_of(wanted)),
                // It may be about the scheme, or about access, rather than about a missing resource.
                Some(_) => self.report(exchange.instead_of(wanted).at_most(Severity::Warning)),
                None if is_empty => self.report(
                    exchange.finding("a resource that does not exist got empty contents, not an error"),
                ),
                None => {}
            }
        }
        if !(is_stateless && self.is_http()) {
            let ask = self.request("a read without a uri", "resources/read", json!({})).malformed();
            self.expect_error(&rule::INVALID_PARAMS_CODE, ask, &[code::INVALID_PARAMS]).await;
        }
        if self.wants(&rule::SUBSCRIBE_WORKS)
            && self.declares("/resources/subscribe")
            && let Some(list) = self.fetch("resources/list", json!({})).await
            && let Some(uri) = list["resources"][0]["uri"].as_str()
        {
            for method in ["resources/subscribe", "resources/unsubscribe"] {
                let ask =
                    self.request(&format!("{method} for a listed resource"), method, json!({"uri": uri}));
                self.expect_result(&rule::SUBSCRIBE_WORKS, ask).await;
            }
        }
    }

    async fn probe_prompts(&mut self, prompts: &[Value]) {
        let ask = self.request("an unknown prompt", "prompts/get", json!({"name": MADE_UP}));
        self.expect_error(&rule::UNKNOWN_PROMPT, ask, &[code::INVALID_PARAMS]).await;
        let needs_one = |prompt: &&Value| {
            prompt["arguments"].as_array().into_iter().flatten().any(|argument| argument["required"] == true)
        };
        if let Some(prompt) = prompts.iter().find(needs_one) {
            let ask = self.request(
                "a prompt without its required argument",
                "prompts/get",
                json!({"name": prompt["name"], "arguments": {}}),
            );
            self.expect_error(&rule::MISSING_ARGUMENT, ask, &[code::INVALID_PARAMS]).await;
        }
    }

    async fn probe_completion(&mut self, prompts: &[Value]) {
        let is_declared = self.declares("/completions");
        let of = |prompt: &Value, argument: &Value| json!({"ref": {"type": "ref/prompt", "name": prompt}, "argument": {"name": argument, "value": ""}});
        if let Some(prompt) = prompts.iter().find(|prompt| prompt["arguments"][0]["name"].is_string())
            && (is_declared || self.known.refuses_unknown_methods)
        {
            let ask = self.request(
                "completion/complete",
                "completion/complete",
                of(&prompt["name"], &prompt["arguments"][0]["name"]),
            );
            if let Some(exchange) = self.send(&rule::COMPLETION_SHAPE, ask).await {
                self.judge_suggestions(exchange, is_declared);
            }
        }
        if is_declared {
            let ask = self.request(
                "completion for an unknown prompt",
                "completion/complete",
                of(&MADE_UP.into(), &MADE_UP.into()),
            );
            self.expect_error(&rule::COMPLETION_BAD_REQUEST, ask, &[code::INVALID_PARAMS]).await;
        }
    }

    fn judge_suggestions(&mut self, exchange: Exchange, is_declared: bool) {
        let completion = &exchange.result()["completion"];
        let values = completion["values"]
            .as_array()
            .filter(|values| values.len() <= MOST_SUGGESTIONS && values.iter().all(Value::is_string));
        let is_sound = values.is_some()
            && completion.get("total").is_none_or(Value::is_number)
            && completion.get("hasMore").is_none_or(Value::is_boolean);
        let has_suggestions = completion["values"].get(0).is_some();
        if !is_declared && has_suggestions && self.wants(&rule::COMPLETION_DECLARED) {
            self.report(
                exchange
                    .under(&rule::COMPLETION_DECLARED)
                    .finding("the server makes suggestions, but does not declare completions"),
            );
        } else if !is_declared
            && self.wants(&rule::COMPLETION_UNSUPPORTED)
            && exchange.code() != Some(code::METHOD_NOT_FOUND)
        {
            self.report(exchange.under(&rule::COMPLETION_UNSUPPORTED).instead_of("error -32601"));
        } else if exchange.heard.is_result() && !is_sound && (is_declared || has_suggestions) {
            self.report(exchange.finding(
                "a completion is not at most 100 strings, with a number as total and a flag as hasMore",
            ));
        }
    }

    async fn probe_logging(&mut self) {
        let what = "an unknown log level";
        let ask = if self.known.revision.is_stateless() {
            self.plain(what).edited(|request| request["params"]["_meta"][meta::LOG_LEVEL] = MADE_UP.into())
        } else {
            let ask = self.request("logging/setLevel", "logging/setLevel", json!({"level": "error"}));
            if !self.known.refuses_unknown_methods
                || self.expect_result(&rule::SET_LEVEL_WORKS, ask).await.is_none()
            {
                return;
            }
            self.request(what, "logging/setLevel", json!({"level": MADE_UP}))
        };
        self.expect_error(&rule::INVALID_LEVEL, ask.malformed(), &[code::INVALID_PARAMS]).await;
    }
}
