use proptest::prelude::*;
use seatrial_wire::{Flaw, Id, Payload, json::Limit, lines::LineDecoder};

use crate::{any_messages, any_rubbish, seeded};

const REPLY: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;

fn decode_in_pieces(input: &[u8], piece: usize, limit: usize) -> Vec<Payload> {
    let (mut decoder, mut out) = (LineDecoder::new(limit), Vec::new());
    input.chunks(piece).for_each(|chunk| decoder.push(chunk, &mut out));
    decoder.finish(&mut out);
    out
}

/// For each payload, whether it holds a message, and its flaw.
fn outline(input: impl AsRef<[u8]>) -> Vec<(bool, Option<Flaw>)> {
    decode_in_pieces(input.as_ref(), 7, 1000)
        .into_iter()
        .map(|payload| (payload.json.is_some(), payload.flaw))
        .collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn messages_come_out_whole_however_they_are_cut(messages in any_messages(), piece in 1..40_usize, crlf: bool) {
        let input: String = messages.iter().map(|message| format!("{message}{}", if crlf { "\r\n" } else { "\n" })).collect();
        let expected: Vec<_> = messages.into_iter().map(Payload::of).collect();
        prop_assert_eq!(decode_in_pieces(input.as_bytes(), piece, 1 << 20), expected);
    }

    #[test]
    fn indented_messages_are_recovered(messages in any_messages(), piece in 1..40_usize) {
        let input: String = messages.iter().map(|message| format!("{message:#}\n")).collect();
        let decoded = decode_in_pieces(input.as_bytes(), piece, 1 << 20);
        prop_assert!(decoded.iter().all(|payload| payload.flaw == Some(Flaw::SpansLines)));
        prop_assert_eq!(decoded.into_iter().filter_map(|payload| payload.json).collect::<Vec<_>>(), messages);
    }

    #[test]
    fn rubbish_decodes_alike_however_it_is_cut(rubbish in any_rubbish(), piece in 1..9_usize, limit in 20..300_usize) {
        let whole = decode_in_pieces(&rubbish, usize::MAX, limit);
        prop_assert!(whole.iter().all(|payload| payload.bytes.len() <= limit + 1));
        prop_assert_eq!(decode_in_pieces(&rubbish, piece, limit), whole);
    }

    #[test]
    fn a_message_gets_through_after_any_rubbish(rubbish in any_rubbish()) {
        let decoded = decode_in_pieces(&[&rubbish, &b"\n"[..], REPLY.as_bytes(), b"\n"].concat(), 5, 1 << 20);
        prop_assert_eq!(decoded.last(), Some(&Payload::read(REPLY.into())));
    }
}

#[test]
fn text_before_a_message_is_split_off() {
    assert_eq!(
        outline(format!("loading... {REPLY}\n")),
        [(false, Some(Flaw::Stray)), (true, Some(Flaw::Salvaged))]
    );
    assert_eq!(
        outline(format!("\u{FEFF}{REPLY}\n")),
        [(false, Some(Flaw::Stray)), (true, Some(Flaw::Salvaged))]
    );
}

#[test]
fn a_log_of_our_own_request_is_not_the_servers_request() {
    assert_eq!(
        outline("got {\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\"}\n"),
        [(false, Some(Flaw::Stray))]
    );
}

#[test]
fn a_json_log_line_is_stray() {
    assert_eq!(
        outline("{\"level\":30,\"id\":1,\"method\":\"GET\",\"msg\":\"hi\"}\n[1,2]\n"),
        vec![(false, Some(Flaw::Stray)); 2]
    );
}

#[test]
fn two_messages_on_a_line_are_both_read() {
    assert_eq!(outline(format!("{REPLY}{REPLY}\n")), vec![(true, Some(Flaw::SharesLine)); 2]);
}

#[test]
fn a_message_is_given_out_once_when_its_newline_is_late() {
    let (mut decoder, mut out) = (LineDecoder::new(1000), Vec::new());
    decoder.push(REPLY.as_bytes(), &mut out);
    assert!(out.is_empty() && decoder.is_waiting());
    decoder.give_up_waiting(&mut out);
    decoder.push(b"\n", &mut out);
    assert_eq!(out.into_iter().map(|payload| payload.flaw).collect::<Vec<_>>(), [Some(Flaw::Unterminated)]);
}

#[test]
fn half_a_message_is_waited_for() {
    let (mut decoder, mut out) = (LineDecoder::new(1000), Vec::new());
    decoder.push(&REPLY.as_bytes()[..REPLY.len() - 1], &mut out);
    decoder.give_up_waiting(&mut out);
    decoder.push(b"}\n", &mut out);
    assert_eq!(out, [Payload::read(REPLY.into())]);
}

#[test]
fn a_line_over_the_limit_is_reported_once_and_skipped() {
    let input = format!("{}\n{REPLY}\n", "x".repeat(5000));
    assert_eq!(outline(input), [(false, Some(Flaw::OverLimit(Limit::Bytes(1000)))), (true, None)]);
}

#[test]
fn an_unreadable_response_still_tells_its_id() {
    let python = Payload::read("{'jsonrpc': '2.0', 'id': 12, 'result': {}}".into());
    assert!(python.is_failed_message());
    assert_eq!(python.guess_response_id(), Some(Id::Integer(12)));
}
