//! The reader of PTX, for whole modules and inline assembly.
//!
//! `tokens` and `syntax` make a list of items from the text, `body` goes through it, and `dispatch` hands each
//! instruction to a function that gets a [`context::Context`].

mod arithmetic;
mod asynchronous;
mod barriers;
mod body;
mod bulk;
mod context;
mod control;
mod declaration;
mod dispatch;
mod expression;
mod frame;
pub mod head;
mod hints;
pub mod inline;
pub mod kernels;
mod lanes;
mod lines;
mod matrix;
mod memory;
pub mod module;
mod moves;
mod names;
mod report;
mod special;
mod statement;
mod syntax;
mod template;
mod tokens;
mod transfer;
mod types;
mod variables;
mod video;
