//! A workgroup's tensor memory, and the products into it. A store lands at its wait, and a product is made when a thread
//! waits for its mbarrier.

use super::{
    access::Issue,
    event::{Agent, Event, Mistake, Queue, Started, Ticket, Units},
    phases::Payload,
    progress::Stall,
    turn::Turn,
    work::{Job, check_room, uniform},
};
use crate::sim::{
    code::{
        access::{Direction, owner_of},
        frame::Registers,
        lanes::Lanes,
        together::WARPGROUP,
        work::{Columns, Kind, Left, Major, Product},
    },
    fault::{FaultKind, Stop},
    ops::matrix::{
        columns::{COLUMNS, Cell, LANES, QUARTER, cell_at, lane_of_row},
        described::{DEPTH_BYTES, Descriptor},
    },
};
use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

/// The lanes that are always used together, and so count as one for observers.
const BAND: usize = 16;

#[derive(Default)]
pub struct TensorMemory {
    /// Lane by lane. Empty until the first allocation.
    cells: Vec<u32>,
    /// With their sites.
    allocations: Vec<(Range<usize>, u32)>,
    /// The size of the last one.
    latest: Option<usize>,
    is_relinquished: bool,
    /// Loads, stores and products are numbered together.
    started: u64,
    /// By subgroup.
    stores: BTreeMap<usize, Vec<Vec<(Cell, u32)>>>,
    /// By thread.
    products: BTreeMap<usize, VecDeque<Pending>>,
}

struct Pending {
    number: u64,
    product: Product,
    sums: Cell,
    left: Source,
    right: Vec<u64>,
    /// What the old sums are multiplied by, if they count.
    scale: Option<f64>,
    disabled_lanes: u128,
}

enum Source {
    Shared(Vec<u64>),
    Cells(Cell),
}

impl TensorMemory {
    fn at(&mut self, [lane, column]: Cell) -> &mut u32 {
        &mut self.cells[lane * COLUMNS + column]
    }

    fn check(&self, columns: impl Iterator<Item = usize>) -> Result<(), Stop> {
        let mut outside =
            columns.filter(|column| !self.allocations.iter().any(|(range, _)| range.contains(column)));
        outside.next().map_or(Ok(()), |column| {
            Err(Stop(FaultKind::OutOfBounds, format!("column {column} of tensor memory is in no allocation")))
        })
    }

    fn next_number(&mut self) -> u64 {
        self.started += 1;
        self.started
    }
}

fn bands(cells: impl Iterator<Item = Cell>) -> Vec<u64> {
    let mut bands: Vec<_> = cells.map(|[lane, column]| (lane / BAND * COLUMNS + column) as u64).collect();
    bands.sort_unstable();
    bands.dedup();
    bands
}

/// Those of a matrix of so many rows, row by row.
fn cells_of([lane, column]: Cell, rows: usize, columns: usize) -> impl Iterator<Item = Cell> + Clone {
    (0..rows)
        .flat_map(move |row| (0..columns).map(move |along| [lane + lane_of_row(row, rows), column + along]))
}

impl Turn<'_, '_> {
    fn tensor_memory(&mut self) -> &mut TensorMemory {
        &mut self.cluster.members[self.workgroup.rank].tensor_memory
    }

    fn show_cells(
        &mut self,
        lanes: Lanes,
        site: u32,
        (queue, number): (Queue, u64),
        how: (Agent, Direction),
        cells: impl Iterator<Item = Cell>,
    ) {
        if self.is_observed() {
            let (ticket, bands) = (Ticket { rank: self.workgroup.rank, queue, number }, bands(cells));
            self.emit(
                lanes,
                site,
                Event::Started(&Started {
                    ticket,
                    agent: how.0,
                    direction: how.1,
                    units: Units::Columns(&bands),
                }),
            );
        }
    }

