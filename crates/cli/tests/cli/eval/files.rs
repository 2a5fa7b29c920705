//! Files of tasks, and the flags of mcp-builder's script.

use serde_json::json;

use super::{attempt, echoing, eval, model::Model, report, sandbox};
use crate::support::words;

#[test]
fn xml_is_read_as_its_own_script_reads_it() {
    let (sandbox, model) = (sandbox(), Model::new("openai", echoing));
    let xml = "<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<!DOCTYPE evaluation [<!ENTITY tea 'th&#233;'>]>\r\n<evaluation><group n='1'><!-- <qa_pair> -->
        <qa_pair><answer>\n a &lt; {{b}} &amp; &tea; </answer><question><![CDATA[a < {{b}} & thé]]></question><notes/></qa_pair></group>
        <qa_pair><question>007</question><answer>007</answer></qa_pair><qa_pair><question>007</question><answer>007</answer></qa_pair></evaluation>";
    sandbox.write("qa.xml", Vec::from_iter(xml.chars().map(|c| c as u8)));
    let output = report(&sandbox, &model, "qa.xml", json!({})).exits(0);
    assert_eq!(
        [&attempt(&output, 0)["response"], &output.json()["cases"][2]["name"]],
        ["a < {{b}} & thé", "007 (2)"]
    );
}

#[test]
fn mistakes_have_their_line_and_come_before_any_server_or_model() {
    let (sandbox, model) = (sandbox(), Model::new("openai", echoing));
    let pair = |inside: &str| format!("<evaluation>\n<qa_pair>\n{inside}</qa_pair></evaluation>");
    let laughs: String =
        (0..7).map(|n| format!("<!ENTITY e{} '{}'>", n + 1, format!("&e{n};").repeat(20))).collect();
    for (file, content, words) in [
        ("a.xml", String::new(), "a.xml:1: the file is empty"),
        ("a.xml", "<evaluation/>".into(), "a.xml:1: there is no <qa_pair>"),
        ("a.xml", "<evaluation>\n<qa_pair>".into(), "a.xml:2: not valid XML: <qa_pair> is never closed"),
        ("a.xml", "<a>".repeat(200_000), "never closed"),
        ("a.xml", pair("<question>a</question>"), "a.xml:2: this <qa_pair> has no <answer>"),
        ("a.xml", pair("<question>a</question><answer> </answer>"), "a.xml:3: this <answer> is empty"),
        ("a.xml", pair("<question>R&D</question><answer>a</answer>"), "a.xml:3: not valid XML"),
        ("a.xml", pair("<question>a</answer>"), "a.xml:3: not valid XML"),
        ("a.xml", pair("<question>1 < 2</question><answer>a</answer>"), "&lt;"),
        ("a.xml", pair("<question>a</question>").replace('_', "-"), "in no <qa_pair>"),
        (
            "a.xml",
            format!("<!DOCTYPE e [<!ENTITY x SYSTEM 'qa.xml'>]>{}", pair("<question>&x;</question>")),
            "external entity",
        ),
        (
            "a.xml",
            format!("<!DOCTYPE e [<!ENTITY e0 'ha'>{laughs}]>{}", pair("<question>&e7;</question>")),
            "1 MiB",
        ),
        ("a.xml", pair("<Question>a</Question>").replace("qa", "QA"), "in no <qa_pair>"),
        ("a.yaml", "tasks: [{question: a, answer: {$not: {$gt: 1}}}]".into(), "use `json`"),
        ("a.yaml", String::new(), "a.yaml:1"),
        ("a.yaml", "tests: [{list: tools}]".into(), "this is a suite"),
        (
            "a.yaml",
            "tasks:\n- {question: a, anser: b}".into(),
            "a.yaml:2: unknown key `anser`; did you mean `answer`",
        ),
        ("a.yaml", "tasks: [{question: a}]".into(), "checks nothing"),
        ("a.yaml", "tasks: [{question: a, must_call: []}]".into(), "`must_call` is empty"),
        ("a.yaml", "tasks: [{question: a, answer: [a, b]}]".into(), "$in"),
        ("a.yaml", "tasks: [{question: '{{answer}}', answer: a}]".into(), "unknown variable"),
    ] {
        sandbox.write(file, content);
        eval(&sandbox, &model, file, json!({})).exits(2).says(words);
    }
    eval(&sandbox, &model, "qa.xml -o qa.xml", json!({})).exits(2).says("overwritten");
    eval(&sandbox, &model, "qa.xml --min-accuracy 80", json!({})).exits(2).says("0 to 1");
    assert!(model.bodies().is_empty() && sandbox.journal.pids().is_empty());
}

#[test]
fn the_scripts_flags_work_wherever_the_file_stands() {
    let (mut sandbox, model) = (sandbox(), Model::new("anthropic", echoing));
    sandbox.env.push(("ANTHROPIC_BASE_URL", model.url.clone()));
    let [program, script] = <[String; 2]>::try_from(sandbox.fixture(json!({}))).unwrap();
    sandbox.run("eval -t stdio -m other", &words(["-c", &program, "-a", &script, "qa.xml"])).exits(0);
    sandbox
        .run("eval -o r.md", &words(["-c", &program, "-a", &script, "-e", "A=1", "B=2", "qa.xml"]))
        .exits(0);
    let url = sandbox.remote(json!({"authorization": "Bearer a"})).remove(0);
    sandbox
        .run("eval -t http", &words(["-u", &url, "-H", "X-A: 1", "Authorization: Bearer a", "qa.xml"]))
        .exits(0);
    sandbox.run("eval qa.xml", &words(["-H", "Authorization: Bearer a", &url])).exits(0);
    assert_eq!([&model.bodies()[0]["model"], &model.bodies()[2]["model"]], ["other", "claude-haiku-4-5"]);
}
