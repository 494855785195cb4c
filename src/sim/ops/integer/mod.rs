//! Integers of any width. One register's worth takes one small closure; more goes through `BigInt`.

pub mod arithmetic;
pub mod bitwise;
pub mod convert;
pub mod value;
