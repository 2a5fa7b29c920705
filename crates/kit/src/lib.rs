//! Tests a Model Context Protocol server from `cargo test`, with no process and no port.
//!
//! ```
//! use seatrial_kit::{Server, json};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! # let serve = seatrial_fixtures::in_memory(json!({}));
//! // With the feature `rmcp`, this is `Server::rmcp(MyServer::new)`.
//! let server = Server::in_memory(serve);
//! let client = server.connect().await.unwrap();
//!
//! client.call("echo", json!({"message": "hi"})).await.expect(json!({"text": "hi"}));
//! client.call("echo", json!({})).await.expect(json!({"error": {"$contains": "missing"}}));
//! server.check().await.expect_passed();
//! # }
//! ```
//!
//! Each connection has a server of its own, and nothing is global, so tests can run in parallel. Every request has a
//! deadline. All traffic is held to the specification: a rule that the server breaks fails the next assertion, or else
//! the test when its [`Client`] is dropped.
//!
//! It needs a Tokio runtime with its time and I/O drivers, as `#[tokio::test]` has. A server in memory shares that
//! runtime, so no deadline can end a tool that blocks its thread; [`Server::command`] has no such limit.

#![warn(missing_docs)]

mod client;
mod error;
mod host;
mod judge;
mod outcome;
mod report;
mod server;

pub use serde_json::{Value, json};

pub use self::{client::Client, error::Error, outcome::Outcome, report::Report, server::Server};
