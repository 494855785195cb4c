//! Which modifiers and types go with which instruction, as ptxas judges it.

use crate::support::*;
use gputarget::*;
use std::{collections::HashSet, process::Command};

/// `a|b` is either word, and a last `|` lets the word be left out. `GROUPS` has the words in capitals. After the
/// space come the operands: `0` or `1` has the size of that type, `w` twice that of the first, `r` 32 bits.
const PATTERNS: &[&str] = &[
    "add|sub.ROUND.ftz|.sat|.FLOAT 000",
    "add|sub.ROUND.ftz|.sat|.f32.f16|bf16 010",
    "mul.ROUND.ftz|.sat|.FLOAT 000",
    "fma|mad.ROUND.ftz|.sat|relu|.FLOAT 0000",
    "fma.ROUND.ftz|.sat|.f32.f16|bf16 0110",
    "div.ROUND.approx|full|.ftz|.FLOAT 000",
    "rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh.rn|rm|approx|.ftz|.FLOAT 00",
    "abs|neg.ftz|.FLOAT|WHOLE|PAIR 00",
    "copysign.FLOAT 000",
    "min|max.ftz|.NaN|.xorsign|.abs|.FLOAT 000",
    "min|max.ftz|.NaN|.abs|.FLOAT 0000",
    "testp.finite|infinite|number|notanumber|normal|subnormal|.FLOAT p0",
    "add|sub|addc|subc.cc|.sat|.WHOLE|PAIR|BITS 000",
    "mul|mul24.lo|hi|.WHOLE|BITS 000",
    "mad|madc|mad24.lo|hi|.cc|.sat|.WHOLE 0000",
    "mul.wide.WHOLE w00",
    "mad.wide.WHOLE w00w",
    "div|rem.WHOLE|PAIR|BITS 000",
    "min|max.relu|.WHOLE|PAIR|BITS 000",
    "sad.WHOLE 0000",
    "dp4a|dp2a.lo|hi|.u32|s32|b32.u32|s32|b32 rrrr",
    "and|or|xor.pred|BITS|WHOLE 000",
    "not|cnot|brev.pred|BITS|WHOLE 00",
    "popc|clz|bfind.shiftamt|.BITS|WHOLE r0",
    "shl|shr.BITS|WHOLE 00r",
    "shf.l|r|.clamp|wrap|.BITS 000r",
    "prmt.BITS.f4e|b4e|rc8|ecl|ecr|rc16| 0000",
    "bfe|fns.BITS|WHOLE 00rr",
    "bfi.BITS|WHOLE 000rr",
    "szext|bmsk.clamp|wrap|.BITS|WHOLE 00r",
    "selp.BITS|WHOLE|FLOAT 000p",
    "slct.ftz|.BITS|WHOLE|FLOAT.s32|u32|f32|f64 0001",
    "setp.RELATION.ftz|.BITS|WHOLE|FLOAT p00",
    "setp.eq.and|or|xor.BITS|WHOLE|FLOAT p00p",
    "set.eq|lo|ltu.ftz|.WHOLE|FLOAT.BITS|WHOLE|FLOAT 011",
    "cvt.rn|rm|rni|rzi|.ftz|.sat|.WHOLE|f16|bf16|f32|f64.WHOLE|f16|bf16|f32|f64 01",
    "cvt.ROUND.rna|.relu|.satfinite|.f16|bf16|tf32.f32|f64 01",
    "cvt.ROUND.relu|.satfinite|.f16x2|bf16x2|SMALL.f32 011",
    "cvt.ROUND.relu|.satfinite|.SMALL.f16x2|bf16x2 01",
    "cvt.ROUND.relu|.satfinite|.f16x2|bf16x2.SMALL 01",
    "cvt.pack.sat|.WHOLE.s32 rrr",
    "cvt.pack.sat|.u2|s2|u4|s4|u8|s8|u16.s32.b32 rrrr",
];

const GROUPS: [(&str, &str); 7] = [
    ("ROUND", "rn|rz|rm|rp|"),
    ("RELATION", "eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan|"),
    ("FLOAT", "f16|f16x2|bf16|bf16x2|f32|f32x2|f64"),
    ("WHOLE", "u8|u16|u32|u64|s8|s16|s32|s64"),
    ("PAIR", "u16x2|s16x2"),
    ("BITS", "b8|b16|b32|b64"),
    ("SMALL", "e4m3x2|e5m2x2|e2m3x2|e3m2x2|e2m1x2|ue8m0x2"),
];

