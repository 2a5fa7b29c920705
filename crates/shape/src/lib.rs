//! Internal to seatrial: JSON values, and the schemas, matchers and templates that describe them. No I/O.

pub mod canonical;
pub mod coerce;
pub mod compare;
pub mod generate;
pub mod infer;
pub mod matcher;
pub mod node;
pub mod query;
pub mod sample;
pub mod schema;
pub mod shrink;
pub mod spelling;
pub mod template;
mod types;
pub mod validate;
