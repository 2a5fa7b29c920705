//! The libFuzzer program. The variable `PARSER` chooses what it tries.
#![no_main]

use std::sync::LazyLock;

use seatrial_parser_fuzzing::{Property, property_of};

static PROPERTY: LazyLock<Property> =
    LazyLock::new(|| property_of(&std::env::var("PARSER").unwrap_or_default()));

libfuzzer_sys::fuzz_target!(|input: &[u8]| PROPERTY(input));
