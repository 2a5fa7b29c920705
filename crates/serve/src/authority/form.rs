//! OAuth's requests and responses.

use hyper::Method;
use seatrial_wire::text;
use serde_json::Value;
use url::form_urlencoded;

use crate::http::{
    Request,
    reply::{self, Response},
};

/// An error of OAuth.
pub(super) struct Refusal {
    pub code: &'static str,
    pub why: String,
}

pub(super) fn refuse<T>(code: &'static str, why: impl AsRef<str>) -> Result<T, Refusal> {
    Err(Refusal { code, why: text::clip(why.as_ref(), 300).into_owned() })
}

impl Refusal {
    pub fn status(&self) -> u16 {
        if self.code == "invalid_client" { 401 } else { 400 }
    }
}

/// The query of a GET, or the body of a POST.
pub(super) struct Form(Vec<(String, String)>);

impl Form {
    pub fn of(request: &Request) -> Self {
        let query = request.head.uri.query().unwrap_or_default().as_bytes();
        Self(
            form_urlencoded::parse(if request.head.method == Method::GET {
                query
            } else {
                &request.body.bytes
            })
            .into_owned()
            .collect(),
        )
    }

    /// An empty one counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    pub fn need(&self, name: &str) -> Result<&str, Refusal> {
        self.get(name).map_or_else(|| refuse("invalid_request", format!("`{name}` is missing")), Ok)
    }

    pub fn scopes(&self) -> Option<Vec<String>> {
        Some(self.get("scope")?.split_whitespace().map(str::to_owned).collect())
    }
}

/// A page may read it, since only those of an allowed origin get this far.
pub(super) fn json_response(request: &Request, status: u16, body: &Value) -> Response {
    let for_page = request.header("origin").into_iter().flat_map(|origin| {
        [("access-control-allow-origin", origin), ("access-control-allow-headers", "*, authorization")]
    });
    let headers =
        [("content-type", "application/json"), ("cache-control", "no-store")].into_iter().chain(for_page);
    let challenge = (status == 401).then_some(("www-authenticate", "Basic realm=\"mock-auth\""));
    reply::respond(status, headers.chain(challenge), reply::whole(body.to_string()))
}
