//! What each function does with denormal floats.

use super::Compiler;
use crate::llvm::{Module, Value, entry};

/// LLVM's attribute for every type, and the one that overrides it for f32.
const EVERY_TYPE: &str = "denormal-fp-math";
const F32: &str = "denormal-fp-math-f32";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Keep,
    Flush,
}

impl Mode {
    /// `None` leaves the choice to the caller, as library code does that was linked before.
    fn stated(attribute: Option<&str>) -> Option<Self> {
        match attribute.and_then(|modes| modes.split(',').next()) {
            Some("dynamic") => None,
            Some("preserve-sign") => Some(Self::Flush),
            // LLVM's verifier has refused an unknown mode. Each allows a result to stay
            // denormal, and no GPU flushes to a positive zero.
            _ => Some(Self::Keep),
        }
    }
}

/// The one setting of the libraries that differs between the modules of one compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Denormals {
    pub f32: Mode,
    pub others: Mode,
}

impl Denormals {
    pub fn apply(self, function: Value) {
        const FLUSH: &str = "preserve-sign,preserve-sign";
        let (every_type, f32) = match (self.others, self.f32) {
            (Mode::Keep, Mode::Keep) => (None, None),
            (Mode::Keep, Mode::Flush) => (None, Some(FLUSH)),
            (Mode::Flush, Mode::Keep) => (Some(FLUSH), Some("ieee,ieee")),
            (Mode::Flush, Mode::Flush) => (Some(FLUSH), Some(FLUSH)),
        };
        function.set_attribute(EVERY_TYPE, every_type);
        function.set_attribute(F32, f32);
    }
}

impl Compiler {
    /// Each function keeps what it states, as far as the hardware can and the options allow. Returns the
    /// libraries' setting: they flush where every kernel does.
    pub(super) fn settle_denormals(&self, module: &Module, module_flushes_f32: bool) -> Denormals {
        let settle = |function: Value, caller: Denormals| {
            let [every_type, f32] = [EVERY_TYPE, F32].map(|key| entry::attribute(function, key));
            let f32 = match module_flushes_f32 || self.options.flush_denormals {
                true => Mode::Flush,
                false => Mode::stated(f32.as_deref().or(every_type.as_deref())).unwrap_or(caller.f32),
            };
            let others = match self.platform.flushes_every_type() {
                true => Mode::stated(every_type.as_deref()).unwrap_or(caller.others),
                false => Mode::Keep,
            };
            Denormals { f32, others }
        };
        let of_launch = Denormals { f32: Mode::Keep, others: Mode::Keep };
        let both = |one, other| if one == other { one } else { Mode::Keep };
        let of_kernels = (module.kernels().into_iter().map(|kernel| settle(kernel, of_launch)))
            .reduce(|one, other| Denormals {
                f32: both(one.f32, other.f32),
                others: both(one.others, other.others),
            })
            .unwrap_or(of_launch);
        module.definitions().for_each(|function| settle(function, of_kernels).apply(function));
        of_kernels
    }
}
