//! The products of a warpgroup, of which each subgroup makes its own 16 rows.
//!
//! Until its wait, a sum's register holds a token: a NaN with the product's number above it. Code may move it to other
//! registers, as compilers do, and the wait gives the value to every register that has the token.

use super::{
    access::Issue,
    event::{Agent, Event, Mistake, Queue, Started, Ticket, Unfinished, Units},
    turn::Turn,
    work::{MOST_IN_FLIGHT, check_room, uniform},
};
use crate::sim::{
    code::{
        access::Direction,
        frame::Registers,
        instruction::{Instruction, Op, Reg},
        lanes::{Lanes, MAX_LANES, Row},
        together::{UNDEFINED, WARPGROUP},
        work::{Left, Product, Work},
    },
    fault::Stop,
    ops::matrix::{described::Descriptor, fragment::Fragment, nvidia},
};
use std::collections::VecDeque;

const ROWS: usize = 16;
/// After two descriptors, and whether it adds.
const FIRST_SUM: usize = 3;
const TOKEN: u64 = 0xd5b << 52 | UNDEFINED & 0xffff_ffff;
const TOKEN_FIELDS: u64 = 0xf_ffff << 32;

/// One subgroup's.
#[derive(Default)]
pub struct Products {
    pending: VecDeque<Pending>,
    started: u64,
    committed_groups: u64,
    fence: Fence,
    /// The results that the last wait gave, which a product may add to with no fence.
    settled: Vec<Vec<Row>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Fence {
    #[default]
    None,
    BeforeTheLastWait,
    Recent,
}

struct Pending {
    number: u64,
    group: u64,
    site: u32,
    outputs: Box<[Reg]>,
    results: Vec<Row>,
    /// Whether a later product has taken its sums.
    is_continued: bool,
    /// What it read of shared memory at its start.
    factors: Vec<(Vec<u64>, Vec<u8>)>,
}

fn token(number: u64, register: usize) -> u64 {
    TOKEN | (number % MOST_IN_FLIGHT as u64) << 40 | (register as u64) << 32
}

impl Products {
    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// The product and the register that a value stands for, if it is a token.
    #[inline]
    fn meaning(&self, value: u64) -> Option<(usize, usize)> {
        let first = self.pending.front().filter(|_| value & !TOKEN_FIELDS == TOKEN)?;
        let index = (value >> 40).wrapping_sub(first.number) as usize % MOST_IN_FLIGHT;
        let register = (value >> 32 & 0xff) as usize;
        (register < self.pending.get(index)?.results.len()).then_some((index, register))
    }
}

impl Turn<'_, '_> {
    fn product_ticket(&self, number: u64) -> Ticket {
        Ticket {
            rank: self.workgroup.rank,
            queue: Queue::Warpgroup(self.subgroup.number / WARPGROUP),
            number,
        }
    }

    pub fn start_product(
        &mut self,
        registers: &mut Registers,
        issue: Issue,
        product: Product,
        left: Left,
    ) -> Result<(), Stop> {
        let (Issue { instruction: Instruction { inputs, outputs, site, .. }, lanes }, rank) =
            (issue, self.workgroup.rank);
        let (&[of_left, of_right, adds], mut rows) =
            (&uniform(registers, &inputs[..FIRST_SUM], lanes)?[..], Vec::new())
        else {
            unreachable!("there are three")
        };
        registers.gather(&inputs[FIRST_SUM..], lanes, &mut rows);
        let (sum_rows, left_rows) = rows.split_at_mut(outputs.len());
        self.take_sums(issue, sum_rows, left)?;

        let (number, first_row) = (self.subgroup.products.started, self.subgroup.number % WARPGROUP * ROWS);
        let mut factors = Vec::new();
        let mut read = |bits: u64, side: usize, lines| {
            let descriptor = Descriptor::of_hopper(bits);
            let base = self.base_of(descriptor.start)?;
            let units: Vec<_> =
                descriptor.units(product.factors[side], lines).into_iter().map(|unit| base + unit).collect();
            let (bytes, ticket) = (self.read_units(rank, &units)?, self.product_ticket(number));
            let started = Started {
                ticket,
                agent: Agent::Product,
                direction: Direction::Read,
                units: Units::Shared(rank, &units),
            };
            self.emit(lanes, *site, Event::Started(&started));
            let values = product.factors[side].values_of_units(&bytes);
            factors.push((units, bytes));
            Ok::<_, Stop>(values)
        };
        let fragment =
            |layout, bytes: usize| Fragment { layout, element_bits: 8 * bytes as u32, register_bits: 32 };
        let (factor, bytes) = (product.factors[0], product.factors[0].scalar.bytes());
        let left = match left {
            Left::Shared => read(of_left, 0, first_row..first_row + ROWS)?,
            Left::WithTheSums => factor.values_of_bits(
                fragment(nvidia::factor(ROWS, product.depth(), 8 * bytes as u32), bytes).gather(left_rows),
            ),
        };
        let right = read(of_right, 1, 0..product.n)?;
        let (of_sums, element) =
            (fragment(nvidia::sum(ROWS, product.n), product.sums.bytes()), product.sums.element());
        let sums = if adds == 0 {
            vec![0.0; ROWS * product.n]
        } else {
            element.decode_all(of_sums.gather(sum_rows))
        };
        let (bits, mut results) = (product.results(&left, &right, sums), vec![[0; MAX_LANES]; outputs.len()]);
        of_sums.scatter(&bits, &mut results);
        self.count_product(lanes, *site, &product, ROWS)?;

        for (index, &output) in outputs.iter().enumerate() {
            // Compilers take pairs of halves apart on their way to the wait, which no token would survive.
            let row =
                if product.sums.bytes() == 4 { &[token(number, index); MAX_LANES] } else { &results[index] };
            registers.set_lanes(output, lanes, row);
        }
        let products = &mut self.subgroup.products;
        let (group, outputs) = (products.committed_groups, outputs.clone());
        products.pending.push_back(Pending {
            number,
            group,
            site: *site,
            outputs,
            results,
            is_continued: false,
            factors,
        });
        products.started += 1;
        Ok(())
    }

