//! How a client shows its secret. Metadata lists the ways that a server has, and not which one it wants of this client.

use base64::{Engine, prelude::BASE64_STANDARD};
use seatrial_client::Page;
use url::{Url, form_urlencoded};

use super::{grants::Grants, store::Client};

pub(super) const METHODS: &str = "token_endpoint_auth_methods_supported";
const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Basic,
    /// Some servers look for the id only in the form, and others refuse it there beside Basic.
    BasicWithId,
    Post,
}

impl Grants {
    /// Posts a form in the name of the client. Where the server does not take its secret in one way, tries the others.
    pub async fn post_as(&self, client: &Client, url: &Url, fields: &[(&str, &str)]) -> Result<Page, String> {
        let accept = || ("accept".to_owned(), "application/json".to_owned());
        let Some(secret) = &client.secret else {
            let id = Some(("client_id", client.id.as_str())).filter(|(_, id)| !id.is_empty());
            return self.web.post_form(url, vec![accept()], &[fields, id.as_slice()].concat()).await;
        };
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let both = BASE64_STANDARD.encode(format!("{}:{}", encoded(&client.id), encoded(secret)));
        self.mask.learn(&both);
        let (own, mut outcome) =
            ([("client_id", client.id.as_str()), ("client_secret", secret)], None::<Page>);
        for method in self.methods(client) {
            let misses_id =
                outcome.as_ref().is_some_and(|page| page.json().to_string().contains("client_id"));
            if method == Method::BasicWithId && !misses_id {
                continue;
            }
            let basic =
                (method != Method::Post).then(|| ("authorization".to_owned(), format!("Basic {both}")));
            let form = [fields, &own[..method as usize]].concat();
            let page = self.web.post_form(url, [accept()].into_iter().chain(basic).collect(), &form).await?;
            if !is_about_client(&page) {
                return Ok(page);
            }
            outcome = Some(page);
        }
        outcome.ok_or_else(|| "it takes a client's secret in no way that seatrial has".into())
    }

    /// Basic is the default of RFC 8414.
    fn methods(&self, client: &Client) -> Vec<Method> {
        let takes = |name: &str| {
            client.method.as_ref().map_or(self.issuer.lists(METHODS, name) == Some(true), |own| own == name)
        };
        match (takes(BASIC), takes(POST)) {
            (false, true) => vec![Method::Post],
            (true, true) => vec![Method::Basic, Method::BasicWithId, Method::Post],
            (_, false) => vec![Method::Basic, Method::BasicWithId],
        }
    }
}

/// Such a refusal comes before the grant is looked at, so a code or a refresh token is not spent by it.
fn is_about_client(page: &Page) -> bool {
    let json = page.json();
    page.status() == 401
        || json["error"] == "invalid_client"
        || page.status() == 400
            && json["error"] == "invalid_request"
            && json.to_string().contains("client_id")
}
