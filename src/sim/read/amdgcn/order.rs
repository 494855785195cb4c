//! Barriers, waits, hints, and the ways in which a wave ends or interrupts the host.

use super::intrinsic::Intrinsic;
use crate::sim::{
    code::{
        builder::Builder,
        instruction::Reg,
        together::{Alignment, Among, Barrier, Members, Step},
    },
    ops::amd::hostcall,
};

/// The number of a workgroup's own barrier is -1.
const WORKGROUP_BARRIER: u16 = u16::MAX;
const INTERRUPT: u64 = 1;

pub fn read(b: &mut Builder, it: &Intrinsic) -> Option<Vec<Reg>> {
    let is_of_workgroup = it.constant(b, 0).is_some_and(|number| number as u16 == WORKGROUP_BARRIER);
    match *it.words {
        ["s", "barrier"] => barrier(b, Among::Workgroup, Step::ArriveAndWait),
        ["s", "barrier", "signal"] if is_of_workgroup => barrier(b, Among::Workgroup, Step::Arrive),
        ["s", "barrier", "wait"] if is_of_workgroup => barrier(b, Among::Workgroup, Step::Wait),
        ["s", "cluster", "barrier"] => barrier(b, Among::Cluster, Step::ArriveAndWait),
        ["wave", "barrier"] => _ = b.collective(Members::Active, &[], 0, |_| Ok(())),
        ["s", "sendmsg"] if it.constant(b, 0)? == INTERRUPT => {
            let buffer = hostcall::buffer(b.module)?;
            b.service([], move |host, []| hostcall::serve(host, buffer).map(|()| []));
        }
        ["endpgm"] => b.exit(),
        ["unreachable"] => b.trap(),
        ["s", "wait", "asynccnt"] => return None,
        // Every other access is complete before the next instruction, and there are no caches.
        ["s", "waitcnt"]
        | ["s", "wait", _]
        | ["s", "dcache", ..]
        | ["buffer", "wbinvl1", ..]
        | ["s" | "flat" | "global", "prefetch", ..]
        | ["s", "buffer", "prefetch", "data"] => {}
        ["sched", "barrier"]
        | ["sched", "group", "barrier"]
        | ["iglp", "opt"]
        | ["s", "nop" | "sleep" | "setprio" | "incperflevel" | "decperflevel" | "ttracedata", ..]
        | ["s", "monitor", "sleep"] => {}
        _ => return None,
    }
    Some(Vec::new())
}

/// The hardware counts waves, whichever instruction each comes by.
pub fn barrier(b: &mut Builder, among: Among, step: Step) {
    let zero = b.constant(0);
    b.barrier(Barrier { among, step, alignment: Alignment::Subgroup, reduction: None }, zero, zero, zero);
}
