//! The readers of what a server sends, and of recordings of it.

use seatrial_wire::{
    Payload,
    challenge::Challenge,
    json,
    lines::LineDecoder,
    mask::Mask,
    recording,
    replay::{Decoder, ToolCalls},
    sse::{self, Event, EventDecoder},
};
use serde_json::Value;

const ROOMY: usize = 1 << 20;

fn lines_of(stream: &[u8], limit: usize, chunk_size: usize) -> Vec<Payload> {
    let (mut decoder, mut payloads) = (LineDecoder::new(limit), Vec::new());
    stream.chunks(chunk_size).for_each(|chunk| decoder.push(chunk, &mut payloads));
    decoder.finish(&mut payloads);
    payloads
}

/// How a stream is cut changes nothing, and no text before a message can hide it.
pub fn lines(input: &[u8]) {
    let [limit, cut, stream @ ..] = input else { return };
    for limit in [usize::from(*limit), ROOMY] {
        assert_eq!(lines_of(stream, limit, ROOMY), lines_of(stream, limit, usize::from(*cut % 16) + 1));
    }
    let then = [stream, b"\n", br#"{"jsonrpc":"2.0","id":1,"result":{}}"#, b"\n"].concat();
    let last = lines_of(&then, ROOMY, ROOMY).pop().unwrap();
    assert!(last.flaw.is_none() && last.json.is_some_and(|message| message["id"] == 1));
}

fn events_of(stream: &[u8], limit: usize, chunk_size: usize) -> Vec<Event> {
    let (mut decoder, mut events) = (EventDecoder::new(limit), Vec::new());
    stream.chunks(chunk_size).for_each(|chunk| decoder.push(chunk, &mut events));
    decoder.finish(&mut events);
    events
}

/// How a stream is cut changes nothing, and an event that is passed on is the same event.
pub fn events(input: &[u8]) {
    let [limit, cut, stream @ ..] = input else { return };
    for limit in [usize::from(*limit), ROOMY] {
        assert_eq!(events_of(stream, limit, ROOMY), events_of(stream, limit, usize::from(*cut % 16) + 1));
    }
    for event in events_of(stream, ROOMY, ROOMY) {
        event.fields.hides_message(&event.payload);
        let is_whole = !matches!(event.payload.flaw, Some(seatrial_wire::Flaw::OverLimit(_)));
        if is_whole && !event.fields.ignored && !event.fields.cut_off {
            assert_eq!(events_of(&sse::encode(&event.fields, &event.payload.bytes), ROOMY, ROOMY), [event]);
        }
    }
}

/// Our JSON reader agrees with serde_json's, and laying a text out or masking it leaves it JSON.
pub fn messages(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(value) = serde_json::from_slice::<Value>(input) {
        assert_eq!(json::parse(input).ok().as_ref(), Some(&value));
        for is_indented in [false, true] {
            assert_eq!(json::parse_leniently(&json::reformat(&text, is_indented)), value);
        }
    }
    let (payload, mut mask) = (Payload::read(input.to_vec().into()), Mask::default());
    mask.add("open-sesame");
    assert!(!recording::masked_text(&payload, &mask).contains("open-sesame"));
    if let Some(masked) = recording::masked_message(&payload, &mask) {
        assert!(!masked.contains("open-sesame"));
        assert!(Payload::read(masked.into()).json.is_some());
    }
    payload.guess_response_id();
    payload.spelling_of(&["result", "content"]);
    Challenge::all_in(&text);
}

/// Only requests are answered, and none before the header.
pub fn recordings(input: &[u8]) {
    let (mut decoder, mut calls) = (Decoder::default(), ToolCalls::default());
    for line in input.split(|byte| *byte == b'\n') {
        let Ok(answers) = decoder.line(line) else {
            decoder.resumes_in(line);
            continue;
        };
        for answered in answers {
            assert!(decoder.has_header() && answered.request.get("method").is_some());
            calls.follow(answered);
        }
    }
}
