//! Users' own passes: walking a module, and replacing its operations through the emitter.

mod matched;
mod pass;
mod rewriter;

pub use matched::Matched;
pub use pass::{from_fn, run};
pub use rewriter::{Action, Rewriter};
