//! `seatrial mock-auth`, and the same inside `mock --require-auth`

use std::{path::Path, sync::Arc, time::Duration};

use seatrial_engine::files::{Mistake, Source};
use seatrial_serve::authority::{Authority, Gate, KnownClient, PublicKey, RequiredScope, Settings};
use url::Url;

use super::Ran;
use crate::{
    args::{Issuing, MockAuth, settings},
    exit::Exit,
    interruption::Cause,
    output::Console,
};

const HOUR: Duration = Duration::from_secs(3600);

pub async fn run(args: MockAuth, console: &Console) -> Ran {
    let is_origin = |url: Url| url.scheme().starts_with("http") && url.path() == "/" && url.query().is_none();
    if args.issuer.as_ref().is_some_and(|issuer| !Url::parse(issuer).is_ok_and(is_origin)) {
        return Err(
            Mistake::new("--issuer takes an origin with no path, such as https://auth.test:9000").into()
        );
    }
    console.interruption.watch(args.deadline);
    let scopes = args.scopes.iter().flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect();
    let authority = authority(args.issuing, args.issuer, scopes, console)?;
    console
        .interruption
        .token
        .run_until_cancelled(authority.serve(args.listen, &args.allowed_hosts))
        .await
        .transpose()?;
    Ok(match console.interruption.cause() {
        Some(Cause::Signal(number)) => Exit::signalled(number),
        _ => Exit::PASSED,
    })
}

pub fn gate(
    issuer: Option<Option<Url>>,
    scopes: Vec<RequiredScope>,
    issuing: Issuing,
    console: &Console,
) -> Result<Option<Gate>, Mistake> {
    match issuer {
        Some(None) => Ok(Some(Gate::with_own(authority(issuing, None, Vec::new(), console)?, scopes))),
        _ if !issuing.is_default() => Err(Mistake::new(
            "--client, --client-key, --user and the lifetimes are for the mock's own authorization server: --require-auth, with no URL",
        )),
        Some(Some(url)) if !url.scheme().starts_with("http") => {
            Err(Mistake::new("--require-auth takes the http URL of a mock-auth"))
        }
        other => Ok(other.flatten().map(|url| Gate::behind(url, scopes))),
    }
}

fn authority(
    issuing: Issuing,
    issuer: Option<String>,
    scopes: Vec<String>,
    console: &Console,
) -> Result<Authority, Mistake> {
    let with_secrets = issuing.clients.iter().map(|word| {
        let (id, secret) =
            word.split_once(':').map_or((word.as_str(), None), |(id, secret)| (id, Some(secret)));
        Ok(KnownClient { id: id.into(), secret: secret.map(str::to_owned), ..KnownClient::default() })
    });
    let with_keys =
        settings(&issuing.client_keys, '=', "--client-key takes ID=FILE")?.into_iter().map(|(id, file)| {
            let key = PublicKey::from_pem(&Source::read(Path::new(&file.text))?.text)
                .map_err(|why| Mistake::at(&file.text, why))?;
            Ok(KnownClient { id, key: Some(key), ..KnownClient::default() })
        });
    let settings = Settings {
        issuer,
        clients: with_secrets.chain(with_keys).collect::<Result<_, Mistake>>()?,
        scopes,
        user: issuing.user.unwrap_or_else(|| "test-user".into()),
        token_lifetime: issuing.token_lifetime.unwrap_or(HOUR),
        refresh_lifetime: issuing.refresh_lifetime.unwrap_or(HOUR * 720),
    };
    Authority::new(settings, console.progress(&Arc::default()))
}