    pub fn count_product(
        &mut self,
        lanes: Lanes,
        site: u32,
        product: &Product,
        rows: usize,
    ) -> Result<(), Stop> {
        // As many as the lanes of a subgroup's own instructions would count.
        const PRODUCTS_OF_STEP: u64 = 64;
        let count = (rows * product.n * product.depth()) as u64;
        self.emit(lanes, site, Event::Multiplied(product.factors[0].scalar.element().number(), 2 * count));
        self.steps(count / PRODUCTS_OF_STEP)
    }

    /// Puts the values of earlier products in the place of their tokens.
    fn take_sums(&mut self, issue: Issue, sums: &mut [Row], left: Left) -> Result<(), Stop> {
        let (products, mut are_in_flight) = (&mut self.subgroup.products, true);
        check_room(products.pending.len())?;
        for row in sums.iter_mut() {
            let Some((index, register)) = products.meaning(row[0]) else {
                are_in_flight = false;
                continue;
            };
            (*row, products.pending[index].is_continued) = (products.pending[index].results[register], true);
        }
        let is_fenced = match products.fence {
            Fence::None => false,
            Fence::BeforeTheLastWait => {
                let are_pending = || products.pending.iter().any(|it| it.results == sums);
                left == Left::Shared
                    && (are_in_flight || are_pending() || products.settled.iter().any(|it| it == sums))
            }
            Fence::Recent => true,
        };
        if !is_fenced {
            self.mistake(issue.lanes, issue.instruction.site, Mistake::UnfencedProduct);
        }
        Ok(())
    }

    pub fn fence_products(&mut self) -> Result<(), Stop> {
        self.subgroup.products.fence = Fence::Recent;
        Ok(())
    }

    pub fn commit_products(&mut self) -> Result<(), Stop> {
        self.subgroup.products.committed_groups += 1;
        Ok(())
    }

    pub fn wait_for_products(
        &mut self,
        registers: &mut Registers,
        issue: Issue,
        pending_groups: u64,
    ) -> Result<(), Stop> {
        let mut products = std::mem::take(&mut self.subgroup.products);
        let first_kept = products.committed_groups.saturating_sub(pending_groups);
        let count = products.pending.partition_point(|it| it.group < first_kept);
        let mut has_changed = false;
        for (units, bytes) in products.pending.iter().take(count).flat_map(|it| &it.factors) {
            has_changed |= self.read_units(self.workgroup.rank, units)? != *bytes;
        }
        // The hardware may have read either, and all that is in flight may be built on it.
        for pending in products.pending.iter_mut().filter(|_| has_changed) {
            pending.results.fill([UNDEFINED & 0xffff_ffff; MAX_LANES]);
        }
        if let Some(last) = count.checked_sub(1) {
            let frames =
                self.subgroup.frames.iter_mut().map(Vec::as_mut_slice).chain([&mut *registers.values]);
            let may_have_tokens =
                |row: &&mut [u64]| row.iter().fold(0, |all, value| all | value) & TOKEN == TOKEN;
            for row in frames.flat_map(|values| values.chunks_mut(registers.length)).filter(may_have_tokens) {
                for (lane, value) in row.iter_mut().enumerate() {
                    if let Some((index, register)) = products.meaning(*value).filter(|it| it.0 < count) {
                        *value = products.pending[index].results[register][lane];
                    }
                }
            }
            let ticket = self.product_ticket(products.pending[last].number);
            self.emit(issue.lanes, issue.instruction.site, Event::Awaited(ticket));
            products.settled =
                products.pending.drain(..count).filter(|it| !it.is_continued).map(|it| it.results).collect();
            products.fence =
                if products.fence == Fence::None { Fence::None } else { Fence::BeforeTheLastWait };
        }
        self.subgroup.products = products;
        Ok(())
    }

    /// Reports an instruction that does more with a sum in flight than to move it or to add to it.
    pub fn watch_sums(&mut self, registers: &Registers, instruction: &Instruction, lanes: Lanes) {
        let (products, Instruction { op, inputs, outputs, site, .. }) =
            (&self.subgroup.products, instruction);
        let product_of = |reg: &Reg| {
            products.meaning(registers.get(*reg)[lanes.first()]).map(|it| &products.pending[it.0])
        };
        let overwritten =
            |reg: &Reg| product_of(reg).filter(|it| !it.is_continued && it.outputs.contains(reg));
        let touched = match op {
            Op::Note(_) | Op::Call(_) | Op::Return => None,
            Op::Work(Work::GroupProduct(..)) => {
                inputs[FIRST_SUM + outputs.len()..].iter().find_map(product_of)
            }
            Op::Copy => inputs
                .iter()
                .zip(outputs)
                .find_map(|(from, to)| overwritten(to).filter(|_| product_of(from).is_none())),
            _ => inputs.iter().find_map(product_of).or_else(|| outputs.iter().find_map(overwritten)),
        };
        if let Some(product) = touched.map(|it| it.site) {
            self.mistake(lanes, *site, Mistake::TouchedSums { product });
        }
    }

    /// The subgroup's last lanes are ending.
    pub fn end_products(&mut self, lanes: Lanes, site: u32) {
        if let Some(last) = std::mem::take(&mut self.subgroup.products).pending.back() {
            self.mistake(lanes, site, Mistake::Unfinished(Unfinished::Product, last.site));
        }
    }
}
