//! AMD's transposing reads: each lane reads a run of elements, and then the lanes trade them.

use crate::sim::{
    code::{
        access::Access,
        builder::Builder,
        instruction::{Reg, Special},
    },
    ops::{
        bits::regroup,
        matrix::{
            amd::halve,
            fragment::{Fragment, rearrange},
            layout::{
                Digit::{self, *},
                Layout,
            },
        },
    },
    read::call::{Call, limbs},
};

/// What the lanes read is part of tiles of 16 columns, each with as many rows as a lane reads elements.
/// Each 16 lanes then get one tile, a column each.
struct Transpose {
    element_bits: u32,
    elements: usize,
    /// Where in the tiles each lane's run starts.
    lanes: &'static [Digit],
}

// As Triton's and rocjitsu's sources have them. The manuals have only pictures.
const CDNA4_16: Transpose =
    Transpose { element_bits: 16, elements: 4, lanes: &[Column(4, 4), Row(4, 1), Block(4, 1)] };
const CDNA4_8: Transpose =
    Transpose { element_bits: 8, elements: 8, lanes: &[Column(2, 8), Row(8, 1), Block(4, 1)] };
const CDNA4_4: Transpose = Transpose { element_bits: 4, elements: 16, lanes: &[Row(16, 1), Block(4, 1)] };
const GFX12_16: Transpose =
    Transpose { element_bits: 16, elements: 8, lanes: &[Row(8, 1), Column(2, 8), Block(2, 1)] };
const GFX12_8: Transpose =
    Transpose { element_bits: 8, elements: 8, lanes: &[Row(4, 1), Column(2, 8), Row(2, 4), Block(2, 1)] };
const GFX12_6: Transpose =
    Transpose { element_bits: 6, elements: 16, lanes: &[Row(4, 1), Block(2, 1), Row(4, 4)] };
const GFX12_4: Transpose =
    Transpose { element_bits: 4, elements: 16, lanes: &[Row(8, 1), Block(2, 1), Row(2, 8)] };

/// `words` are those of the name after `llvm.amdgcn`.
pub fn call(b: &mut Builder, call: &Call, words: &[&str]) -> Option<Vec<Reg>> {
    let (target, [pointer]) = (call.mode.target, call.operands) else { return None };
    let lanes = target.subgroup_size() as usize;
    let transpose = match (target.amd()?.isa_version, words) {
        ([9, 5, _], ["ds", "read", "tr16", "b64", ..]) => CDNA4_16,
        ([9, 5, _], ["ds", "read", "tr8", "b64", ..]) => CDNA4_8,
        ([9, 5, _], ["ds", "read", "tr4", "b64", ..]) => CDNA4_4,
        ([12, ..], ["global", "load", "tr", "b128", ..]) => GFX12_16,
        ([12, ..], ["global", "load", "tr", "b64", ..]) if lanes == 32 => GFX12_8,
        ([12, 5, _], ["ds", "load", "tr16", "b128", ..]) => GFX12_16,
        ([12, 5, _], ["ds", "load", "tr8", "b64", ..]) => GFX12_8,
        ([12, 5, _], ["ds" | "global", "load", "tr6", "b96", ..]) => GFX12_6,
        ([12, 5, _], ["ds" | "global", "load", "tr4", "b64", ..]) => GFX12_4,
        _ => return None,
    };
    let Transpose { element_bits, elements, .. } = transpose;
    let read = Layout::new(transpose.lanes, &[Column(elements, 1)]);
    let mut given = Layout::new(&[Column(16, 1), Block(read.blocks, 1)], &[Row(elements, 1)]);
    let readers = read.lanes.len() as u64;
    if given.lanes.len() < lanes {
        halve(&mut given);
    }
    let [from, to] = [read, given].map(|layout| Fragment { layout, element_bits, register_bits: 32 });
    let (result, (space, pointer)) = (limbs(call.result), pointer.pointer()?);
    (result.iter().sum::<u32>() as usize == 32 * to.registers()).then_some(())?;

    // CDNA4's manual asks for addresses aligned to the data's size.
    let alignment = if words[1] == "read" { 8 } else { 1 };
    let lane = b.read(Special::Lane);
    let is_reader = b.compute([lane], move |[lane]| u64::from(lane < readers));
    let words =
        b.guarded(is_reader, |b| b.load(Access::plain(space, 4, alignment), pointer, from.registers()));
    let words: Vec<_> = rearrange(b, &words, from, to).into_iter().map(|word| (word, 32)).collect();
    Some(regroup(b, &words, &result))
}
