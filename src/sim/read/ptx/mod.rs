//! The reader of PTX, for whole modules and inline assembly.
//!
//! `dispatch` hands each instruction to a function `read(c: &mut Context) -> Reading<()>`: `matrix::read` gets
//! `mma`, `wmma`, `ldmatrix`, `stmatrix` and `movmatrix`, and `arithmetic::read` whatever no other file knows.

mod arithmetic;
mod context;
mod dispatch;
mod matrix;
mod statement;
mod types;