    /// From the last column down, so that code which takes the address for zero fails.
    pub fn allocate_columns(&mut self, issue: Issue, count: u64) -> Result<Option<u64>, Stop> {
        let (memory, count) = (self.tensor_memory(), count as usize);
        if !count.is_power_of_two() || !(32..=COLUMNS).contains(&count) {
            return Err(Stop::misuse(format!(
                "tensor memory comes in a power of two of 32 to {COLUMNS} columns, not {count}"
            )));
        } else if memory.is_relinquished {
            return Err(Stop::misuse(
                "the workgroup allocates tensor memory after it has given up the right to",
            ));
        } else if let Some(latest) = memory.latest.filter(|&latest| latest < count) {
            return Err(Stop::misuse(format!(
                "an allocation of {count} columns follows one of {latest}; the larger must come first"
            )));
        }
        let is_free = |start: &usize| {
            memory.allocations.iter().all(|(it, _)| it.end <= *start || start + count <= it.start)
        };
        let Some(start) = (0..COLUMNS).step_by(count).rfind(is_free) else {
            self.stall(issue.lanes, issue.instruction.site, Stall::Columns(count));
            return Ok(None);
        };
        memory.cells.resize(LANES * COLUMNS, 0);
        cells_of([0, start], LANES, count).for_each(|cell| *memory.at(cell) = u32::MAX);
        memory.allocations.push((start..start + count, issue.instruction.site));
        memory.latest = Some(count);
        Ok(Some(start as u64))
    }

    pub fn free_columns(
        &mut self,
        Issue { instruction, lanes }: Issue,
        address: u64,
        count: u64,
    ) -> Result<(), Stop> {
        let (memory, columns) = (self.tensor_memory(), address as usize..(address + count) as usize);
        let Some(index) = memory.allocations.iter().position(|(range, _)| *range == columns) else {
            return Err(Stop::misuse(format!(
                "no allocation of tensor memory has {count} columns at {address:#x}"
            )));
        };
        memory.allocations.remove(index);
        let cells = cells_of([0, columns.start], LANES, columns.len());
        self.show_cells(
            lanes,
            instruction.site,
            (Queue::Loads(0), 0),
            (Agent::Release, Direction::Write),
            cells,
        );
        Ok(())
    }

    pub fn relinquish_columns(&mut self) -> Result<(), Stop> {
        self.tensor_memory().is_relinquished = true;
        Ok(())
    }

    pub fn end_columns(&mut self, lanes: Lanes, site: u32) -> Result<(), Stop> {
        let Some((columns, allocation)) = self.tensor_memory().allocations.pop() else { return Ok(()) };
        self.mistake(lanes, site, Mistake::Leak { columns: columns.len(), allocation });
        Err(Stop::misuse(format!(
            "the workgroup ends with {} columns of tensor memory; free them first",
            columns.len()
        )))
    }

    fn queue_of(&self, direction: Direction) -> Queue {
        match direction {
            Direction::Read => Queue::Loads(self.subgroup.number),
            Direction::Write => Queue::ColumnStores(self.subgroup.number),
        }
    }

