//! What each API demands, and how it fails.

use serde_json::{Value, json};

use super::{
    KEY, PROVIDERS, attempt, echoing, eval,
    model::{Heard, Model, Say, error},
    on_call, report, respond, sandbox,
};
use crate::rules::set;

pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn listing(tools: &[(&str, Value)]) -> Value {
    let tools = tools.iter().map(
        |(name, schema)| json!({"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": true}}),
    );
    json!({"on": {"tools/list": [set("/result/tools", tools.collect())]}})
}

#[test]
fn names_that_an_api_refuses_are_mapped_both_ways() {
    let long = "orders/".repeat(12);
    let names = ["a.b", "a_b", "a/b", "größe", &long];
    for provider in PROVIDERS {
        let model = Model::new(provider, |heard| match heard.results.len() {
            0 => Say::Calls(heard.tools.iter().map(|tool| (tool.clone(), json!({}))).collect()),
            _ => respond("tea"),
        });
        let sandbox = sandbox();
        let output =
            report(&sandbox, &model, "qa.xml", listing(&names.map(|name| (name, json!({"type": "object"})))))
                .exits(0);
        let called = Vec::from_iter(
            sandbox.journal.received("tools/call").iter().map(|call| call["params"]["name"].clone()),
        );
        assert!(called.len() == 5 && names.iter().all(|name| called.contains(&json!(name))), "{called:?}");
        assert_eq!(attempt(&output, 0)["turns"][0]["calls"][2]["tool"], "a/b");
    }
}

