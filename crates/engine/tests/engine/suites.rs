use std::{collections::BTreeSet, path::Path};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use seatrial_engine::{
    config::SERVER_KEYS,
    files::{Source, write::flow},
    schemas,
    suite::{Suite, keys},
};
use seatrial_shape::{
    matcher::OPERATORS,
    template::{Notes, Scope, Template},
    validate::Validator,
};
use serde_json::{Value, json};

const EXAMPLE: &str = include_str!("../../../../examples/reference/everything.trial.yaml");

fn source(text: &str) -> Source {
    Source::decode(Path::new("a.trial.yaml"), text.as_bytes()).unwrap()
}

fn mistakes(text: &str) -> Vec<String> {
    Suite::read(source(text)).err().unwrap_or_default().iter().map(ToString::to_string).collect()
}

#[test]
fn each_mistake_is_one_message_that_names_its_cause() {
    let cases = [
        ("{call: a, expcet: {}}", "did you mean `expect`?"),
        ("{cal: a}", "did you mean `call`?"),
        ("{call: a, text: b}", "it goes inside `expect`"),
        ("{call: a, expect: {txet: b}}", "did you mean `text`?"),
        ("{call: a, expect: }", "`expect` is empty"),
        ("{call: a, expect: {text: {contains: b}}}", "did you mean `$contains`?"),
        ("{call: a, expect: {text: }}", "this is empty"),
        ("{call: a, expect: {names: [b]}}", "has no `names`"),
        ("{call: a, expect: {duration: 2s}}", "a comparison"),
        ("{call: a, cancel_after: 1s, expect: {text: b}}", "a cancelled step has no reply"),
        ("{call: a, read: b}", "a step does one thing"),
        ("{name: a}", "a step needs one of"),
        ("{call: a, args: [1]}", "must be a map"),
        ("{call: a, args: {b: '{{id}}'}}", "unknown variable {{id}}"),
        ("{call: a, repeat: 2, args: {b: '{{item}}'}}", "a step with `each`"),
        ("{call: a, args: {b: '{{upstream.api}}'}}", "no upstream `api`"),
        ("{steps: [{call: a, save: {user: $.json}}, {read: '{{usre}}'}]}", "did you mean `user`?"),
        ("{steps: []}", "would check nothing"),
        ("{steps: [{call: a}], expect: {text: b}}", "it belongs to a step"),
        ("{steps: [{call: a, tags: [b]}]}", "it belongs to a test"),
        ("{call: a, save: {id: $.id}}", "did you mean $.json.id?"),
        ("{call: a, save: {id: json.id}}", "begins with `$`"),
        ("{call: a, save: {tmp: $.json}}", "cannot be the name"),
        ("{call: a, each: []}", "would check nothing"),
        ("{call: a, repeat: 0}", "above zero"),
        ("{call: a, concurrency: 2}", "needs `repeat` or `each`"),
        ("{call: a, timeout: soon}", "a duration"),
        ("{list: tool}", "did you mean `tools`?"),
        ("{complete: greet}", "takes a `prompt` or a `resource`"),
        ("{call: a, elicitation: {name: Ada}}", "under `accept`"),
        ("{call: a, elicitation: delcine}", "did you mean `decline`?"),
        ("{call: a, only: websocket}", "one of stdio"),
        ("{call: a, files: {../b: c}}", "inside {{tmp}}"),
        ("{call: a, files: {/etc/b: c}}", "inside {{tmp}}"),
        ("{call: a, upstream: {api: [{get: users}]}}", "begins with /"),
        ("{call: a, upstream: {api: [{get: /a, stauts: 404}]}}", "did you mean `status`?"),
        ("{call: a, expect_failure: flase}", "true, false or a reason"),
        ("{call: a, expect: {duration: {$lt: 2 secs}}}", "expected a duration"),
        ("just words", "a test is a map"),
    ];
    for (test, words) in cases {
        let found = mistakes(&format!("tests:\n  - {test}\n"));
        assert!(
            matches!(&found[..], [one] if one.starts_with("a.trial.yaml:2: ") && one.contains(words)),
            "{test}: {found:?}"
        );
    }
}

#[test]
fn mistakes_of_the_file_come_all_at_once_in_order() {
    let found = mistakes(
        "isolation: tets\nprotocol: 2025-01-01\ntests:\n  - {call: a, save: {id: $.json}}\n  - {read: '{{id}}'}\n",
    );
    assert_eq!(found.len(), 3, "{found:?}");
    assert!(found[0].contains(":1: ") && found[0].contains("did you mean `test`?"));
    assert!(found[1].contains(":2: ") && found[1].contains("2025-11-25"));
    assert!(found[2].contains(":5: ") && found[2].contains("another test saves it"));
    for empty in ["", "tests:\n", "tests: []\n", "server: a\n", "- call: a\n"] {
        assert!(mistakes(empty)[0].contains("`tests`"), "{empty}");
    }
}

