//! AMD's intrinsics, but for its matrix instructions, and the functions of ockl that need no library.

mod buffer;
mod convert;
mod float;
mod inline;
mod integer;
mod intrinsic;
mod lanes;
mod launch;
mod lds;
mod mode;
mod ockl;
mod order;
mod vote;

use crate::sim::{
    code::{builder::Builder, instruction::Reg},
    read::{call::Call, processor::Processor},
};
pub use inline::assembly;
use intrinsic::Intrinsic;

/// A call's results, if it is to something of AMD's that the simulator knows on this target.
pub fn call(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    let Processor::Amd(processor) = call.mode.processor else { return None };
    if let Some(name) = call.name.strip_prefix("__ockl_") {
        return ockl::read(b, name, call);
    }
    let words: Vec<_> = call.name.strip_prefix("llvm.amdgcn.")?.split('.').collect();
    let intrinsic = Intrinsic { words: &words, call, processor };
    if !intrinsic.is_on_processor() {
        return None;
    }
    let subjects = [
        launch::read,
        order::read,
        mode::read,
        lanes::read,
        vote::read,
        integer::read,
        float::read,
        convert::read,
        buffer::read,
        lds::read,
    ];
    subjects.iter().find_map(|read| read(b, &intrinsic))
}
