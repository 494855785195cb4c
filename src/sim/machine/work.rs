//! Hands out the work of the engines, and has what they share.

use super::{
    access::Issue,
    event::{Event, Mistake},
    memory::Request,
    progress::Stall,
    turn::{InLane, Turn},
};
use crate::sim::{
    code::{
        access::{Direction, Space, of_workgroup},
        frame::Registers,
        instruction::Reg,
        lanes::{Lanes, MAX_LANES},
        work::{Change, Work},
    },
    fault::Stop,
    ops::tensor_map::UNIT,
};

/// Of what has started and not finished, in one queue.
pub const MOST_IN_FLIGHT: usize = 1 << 11;
const FEWEST_REGISTERS: u32 = 24;

pub fn check_room(in_flight: usize) -> Result<(), Stop> {
    match in_flight < MOST_IN_FLIGHT {
        true => Ok(()),
        false => Err(Stop::misuse(format!(
            "{MOST_IN_FLIGHT} of these are under way, which is the simulator's limit; wait for some"
        ))),
    }
}

/// An instruction, and the values of its inputs in one lane.
pub struct Job {
    pub lane: usize,
    pub site: u32,
    pub inputs: Vec<u64>,
}

impl Turn<'_, '_> {
    pub fn work(&mut self, registers: &mut Registers, issue: Issue, work: Work) -> InLane<()> {
        let (Issue { instruction, lanes }, first) = (issue, issue.lanes.first());
        let (site, outputs) = (instruction.site, &instruction.outputs);
        let job = |registers: &Registers, lane: usize| Job {
            lane,
            site,
            inputs: instruction.inputs.iter().map(|&reg| registers.get(reg)[lane]).collect(),
        };
        let mut each = |work: &dyn Fn(&mut Self, Job) -> Result<(), Stop>| {
            lanes
                .into_iter()
                .try_for_each(|lane| work(self, job(registers, lane)).map_err(|stop| (lane, stop)))
        };
        let results = match work {
            Work::Test(access) => return self.test_phase(registers, issue, access),
            Work::Bulk(route, addressing) => {
                return each(&|turn, job| turn.start_bulk(job, route, addressing));
            }
            Work::CommitBulk => return each(&|turn, job| turn.commit_bulk(job)),
            Work::WaitForBulk { pending_groups, until } => {
                return each(&|turn, job| turn.wait_for_bulk(job, pending_groups, until));
            }
            Work::ColumnProduct(kind, left) => {
                return each(&|turn, job| turn.start_column_product(job, kind, left));
            }
            Work::CommitColumns => return each(&|turn, job| turn.commit_columns(job)),
            Work::ProxyFence => {
                self.emit(lanes, site, Event::ProxyFence);
                return Ok(());
            }
            Work::GroupProduct(product, left) => self.start_product(registers, issue, product, left),
            Work::FenceProducts => self.fence_products(),
            Work::CommitProducts => self.commit_products(),
            Work::WaitForProducts { pending_groups } => {
                self.wait_for_products(registers, issue, pending_groups)
            }
            Work::MoveColumns(direction, columns) => self.move_columns(registers, issue, direction, columns),
            Work::WaitForColumns(direction) => self.wait_for_columns(issue, direction),
            Work::RelinquishColumns => self.relinquish_columns(),
            Work::FreeColumns => uniform(registers, &instruction.inputs, lanes)
                .and_then(|it| self.free_columns(issue, it[0], it[1])),
            Work::SetRegisters(change, count) => self
                .set_registers(issue, change, count)
                .map(|is_done| registers.set_lanes(outputs[0], lanes, &[is_done.into(); MAX_LANES])),
            Work::AllocateColumns => {
                let address = uniform(registers, &instruction.inputs, lanes)
                    .and_then(|it| self.allocate_columns(issue, it[0]));
                address.map(|address| {
                    registers.set_lanes(outputs[0], lanes, &[address.is_some().into(); MAX_LANES]);
                    registers.set_lanes(outputs[1], lanes, &[address.unwrap_or(0); MAX_LANES]);
                })
            }
        };
        results.map_err(|stop| (first, stop))
    }

