//! A tool's result, as blocks that a model can be given.

use base64::{Engine, prelude::BASE64_STANDARD};
use seatrial_wire::text;
use serde_json::Value;

use super::api::Block;

/// In base64, as the Messages API counts it.
const LARGEST_IMAGE: usize = 5 << 20;
/// For one conversation, all of which is in each request. An image takes at least a twentieth.
pub(super) const ROOM_FOR_IMAGES: usize = 20 << 20;

/// The text is cut after `most_bytes`.
pub(super) fn blocks_of(result: &Value, room_for_images: &mut usize, most_bytes: usize) -> Vec<Block> {
    let content = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let mut blocks: Vec<_> = content.iter().map(|item| block_of(item, room_for_images)).collect();
    blocks.retain(|block| !matches!(block, Block::Text(text) if text.trim().is_empty()));
    // The text is meant to repeat it, so hosts give a model only one of the two.
    let has_text =
        content.iter().any(|item| item["text"].as_str().is_some_and(|text| !text.trim().is_empty()));
    if let Some(structured) =
        result.get("structuredContent").filter(|structured| !has_text && !structured.is_null())
    {
        blocks.insert(0, Block::Text(structured.to_string()));
    }
    if blocks.is_empty() {
        blocks.push(Block::Text("[the result is empty]".into()));
    }
    cut(blocks, most_bytes)
}

pub(super) fn cut(mut blocks: Vec<Block>, most_bytes: usize) -> Vec<Block> {
    let (mut left, mut lost) = (most_bytes, 0);
    blocks.retain_mut(|block| {
        let Block::Text(text) = block else { return true };
        let kept = text.floor_char_boundary(left);
        (left, lost) = (if kept < text.len() { 0 } else { left - kept }, lost + text.len() - kept);
        if kept < text.len() {
            text.truncate(kept);
            // By this the mask knows the start of a secret that the cut has split.
            text.extend((kept > 0).then_some(text::ELLIPSIS));
        }
        !text.trim().is_empty()
    });
    blocks.extend(
        (lost > 0)
            .then(|| Block::Text(format!("[the result is too long: {} more is cut off]", text::size(lost)))),
    );
    blocks
}

fn block_of(item: &Value, room_for_images: &mut usize) -> Block {
    let (resource, word) = (&item["resource"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
    let (holder, data) =
        if resource.is_object() { (resource, &resource["blob"]) } else { (item, &item["data"]) };
    let room_needed = data.as_str().map_or(0, str::len).max(ROOM_FOR_IMAGES / 20);
    let image = data
        .as_str()
        .filter(|_| *room_for_images >= room_needed && item["type"] != "audio")
        .and_then(as_image);
    *room_for_images -= image.as_ref().map_or(0, |_| room_needed);
    Block::Text(match item["type"].as_str() {
        _ if let Some(image) = image => return image,
        Some("text") => word(&item["text"]),
        Some("resource") if resource["text"].is_string() => {
            format!("[{}]\n{}", word(&resource["uri"]), word(&resource["text"]))
        }
        Some("image" | "audio" | "resource") => {
            let facts =
                [&item["type"], &holder["mimeType"], &holder["uri"]].into_iter().filter_map(Value::as_str);
            format!("[not shown: {}]", facts.collect::<Vec<_>>().join(", "))
        }
        _ => item.to_string(),
    })
}

/// By its own first bytes, since the APIs refuse an image that is not of the type that it claims.
fn as_image(data: &str) -> Option<Block> {
    let data: String = data.split_ascii_whitespace().collect();
    let media_type =
        match BASE64_STANDARD.decode(Some(&data).filter(|data| data.len() <= LARGEST_IMAGE)?).ok()?[..] {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xFF, 0xD8, 0xFF, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => return None,
        };
    Some(Block::Image { media_type: media_type.into(), data })
}

/// For reports.
pub(super) fn in_words(blocks: &[Block]) -> String {
    let lines = blocks.iter().map(|block| match block {
        Block::Text(text) => text.clone(),
        Block::Image { media_type, data } => format!("[{media_type}, {}]", text::size(data.len() / 4 * 3)),
    });
    lines.collect::<Vec<_>>().join("\n")
}
