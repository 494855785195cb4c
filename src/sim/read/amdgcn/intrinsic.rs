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

    pub fn is_gfx950(&self) -> bool {
        self.processor.isa_version[..2] == [9, 5]
    }

    /// Whether the processor has the instruction, as far as the target's facts tell.
    pub fn is_on_processor(&self) -> bool {
        let generation = self.processor.generation();
        let is_gfx1250 = self.processor.isa_version[..2] == [12, 5];
        let is_gfx950 = self.is_gfx950();
        match *self.words {
            ["ashr", "pk", ..] | ["prng", ..] => is_gfx950 || is_gfx1250,
            ["bitop3", _] => self.has(Feature::TernaryLogic),
            ["permlane16", "swap"] => self.has(Feature::Permlane16Swap),
            ["permlane32", "swap"] => self.has(Feature::Permlane32Swap),
            ["permlane16" | "permlanex16", "var"] | ["s", "barrier", _] | ["dot4", ..] => generation >= 12,
            ["permlane16" | "permlanex16", ..] | ["mov", "dpp8", ..] => self.has(Feature::PermlaneX16),
            ["permlane64", ..] => self.has(Feature::Permlane64),
            ["permlane", ..]
            | ["perm", "pk16", ..]
            | ["sat", ..]
            | ["tanh", _]
            | ["global", _, "async", ..] => is_gfx1250,
            ["cvt", "scale", ..] | ["cvt", .., "e5m3"] | ["cvt", .., "pk8" | "pk16", _, _] => is_gfx1250,
            ["cvt", "scalef32", ..] => is_gfx950,
            ["cvt", .., "f16", "fp8" | "bf8"] | ["cvt", .., "fp8" | "bf8", "f16"] => is_gfx1250,
            ["cvt", "sr", "f16" | "bf16", "f32"] => is_gfx950,
            ["sudot4" | "sudot8"] => self.has(Feature::Dot4Mixed),
            _ => true,
        }
    }

    pub fn wave_size(&self) -> usize {
        self.call.mode.target.subgroup_size() as usize
    }

    /// The bits of the result, or of its first element.
    pub fn result_bits(&self) -> Option<u32> {
        Some(self.call.result.first()?.bits())
    }
}
