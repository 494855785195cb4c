//! Words for the mistakes that the machine notices by itself.

use super::{
    finding::FindingKind,
    log::{Key, Log, Who},
};
use crate::sim::{
    code::access::Space,
    machine::event::{Actor, Mistake, Unfinished},
};

pub fn tell(log: &mut Log, actor: &Actor, mistake: Mistake) {
    let (kind, earlier, action) = match mistake {
        Mistake::UnfencedProduct => (FindingKind::MissingFence, None, "starts a matrix product"),
        Mistake::TouchedSums { product } => {
            (FindingKind::AccumulatorInFlight, Some(product), "uses one of its sums")
        }
        Mistake::PhaseBeforeCopy { copy, .. } => {
            (FindingKind::TransactionCount, Some(copy), "finds the phase over")
        }
        Mistake::BytesLeft { .. } => (FindingKind::TransactionCount, None, "waits for the phase"),
        Mistake::Unfinished(_, start) => (FindingKind::MissingWait, Some(start), "is the last to end"),
        Mistake::Leak { allocation, .. } => {
            (FindingKind::LeakedTensorMemory, Some(allocation), "is the last to end")
        }
        Mistake::Unaligned { .. } => (FindingKind::Alignment, None, "starts a tensor copy"),
    };
    let own = Who::of(actor, actor.lanes.first());
    log.add(Key::new(kind, earlier.unwrap_or(actor.site), earlier.unwrap_or(actor.site)), 1, |log| {
        let first = earlier.map(|site| (Who { site, ..own }, "or another of its cluster starts it".into()));
        (message(log, mistake), first.into_iter().chain([(own, action.into())]).collect())
    });
}

fn message(log: &Log, mistake: Mistake) -> String {
    let place = |address| log.place(Space::Shared, address);
    match mistake {
        Mistake::UnfencedProduct => "a `wgmma` takes registers that other instructions have used; put `wgmma.fence` before it".into(),
        Mistake::TouchedSums { .. } => "a register is used while a `wgmma` may still write it; commit that, and wait for its group first".into(),
        Mistake::PhaseBeforeCopy { address, .. } => format!(
            "a phase of the mbarrier at {} is over before a copy that counts on it has landed; expect the bytes of every copy",
            place(address)
        ),
        Mistake::BytesLeft { address, bytes } => format!(
            "the mbarrier at {} expects {} bytes {} than its copies bring; expect those of each whole box",
            place(address),
            bytes.unsigned_abs(),
            if bytes > 0 { "more" } else { "fewer" }
        ),
        Mistake::Unfinished(Unfinished::CopyIn, _) => "the workgroup ends while a bulk copy may still write its shared memory; wait for its mbarrier".into(),
        Mistake::Unfinished(Unfinished::CopyOut, _) => "the workgroup ends while a bulk copy may still read its shared memory; commit it and wait for its group".into(),
        Mistake::Unfinished(Unfinished::Product, _) => "a subgroup ends while a `wgmma` is under way; commit it and wait for its group".into(),
        Mistake::Leak { columns, .. } => format!("{columns} columns of tensor memory are never freed; free them with `tcgen05.dealloc`"),
        Mistake::Unaligned { address, needed } => format!("{} must be aligned to {needed} bytes, and its array promises less; declare it so", place(address)),
    }
}
