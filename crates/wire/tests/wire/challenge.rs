use proptest::prelude::*;
use seatrial_wire::challenge::Challenge;

#[test]
fn challenges_are_read_as_servers_write_them() {
    let header = r#"Negotiate abc==, Basic realm="a, Bearer b", BEARER Scope = "x y",resource_metadata=https://a.test/m?v=1"#;
    let all = Challenge::all_in(header);
    assert_eq!(
        all.iter().map(|one| one.scheme.as_str()).collect::<Vec<_>>(),
        ["negotiate", "basic", "bearer"]
    );
    assert_eq!(
        (all[2].scopes(), all[2].get("resource_metadata")),
        (vec!["x".into(), "y".into()], Some("https://a.test/m?v=1"))
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn quoted_values_come_back_whole(parameters in prop::collection::vec(("[a-z_]{1,8}", ".{0,20}"), 0..4)) {
        let quoted = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"");
        let written: Vec<_> = parameters.iter().map(|(name, value)| format!("{name}=\"{}\"", quoted(value))).collect();
        prop_assert_eq!(Challenge::all_in(&format!("Bearer {}", written.join(", "))), [Challenge { scheme: "bearer".into(), parameters }]);
    }

    #[test]
    fn any_header_gives_only_schemes_that_are_words(header in "[a-b =,\"\\\\\té]{0,30}") {
        prop_assert!(Challenge::all_in(&header).iter().all(|one| one.scheme.bytes().all(|byte| byte.is_ascii_lowercase())));
    }
}
