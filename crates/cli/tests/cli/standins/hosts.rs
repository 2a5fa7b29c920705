use seatrial_engine::config::PROXY_SWITCHES;
use serde_json::json;

use crate::support::{Sandbox, words};

#[test]
fn other_commands_see_through_a_proxy_in_a_host_s_config() {
    let sandbox = Sandbox::new();
    let (fixture, url) =
        (sandbox.fixture(json!({})), Sandbox::new().remote(json!({"authorization": "Bearer abc"})));
    sandbox.write(
        "own.yaml",
        json!({"servers": {"real": {"command": fixture[0], "args": [fixture[1]]}}}).to_string(),
    );
    let options = words(["proxy", "--record", "week/", "-v", "--fault=error", "-e", "WHO=inner"]);
    let entry = |program: &str, args: &[Vec<String>]| json!({"command": program, "args": args.concat(), "env": {"WHO": "outer"}});
    let servers = json!({
        "plain": entry("/opt/bin/seatrial", &[options.clone(), words(["--"]), fixture.clone()]),
        "launched": entry("npx", &[words(["-y", "seatrial@1"]), options.clone(), words(["--"]), fixture]),
        "named": entry("seatrial", &[options.clone(), words(["--config", "own.yaml", "-s", "real"])]),
        "remote": entry("seatrial", &[words(["proxy", "-H", "Authorization: Bearer abc"]), url]),
        "circular": entry("seatrial", &[words(["proxy", "--config", "mcp.json", "-s", "circular"])]),
    });
    sandbox.write("mcp.json", json!({"mcpServers": servers}).to_string());
    for name in ["plain", "launched", "named"] {
        sandbox.run(&format!("call getenv name=WHO --config mcp.json -s {name}"), &[]).exits(0).says("inner");
    }
    sandbox.run("call echo message=a --config mcp.json -s remote", &[]).exits(0);
    sandbox.run("list --config mcp.json -s circular", &[]).exits(2).says("behind this proxy cannot be found");
    assert!(!sandbox.path("week").exists());
}

#[test]
fn the_switches_that_are_seen_through_are_those_that_proxy_has() {
    let help = Sandbox::new().run("proxy --help", &[]).out;
    let flags = help
        .lines()
        .filter(|line| !line.starts_with("       "))
        .filter_map(|line| line.trim_start().split("  ").next().filter(|flags| flags.starts_with('-')));
    let switches: Vec<_> = flags
        .filter(|flags| !flags.contains('<') && *flags != "-h, --help")
        .flat_map(|flags| flags.split(", "))
        .collect();
    assert!(
        switches.len() > 3 && switches.iter().all(|switch| PROXY_SWITCHES.contains(switch)),
        "{switches:?}"
    );
}
