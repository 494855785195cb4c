//! The simulator's reader of PTX. The instructions that only compute, and those on matrices, are tested elsewhere.

mod cases;
mod engines;
mod faults;
mod inline;
mod mutate;
mod nvcc;
mod random;
mod refusals;
mod single;
mod write;