/// ptxas takes these, but the manual does not say what they do.
const UNDOCUMENTED: [&str; 7] = [
    "fma.rz|rm|rp.relu|.bf16|bf16x2 0000",
    "rcp.rn|rm.ftz.f64 00",
    "testp.f32|f64 p0",
    "addc|subc.u16|s16 000",
    "addc|subc.sat.s32 000",
    "madc.lo|hi.u16|s16 0000",
    "madc.hi.sat.s32 0000",
];

/// The bits of the register for a type.
fn size(word: &str) -> Option<u32> {
    let (element, count) = word.strip_suffix("x2").map_or((word, 1), |element| (element, 2));
    let bits = match element {
        "pred" => 1,
        "e2m1" => 4,
        "e4m3" | "e5m2" | "e2m3" | "e3m2" | "ue8m0" => 8,
        _ => element.trim_start_matches(['b', 'f', 's', 't', 'u']).parse().ok()?,
    };
    Some(bits * count)
}

fn statements(pattern: &str) -> Vec<String> {
    let pattern =
        GROUPS.iter().fold(pattern.to_owned(), |pattern, (name, words)| pattern.replace(name, words));
    let (choices, operands) = pattern.split_once(' ').unwrap();
    let mut forms = vec![Vec::new()];
    for choice in choices.split('.') {
        forms = forms
            .iter()
            .flat_map(|form| choice.split('|').map(|word| [&form[..], &[word]].concat()))
            .collect();
    }
    let statement = |mut words: Vec<&str>| {
        words.retain(|word| !word.is_empty());
        let sizes: Vec<_> = words.iter().filter_map(|word| size(word)).collect();
        let register = |code| match code {
            '0' => sizes[0],
            '1' => sizes[1],
            'w' => 2 * sizes[0],
            'p' => 1,
            _ => 32,
        };
        let registers: Vec<_> = operands.chars().map(|code| format!("r{}", register(code))).collect();
        format!("{} {};", words.join("."), registers.join(", "))
    };
    forms.into_iter().map(statement).collect()
}

pub fn head(architecture: &str, version: &str) -> String {
    format!(".version {version}\n.target {architecture}\n.address_size 64\n")
}

/// The statements start on line 5.
fn module(architecture: &str, statements: &str) -> String {
    let registers =
        ".reg .pred r1; .reg .b8 r8; .reg .b16 r16; .reg .b32 r32; .reg .b64 r64; .reg .b128 r128;";
    format!("{}.entry k() {{ {registers}\n{statements}\nret; }}", head(architecture, "9.2"))
}

/// The statements that the simulator takes for a target.
pub fn simulated(target: &Target) -> Vec<String> {
    let (device, all) = (Device::simulator(), PATTERNS.iter().flat_map(|pattern| statements(pattern)));
    all.filter(|it| device.load_ptx(target, module(target.arch(), it), "form.ptx").is_ok()).collect()
}

#[test]
fn the_simulator_takes_the_arithmetic_that_ptxas_does() {
    let all: Vec<_> = PATTERNS.iter().flat_map(|pattern| statements(pattern)).collect();
    let undocumented: Vec<_> = UNDOCUMENTED.iter().flat_map(|pattern| statements(pattern)).collect();
    let (folder, mut differences) = (tempfile::tempdir().unwrap(), Vec::new());
    for name in ["sm_100a", "sm_89"] {
        let file = folder.path().join("forms.ptx");
        std::fs::write(&file, module(name, &all.join("\n"))).unwrap();
        let mut ptxas = Command::new(toolchain("nvidia/cu13/bin/ptxas"));
        let errors = run(ptxas.args(["-arch", name, "-o", "/dev/null"]).arg(file), "").err;
        let line_of = |error: &str| error.split_once(", line ")?.1.split_once("; error")?.0.parse().ok();
        let refused: HashSet<usize> = errors.lines().filter_map(line_of).collect();
        assert!(refused.contains(&(all.len() + 4)) && refused.len() + 1000 < all.len(), "{errors}");

        let (device, target) = (Device::simulator(), target(name));
        for (line, statement) in (5..).zip(&all) {
            let is_valid = !refused.contains(&line) && !undocumented.contains(statement);
            if device.load_ptx(&target, module(name, statement), "form.ptx").is_ok() != is_valid {
                differences.push(format!("{name} {} {statement}", if is_valid { "refused" } else { "took" }));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
