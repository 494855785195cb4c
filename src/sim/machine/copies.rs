//! A workgroup's asynchronous copies. Each reads at its start, and lands as late as it may.

use super::budget::Budget;
use crate::sim::{code::instruction::Instruction, fault::Stop};

pub const MAX_BYTES: usize = 16;

#[derive(Default)]
pub struct Copies<'a> {
    /// By the thread's number, as far as any has copied.
    threads: Vec<Queue>,
    followers: Vec<Follower<'a>>,
}

#[derive(Clone, Default)]
struct Queue {
    pending: Vec<PendingCopy>,
    started: u64,
    committed_groups: u64,
}

#[derive(Clone, Copy)]
pub struct PendingCopy {
    /// In shared memory.
    pub address: u64,
    pub data: [u8; MAX_BYTES],
    pub length: usize,
    pub site: u32,
    number: u64,
    group: u64,
}

/// An atomic that waits for a thread's earlier copies.
#[derive(Clone, Copy)]
pub struct Follower<'a> {
    pub instruction: &'a Instruction,
    /// In shared memory.
    pub address: u64,
    pub thread: usize,
    earlier_copies: u64,
}

impl<'a> Copies<'a> {
    pub fn clear(&mut self) {
        self.threads.iter_mut().for_each(|queue| queue.pending.clear());
        self.followers.clear();
    }

    fn queue(&mut self, thread: usize) -> &mut Queue {
        if self.threads.len() <= thread {
            self.threads.resize_with(thread + 1, Queue::default);
        }
        &mut self.threads[thread]
    }

    pub fn start(
        &mut self,
        budget: &mut Budget,
        thread: usize,
        address: u64,
        bytes: &[u8],
        site: u32,
    ) -> Result<(), Stop> {
        let (queue, mut data) = (self.queue(thread), [0; MAX_BYTES]);
        data[..bytes.len()].copy_from_slice(bytes);
        let (number, group) = (queue.started, queue.committed_groups);
        queue.started += 1;
        budget.extend(
            &mut queue.pending,
            1,
            PendingCopy { address, data, length: bytes.len(), site, number, group },
        )
    }

    pub fn commit(&mut self, thread: usize) {
        self.queue(thread).committed_groups += 1;
    }

    /// Takes the copies of all but the newest committed groups.
    pub fn wait(&mut self, thread: usize, pending_groups: usize) -> Vec<PendingCopy> {
        let queue = self.queue(thread);
        let first_kept = queue.committed_groups.saturating_sub(pending_groups as u64);
        let count = queue.pending.partition_point(|copy| copy.group < first_kept);
        queue.pending.drain(..count).collect()
    }

    pub fn follow(
        &mut self,
        budget: &mut Budget,
        thread: usize,
        address: u64,
        instruction: &'a Instruction,
    ) -> Result<(), Stop> {
        let earlier_copies = self.queue(thread).started;
        budget.extend(&mut self.followers, 1, Follower { instruction, address, thread, earlier_copies })
    }

    pub fn has_followers(&self) -> bool {
        !self.followers.is_empty()
    }

    /// Takes the atomics that wait to happen at an address, each with the copies that must land before it.
    pub fn release(&mut self, address: u64) -> Vec<(Follower<'a>, Vec<PendingCopy>)> {
        let with_copies = |follower: Follower<'a>| {
            let pending = &mut self.threads[follower.thread].pending;
            let count = pending.partition_point(|copy| copy.number < follower.earlier_copies);
            (follower, pending.drain(..count).collect())
        };
        self.followers.extract_if(.., |follower| follower.address == address).map(with_copies).collect()
    }
}
