//! What the blocks of a well-formed result should have beyond their shape.

use seatrial_wire::Members;
use seatrial_wire::Revision;
use serde_json::Value;

use super::{Watcher, ledger::Asked};
use crate::{
    Finding, catalogue as rule,
    shapes::{self, quote, results::WITH_META, syntax},
};

impl Watcher {
    pub(super) fn judge_content(&mut self, asked: &Asked, result: &Value) {
        let subject = asked.subject();
        let faults = match asked.method.as_str() {
            "tools/call" => self.judge_tool_content(result),
            "prompts/get" => judge_prompt_content(result),
            _ => return,
        };
        for (finding, value) in faults.into_iter().flatten() {
            self.report(finding.about(subject).showing(quote(subject, "content", value)));
        }
    }

    fn judge_tool_content<'a>(&self, result: &'a Value) -> [Option<(Finding, &'a Value)>; 2] {
        let content = result.at("content");
        let first = |kind: &str| content.as_array()?.iter().find(|block| block.at("type") == kind);
        // The Python SDK's result for a tool that returns None has nothing to say.
        let is_nothing =
            |structured: &Value| structured.is_null() || *structured == serde_json::json!({"result": null});
        let lacks_text = !is_nothing(result.at("structuredContent")) && first("text").is_none();
        let is_undeclared =
            self.server_capabilities.is_object() && self.server_capabilities.at("resources").is_null();
        [
            lacks_text.then(|| {
                (rule::STRUCTURED_AS_TEXT.finding("structuredContent has no text block beside it"), content)
            }),
            first("resource").filter(|_| is_undeclared).map(|block| {
                let message = "a result embeds a resource, but the server did not declare resources";
                (rule::EMBEDDED_NEEDS_RESOURCES.finding(message), block)
            }),
        ]
    }

    /// Of a result, or of a message's params.
    pub(super) fn judge_meta(&mut self, holder: &Value, subject: &str) {
        let (Some(revision), Some(meta)) = (self.agreed(), holder.member("_meta")) else { return };
        // The server's missing name and version already stand for this fault.
        if meta.is_object() || revision < Revision::V2026_07_28 {
            self.report_all(shapes::departures(
                &rule::META_KEY_FORMAT,
                &WITH_META,
                holder,
                revision,
                subject,
            ));
        }
    }
}

fn judge_prompt_content(result: &Value) -> [Option<(Finding, &Value)>; 2] {
    let blocks =
        || result.at("messages").as_array().into_iter().flatten().map(|message| message.at("content"));
    let is_mislabelled = |block: &&Value| {
        matches!(block.at("type").as_str(), Some("image" | "audio"))
            && !syntax::is_mime_type(block.at("mimeType"))
    };
    let is_unlabelled =
        |block: &&Value| block.at("type") == "resource" && block.at("resource").at("mimeType").is_null();
    [
        blocks().find(is_mislabelled).map(|block| {
            (
                rule::PROMPT_MEDIA_TYPE.finding("a block's mimeType is not a type and a subtype"),
                block.at("mimeType"),
            )
        }),
        blocks()
            .find(is_unlabelled)
            .map(|block| (rule::PROMPT_EMBEDDED_TYPE.finding("an embedded resource has no mimeType"), block)),
    ]
}
