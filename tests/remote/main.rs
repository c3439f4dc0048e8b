//! A store on a git server: real servers on loopback, and clients that share nothing but the server.

#[path = "../common/mod.rs"]
mod common;

mod cache;
mod clocks;
mod cost;
mod doubt;
mod exclusion;
mod faults;
mod front;
mod leases;
mod repository;
mod secrets;
mod servers;
mod site;
mod soak;
mod waiting;
