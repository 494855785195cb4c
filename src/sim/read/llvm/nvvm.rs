//! An NVVM intrinsic means the PTX that LLVM's back end prints for it, so each instruction has one meaning.
//!
//! A small function calls the intrinsic. Inline assembly moves its arguments from `%in_N`, and its results to `%out_N`.

use super::{
    reader::{Reader, Reading},
    types::Leaf,
};
use crate::{
    llvm::{
        Value,
        read::constant::Constant,
        types::{Type, TypeKind},
    },
    sim::{
        code::instruction::Reg,
        ops::{bits::regroup, float::Denormals},
        read::call::{Call, Scalar},
    },
};

#[derive(Default)]
struct Wrapper {
    lines: Vec<String>,
    names: Vec<(String, Reg, u32)>,
}

/// The bits, the constraint and the number of the PTX registers that hold a leaf.
fn words(leaf: &Leaf) -> (u32, char, u32) {
    if leaf.bits() <= 32 { (32, 'r', 1) } else { (64, 'l', leaf.bits().div_ceil(64)) }
}

impl Wrapper {
    fn value(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("{name} = {instruction}"));
        name
    }

    fn name(&mut self, prefix: &str, reg: Reg, bits: u32) -> String {
        let name = format!("%{prefix}_{}_", self.names.len());
        self.names.push((name.clone(), reg, bits));
        name
    }

    /// Truncates, extends or keeps.
    fn resize(&mut self, value: String, from: u32, to: u32) -> String {
        match from.cmp(&to) {
            std::cmp::Ordering::Less => self.value(format!("zext i{from} {value} to i{to}")),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.value(format!("trunc i{from} {value} to i{to}")),
        }
    }

    fn input(&mut self, leaf: &Leaf, regs: &[Reg]) -> String {
        let ((bits, constraint, count), mut vector) = (words(leaf), "poison".to_string());
        let of_words = format!("<{count} x i{bits}>");
        for (index, &reg) in regs.iter().enumerate() {
            let name = self.name("in", reg, bits);
            let word = self.value(format!(
                r#"call i{bits} asm sideeffect "mov.b{bits} $0, {name};", "={constraint}"()"#
            ));
            vector = self.value(format!("insertelement {of_words} {vector}, i{bits} {word}, i32 {index}"));
        }
        let whole = self.value(format!("bitcast {of_words} {vector} to i{}", bits * count));
        let exact = self.resize(whole, bits * count, leaf.bits());
        let cast = if matches!(leaf.scalar, Scalar::Pointer { .. }) { "inttoptr" } else { "bitcast" };
        self.value(format!("{cast} i{} {exact} to {}", leaf.bits(), leaf.r#type))
    }

    fn output(&mut self, leaf: &Leaf, value: &str, regs: &[Reg]) {
        let (bits, constraint, count) = words(leaf);
        let of_words = format!("<{count} x i{bits}>");
        let cast = if matches!(leaf.scalar, Scalar::Pointer { .. }) { "ptrtoint" } else { "bitcast" };
        let exact = self.value(format!("{cast} {} {value} to i{}", leaf.r#type, leaf.bits()));
        let whole = self.resize(exact, leaf.bits(), bits * count);
        let vector = self.value(format!("bitcast i{} {whole} to {of_words}", bits * count));
        for (index, &reg) in regs.iter().enumerate() {
            let (word, name) = (
                self.value(format!("extractelement {of_words} {vector}, i32 {index}")),
                self.name("out", reg, bits),
            );
            self.lines.push(format!(
                r#"call void asm sideeffect "mov.b{bits} {name}, $0;", "{constraint}"(i{bits} {word})"#
            ));
        }
    }
}

impl<'l> Reader<'_, 'l> {
    pub fn nvvm(
        &mut self,
        site: Value<'l>,
        arguments: &[Value<'l>],
        call: &Call,
    ) -> Reading<Option<Vec<Reg>>> {
        // The name goes into IR as it is.
        let is_plain = call.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte));
        if !is_plain || self.mode.target.nvidia().is_none() {
            return Ok(None);
        }
        let (mut wrapper, mut types, mut passed) = (Wrapper::default(), Vec::new(), Vec::new());
        for (&argument, operand) in arguments.iter().zip(call.operands) {
            let r#type = Type::of(argument);
            let value = match (Constant::of(argument), &self.symbols.types.leaves(r#type)?[..]) {
                // Some operands must be immediates.
                (Constant::Bits(number), [Leaf { scalar: Scalar::Integer(_), .. }]) => number.to_string(),
                (_, [leaf]) => {
                    let (bits, _, count) = words(leaf);
                    wrapper.input(leaf, &regroup(&mut self.b, &operand.limbs(), &vec![bits; count as usize]))
                }
                _ => return Ok(None),
            };
            passed.push(format!("{type} {value}"));
            types.push(r#type.to_string());
        }
        let (name, result) = (call.name, Type::of(site));
        let assignment = if call.result.is_empty() { "" } else { "%result = " };
        wrapper.lines.push(format!("{assignment}call {result} @{name}({})", passed.join(", ")));

        let (leaves, mut outputs) = (self.symbols.types.leaves(result)?, Vec::new());
        for (index, leaf) in leaves.iter().enumerate() {
            let value = match result.kind() {
                TypeKind::Struct(_) => wrapper.value(format!("extractvalue {result} %result, {index}")),
                _ => "%result".into(),
            };
            let (bits, _, count) = words(leaf);
            let regs: Vec<_> = (0..count).map(|_| self.b.variable_of(bits)).collect();
            wrapper.output(leaf, &value, &regs);
            outputs.push(regs.into_iter().map(|reg| (reg, bits)).collect::<Vec<_>>());
        }

        let denormals = if self.mode.f32_denormals == Denormals::Flush { "preserve-sign" } else { "ieee" };
        let ir = format!(
            "declare {result} @{name}({})\n\
             define void @wrapper() \"denormal-fp-math-f32\"=\"{denormals}\" {{\n{}\nret void\n}}",
            types.join(", "),
            wrapper.lines.join("\n")
        );
        let names: Vec<_> = wrapper.names.iter().map(|(name, reg, bits)| (&**name, *reg, *bits)).collect();
        // Starting the back end for these alone would take longer than most simulations.
        let is_id = |register: &&str| {
            ["tid.", "ntid.", "ctaid.", "nctaid."].iter().any(|it| register.starts_with(it))
        };
        let body = match (name.strip_prefix("llvm.nvvm.read.ptx.sreg.").filter(is_id), &names[..]) {
            (Some(register), [(output, ..)]) => Some(format!("mov.u32 {output}, %{register};").into()),
            _ => self.symbols.backend.body(ir),
        };
        if body.is_none_or(|body| self.inline.snippet(&mut self.b, &body, &names).is_err()) {
            return Ok(None);
        }
        let unpack = |(leaf, words): (&Leaf, Vec<(Reg, u32)>)| regroup(&mut self.b, &words, &leaf.limbs());
        Ok(Some(leaves.iter().zip(outputs).flat_map(unpack).collect()))
    }
}
