//! The `WWW-Authenticate` header, by which a server says what credentials it wants.

use crate::{HttpHead, headers::is_token};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Challenge {
    /// This and the names are in lower case.
    pub scheme: String,
    pub parameters: Vec<(String, String)>,
}

impl Challenge {
    /// One header may hold several. What cannot be read is passed over.
    pub fn all_in(header: &str) -> Vec<Self> {
        let (mut all, mut rest) = (Vec::<Self>::new(), header);
        loop {
            rest = rest.trim_start_matches([',', ' ', '\t', '=']);
            let (word, after) = rest.split_at(rest.find([',', ' ', '\t', '=']).unwrap_or(rest.len()));
            if word.is_empty() {
                return all;
            }
            rest = after;
            // A bare token, such as `abc==`, has padding and no value.
            let value = after.trim_start().strip_prefix('=').filter(|value| !value.starts_with('='));
            match value.map(str::trim_start) {
                Some(value) => {
                    let (value, after) = split_value(value);
                    all.last_mut()
                        .into_iter()
                        .for_each(|last| last.parameters.push((word.to_lowercase(), value.clone())));
                    rest = after;
                }
                None if is_token(word) && !after.starts_with('=') => {
                    all.push(Self { scheme: word.to_lowercase(), parameters: Vec::new() })
                }
                None => {}
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn scopes(&self) -> Vec<String> {
        self.get("scope").unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }
}

/// Servers also leave URLs unquoted, so a bare value runs to the next comma or space.
fn split_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([',', ' ', '\t']).unwrap_or(text.len()));
        return (value.to_owned(), rest);
    };
    let (mut value, mut chars) = (String::new(), quoted.chars());
    while let Some(c) = chars.next().filter(|c| *c != '"') {
        value.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    (value, chars.as_str())
}

impl HttpHead {
    pub fn challenges(&self) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(|(name, _)| name == "www-authenticate").map(|(_, value)| value.as_str())
    }

    pub fn bearer_challenge(&self) -> Option<Challenge> {
        self.challenges().flat_map(Challenge::all_in).find(|challenge| challenge.scheme == "bearer")
    }

    /// The scopes that a 403 says the token lacks, which may be none by name.
    pub fn missing_scopes(&self) -> Option<Vec<String>> {
        let challenge = self.bearer_challenge().filter(|_| self.status == Some(403))?;
        (challenge.get("error") == Some("insufficient_scope")).then(|| challenge.scopes())
    }
}
