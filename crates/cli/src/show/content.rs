//! The result of a call, a read or a prompt.

use seatrial_engine::files::Mistake;
use seatrial_report::style::{BOLD, DIM, paint};
use seatrial_wire::text::{self, escape_block, escape_line};
use serde_json::Value;

use super::{Saver, exact};

pub struct Contents<'a> {
    pub saver: Option<Saver<'a>>,
    pub text: String,
    pub mistakes: Vec<Mistake>,
}

impl Contents<'_> {
    pub fn add_call(&mut self, result: &Value) {
        let blocks = items(&result["content"]);
        blocks.iter().for_each(|block| self.add_block(block));
        // It is usually a copy of the text, or the text wrapped by the Python SDK.
        let repeats = |structured: &Value| {
            let mut texts = blocks.iter().filter_map(|block| block["text"].as_str());
            let wrapped = structured
                .as_object()
                .filter(|members| members.len() == 1)
                .and_then(|members| members.values().next());
            texts.any(|text| {
                let parsed = serde_json::from_str::<Value>(text).ok();
                [Some(structured), wrapped]
                    .into_iter()
                    .flatten()
                    .any(|value| value == text || Some(value) == parsed.as_ref())
            })
        };
        if let Some(structured) = result.get("structuredContent").filter(|structured| !repeats(structured)) {
            self.text += &exact(&structured.to_string());
        }
    }

    pub fn add_read(&mut self, result: &Value) {
        let all = items(&result["contents"]);
        for contents in all {
            if all.len() > 1 {
                self.add_label(contents["uri"].as_str().unwrap_or_default());
            }
            self.add_resource(contents);
        }
    }

    pub fn add_prompt(&mut self, result: &Value) {
        for message in items(&result["messages"]) {
            self.text += &format!(
                "{}\n",
                paint(BOLD, format!("{}:", escape_line(message["role"].as_str().unwrap_or("?"))))
            );
            self.add_block(&message["content"]);
        }
    }

    fn add_block(&mut self, block: &Value) {
        match (block["type"].as_str(), block["text"].as_str()) {
            (Some("text"), Some(text)) => self.add_text(text),
            (Some(kind @ ("image" | "audio")), _) => {
                self.add_binary(kind, &block["data"], &block["mimeType"])
            }
            (Some("resource_link"), _) => {
                self.add_label(&format!("link to {}", block["uri"].as_str().unwrap_or_default()))
            }
            (Some("resource"), _) => {
                self.add_label(block["resource"]["uri"].as_str().unwrap_or_default());
                self.add_resource(&block["resource"]);
            }
            _ => self.text += &exact(&block.to_string()),
        }
    }

    fn add_resource(&mut self, contents: &Value) {
        match contents["text"].as_str() {
            Some(text) => self.add_text(text),
            None => self.add_binary("blob", &contents["blob"], &contents["mimeType"]),
        }
    }

    fn add_text(&mut self, text: &str) {
        self.text += &escape_block(text);
        if !text.ends_with('\n') {
            self.text.push('\n');
        }
    }

    fn add_label(&mut self, label: &str) {
        self.text += &format!("{}\n", paint(DIM, format!("[{}]", escape_line(label))));
    }

    fn add_binary(&mut self, kind: &str, data: &Value, media_type: &Value) {
        let media_type = media_type.as_str().unwrap_or("of unknown type");
        let Some(bytes) = data.as_str().and_then(Saver::decode) else {
            return self.add_label(&format!("{kind} {media_type}, which is not valid base64"));
        };
        let fate = match self.saver.as_mut().map(|saver| saver.save(&bytes, media_type)) {
            Some(Ok(path)) => format!("saved as {}", path.display()),
            Some(Err(mistake)) => {
                self.mistakes.push(mistake);
                "not saved".into()
            }
            None => "keep it with --save FOLDER".into(),
        };
        self.add_label(&format!("{kind} {media_type}, {}; {fate}", text::size(bytes.len())));
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
