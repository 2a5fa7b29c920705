//! Our requests beside those of the vendors' own SDKs.

use std::process::Command;

use seatrial_fixtures::real::install;
use serde_json::{Value, json};

use super::{
    KEY, PROVIDERS, eval,
    model::{Model, Say},
    on_call,
    providers::PNG,
    respond, sandbox,
};
use crate::rules::set;

#[test]
#[ignore = "installs the vendors' SDKs"]
fn requests_are_those_that_the_vendors_sdks_send() {
    let folder = install("model-sdks");
    for provider in PROVIDERS {
        let model = Model::new(provider, |heard| match heard.results.len() {
            0 => Say::Calls(
                [json!({"message": "tea"}), json!({}), json!({"message": "picture"})]
                    .map(|arguments| ("echo".into(), arguments))
                    .into(),
            ),
            _ => respond("tea"),
        });
        let picture =
            set("/result/content", json!([{"type": "image", "mimeType": "image/png", "data": PNG}]));
        let (sandbox, script) = (sandbox(), on_call(json!([{"when": ["picture", [picture]]}])));
        eval(&sandbox, &model, "qa.xml", script).exits(0);
        let (first, listed) =
            (model.bodies().remove(0), sandbox.run("list --format json", &sandbox.stdio(json!({}))).json());
        let given = json!({"system": first.get("system").unwrap_or(&first["messages"][0]["content"]), "tool": listed["tools"][0], "png": PNG});
        let mut sdk = Command::new(folder.join("venv/bin/python"));
        sdk.arg(folder.join("converse.py"))
            .args([provider, &model.url, KEY, &given.to_string()])
            .env("NO_PROXY", "*")
            .env("no_proxy", "*");
        assert!(sdk.status().unwrap().success());
        let essence = |request: &Value| {
            let headers = ["authorization", "anthropic-version", "content-type", "accept"]
                .map(|name| &request["headers"][name]);
            json!([request["path"], headers, request["body"]])
        };
        let requests = Vec::from_iter(model.requests.lock().unwrap().iter().map(essence));
        assert_eq!((&requests[..2], requests.len()), (&requests[2..], 4));
    }
}
