//! A local store under kills, I/O errors, power loss, damage and neighbours. docs/durability.md describes it.

#[path = "../common/mod.rs"]
mod common;

mod damage;
mod dice;
mod disk;
mod faults;
mod model;
mod neighbours;
mod power;
mod space;
mod store;
mod storm;
mod strace;
