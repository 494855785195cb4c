//! What operations compute. Nothing here knows a spelling or a scheduler.

pub mod amd;
pub mod atomic;
pub mod basic;
pub mod bits;
pub mod float;
pub mod float_mode;
#[cfg(test)]
mod float_tests;
pub mod format;
pub mod integer;
pub mod math;
pub mod matrix;
pub mod mbarrier;
pub mod nvidia;
pub mod print;
pub mod relation;
pub mod tensor_map;
pub mod whole;