#[test]
fn every_kind_of_result_reaches_the_model_in_a_form_that_is_accepted() {
    let (image, text) = (
        json!({"type": "image", "mimeType": "image/jpeg", "data": PNG}),
        |text| json!({"type": "text", "text": text}),
    );
    let results = [
        (json!({"content": [image, text("a picture")]}), "a picture"),
        (json!({"content": [image], "isError": true}), "Error: [not shown: image, image/jpeg]"),
        (
            json!({"content": [{"type": "image", "mimeType": "image/svg+xml", "data": "PHN2Zy8+"}]}),
            "not shown",
        ),
        (json!({"content": [text(" ")]}), "empty"),
        (json!({"content": [], "structuredContent": {"n": 1}}), r#"{"n":1}"#),
        (
            json!({"content": [{"type": "resource", "resource": {"uri": "a://b", "text": "inside"}}]}),
            "inside",
        ),
        (json!({"content": [text(&"é".repeat(900))]}), "cut off"),
    ];
    let actions = results
        .iter()
        .enumerate()
        .map(|(at, (result, _))| json!({"when": [format!("m{at}"), [set("/result", result.clone())]]}));
    let mut script = on_call(actions.collect());
    script["era"] = "handshake".into();
    for provider in PROVIDERS {
        let model = Model::new(provider, |heard| match heard.results.len() {
            0 => Say::Calls(
                (0..7)
                    .map(|at| ("echo".into(), json!({"message": format!("m{at}")})))
                    .chain([("nope".into(), json!({})), ("mirror".into(), json!({}))])
                    .collect(),
            ),
            _ => Say::Text(format!("<summary>{}</summary><response>tea</response>", heard.results.join("|"))),
        });
        let sandbox = sandbox();
        let summary = attempt(
            &report(&sandbox, &model, "qa.xml --max-result-size 1001", script.clone()).exits(0),
            0,
        )["summary"]
            .take();
        let wanted = results
            .iter()
            .map(|(_, wanted)| *wanted)
            .chain(["no tool named `nope`", "no tool named `mirror`"]);
        assert!(
            wanted
                .zip(summary.as_str().unwrap().split('|'))
                .filter(|(wanted, told)| told.contains(wanted))
                .count()
                == 9,
            "{summary}"
        );
        assert_eq!(
            (
                model.bodies()[1].to_string().matches(PNG).count(),
                sandbox.journal.received("tools/call").len()
            ),
            (1, 7)
        );
        eval(&sandbox, &model, "qa.xml --no-images --temperature 0", script.clone()).exits(0);
        assert!(!model.bodies()[3].to_string().contains(PNG));
    }
}

#[test]
fn a_refused_schema_is_a_finding_about_its_tool_and_the_task_goes_on() {
    let script = listing(&[
        ("either.or", json!({"type": "object", "anyOf": [{}]})),
        ("echo", json!({"type": "object"})),
    ]);
    for provider in PROVIDERS {
        let output = report(&sandbox(), &Model::new(provider, echoing), "qa.xml", script.clone())
            .exits(1)
            .finds(&["eval/schema-refused"]);
        assert_eq!(
            (&output.findings()[0]["subject"], &output.json()["stats"]["accuracy"]),
            (&json!("either.or"), &json!(1.0))
        );
    }
}

#[test]
fn a_busy_provider_is_asked_again_unless_it_wants_longer_than_the_task_has() {
    let busy = |status, headers| Say::Http(status, headers, error("Overloaded"));
    let model = Model::new("anthropic", move |heard| match heard.arrival {
        0 => busy(429, vec![("retry-after", "0.01")]),
        1 => busy(529, vec![("retry-after", "Tue, 01 Jan 2019 00:00:00 GMT")]),
        2 => busy(500, vec![]),
        _ => echoing(heard),
    });
    eval(&sandbox(), &model, "qa.xml", json!({})).exits(0);
    for (header, words, requests) in [
        (("retry-after", "3600"), "no time to wait", 1),
        (("retry-after-ms", "1"), "each of 5 tries", 5),
        (("x-should-retry", "false"), "HTTP 429", 1),
    ] {
        let model = Model::new("openai", move |_| busy(429, vec![header]));
        let output = report(&sandbox(), &model, "qa.xml", json!({})).exits(3).says(words);
        assert_eq!(
            (model.bodies().len(), &attempt(&output, 0)["blame"], &output.json()["stats"]["accuracy"]),
            (requests, &json!("provider"), &Value::Null)
        );
    }
}

#[test]
fn a_providers_failure_is_no_verdict_and_gives_no_key_away() {
    let mut sandbox = sandbox();
    for (body, words) in [
        (json!("<html>"), "no reply of the openai API"),
        (json!({"choices": []}), "no reply of"),
        (error("upstream died"), "upstream died"),
        (json!({"choices": [{"message": {}, "finish_reason": "out_of_resources"}]}), "withheld"),
    ] {
        eval(
            &sandbox,
            &Model::new("openai", move |_| Say::Http(200, vec![], body.clone())),
            "qa.xml",
            json!({}),
        )
        .exits(3)
        .says(words);
    }
    let strict = json!({"error": {"code": "tool_use_failed", "message": "parameters for tool 'echo' did not match schema"}});
    report(
        &sandbox,
        &Model::new("openai", move |_| Say::Http(400, vec![], strict.clone())),
        "qa.xml",
        json!({}),
    )
    .exits(3)
    .finds(&[]);
    sandbox
        .run("eval qa.xml --base-url http://127.0.0.1:1 --model-retries 0", &sandbox.stdio(json!({})))
        .exits(3)
        .says("could not connect");
    sandbox.env[1].1 = "sk-wrong-key".into();
    let model = Model::new("openai", echoing);
    let output =
        report(&sandbox, &model, "qa.xml --trials 3 -j 1", json!({})).exits(3).says("check OPENAI_API_KEY");
    assert!(!output.out.contains("sk-wrong") && model.bodies().len() == 1);
    sandbox.env = vec![
        ("ANTHROPIC_API_KEY", String::new()),
        ("ANTHROPIC_AUTH_TOKEN", String::new()),
        ("ANTHROPIC_BASE_URL", String::new()),
    ];
    sandbox.run("eval qa.xml", &sandbox.stdio(json!({}))).exits(2).says("ANTHROPIC_API_KEY is not set");
}

#[test]
fn the_server_does_not_get_the_key_in_use() {
    let model = Model::new("openai", |heard| match heard.results.len() {
        0 => Say::Calls(
            ["OPENAI", "ANTHROPIC"]
                .map(|name| ("getenv".into(), json!({"name": format!("{name}_API_KEY")})))
                .into(),
        ),
        _ => respond(if heard.results == ["unset", KEY] { "tea" } else { "other" }),
    });
    assert!(!report(&sandbox(), &model, "qa.xml --tool getenv", json!({})).exits(0).out.contains(KEY));
}

#[test]
fn a_reply_that_is_cut_off_or_refused_is_the_models_failure_and_its_calls_are_not_made() {
    for (provider, pointer, reason, code, words) in [
        ("anthropic", "/stop_reason", "max_tokens", 1, "--max-tokens"),
        ("anthropic", "/stop_reason", "refusal", 1, "refused"),
        ("anthropic", "/stop_reason", "model_context_window_exceeded", 1, "context"),
        ("openai", "/choices/0/finish_reason", "length", 1, "--max-tokens"),
        ("openai", "/choices/0/message/refusal", "No.", 1, "refused"),
        ("openai", "/choices/0/finish_reason", "content_filter", 3, "withheld"),
    ] {
        let (sandbox, model) = (
            sandbox(),
            Model::new(provider, move |heard| {
                Say::Bent(echoing(heard).into(), vec![(pointer, reason.into())])
            }),
        );
        let blame =
            attempt(&report(&sandbox, &model, "qa.xml", json!({})).exits(code).says(words), 0)["blame"]
                .take();
        assert_eq!((blame == "model", sandbox.journal.received("tools/call").len()), (code == 1, 0));
    }
    let paused = Model::new("anthropic", |heard| match heard.arrival {
        0 => Say::Bent(Say::Text("<response>t".into()).into(), vec![("/stop_reason", "pause_turn".into())]),
        _ => Say::Text("ea</response>".into()),
    });
    eval(&sandbox(), &paused, "qa.xml", json!({})).exits(0).says("called no tool");
}

#[test]
fn the_liberties_of_compatible_servers_are_put_up_with() {
    let think = |heard: &Heard| {
        let calls = json!([{"function": {"name": "echo", "arguments": "{\"message\": "}}, {"function": {"name": "echo", "arguments": {"message": "tea"}}}]);
        let bends = vec![
            ("/choices/0/message/tool_calls", calls),
            ("/choices/0/finish_reason", "stop".into()),
            ("/usage", Value::Null),
        ];
        match heard.arrival {
            0 => Say::Http(
                422,
                vec![],
                json!({"detail": "max_completion_tokens: Extra inputs are not permitted"}),
            ),
            1 => Say::Bent(echoing(heard).into(), bends),
            _ if heard.results[0].contains("not a valid JSON object") => echoing(heard),
            _ => respond("other"),
        }
    };
    let model = Model::new("openai", think);
    eval(&sandbox(), &model, "qa.xml", json!({})).exits(0).says("estimated");
    assert_eq!(model.bodies()[2]["max_tokens"], 4096);
}
