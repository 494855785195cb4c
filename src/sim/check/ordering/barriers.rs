//! What the barriers of a workgroup or a cluster hand on.

use super::Order;
use crate::sim::{
    check::{
        clock::Clock,
        view::{LEVELS, levels, threads_of},
    },
    code::{
        access::Scope,
        together::{Among, Barrier, Orders},
    },
    machine::{
        event::{Actor, Completion},
        shape::LaneProgress,
    },
};

pub type BarrierName = (Among, u64);

/// What the threads at a barrier have between them. Beyond the workgroup, one thread's fence then serves another's
/// atomic, as CUDA code expects of `__threadfence`.
#[derive(Clone, Default)]
pub struct Brought {
    clock: Clock,
    released: [Clock; LEVELS],
    offered: [Clock; LEVELS],
}

fn wide_levels() -> std::ops::Range<usize> {
    levels(Scope::Workgroup).end..LEVELS
}

impl Order<'_> {
    /// The slots of the workgroups that a barrier is among.
    fn slots(&self, actor: &Actor, among: Among) -> std::ops::Range<usize> {
        let count = if among == Among::Cluster { self.shape.cluster_workgroups() } else { 1 };
        let first = actor.workgroup.slot / count * count;
        first..first + count
    }

    pub fn arrive(&mut self, actor: &Actor, barrier: Barrier, number: u64) {
        self.run(actor, actor.lanes);
        let (now, lanes, subgroup) = (self.tick(actor), self.shape.lanes, self.subgroup(actor));
        let exited = subgroup.all.without(actor.lanes);
        let mut clock = match barrier.orders {
            Orders::All if lanes == LaneProgress::Independent => subgroup.knowledge(subgroup.all, now),
            Orders::All => subgroup.knowledge(actor.lanes, now),
            Orders::None => return,
            Orders::Fenced => {
                let scope = if barrier.among == Among::Cluster { Scope::Cluster } else { Scope::Workgroup };
                let views = subgroup.views.among(actor.lanes);
                let fenced = views
                    .filter_map(|(own, view)| Some((own, view.released[levels(scope).end - 1].as_ref()?)));
                fenced.fold(Clock::default(), |all, (own, it)| all.join(&subgroup.released(own, it)))
            }
        };
        // In lock step, the way to an early exit may be placed after the barrier. What came before the branch is not.
        if lanes == LaneProgress::LockStep && !exited.is_empty() {
            subgroup.left_early = exited;
            for &(together, until) in
                subgroup.company.iter().filter(|(it, _)| !it.among(actor.lanes).is_empty())
            {
                clock = clock.join(&subgroup.past(together.among(exited), until));
            }
        }
        let home = self.slots(actor, barrier.among).start;
        let name = (barrier.among, number);
        let (mut all, mut arrivals) = self.workgroups[home].barriers.remove(&name).unwrap_or_default();
        all.clock = all.clock.join(&clock);
        let subgroup = self.subgroup(actor);
        for (own, view) in subgroup.views.among(actor.lanes) {
            for level in wide_levels() {
                all.offered[level] = all.offered[level].join(&view.offered[level]);
                if let Some(it) = &view.released[level] {
                    all.released[level] = all.released[level].join(&subgroup.released(own, it));
                }
            }
        }
        arrivals.push((actor.workgroup.slot, actor.subgroup));
        self.workgroups[home].barriers.insert(name, (all, arrivals));
    }

    pub fn complete(&mut self, actor: &Actor, Completion { among, number, is_for_all }: Completion) {
        let (slots, now) = (self.slots(actor, among), self.tick(actor));
        let (mut all, arrivals) =
            self.workgroups[slots.start].barriers.remove(&(among, number)).unwrap_or_default();
        let mut clock = std::mem::take(&mut all.clock);
        for slot in slots.filter(|_| is_for_all) {
            let subgroups = &mut self.workgroups[slot].subgroups;
            // To end is to arrive, for a subgroup that has not done so.
            for (_, ended) in (0..)
                .zip(&*subgroups)
                .filter(|&(own, it)| it.live.is_empty() && !arrivals.contains(&(slot, own)))
            {
                clock = ended.knowledge(ended.all, now).join(&clock);
            }
            // One node then stands for the workgroup.
            if subgroups.iter().all(|it| clock.least(threads_of(it.id)) >= it.accessed_until) {
                clock = clock.join(&Clock::of(self.numbering.workgroup_of(subgroups[0].id), now));
                subgroups.iter_mut().for_each(|subgroup| subgroup.epoch = now);
            }
        }
        for (slot, subgroup) in arrivals {
            self.workgroups[slot].subgroups[subgroup]
                .tickets
                .insert((among, number), (Brought { clock: clock.clone(), ..all.clone() }, is_for_all));
        }
    }

    pub fn leave(&mut self, actor: &Actor, barrier: Barrier, number: u64) {
        let (numbering, subgroup) = (self.numbering, self.subgroup(actor));
        let Some((Brought { clock, released, offered }, is_for_all)) =
            subgroup.tickets.remove(&(barrier.among, number))
        else {
            return;
        };
        let (id, passed) = (subgroup.id, if is_for_all { clock.least(threads_of(subgroup.id)) } else { 0 });
        subgroup.views.change(actor.lanes, |view| {
            view.learn(&clock, numbering, id);
            for level in wide_levels() {
                view.offered[level] = view.offered[level].join(&offered[level]);
                if !released[level].is_empty() {
                    let own = view.released[level].get_or_insert_default();
                    own.clock = own.clock.join(&released[level]);
                }
            }
            // The workgroup knows it now, so later atomics need not carry it.
            for release in &mut view.released[levels(Scope::Workgroup)] {
                release.take_if(|release| release.time <= passed);
            }
        });
    }
}
