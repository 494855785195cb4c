//! AMD's intrinsics, but for its matrix instructions, and the functions of ockl that need no library.

mod inline;
mod integer;
mod intrinsic;
mod lanes;
mod launch;
mod ockl;
mod order;

use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    read::call::Call,
};
pub use inline::assembly;
use intrinsic::Intrinsic;

/// A call's results, if it is to something of AMD's that the simulator knows on this target.
pub fn call(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    let processor = call.mode.target.amd()?;
    if let Some(name) = call.name.strip_prefix("__ockl_") {
        return ockl::read(b, name, call);
    }
    let words: Vec<_> = call.name.strip_prefix("llvm.amdgcn.")?.split('.').collect();
    let intrinsic = Intrinsic { words: &words, call, processor };
    [launch::read, order::read, lanes::read, integer::read].iter().find_map(|read| read(b, &intrinsic))
}