    /// The subgroups that have not said count as having the fewest, so this waits only where hardware surely does.
    fn set_registers(&mut self, issue: Issue, change: Change, count: u32) -> Result<bool, Stop> {
        let (counts, own) = (&mut self.workgroup.registers, self.subgroup.number);
        counts.resize(self.shape.workgroup_subgroups(), None);
        match (counts[own], change) {
            (Some(old), Change::More) if count < old => {
                Err(format!("`.inc` cannot lower the registers from {old} to {count}"))
            }
            (Some(old), Change::Fewer) if count > old => {
                Err(format!("`.dec` cannot raise the registers from {old} to {count}"))
            }
            _ => Ok(()),
        }
        .map_err(Stop::misuse)?;
        let old = counts[own].replace(count);
        let all = self.shape.subgroup_size as u32
            * counts.iter().map(|it| it.unwrap_or(FEWEST_REGISTERS)).sum::<u32>();
        if all <= self.shape.processor_registers || change == Change::Fewer {
            return Ok(true);
        }
        counts[own] = old;
        self.stall(issue.lanes, issue.instruction.site, Stall::Registers(all));
        Ok(false)
    }

    /// The lanes will try again, and let others run meanwhile.
    pub fn stall(&mut self, lanes: Lanes, site: u32, stall: Stall) {
        self.world.progress.stall(self.actor(lanes, site), stall);
    }

    pub fn mistake(&mut self, lanes: Lanes, site: u32, mistake: Mistake) {
        self.emit(lanes, site, Event::Mistake(mistake));
    }

    /// The address that this workgroup has for one that is known to be valid in the workgroup of a rank.
    pub fn address_in(&self, rank: usize, address: u64) -> u64 {
        of_workgroup(address, rank as u64).ok().filter(|_| rank != self.workgroup.rank).unwrap_or(address)
    }

    /// Bytes in the shared memory of a workgroup of the cluster. `origin` is in the same array.
    pub fn shared_bytes(
        &mut self,
        rank: usize,
        [address, origin]: [u64; 2],
        direction: Direction,
        length: u64,
    ) -> Result<&mut [u8], Stop> {
        let is_own = rank == self.workgroup.rank;
        let [address, origin] =
            [address, origin].map(|it| if is_own { Ok(it) } else { of_workgroup(it, rank as u64) });
        let request = Request { space: Space::Cluster, direction, alignment: length.min(UNIT), length };
        self.memory(0).write(&request, address.map_err(Stop::misuse)?, origin.map_err(Stop::misuse)?)
    }

    pub fn read_units(&mut self, rank: usize, units: &[u64]) -> Result<Vec<u8>, Stop> {
        let (Some(&low), Some(&high)) = (units.iter().min(), units.iter().max()) else {
            return Ok(Vec::new());
        };
        let all = self.shared_bytes(rank, [low, units[0]], Direction::Read, high - low + UNIT)?;
        let mut bytes = vec![[0; UNIT as usize]; units.len()];
        for (to, unit) in bytes.iter_mut().zip(units) {
            to.copy_from_slice(&all[(unit - low) as usize..][..UNIT as usize]);
        }
        Ok(bytes.into_flattened())
    }

    /// What must be added to a descriptor's address, which has only its low bits, to reach its array.
    pub fn base_of(&self, start: u64) -> Result<u64, Stop> {
        let found = self.cluster.members[self.workgroup.rank].shared.described(self.shape, start);
        found.map(|address| address - start).ok_or_else(|| {
            Stop::misuse(format!("a descriptor starts at {start:#x}, where no shared memory is; give it an address's low 18 bits, shifted by 4"))
        })
    }
}

/// The values of operands that all lanes must agree on.
pub fn uniform(registers: &Registers, inputs: &[Reg], lanes: Lanes) -> Result<Vec<u64>, Stop> {
    let value = |&reg: &Reg| match registers.get(reg) {
        row if lanes.into_iter().all(|lane| row[lane] == row[lanes.first()]) => Ok(row[lanes.first()]),
        _ => Err(Stop::misuse(
            "the lanes give it different addresses, descriptors or counts; all must give the same",
        )),
    };
    inputs.iter().map(value).collect()
}
