//! What a thread can ask about itself, its launch and its pointers.

use super::intrinsic::Intrinsic;
use crate::{
    sim::{
        code::{
            access::Space,
            builder::Builder,
            instruction::{Reg, Special},
        },
        ops::bits::mask,
    },
    target::Dim,
};

/// The message of `s_sendmsg_rtn` that asks for the time.
const GET_REALTIME: u64 = 131;

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let dim = |name: &str| Some(Dim::ALL[["x", "y", "z"].iter().position(|known| *known == name)?]);
    Some(vec![match *it.words {
        ["workitem", "id", d] => b.read(Special::ThreadId(dim(d)?)),
        ["workgroup", "id", d] => b.read(Special::BlockId(dim(d)?)),
        ["cluster", "id", d] => b.read(Special::ClusterId(dim(d)?)),
        ["cluster", "workgroup", "id", d] => b.read(Special::ClusterBlockId(dim(d)?)),
        ["cluster", "workgroup", "max", "id", d] => {
            let size = b.read(Special::ClusterSize(dim(d)?));
            b.compute([size], |[size]| size.saturating_sub(1))
        }
        ["cluster", "workgroup", "flat", "id"] => {
            let [x, y, z] = Dim::ALL.map(|d| b.read(Special::ClusterBlockId(d)));
            let [width, height, _] = Dim::ALL.map(|d| b.read(Special::ClusterSize(d)));
            b.compute([x, y, z, width, height], |[x, y, z, width, height]| x + width * (y + height * z))
        }
        ["cluster", "workgroup", "max", "flat", "id"] => {
            let sizes = Dim::ALL.map(|d| b.read(Special::ClusterSize(d)));
            b.compute(sizes, |[x, y, z]| (x * y * z).saturating_sub(1))
        }
        ["wave", "id"] | ["s", "get", "waveid", "in", "workgroup"] => b.read(Special::Subgroup),
        ["wavefrontsize"] => b.constant(it.wave_size() as u64),
        ["implicitarg", "ptr"] => b.read(Special::HiddenArguments),
        ["dispatch", "ptr"] => b.read(Special::DispatchPacket),
        ["kernarg", "segment", "ptr"] => b.read(Special::Parameters),
        // Its place in the queue, where a simulated launch is alone.
        ["dispatch", "id"] => b.constant(0),
        ["groupstaticsize"] => b.read(Special::StaticSharedBytes),
        ["s", "memtime" | "memrealtime"] => b.read(Special::Clock),
        ["s", "sendmsg", "rtn", _] if it.constant(b, 0)? == GET_REALTIME => {
            let (clock, bits) = (b.read(Special::Clock), mask(it.result_bits()?));
            b.compute([clock], move |[clock]| clock & bits)
        }
        ["mbcnt", half @ ("lo" | "hi")] => {
            let (lane, first) = (b.read(Special::Lane), if half == "lo" { 0 } else { 32 });
            b.compute([it.reg(0)?, it.reg(1)?, lane], move |[bits, sum, lane]| {
                let below = bits & mask((lane as u32).saturating_sub(first));
                (sum as u32).wrapping_add(below.count_ones()).into()
            })
        }
        ["is", name @ ("shared" | "private")] => {
            let space = if name == "shared" { Space::Shared } else { Space::Private };
            b.compute([it.reg(0)?], move |[address]| u64::from(Space::of_generic(address) == space))
        }
        ["addrspacecast", "nonnull", ..] => {
            let (from, pointer) = it.call.operands[0].pointer()?;
            let bits = mask(it.result_bits()?);
            b.compute([pointer.address], move |[address]| (address | from.window()) & bits)
        }
        _ => return None,
    }])
}
