//! Internal to seatrial: starting servers, talking to them, and stopping them.
//!
//! A [`Session`] knows the protocol's eras. The connection below it sends anything and shows all that
//! arrives to the observers, valid or not.

mod client;
mod connection;
mod credentials;
mod error;
mod exchange;
mod host;
mod http;
mod in_memory;
mod pending;
mod piped;
mod port;
pub mod process;
mod raw;
mod reply;
mod service;
mod session;
mod stdio;
mod target;
mod watch;

pub use client::{Client, Server};
pub use connection::Ending;
pub use credentials::{Attempt, Auth, Credentials, Denial, Keyring, LoginHint, OddToken, Presented};
pub use error::{Error, Failure, NetworkCause, Refusal, Sent, StartFailure};
pub use host::{Answer, Host, NoHost, Offers};
pub use http::{
    Access, Errand, Events, Page, Position, Presenting, Remote, Response, check_certificates, is_loopback,
};
pub use in_memory::InMemory;
pub use piped::Piped;
pub use raw::{Heard, Raw};
pub use reply::Reply;
pub use service::Service;
pub use session::{
    CallOptions, Hello, Interests, Listing, ListingEnd, MAX_INPUT_ROUNDS, OpenOptions, Session, Subscription,
    Unopened, Wanted,
};
pub use target::{Launch, Limits, Part, Target, Template};
pub use watch::{Course, Watch};
