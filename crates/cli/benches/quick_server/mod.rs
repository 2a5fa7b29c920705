//! A server that does almost nothing. It is the benchmark itself, started again with `--serve`.

use std::io::{self, BufRead, BufReader, BufWriter, Write};

const COMMON: &str = r#""resultType":"complete","ttlMs":0,"cacheScope":"private","_meta":{"io.modelcontextprotocol/serverInfo":{"name":"b","version":"1"}}"#;
const RESULTS: [(&str, &str); 4] = [
    ("tools/call", r#""content":[{"type":"text","text":"hello"}]"#),
    ("tools/list", r#""tools":[{"name":"echo","inputSchema":{"type":"object"}}]"#),
    ("server/discover", r#""supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}"#),
    (
        "\"initialize",
        r#""protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"b","version":"1"}"#,
    ),
];

/// Answers without parsing, so that seatrial is what is measured. `tools` replaces the list.
pub fn reply(request: &str, tools: Option<&str>) -> Option<String> {
    let (method, result) = RESULTS.iter().find(|(method, _)| request.contains(method))?;
    let result = tools.filter(|_| *method == "tools/list").unwrap_or(result);
    let id = request.split_once("\"id\":")?.1.split([',', '}']).next()?;
    let common = if request.contains("2026-07-28") { COMMON } else { "\"_meta\":{}" };
    Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{{result},{common}}}}}"#))
}

pub fn serve() {
    let (mut input, mut output) =
        (BufReader::with_capacity(1 << 16, io::stdin()), BufWriter::with_capacity(1 << 16, io::stdout()));
    let mut line = String::new();
    let tools = std::env::var("INPUT_SCHEMA")
        .map(|schema| format!(r#""tools":[{{"name":"echo","inputSchema":{schema}}}]"#));
    while input.read_line(&mut line).unwrap() > 0 {
        if let Some(reply) = reply(&line, tools.as_deref().ok()) {
            writeln!(output, "{reply}").unwrap();
        }
        if input.buffer().is_empty() {
            output.flush().unwrap();
        }
        line.clear();
    }
}

pub fn this_program() -> String {
    std::env::current_exe().unwrap().display().to_string()
}
