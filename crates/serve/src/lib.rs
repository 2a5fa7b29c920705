//! Internal to seatrial: what listens. A proxy or a mock stands in for a server, on stdio or over HTTP.
//!
//! A front talks to the client and a backend to the server, with a channel between them that the faults work on.
//! Where both sides have the same transport, bytes go straight through instead.

pub mod authority;
mod backend;
mod channel;
mod front;
pub mod history;
mod http;
pub mod inspector;
mod marks;
pub mod mock;
pub mod monitor;
mod stage;
mod standin;

pub use self::{
    front::Listen,
    http::listen_address,
    standin::{Options, mock, proxy},
};
