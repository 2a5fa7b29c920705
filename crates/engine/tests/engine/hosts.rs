use std::time::Duration;

use seatrial_wire::Transport;

use crate::{inherited, load, one, pairs, words};

#[test]
fn claude_desktop() {
    let config = r#"{"theme": "dark", "mcpServers": {
        "files": {"command": "npx", "args": ["-y", "pkg", "{{name}}"], "env": {"PORT": 8080}, "autoApprove": [], "novel": 1},
        "off": {"command": "x", "args": ["${UNSET}"], "disabled": true}}}"#;
    let target = one("claude_desktop_config.json", config);
    assert_eq!(words(&target), ["npx", "-y", "pkg", "{{name}}"]);
    assert_eq!(inherited(&target), ["PATH"]);
    assert_eq!(pairs(&target.launch.unwrap().env), ["PORT=8080"]);
}

#[cfg(unix)]
#[test]
fn vs_code() {
    let config = r#"// A comment
        {"inputs": [{"id": "api-key"}], "servers": {
            "a": {"type": "stdio", "command": "node", "args": ["${workspaceFolder}/s.js", "${input:api-key}",], /* here too */},
        }}"#;
    assert_eq!(words(&one(".vscode/mcp.json", config)), ["node", "/project/s.js", "typed-in"]);
    let unanswered = load(".vscode/mcp.json", config.replace("input:api-key", "input:other")).unwrap_err();
    assert!(unanswered.contains("mcp.json:3") && unanswered.contains("SEATRIAL_INPUT_OTHER"), "{unanswered}");
}

#[test]
fn servers_nested_in_settings() {
    assert_eq!(one("settings.json", r#"{"mcp": {"servers": {"a": {"command": "x"}}}}"#).name, "a");
    let per_project = r#"{"projects": {"/project": {"mcpServers": {"b": {"command": "x"}}}, "/other": {"mcpServers": {"c": {"command": "x"}}}}}"#;
    assert_eq!(one(".claude.json", per_project).name, "b");
}

#[test]
fn remote_servers_under_each_hosts_key() {
    for key in ["url", "serverUrl", "httpUrl"] {
        let target = one(
            "c.json",
            &format!(
                r#"{{"mcpServers": {{"a": {{"{key}": "https://example.com/mcp", "type": "sse", "timeout": 5000}}}}}}"#
            ),
        );
        assert_eq!(target.url.unwrap().to_string(), "https://example.com/mcp");
        assert_eq!((target.transport, target.limits.timeout), (Some(Transport::Sse), Duration::from_secs(5)));
    }
}

#[test]
fn codex() {
    let config = r#"
        model = "x"
        [mcp_servers.local]
        command = "uvx"
        args = ["pkg"]
        env_vars = ["OTHER"]
        startup_timeout_sec = 20
        [mcp_servers.local.env]
        A = "b"
        [mcp_servers.remote]
        url = "https://example.com/mcp"
        bearer_token_env_var = "TOKEN"
        env_http_headers = { "X-Other" = "OTHER" }
        [mcp_servers.off]
        command = "x"
        enabled = false
    "#;
    let targets = load("config.toml", config).unwrap();
    assert_eq!((targets.len(), targets[0].limits.start_timeout), (2, Duration::from_secs(20)));
    assert_eq!(inherited(&targets[0]), ["PATH", "OTHER"]);
    assert_eq!(pairs(&targets[1].headers), ["Authorization=Bearer t0ken-value", "X-Other=other"]);
}

#[test]
fn broken_files_name_their_line() {
    assert!(
        load("c.json", "{\n\"mcpServers\": {\n\"a\": {}\n\"b\": {}}}")
            .unwrap_err()
            .contains("not valid JSON")
    );
    assert!(load("c.json", "{\n\"a\": \"C:\\Users\"}").unwrap_err().starts_with("c.json:2: not valid JSON"));
    assert!(load("c.toml", "a = 1\nb = \n").unwrap_err().starts_with("c.toml:2: not valid TOML"));
}
