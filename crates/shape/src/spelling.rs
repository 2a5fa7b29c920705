//! Guessing what a mistyped name was meant to be.

/// Longer names are not typed by hand, and comparing them is quadratic.
const LONGEST_NAME: usize = 200;

/// The known name that `typed` is a slip of the fingers away from, if any.
pub fn typo_of<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = fold(typed);
    let allowed = (typed.chars().count() / 3).clamp(1, 3);
    let candidates = known.into_iter().filter(|name| name.len().max(typed.len()) <= LONGEST_NAME);
    let distances = candidates.map(|name| (strsim::osa_distance(&typed, &fold(name)), name));
    distances
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// As [`typo_of`], or else the shortest known name that holds `typed`.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let part = fold(typed);
    let holders = known.clone().into_iter().filter(|name| part.len() >= 3 && fold(name).contains(&part));
    typo_of(typed, known).or_else(|| holders.min_by_key(|name| name.len()))
}

/// `; did you mean `x`?`, or nothing.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str> + Clone) -> String {
    nearest(typed, known).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// Whether one name could be the other renamed: respelled, or with a word more.
pub fn are_alike(one: &str, other: &str) -> bool {
    let (one, other) = (fold(one), fold(other));
    let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
    let is_part = short.len() >= 2 && (long.starts_with(&short) || long.ends_with(&short));
    is_part
        || short == long
        || short.len() >= 5 && long.len() <= LONGEST_NAME && strsim::osa_distance(&short, &long) == 1
}

/// `listUserIDs`, `list_user-ids` and "List user ids." are the words list, user and ids.
pub fn words_of(text: &str) -> Vec<String> {
    let (mut words, mut last) = (Vec::<String>::new(), ' ');
    for c in text.chars() {
        let continues = last.is_alphanumeric() && !(last.is_lowercase() && c.is_uppercase());
        match words.last_mut() {
            _ if !c.is_alphanumeric() => {}
            Some(word) if continues => word.extend(c.to_lowercase()),
            _ => words.push(c.to_lowercase().collect()),
        }
        last = c;
    }
    words
}

/// `startTimeout`, `start-timeout` and `start_timeout` are one name.
fn fold(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}
