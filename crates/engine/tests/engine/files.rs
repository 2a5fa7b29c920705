use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::{load, words};

const CONFIG: &str = "servers:\n  a:\n    command: café\n    args: [x]\n";

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let marked = format!("\u{FEFF}{}", CONFIG.replace('\n', "\r\n"));
    let saved = [
        marked.clone().into_bytes(),
        CONFIG.replace('\n', "\r").into_bytes(),
        format!("---\n{CONFIG}---\n").into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        CONFIG.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for bytes in saved {
        assert_eq!(words(&load("s.yml", bytes).unwrap()[0]), ["café", "x"]);
    }
}

#[test]
fn another_encoding_is_refused_at_its_line() {
    let latin1: Vec<u8> = CONFIG.chars().map(|c| c as u8).collect();
    assert_eq!(
        load("s.yaml", latin1).unwrap_err(),
        "s.yaml:3: this is not UTF-8 text; save the file as UTF-8"
    );
}

#[test]
fn aliases_cannot_explode() {
    let levels: String =
        (1..30).map(|n| format!("x-{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    assert!(load("s.yaml", format!("x-0: &a0 [x]\n{levels}")).unwrap_err().contains("expand too far"));
}

#[test]
fn a_file_that_is_all_values_cannot_fill_memory() {
    let values = "0,".repeat(2_000_001);
    for (name, start, end) in [("s.yaml", "a: ", ""), ("s.json", "{\"a\": ", "}")] {
        let refusal = load(name, format!("{start}[{values}0]{end}")).unwrap_err();
        assert!(refusal.contains("more than 2 million values"), "{refusal}");
    }
    let tables: String = (0..10_000).map(|key| format!("k{key}{} = 0\n", ".a".repeat(60))).collect();
    assert!(load("s.toml", tables).unwrap_err().contains("larger than 1 MiB"));
    let arguments = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&arguments, format!("[{values}0]")).unwrap();
    let refusal =
        seatrial_engine::arguments::json_from(&format!("@{}", arguments.path().display())).unwrap_err();
    assert!(refusal.message.contains("more than 2 million values"), "{refusal}");
}

#[test]
fn nesting_cannot_overflow_the_stack() {
    for (name, start) in [("s.yaml", "a: "), ("s.json", "{\"a\": "), ("s.toml", "a = ")] {
        assert!(load(name, format!("{start}{}", "[".repeat(100_000))).unwrap_err().starts_with(name));
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_loads_or_is_refused_by_name(
        which in 0..3_usize,
        edits in prop::collection::vec((any::<prop::sample::Index>(), r#"[\[\]{}:,"'$&*\\\n\t é=-]{0,3}"#), 1..4),
    ) {
        let (name, text) = [
            ("s.yaml", "servers:\n  a: &a\n    command: x ${OTHER:-b} {{tmp}}\n    env: {A: b}\n  b: *a\n"),
            ("s.json", r#"{"servers": {"a": {"url": "http://localhost/${OTHER}", "headers": {"A": "b"}}}}"#),
            ("s.toml", "[mcp_servers.a]\ncommand = \"x\"\nargs = [\"{{port}}\"]\n"),
        ][which];
        let mut pieces: Vec<_> = text.chars().map(String::from).collect();
        edits.into_iter().for_each(|(at, replacement)| *at.get_mut(&mut pieces) = replacement);
        match load(name, pieces.concat()) {
            Ok(targets) => prop_assert!(!targets.is_empty()),
            Err(said) => prop_assert!(said.lines().all(|line| line.starts_with(name)), "{}", said),
        }
    }
}
