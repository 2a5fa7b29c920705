mod files;
mod limits;
pub mod model;
mod providers;
mod real;
mod replay;
mod scoring;

use serde_json::{Value, json};

use self::model::{Heard, Model, Say};
use crate::support::{Output, Sandbox};

pub const TESTED_RULES: [&str; 1] = ["eval/schema-refused"];
const PROVIDERS: [&str; 2] = ["anthropic", "openai"];
pub const KEY: &str = "sk-test-0123456789";

/// With the keys set, and a `qa.xml` whose one answer is `tea`.
fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.env = vec![("ANTHROPIC_API_KEY", KEY.into()), ("OPENAI_API_KEY", KEY.into())];
    sandbox.write(
        "qa.xml",
        "<evaluation><qa_pair><question>tea</question><answer>tea</answer></qa_pair></evaluation>",
    );
    sandbox
}

fn eval(sandbox: &Sandbox, model: &Model, options: &str, script: Value) -> Output {
    sandbox.run(&format!("eval {options} {}", model.options()), &sandbox.stdio(script))
}

fn report(sandbox: &Sandbox, model: &Model, options: &str, script: Value) -> Output {
    eval(sandbox, model, &format!("{options} --format json"), script)
}

pub fn respond(response: &str) -> Say {
    Say::Text(format!(
        "<summary>I asked.</summary><feedback>Fine.</feedback><response> {response}\n</response>"
    ))
}

/// Has `echo` repeat the question, and responds with what came back, or gives up after an error.
fn echoing(heard: &Heard) -> Say {
    match heard.results.last() {
        None => Say::Calls(vec![("echo".into(), json!({"message": heard.question}))]),
        Some(result) if result.starts_with("Error: ") => respond("NOT_FOUND"),
        Some(result) => respond(result),
    }
}

fn on_call(actions: Value) -> Value {
    json!({"on": {"tools/call": actions}})
}

fn attempt(output: &Output, at: usize) -> Value {
    output.json()["cases"][at]["attempt"].take()
}
