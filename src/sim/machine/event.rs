//! What the machine tells those who watch it.

use crate::sim::code::{
    access::{Access, Direction, Ordering, Scope},
    lanes::Lanes,
    module::Site,
    together::Barrier,
};

pub trait Observer {
    /// Called once some lanes of a subgroup have done something without a fault.
    fn observe(&mut self, actor: &Actor, event: &Event);
}

impl Observer for () {
    fn observe(&mut self, _: &Actor, _: &Event) {}
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(test), expect(dead_code, reason = "an observer reads only what it needs"))]
pub struct Actor<'a> {
    pub workgroup: [u32; 3],
    /// Its number in the workgroup.
    pub subgroup: usize,
    pub lanes: Lanes,
    pub site: &'a Site,
}

#[derive(Clone, Copy, Debug)]
#[expect(dead_code, reason = "an observer reads only what it needs")]
pub enum Event<'a> {
    Access {
        access: Access,
        effect: Effect,
        /// By lane, in the access's space.
        addresses: &'a [u64],
        bytes: u64,
    },
    Fence(Ordering, Scope),
    /// With the barrier's number.
    Arrive(Barrier, u64),
    Leave(Barrier, u64),
    /// A collective, for which the lanes waited for each other.
    Meet,
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Plain(Direction),
    /// A read-modify-write that left other bits than it found.
    Changed,
    Unchanged,
    /// The write of an asynchronous copy, at its start. Its landing is a plain write.
    Promised,
}
