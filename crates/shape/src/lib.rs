//! Internal to seatrial: JSON Schemas, and the values that fit them. No I/O.

pub mod coerce;
pub mod schema;
pub mod spelling;
