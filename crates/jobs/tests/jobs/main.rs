use std::sync::Arc;

use proptest::{prelude::*, test_runner::RngSeed};
use seatrial_jobs::faults::{Chaos, Fault};
use seatrial_wire::{Message, Payload};
use serde_json::{Value, json};

fn any_json() -> impl Strategy<Value = Value> {
    let key = prop::sample::select(vec![
        "content",
        "contents",
        "text",
        "structuredContent",
        "result",
        "tools",
        "name",
    ]);
    let leaf = prop_oneof![
        Just(Value::Null),
        Just(json!(1)),
        Just(json!("{\"a\":[1]}")),
        "\\PC{0,4}".prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 3, move |inner| {
        let members = prop::collection::vec((key.clone(), inner.clone()), 0..3);
        prop_oneof![
            prop::collection::vec(inner, 0..3).prop_map(Value::from),
            members.prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_fault_is_read_or_refused_with_a_reason(
        text in "(latency|error|oversize|http-status|é)(,(rate|delay|jitter|size|times|status|retry-after|message|)=?(-1|0|1e999|NaN|5ms|9{30}|,|%|é)){0,3}",
    ) {
        match text.parse::<Fault>() {
            Ok(fault) => prop_assert!((0.0..=1.0).contains(&fault.rate)),
            Err(why) => prop_assert!(why.contains('`')),
        }
    }

    #[test]
    fn a_spoilt_result_is_still_a_response_to_its_request(result in any_json(), seed: u64) {
        let request = json!({"id": 1, "method": "tools/call", "params": {"name": "a"}});
        for fault in ["corrupt", "reshape", "oversize,size=8"] {
            let chaos = Chaos::new(vec![fault.parse().unwrap()], seed, Arc::new(|_| {}));
            let reply = Payload::of(json!({"jsonrpc": "2.0", "id": 1, "result": result}));
            let sent = chaos.strike(0, Message(&request)).unwrap().tamper(reply).map_or_else(|same| *same, |mut all| all.remove(0));
            prop_assert_eq!(&Payload::read(sent.bytes).json.unwrap()["id"], 1);
        }
    }
}