    /// A load's registers are ready at once, as the manual lets their users expect.
    pub fn move_columns(
        &mut self,
        registers: &mut Registers,
        issue: Issue,
        direction: Direction,
        columns: Columns,
    ) -> Result<(), Stop> {
        let (Issue { instruction, lanes }, subgroup) = (issue, self.subgroup.number);
        let [first_lane, first_column] = cell_at(uniform(registers, &instruction.inputs[..1], lanes)?[0]);
        let (quarter, used) = (subgroup % WARPGROUP * QUARTER, columns.pattern.lanes());
        if !(quarter..=quarter + QUARTER - used).contains(&first_lane) || first_lane % used != 0 {
            return Err(Stop(
                FaultKind::OutOfBounds,
                format!(
                    "subgroup {subgroup} can reach the lanes {quarter} to {} of tensor memory, in runs of {used}, and not one from {first_lane} on",
                    quarter + QUARTER - 1
                ),
            ));
        }
        let (halves, ones) = if columns.is_packed { (2, 0xffff) } else { (1, u32::MAX) };
        let parts = lanes.flat_map(|lane| {
            (0..columns.registers)
                .flat_map(move |register| (0..halves).map(move |half| (lane, register, half)))
        });
        let cell = |(lane, register, half): (usize, usize, usize)| {
            let [down, along] = columns.cell(lane, register);
            [first_lane + down, first_column + along + half]
        };
        let memory = self.tensor_memory();
        memory.check(parts.clone().map(|part| cell(part)[1]))?;
        let number = memory.next_number();
        match direction {
            Direction::Read => {
                for part @ (lane, register, half) in parts.clone() {
                    let (output, bits) =
                        (instruction.outputs[register], u64::from(*memory.at(cell(part)) & ones));
                    registers.set(
                        output,
                        lane,
                        if half == 0 { bits } else { registers.get(output)[lane] | bits << 16 },
                    );
                }
            }
            Direction::Write => {
                let value = |(lane, register, half)| {
                    (registers.get(instruction.inputs[1 + register])[lane] >> (16 * half)) as u32 & ones
                };
                let stores = memory.stores.entry(subgroup).or_default();
                check_room(stores.len())?;
                stores.push(
                    parts.clone().map(|part: (usize, usize, usize)| (cell(part), value(part))).collect(),
                );
            }
        }
        self.show_cells(
            lanes,
            instruction.site,
            (self.queue_of(direction), number),
            (Agent::Move, direction),
            parts.map(cell),
        );
        Ok(())
    }

    pub fn wait_for_columns(
        &mut self,
        Issue { instruction, lanes }: Issue,
        direction: Direction,
    ) -> Result<(), Stop> {
        let (subgroup, queue, rank) = (self.subgroup.number, self.queue_of(direction), self.workgroup.rank);
        let memory = self.tensor_memory();
        if direction == Direction::Write {
            memory
                .stores
                .remove(&subgroup)
                .into_iter()
                .flatten()
                .flatten()
                .for_each(|(cell, value)| *memory.at(cell) = value);
        }
        let number = memory.started;
        self.emit(lanes, instruction.site, Event::Awaited(Ticket { rank, queue, number }));
        Ok(())
    }

    pub fn start_column_product(&mut self, job: Job, kind: Kind, left: Left) -> Result<(), Stop> {
        let &[sums, of_left, of_right, form, adds, halvings, ref masks @ ..] = &job.inputs[..] else {
            unreachable!("the reader gives it these inputs")
        };
        let refuse = |problem: String| Stop::misuse(format!("`tcgen05.mma` cannot run: {problem}"));
        let (product, sums) = (Product::decode(kind, form).map_err(refuse)?, cell_at(sums));
        let (rank, thread, lanes) =
            (self.workgroup.rank, self.subgroup.first_thread + job.lane, Lanes::only(job.lane));
        if sums[0] != 0 && (product.m, sums[0]) != (LANES / 2, BAND) {
            return Err(refuse(format!("sums of {} rows cannot start at lane {}", product.m, sums[0])));
        }
        let (queue, number) = (Queue::Products(thread), self.tensor_memory().next_number());
        let mut shared = |bits: u64, side: usize, lines: usize| {
            let descriptor = Descriptor::of_blackwell(bits, product.factors[side]).map_err(refuse)?;
            let base = self.base_of(descriptor.start)?;
            let units: Vec<_> = descriptor
                .units(product.factors[side], 0..lines)
                .into_iter()
                .map(|unit| base + unit)
                .collect();
            self.read_units(rank, &units)?;
            let (ticket, direction) = (Ticket { rank, queue, number }, Direction::Read);
            let started =
                Started { ticket, agent: Agent::Product, direction, units: Units::Shared(rank, &units) };
            self.emit(lanes, job.site, Event::Started(&started));
            Ok::<_, Stop>(units)
        };
        let right = shared(of_right, 1, product.n)?;
        let left = match (left, cell_at(of_left)) {
            (Left::Shared, _) => Source::Shared(shared(of_left, 0, product.m)?),
            (_, first) if first[0] == sums[0] && product.factors[0].major == Major::K => Source::Cells(first),
            _ => {
                return Err(refuse(
                    "a factor in tensor memory starts at the lane of the sums, and is not transposed".into(),
                ));
            }
        };
        let read = if let Source::Cells(first) = left {
            Some((first, DEPTH_BYTES / 4, Direction::Read))
        } else {
            None
        };
        for (first, columns, direction) in read.into_iter().chain([(sums, product.n, Direction::Write)]) {
            self.tensor_memory().check(first[1]..first[1] + columns)?;
            self.show_cells(
                lanes,
                job.site,
                (queue, number),
                (Agent::Product, direction),
                cells_of(first, product.m, columns),
            );
        }
        self.count_product(lanes, job.site, &product, product.m)?;
        let disabled_lanes = masks.iter().rev().fold(0, |all, &word| all << 32 | u128::from(word));
        let (scale, pending) = (
            (adds != 0).then(|| 0.5_f64.powi(halvings as i32)),
            self.tensor_memory().products.entry(thread).or_default(),
        );
        pending.push_back(Pending { number, product, sums, left, right, scale, disabled_lanes });
        // Code may start any number before it waits.
        match check_room(pending.len()) {
            Ok(()) => Ok(()),
            Err(_) => self.finish_column_products(Ticket { rank, queue, number: number - 1 }),
        }
    }