#[test]
fn a_value_that_a_comment_cuts_short_is_remarked_on() {
    let remarks = |value: &str| {
        Suite::read(source(&format!("tests:\n  - call: a\n    expect:\n      text: {value}\n")))
            .unwrap()
            .remarks
            .len()
    };
    assert_eq!([remarks("Order #12"), remarks("'Order #12'"), remarks("Order # the word alone")], [1, 0, 0]);
}

#[test]
fn the_schemas_have_exactly_the_keys_that_are_read() {
    let (suite, config): (Value, Value) = (schemas::SUITE.parse().unwrap(), schemas::CONFIG.parse().unwrap());
    let same = |schema: &Value, read: &[&[&str]]| {
        let declared: BTreeSet<_> =
            schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(declared, read.concat().into_iter().collect());
    };
    let parts = &suite["definitions"];
    same(&suite, &[&keys::FILE, &keys::SHARED]);
    same(&parts["test"], &[&keys::TEST, &keys::SHARED, &keys::ACTIONS, &keys::STEP]);
    same(&parts["step"], &[&keys::ACTIONS, &keys::STEP]);
    same(&parts["route"], &[&keys::METHODS, &keys::ROUTE]);
    same(&parts["expect"], &[&keys::outcome_fields()]);
    same(&parts["matcher"], &[&OPERATORS]);
    same(&parts["server"], &[&SERVER_KEYS]);
    assert_eq!(parts["server"], config["definitions"]["server"]);
    same(&schemas::eval(), &[&keys::TASK_FILE, &keys::SHARED]);
    same(&schemas::eval()["definitions"]["task"], &[&keys::TASK, &keys::SHARED]);
}

#[test]
fn the_schemas_take_good_files_and_refuse_typos() {
    let fits = |schema: &str, yaml: &str| {
        let validator = Validator::new(&schema.parse().unwrap()).unwrap();
        validator.first_violation(&source(yaml).parse().unwrap().to_value()).unwrap().is_none()
    };
    assert!(fits(schemas::SUITE, EXAMPLE));
    assert!(fits(schemas::SUITE, include_str!("../../../../examples/orders/orders.trial.yaml")));
    assert!(!fits(schemas::SUITE, &EXAMPLE.replace("$icontains", "$icontians")));
    assert!(fits(schemas::CONFIG, "servers: {a: {command: b, timeout: 2s}}\nrules: {stdio/*: off}"));
    assert!(!fits(schemas::CONFIG, "rules: {stdio/*: mild}"));
    let (eval, tasks) =
        (schemas::eval().to_string(), include_str!("../../../../examples/orders/orders.eval.yaml"));
    assert!(fits(&eval, tasks));
    assert!(!fits(&eval, &tasks.replace("must_call", "must_cal")));
    assert!(!fits(&eval, "tasks: [{question: a, must_call: [{tool: b, arguments: {}}]}]"));
    assert!(!fits(&eval, "tasks: [{question: a}]"));
    assert!(fits(&eval, "protocol: 2025-11-25\ntasks: [{question: a, answer: b}]"));
    assert!(!fits(&eval, "protocol: all\ntasks: [{question: a, answer: b}]"));
    assert!(!fits(&eval, EXAMPLE));
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_suite_is_read_or_refused_with_its_lines(at in 0..EXAMPLE.len(), length in 0..40_usize, new in "[a-z{}\\[\\]:,$ \n\"'-]{0,4}") {
        let mut text = EXAMPLE.to_owned();
        text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + length), &new);
        for mistake in mistakes(&text) {
            prop_assert!(mistake.starts_with("a.trial.yaml:"), "{}", mistake);
        }
    }

    #[test]
    fn written_values_read_back(texts in prop::collection::vec("[a-z{}:#,$\\\\\"' \n\u{85}\u{7f}é-]{0,6}|no|null|1\\.10|<<", 1..4)) {
        let value = json!({"list": texts, "map": {texts[0].clone(): 1.5}});
        let template = Template::read(&source(&flow(&value)).parse().unwrap(), &mut Notes::default());
        prop_assert_eq!(template.fill(&Scope::default()), Ok(value));
    }
}
