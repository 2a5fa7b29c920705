//! Telling a key that is data, such as an id, from the name of a field.

/// An id, a date, an address or a path. Such a key is never written into a schema.
pub(super) fn is_data(key: &str) -> bool {
    let digits = key.bytes().filter(u8::is_ascii_digit).count();
    let mut runs = key.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
    let is_numeric = digits > 0 && !key.contains(char::is_alphabetic);
    // `sha256`, `iso8601` and `x509` are names.
    let has_serial =
        runs.clone().any(|run| run.len() >= 5) || key.rsplit_once(['-', ':', '#']).is_some_and(is_serial);
    let is_random = key.len() >= 8 && runs.nth(2).is_some();
    let is_hex =
        key.len() >= 7 && digits > 0 && key.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let is_address = key.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'));
    let is_path =
        key.starts_with(['/', '~']) || key.starts_with("./") || key.contains("://") || key.contains('\\');
    is_numeric || has_serial || is_random || is_hex || is_address || is_path || key.len() > 100
}

/// `PROJ-12`
fn is_serial((prefix, number): (&str, &str)) -> bool {
    !number.is_empty()
        && number.bytes().all(|byte| byte.is_ascii_digit())
        && !prefix.eq_ignore_ascii_case("sha")
}

/// `u1`, `AAPL` and `Ada Lovelace` may be data, but `line1`, `URL` and `First Name` are fields, so the other keys and
/// samples have to decide.
pub(super) fn may_be_data(key: &str) -> bool {
    let is_symbol = key.len() > 1 && key.bytes().all(|byte| byte.is_ascii_uppercase());
    is_symbol || key.contains(|c: char| c.is_ascii_digit() || "/. ".contains(c))
}

/// What is left of a key without its digits.
pub(super) fn stem(key: &str) -> String {
    key.replace(|c: char| c.is_ascii_digit(), "")
}
