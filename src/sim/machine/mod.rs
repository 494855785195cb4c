//! Threads, memory, barriers and asynchronous work. Lanes that are at one instruction run it together, as a
//! strand; the earliest strand runs first, so diverged lanes meet again where their paths do.

mod access;
mod asynchronous;
mod barriers;
mod budget;
mod bulk;
mod cluster;
mod columns;
mod copies;
pub mod event;
pub mod global;
pub mod grid;
mod host;
mod meet;
mod memory;
pub mod meter;
mod order;
mod phases;
mod progress;
pub mod region;
mod run;
mod schedule;
pub mod shape;
pub mod shared;
mod span;
mod stack;
mod subgroup;
mod team;
mod turn;
mod warpgroup;
mod work;
