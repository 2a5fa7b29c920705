//! The binary as users run it, against real processes and sockets.
#![cfg(unix)]

mod check;
mod check_in_ci;
mod cleanup;
mod config;
mod contracts;
mod eras;
mod eval;
mod explore;
mod fuzz;
mod http;
mod inspector;
mod lints;
mod load;
mod manual;
mod monitoring;
mod oauth;
mod outputs;
mod pairs;
mod probes;
mod real;
mod rules;
mod standins;
mod suites;
mod support;
mod tls;
mod watched;
mod with;
