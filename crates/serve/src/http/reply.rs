//! Making HTTP responses.

use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    StatusCode,
    body::Frame,
    header::{HeaderName, HeaderValue},
};
use seatrial_jobs::faults::Effect;
use seatrial_wire::{Payload, message, sse};
use serde_json::Value;
use tokio::time::timeout;

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;
pub(crate) type Response = hyper::Response<Body>;
/// An error closes the connection.
pub(crate) type Reply = io::Result<Response>;

/// Some clients give up on a stream that is silent for minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub(crate) fn hang_up<T>() -> io::Result<T> {
    Err(io::ErrorKind::ConnectionAborted.into())
}

pub(crate) fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub(crate) fn streamed(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data))).boxed_unsync()
}

/// Headers that cannot be sent are left out.
pub(crate) fn respond<'a>(
    status: u16,
    headers: impl IntoIterator<Item = (&'a str, &'a str)>,
    body: Body,
) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    let sendable = |(name, value): (&str, &str)| {
        Some((name.parse::<HeaderName>().ok()?, HeaderValue::from_bytes(value.as_bytes()).ok()?))
    };
    for (name, value) in headers.into_iter().filter_map(sendable) {
        response.headers_mut().append(name, value);
    }
    response
}

pub(crate) fn empty(status: u16) -> Response {
    respond(status, [("allow", "POST")].into_iter().filter(|_| status == 405), whole(""))
}

pub(crate) fn json(status: u16, payload: Payload) -> Response {
    respond(status, [("content-type", "application/json")], whole(payload.bytes))
}

pub(crate) fn error(status: u16, id: &Value, code: i64, why: &str) -> Response {
    json(status, Payload::of(message::error_response(id, code, why)))
}

/// For a request that is turned away before any message in it is looked at.
pub(crate) fn refusal(status: u16, why: &str) -> Response {
    error(status, &Value::Null, message::code::INVALID_REQUEST, why)
}

pub(crate) fn event(payload: &Payload) -> Vec<u8> {
    sse::encode(&sse::Fields { name: Some("message".into()), ..sse::Fields::default() }, &payload.bytes)
}

pub(crate) fn events(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Response {
    let alive = stream::unfold(Box::pin(chunks), |mut chunks| async move {
        let chunk =
            timeout(KEEP_ALIVE, chunks.next()).await.unwrap_or(Some(Ok(": keep-alive\n\n".into())))?;
        Some((chunk, chunks))
    });
    let headers =
        [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    respond(200, headers, streamed(alive))
}

/// Before any of the response has gone out. Silence never resolves.
pub(crate) async fn instead(effect: Effect, status_of: impl FnOnce(&Payload) -> u16) -> Reply {
    match effect {
        Effect::Disconnect => hang_up(),
        Effect::Send(replies) if replies.is_empty() => std::future::pending().await,
        Effect::Send(mut replies) if replies.len() == 1 => {
            Ok(json(status_of(&replies[0]), replies.remove(0)))
        }
        several @ Effect::Send(_) => Ok(events(stream::iter([in_stream(several)]))),
        Effect::Status { status, retry_after, .. } => {
            let (seconds, reason) = (
                retry_after.to_string(),
                StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason()),
            );
            let advice = match status {
                401 => Some(("www-authenticate", r#"Bearer error="invalid_token""#)),
                429 | 503 => Some(("retry-after", seconds.as_str())),
                _ => None,
            };
            Ok(respond(
                status,
                advice.into_iter().chain([("content-type", "text/plain")]),
                whole(reason.unwrap_or_default()),
            ))
        }
    }
}

/// Once the status has gone out.
pub(crate) fn in_stream(effect: Effect) -> io::Result<Bytes> {
    match effect {
        Effect::Disconnect => hang_up(),
        Effect::Send(replies) => Ok(replies.iter().flat_map(event).collect()),
        Effect::Status { error, .. } => Ok(event(&error).into()),
    }
}
