//! What the answer to a first `server/discover` says about the server's era.

use serde_json::Value;

use crate::{
    message::{Message, code},
    revision::Revision,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Discovery {
    /// The server speaks our stateless revision, though it may have got the result wrong.
    Stateless,
    /// It understood the request, and offers only these other revisions.
    Offers(Vec<String>),
    /// It knows the stateless era, and objects to this request's headers or capabilities.
    Objects,
    /// Anything else, which is how a handshake-era server answers.
    NotUnderstood,
}

impl Discovery {
    pub fn of(response: Message<'_>) -> Self {
        let ours = |offered: &[String]| offered.iter().any(|name| name == Revision::NEWEST.as_str());
        if let Some(error) = response.error() {
            return match (response.error_code(), strings(&error["data"]["supported"])) {
                (Some(code::UNSUPPORTED_REVISION), Some(offered)) if !ours(&offered) => Self::Offers(offered),
                (Some(code::UNSUPPORTED_REVISION | code::HEADER_MISMATCH | code::MISSING_CAPABILITY), _) => {
                    Self::Objects
                }
                _ => Self::NotUnderstood,
            };
        }
        let result = response.result();
        let has = |key: &str| result.get(key).is_some();
        match strings(&result["supportedVersions"]) {
            Some(offered) if !ours(&offered) => Self::Offers(offered),
            // Some old servers answer any method with `{}`, or with their `initialize` result.
            _ if has("supportedVersions") || has("capabilities") && !has("protocolVersion") => {
                Self::Stateless
            }
            _ => Self::NotUnderstood,
        }
    }
}

fn strings(list: &Value) -> Option<Vec<String>> {
    let items = list.as_array().filter(|items| !items.is_empty())?;
    items.iter().take(32).map(|item| item.as_str().map(str::to_owned)).collect()
}
