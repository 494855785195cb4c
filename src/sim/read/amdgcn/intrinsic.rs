use crate::{
    sim::{
        code::{builder::Builder, instruction::Reg},
        read::call::Call,
    },
    target::{AmdProcessor, Feature},
};

/// A call of an `llvm.amdgcn.*` intrinsic. Its types have been verified.
pub struct Intrinsic<'a> {
    /// The rest of its name. If it is overloaded, the last words are types.
    pub words: &'a [&'a str],
    pub call: &'a Call<'a>,
    pub processor: &'a AmdProcessor,
}

impl Intrinsic<'_> {
    /// The register of an operand that has just one.
    pub fn reg(&self, operand: usize) -> Option<Reg> {
        self.call.operands.get(operand)?.reg()
    }

    pub fn constant(&self, b: &Builder, operand: usize) -> Option<u64> {
        b.value_of(self.reg(operand)?)
    }

    pub fn flag(&self, b: &Builder, operand: usize) -> Option<bool> {
        Some(self.constant(b, operand)? != 0)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.call.mode.target.has(feature)
    }

    pub fn clamps_overflow(&self) -> bool {
        false
    }

    pub fn wave_size(&self) -> usize {
        self.call.mode.target.subgroup_size() as usize
    }

    /// The bits of the result, or of its first element.
    pub fn result_bits(&self) -> Option<u32> {
        Some(self.call.result.first()?.bits())
    }
}
