//! Internal to seatrial: what MCP looks like on the wire. No I/O.

pub mod challenge;
pub mod frame;
pub mod headers;
pub mod json;
pub mod lines;
pub mod listing;
pub mod mask;
mod members;
pub mod message;
pub mod opening;
pub mod payload;
pub mod recording;
pub mod replay;
pub mod revision;
pub mod sse;
pub mod text;
mod tree;

pub use frame::{Closing, ConnectionInfo, Direction, Frame, HttpHead, Observer, Tap, Transport};
pub use listing::ListKind;
pub use members::Members;
pub use message::{Id, Message};
pub use payload::{Flaw, Payload};
pub use revision::{Era, Revision};
