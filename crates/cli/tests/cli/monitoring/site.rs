//! What a monitor serves.

use seatrial_fixtures::eventually;
use serde_json::json;

use super::Endpoint;
use crate::{standins::peers::Site, support::Sandbox};

#[test]
fn metrics_the_api_and_the_page_tell_the_same_and_keep_text_as_text() {
    let (sandbox, server, name) = (Sandbox::new(), Endpoint::start(), r#"<b>"x\"#);
    server.offer(&["a", "b"]);
    let dying = sandbox.fixture(json!({"start": [{"stderr": "<script>alert(1)</script>\n"}, {"exit": 1}]}));
    let servers = json!({"orders": {"url": server.url}, name: {"command": dying[0], "args": [dying[1]]}});
    sandbox.write("seatrial.yaml", json!({"servers": servers}).to_string());
    sandbox.run("lock -s orders", &[]).exits(0);
    let site = Site::start(
        "monitor --every 50ms",
        &["--config".into(), sandbox.path("seatrial.yaml").display().to_string()],
    );
    let get = |path: &str| site.fetch(&format!("GET {path}"), &[], "");
    eventually("both are in the history", || {
        get("/").text().contains("Incidents")
            && get("/api/history?server=orders").next()["servers"][0]["uptime_percent"] == 100.0
    });
    let metrics = get("/metrics").text();
    for line in [
        r#"seatrial_up{server="orders"} 1"#,
        r#"seatrial_up{server="<b>\"x\\"} 0"#,
        r#"seatrial_tools{server="orders"} 2"#,
        r#"seatrial_drift{server="orders"} 0"#,
        r#"seatrial_consecutive_failures{server="orders"} 0"#,
        r#"seatrial_stage_duration_seconds{server="orders",stage="list"} "#,
    ] {
        assert!(metrics.contains(line), "no {line} in {metrics}");
    }
    let status = get("/api/status").next();
    assert_eq!([&status["servers"][0]["server"], &status["servers"][0]["state"]], [name, "unhealthy"]);
    let page = get("/?q=%22%3E%3Cscript%3E").text() + &get("/").text();
    assert!(
        page.contains("1 of 2 servers down")
            && page.contains("&lt;script&gt;alert")
            && !page.contains("<script"),
        "{page}"
    );
    let statuses = ["/healthz", "/nope", "/api/history", "/api/history?server=x", "/?since=soon"]
        .map(|path| get(path).status);
    assert_eq!(statuses, [200, 404, 400, 404, 400]);
    assert_eq!(site.fetch("POST /", &[], "").status, 405);
    assert_eq!(site.fetch("GET /", &[("Host", "elsewhere.invalid")], "").status, 403);
    site.stop();
}
