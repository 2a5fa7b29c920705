use proptest::prelude::*;
use seatrial_wire::{
    Flaw,
    json::Limit,
    sse::{Event, EventDecoder, Fields},
};

use crate::{any_messages, any_rubbish, seeded};

fn decode_in_pieces(input: &[u8], piece: usize, limit: usize) -> Vec<Event> {
    let (mut decoder, mut out) = (EventDecoder::new(limit), Vec::new());
    input.chunks(piece).for_each(|chunk| decoder.push(chunk, &mut out));
    decoder.finish(&mut out);
    out
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn messages_come_out_whole_in_every_spelling(
        messages in any_messages(),
        piece in 1..40_usize,
        newline in prop::sample::select(vec!["\n", "\r", "\r\n"]),
        space in prop::sample::select(vec!["", " "]),
        mark in prop::sample::select(vec!["", "\u{FEFF}"]),
    ) {
        let event = |message| format!("id:{space}7\n: comment\ndata:{space}{}\n\n", format!("{message:#}").replace('\n', "\ndata:"));
        let input = format!("{mark}{}", messages.iter().map(event).collect::<String>()).replace('\n', newline);
        let events: Vec<_> = decode_in_pieces(input.as_bytes(), piece, 1 << 20).into_iter().filter(|event| !event.fields.ignored).collect();
        prop_assert!(events.iter().all(|event| event.payload.flaw.is_none() && event.fields.id.as_deref() == Some("7")));
        prop_assert_eq!(events.into_iter().filter_map(|event| event.payload.json).collect::<Vec<_>>(), messages);
    }

    #[test]
    fn rubbish_decodes_alike_however_it_is_cut(rubbish in any_rubbish(), piece in 1..9_usize, limit in 1..200_usize) {
        prop_assert_eq!(decode_in_pieces(&rubbish, piece, limit), decode_in_pieces(&rubbish, usize::MAX, limit));
    }
}

#[test]
fn a_priming_event_has_fields_and_no_message() {
    let events = decode_in_pieces(b"id: a\nretry: 250\ndata:\n\n", 3, 100);
    assert_eq!(events[0].fields, Fields { id: Some("a".into()), retry_ms: Some(250), ..Fields::default() });
    assert_eq!((events.len(), &events[0].payload.json, &events[0].payload.flaw), (1, &None, &None));
}

#[test]
fn an_endpoint_is_not_taken_for_a_message() {
    let events = decode_in_pieces(b"event: endpoint\ndata: /messages\n\n", 3, 100);
    assert!(events[0].fields.is_endpoint() && events[0].payload.flaw.is_none());
    assert_eq!(events[0].payload.bytes, "/messages");
}

#[test]
fn an_event_without_its_blank_line_is_marked() {
    assert!(decode_in_pieces(b"data: {}\n", 3, 100)[0].fields.cut_off);
}

#[test]
fn an_event_over_the_limit_does_not_take_the_next_with_it() {
    let input = format!("data: {0}\ndata: {0}\n\ndata: next\n\n", "x".repeat(500));
    let events = decode_in_pieces(input.as_bytes(), 9, 100);
    assert_eq!(
        events.iter().map(|event| event.payload.flaw.clone()).collect::<Vec<_>>(),
        [Some(Flaw::OverLimit(Limit::Bytes(100))), Some(Flaw::Stray)]
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_encoded_event_decodes_to_itself(data in "[a-z: \n]{0,12}", id in prop::option::of("[a-z]{1,3}"), retry_ms: Option<u64>) {
        let (fields, mut events) = (seatrial_wire::sse::Fields { id, retry_ms, ..Default::default() }, Vec::new());
        EventDecoder::new(100).push(&seatrial_wire::sse::encode(&fields, data.as_bytes()), &mut events);
        prop_assert_eq!((events.len(), &events[0].fields, &events[0].payload.bytes[..]), (1, &fields, data.as_bytes()));
    }
}
