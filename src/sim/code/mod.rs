//! The one set of operations that every reader produces. An instruction acts on the active lanes of a subgroup.

pub mod access;
pub mod builder;
pub mod frame;
pub mod instruction;
pub mod lanes;
mod layout;
mod loops;
pub mod module;
pub mod note;
mod registers;
pub mod service;
pub mod together;
pub mod work;
