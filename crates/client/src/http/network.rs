//! Addresses, and plain words for what went wrong on the way to one.

use std::{error::Error, io, iter, sync::LazyLock, time::Duration};

use url::{Host, Url};

use crate::error::{Failure, NetworkCause};

/// As reqwest has it.
pub(super) const KEEPALIVE: Duration = Duration::from_secs(15);

pub(super) fn address(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.is_loopback() || ip.is_unspecified(),
        None => false,
    }
}

/// A server may send us elsewhere, but not out of TLS, nor from afar to our own machine.
pub(super) fn may_follow(from: &Url, to: &Url) -> bool {
    (to.scheme() == "https" || to.scheme() == from.scheme()) && (is_loopback(from) || !is_loopback(to))
}

pub(super) fn explain(error: &reqwest::Error, url: &Url) -> Failure {
    explain_any(error, error.is_connect() || error.is_builder(), url)
}

/// `is_unsent` is whether it came before there was a connection.
pub(super) fn explain_any(error: &(dyn Error + 'static), is_unsent: bool, url: &Url) -> Failure {
    let causes: Vec<_> = iter::successors(Some(error), |error| (*error).source()).collect();
    // The outermost message repeats the URL, and the innermost is the most exact.
    let detail = causes.last().map(ToString::to_string).unwrap_or_default();
    let detail = detail.split(" (os error").next().unwrap_or_default().to_owned();
    let said =
        |words: &str| causes.iter().skip(1).any(|cause| cause.to_string().to_lowercase().contains(words));
    let refused = |cause: &&(dyn Error + 'static)| {
        cause.downcast_ref::<io::Error>().map(io::Error::kind) == Some(io::ErrorKind::ConnectionRefused)
    };
    let (cause, detail) = match () {
        () if said("invalid http version") => {
            (NetworkCause::Other, "what answered does not speak plain HTTP".into())
        }
        () if !is_unsent => return Failure::Broken(detail),
        () if said("certificate") => (NetworkCause::Certificate, describe_certificate(&detail)),
        () if said("tunnel") || said("socks") || uses_proxy(url) && !said("tls") => {
            (NetworkCause::Proxy, format!("through the proxy: {detail}"))
        }
        () if said("dns error") => (NetworkCause::UnknownHost, "its name could not be resolved".into()),
        () if causes.iter().any(refused) => (NetworkCause::Refused, "the connection was refused".into()),
        () if said("corrupt message") => (NetworkCause::Tls, "what answered does not speak TLS".into()),
        () if said("tls") || said("alert") => (NetworkCause::Tls, detail),
        () => (NetworkCause::Other, detail),
    };
    Failure::Unreachable { cause, address: address(url), detail }
}

pub(super) fn may_have_proxy() -> bool {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| {
        ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]
            .iter()
            .any(|name| std::env::var_os(name).is_some())
    });
    *IS_SET
}

/// `NO_PROXY` is read no more exactly than by its host names.
pub(super) fn uses_proxy(url: &Url) -> bool {
    let variable =
        |name: &str| std::env::var(name.to_uppercase()).or_else(|_| std::env::var(name)).unwrap_or_default();
    let host = url.host_str().unwrap_or_default();
    let exempt =
        |entry: &str| entry == "*" || !entry.is_empty() && host.ends_with(entry.trim_start_matches('.'));
    !is_loopback(url)
        && [format!("{}_proxy", url.scheme()), "all_proxy".into()]
            .iter()
            .any(|name| !variable(name).is_empty())
        && !variable("no_proxy").split(',').map(str::trim).any(exempt)
}

fn describe_certificate(detail: &str) -> String {
    let reason = detail.strip_prefix("invalid peer certificate: ").unwrap_or(detail);
    if ["UnknownIssuer", "CaUsedAsEndEntity", "BadSignature"].iter().any(|name| reason.contains(name)) {
        "its certificate is not signed by an authority that this machine trusts".into()
    } else {
        format!("its certificate was refused: {reason}")
    }
}
