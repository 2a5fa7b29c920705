use std::{
    fs::File,
    io::Write,
    os::fd::{FromRawFd, OwnedFd},
    ptr::null_mut,
};

use seatrial_fixtures::{eventually, real::fixture};
use serde_json::{Value, json};

use crate::support::{Sandbox, words};

fn rmcp() -> Vec<String> {
    words(["--", &fixture("rmcp-fixture"), "stdio"])
}

fn answering(method: &str, actions: Value) -> Value {
    json!({"on": {method: actions}})
}

#[test]
fn list_is_readable_by_default_and_exact_as_json() {
    let sandbox = Sandbox::new();
    let target = sandbox.stdio(json!({}));
    let expected = "Tools (3)\n  echo(message: string)  read-only\n      Returns the message.\n";
    assert!(
        sandbox
            .run("list", &target)
            .exits(0)
            .says("  note://by-day/{day}  by-day")
            .says("  review(topic)")
            .out
            .starts_with(expected)
    );
    assert!(
        !sandbox
            .run("list tools --long", &target)
            .says("text?: string  Any text.")
            .says("order?: asc|desc")
            .out
            .contains("Prompts")
    );
    let lists = sandbox.run("list --format json", &target).exits(0).json();
    let sizes: Vec<_> = lists
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, items)| (key.as_str(), items.as_array().unwrap().len()))
        .collect();
    assert_eq!(sizes, [("tools", 3), ("resources", 1), ("resourceTemplates", 1), ("prompts", 1)]);
}

#[test]
fn a_list_that_is_not_whole_fails_but_shows_what_came() {
    let sandbox = Sandbox::new();
    let target = sandbox.stdio(answering("tools/list", json!([{"set": ["/result/nextCursor", "again"]}])));
    sandbox.run("list", &target).says("Tools (3)").says("tools/list is not complete").exits(1);
}

#[test]
fn arguments_are_typed_by_the_schema() {
    let sandbox = Sandbox::new();
    sandbox.write("args.json", "\u{FEFF}{\"text\": \"replaced\", \"free\": [1]}\r\n");
    let line = r#"call mirror text=007 count=7 ratio=0.5 exact=true tags=a tags=b filter={"a":1} extra:=null --args @args.json"#;
    let expected = json!({"text": "007", "count": 7, "ratio": 0.5, "exact": true, "tags": ["a", "b"], "filter": {"a": 1}, "extra": null, "free": [1]});
    assert_eq!(sandbox.run(line, &sandbox.stdio(json!({}))).exits(0).json(), expected);
    let mut piped = sandbox.command("call mirror --args -", &sandbox.stdio(json!({})));
    let child = piped.stdin(File::open(sandbox.path("args.json")).unwrap()).spawn().unwrap();
    assert_eq!(sandbox.finish(child).exits(0).json()["free"], json!([1]));
}

#[test]
fn a_mistyped_call_is_never_sent() {
    let sandbox = Sandbox::new();
    for (line, words) in [
        ("call ecoh", "the server has no tool `ecoh`; did you mean `echo`?"),
        ("call echo mesage=hi", "has no argument `mesage`; did you mean `message`?"),
        ("call mirror count=many", "`count` is of type integer, which `many` is not"),
        ("call mirror count=1 count=2", "given twice"),
        ("call mirror count=12345678901234567890123", "does not fit in 64 bits"),
        ("call echo --message hi", "written key=value"),
        ("call echo hello", "write key=value"),
        ("call echo --args [1]", "must be a JSON object"),
        ("call echo --args @absent.json", "absent.json: there is no such file"),
        ("call echo --protocol all", "only check, test, lock and diff take"),
        ("prompt reveiw", "did you mean `review`?"),
        ("list tols", "did you mean `tools`?"),
    ] {
        assert_eq!(sandbox.run(line, &sandbox.stdio(json!({}))).exits(2).says(words).out, "");
    }
    assert_eq!(sandbox.journal.received("tools/call").len(), 0);
}

#[test]
fn an_error_of_either_kind_exits_1() {
    let sandbox = Sandbox::new();
    let target = sandbox.stdio(json!({}));
    sandbox.run("call echo", &target).says("An argument is missing.").exits(1);
    sandbox.run("read note://missing", &target).says("error -32602: No such resource").exits(1);
    assert_eq!(sandbox.run("read note://missing --format json", &target).exits(1).json()["code"], -32602);
    assert_eq!(sandbox.run("send no/such", &target).exits(1).json()["code"], -32601);
    let shapeless = sandbox.stdio(answering("tools/call", json!([{"remove": "/result/content"}])));
    sandbox.run("call echo message=m", &shapeless).says("error[tools/call-result-shape]").exits(1);
}

