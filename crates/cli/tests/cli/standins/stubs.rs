use serde_json::json;

use super::{ERAS, call, echo, peers::Peer, text_of, through};
use crate::support::Sandbox;

#[test]
fn the_manual_s_stub_answers_as_it_says() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "stub.yaml",
        include_str!("../../../../../docs/mock.md")
            .split("```yaml")
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap(),
    );
    sandbox.write(
        "a.trial.yaml",
        "tests:
  - {name: a, call: orders_get, args: {id: 7}, expect: {json: {$eq: {id: 7, item: tea}}}}
  - {name: b, call: orders_get, args: {id: 700}, expect: {error: There is no order 700}}
  - {name: c, call: orders_create, repeat: 2, expect_last: {text: Created order 2}}
  - {name: d, read: 'orders://by-id/a%20b', expect: {json: {id: a b}}}
  - {name: e, read: 'orders://by-id/a/b', expect: {error: true}}
  - {name: f, prompt: review, args: {topic: '\\{{count}}'}, expect: {text: 'Review \\{{count}}.'}}
  - {name: g, prompt: review, expect: {code: -32602, error: true}}
",
    );
    for era in ERAS {
        sandbox
            .run(&format!("test --protocol {era}"), &through("mock stub.yaml", &[]))
            .exits(0)
            .says("7 passed");
    }
    sandbox.check("--protocol all --read-only-tools", &through("mock stub.yaml", &[])).exits(0);
}

#[test]
fn a_stub_lies_over_a_recording_and_faults_over_both() {
    let sandbox = Sandbox::new();
    sandbox.run("call echo message=real --record r.jsonl", &sandbox.stdio(json!({}))).exits(0);
    sandbox.write("stub.yaml", "tools:\n  - name: echo\n    replies:\n      - {when: {message: real}, times: 1, text: once}\n      - {when: {message: {$matches: ^s}}, delay: 1ms, text: stubbed}");
    let mut peer = Peer::open(&sandbox, "mock r.jsonl stub.yaml --fault tool-error,after=3,times=1", &[]);
    let replies =
        ["real", "real", "s", "s", "x"].map(|message| text_of(&peer.ask(echo(1, message))).to_owned());
    assert_eq!(replies[..4], ["once", "real", "stubbed", "The tool failed."]);
    assert!(replies[4].contains("stub.yaml:4 wants args.message"), "{}", replies[4]);
    assert_eq!(
        peer.ask(super::request(2, "tools/list"))["result"]["tools"][0]["annotations"]["readOnlyHint"],
        true
    );
    assert_eq!(
        peer.ask(json!([call(3, "echo", json!({"message": "real"})), super::request(4, "ping")]))[1]["id"],
        4
    );
    peer.write(b"{oops\n");
    assert_eq!(peer.next()["error"]["code"], -32700);
}

#[test]
fn every_mistake_in_a_stub_is_told_at_its_line() {
    let sandbox = Sandbox::new();
    let lines = [
        ("tools:", ""),
        ("  a: {txt: hi}", "did you mean `text`?"),
        ("  b: {text: '{{arg.x}}'}", "unknown variable"),
        ("  c: {text: a, json: 1}", "exactly one of"),
        ("  d: {when: {x: {$gtt: 1}}, text: a}", "$gt"),
        ("  e: {inputSchema: {type: objekt}}", "valid JSON Schema"),
        ("  f: {times: 0, text: a}", "above zero"),
        ("  g: {text: '{{env.HOME}}'}", "unknown variable"),
        ("  h: hello", "must be a map"),
        ("promts: {}", "did you mean `prompts`?"),
    ];
    sandbox.write("stub.yaml", lines.map(|(line, _)| line).join("\n"));
    let output = sandbox.run("mock stub.yaml", &[]).exits(2);
    assert_eq!(output.err.lines().count(), lines.len() - 1, "{}", output.err);
    for (at, (said, (_, cause))) in output.err.lines().zip(&lines[1..]).enumerate() {
        assert!(said.contains(&format!("stub.yaml:{}: ", at + 2)) && said.contains(cause), "{said}");
    }
}