    pub fn commit_columns(&mut self, job: Job) -> Result<(), Stop> {
        let (barrier, mask) = (job.inputs[0], job.inputs[2]);
        let queue = Queue::Products(self.subgroup.first_thread + job.lane);
        let ticket = Ticket { rank: self.workgroup.rank, queue, number: self.tensor_memory().started };
        let receivers = self.receivers(barrier, mask)?;
        receivers.into_iter().try_for_each(|rank| {
            self.owe(&job, rank, owner_of(barrier).1, Payload::Products(ticket)).map(drop)
        })
    }

    pub fn finish_column_products(&mut self, Ticket { rank, queue, number }: Ticket) -> Result<(), Stop> {
        let Queue::Products(thread) = queue else { unreachable!("only these arrive at an mbarrier") };
        let next = |turn: &mut Self| {
            turn.cluster.members[rank]
                .tensor_memory
                .products
                .get_mut(&thread)?
                .pop_front_if(|it| it.number <= number)
        };
        while let Some(Pending { product, sums, left, right, scale, disabled_lanes, .. }) = next(self) {
            let [of_left, of_right] = product.factors;
            let right = of_right.values_of_units(&self.read_units(rank, &right)?);
            let left = match left {
                Source::Shared(units) => of_left.values_of_units(&self.read_units(rank, &units)?),
                Source::Cells(first) => {
                    let (memory, cells) = (
                        &mut self.cluster.members[rank].tensor_memory,
                        cells_of(first, product.m, DEPTH_BYTES / 4),
                    );
                    of_left.values(&cells.flat_map(|cell| memory.at(cell).to_le_bytes()).collect::<Vec<_>>())
                }
            };
            let (memory, cells) =
                (&mut self.cluster.members[rank].tensor_memory, cells_of(sums, product.m, product.n));
            let (element, ones) = (product.sums.element(), u32::MAX >> (32 - 8 * product.sums.bytes()));
            let old = cells.clone().map(|cell| {
                scale.map_or(0.0, |scale| scale * element.decode((*memory.at(cell) & ones).into()))
            });
            for (cell, bits) in cells.clone().zip(product.results(&left, &right, old.collect())) {
                if disabled_lanes >> cell[0] & 1 == 0 {
                    *memory.at(cell) = bits as u32;
                }
            }
        }
        Ok(())
    }
}