#[test]
fn json_output_keeps_the_servers_numbers_and_order() {
    let sandbox = Sandbox::new();
    let reply = "{\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":{\"z\":12345678901234567890123,\"a\":1.50,\"content\":[]}}\n";
    let target = sandbox.stdio(answering("tools/call", json!([{"write": reply}, "silent"])));
    let expected = "{\n  \"z\": 12345678901234567890123,\n  \"a\": 1.50,\n  \"content\": []\n}\n";
    assert_eq!(sandbox.run("call echo --format json --protocol 2025-11-25", &target).exits(0).out, expected);
}

#[test]
fn read_prompt_and_send() {
    let sandbox = Sandbox::new();
    let url = sandbox.remote(json!({}));
    assert_eq!(
        sandbox.run(&format!("read {} https://example.com/page", url[0]), &[]).exits(0).out,
        "Buy tea.\n"
    );
    assert_eq!(sandbox.run("prompt review topic=1", &url).exits(0).out, "user:\nReview 1.\n");
    let called =
        sandbox.run(r#"send tools/call {"name":"echo","arguments":{"message":"raw"}}"#, &url).exits(0).json();
    assert_eq!(called["content"][0]["text"], "raw");
    sandbox.run("send notifications/custom", &url).says("notifications/custom got HTTP 400").exits(1);
    sandbox.run("send notifications/custom n=1 word=one --protocol 2025-11-25", &url).exits(0);
    assert_eq!(sandbox.journal.received("notifications/custom")[0]["params"], json!({"n": 1, "word": "one"}));
}

#[test]
fn stray_output_is_reported_and_the_call_goes_on() {
    let sandbox = Sandbox::new();
    let target = sandbox.stdio(answering("tools/call", json!([{"write": "debug: "}])));
    assert_eq!(
        sandbox.run("call echo message=hi", &target).says("error[stdio/stdout-only-messages]").exits(0).out,
        "hi\n"
    );
    sandbox
        .run("call echo message=hi --fail-on error", &target)
        .says("`seatrial explain stdio/stdout-only-messages`")
        .exits(1);
}

#[test]
fn a_call_that_crashes_or_hangs_says_which() {
    let sandbox = Sandbox::new();
    let crashes = sandbox.stdio(answering("tools/call", json!([{"stderr": "out of tea\n"}, {"exit": 9}])));
    sandbox
        .run("call echo", &crashes)
        .says("exit code 9 while tools/call was pending")
        .says("stderr: out of tea")
        .exits(1);
    let hangs = sandbox.stdio(answering("tools/call", json!(["hang"])));
    sandbox.run("call echo --timeout 1s", &hangs).says("no answer to tools/call within 1 s").exits(1);
}

#[test]
fn a_servers_text_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    let hostile = "a\u{1b}]0;title\u{7}\u{9b}2J\u{202E}\rb";
    let log = json!({"send": {"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": hostile, "data": hostile}}});
    let script = json!({"on": {
        "tools/list": [{"set": ["/result/tools/1/name", hostile]}, {"set": ["/result/tools/0/description", hostile]}, {"stderr": hostile}],
        "tools/call": [log, {"set": ["/result/content/0/text", hostile]}],
    }});
    for line in [
        "list -v",
        "list --long",
        "list --format json",
        "call echo",
        "call echo --format json",
        "call nothing-like-it",
        "check",
        "check --format json",
    ] {
        let output = sandbox.run(line, &sandbox.stdio(script.clone())).says("title");
        assert!(
            !(output.out + &output.err).contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202E}', '\r']),
            "{line}"
        );
    }
}

#[test]
fn binary_content_is_saved_under_our_own_names_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    let blob = json!({"type": "resource", "resource": {"uri": "file:///../../escape", "blob": "YmxvYg=="}});
    let content = json!([{"type": "image", "data": "aW1hZ2U=", "mimeType": "image/png"}, blob]);
    let target = sandbox.stdio(answering("tools/call", json!([{"set": ["/result/content", content]}])));
    sandbox
        .run("call echo message=m", &target)
        .says("[image image/png, 5 bytes; keep it with --save FOLDER]");
    sandbox.write("out/echo-1.png", "mine");
    sandbox.run("call echo message=m --save out", &target).says("saved as out/echo-2.png").exits(0);
    assert_eq!(
        ["out/echo-1.png", "out/echo-2.png", "out/echo-3.bin"].map(|name| sandbox.read(name)),
        ["mine", "image", "blob"]
    );
}

#[test]
fn questions_are_answered_from_the_command_line_in_both_eras() {
    let sandbox = Sandbox::new();
    for revision in ["2026-07-28", "2025-11-25"] {
        let call = |line: &str| sandbox.run(&format!("call {line} --protocol {revision}"), &rmcp()).exits(0);
        assert_eq!(call("greet --answer name=Ada").out, "hello Ada\n");
        assert_eq!(call("greet --answer decline").out, "decline\n");
        assert_eq!(call("greet").says("pass --answer name=").out, "cancel\n");
        call("greet --answer nmae=Ada").says("did you mean `name`?");
        assert_eq!(call("summarize --sampling short").out, "model said: short\n");
        assert_eq!(call("roots --root file:///a").out, "file:///a\n");
        call("count steps=2 --log-level info").says("progress: 2/2").says("info: counting");
    }
}

#[test]
fn a_form_is_filled_in_on_a_terminal_however_long_that_takes() {
    let (sandbox, mut ends) = (Sandbox::new(), [0; 2]);
    // SAFETY: `openpty` fills in two descriptors, which nothing else owns.
    let (mut keyboard, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut ends[0], &mut ends[1], null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(ends[0]), OwnedFd::from_raw_fd(ends[1]))
    };
    let mut command =
        sandbox.command("call greet --timeout 1s --protocol 2025-11-25 --record rec.jsonl", &rmcp());
    let child = command.stdin(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
    eventually("the server asks", || {
        std::fs::read_to_string(sandbox.path("rec.jsonl"))
            .is_ok_and(|text| text.contains("elicitation/create"))
    });
    // A person who takes longer than the timeout is what is being tested.
    std::thread::sleep(std::time::Duration::from_millis(1300));
    keyboard.write_all(b"y\n\nAda\n").unwrap();
    assert_eq!(sandbox.finish(child).exits(0).out, "hello Ada\n");
}
