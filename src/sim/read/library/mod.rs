//! libdevice and ocml, computed by the host. The names are read here, not taken from the emitter's table, so
//! that a wrong row there gives a wrong result.

mod common;
mod function;
mod libdevice;
mod ocml;

use super::{call::Call, processor::Processor};
use crate::sim::code::{builder::Builder, instruction::Reg};

/// `None` also if the function was declared with other types than the library's.
pub fn call(b: &mut Builder, call: &Call) -> Option<Vec<Reg>> {
    let function = match call.mode.processor {
        Processor::Nvidia(_) => libdevice::function(call.name.strip_prefix("__nv_")?, call.mode),
        Processor::Amd(_) => ocml::function(call.name.strip_prefix("__ocml_")?, call.mode),
    };
    function?.emit(b, call)
}
