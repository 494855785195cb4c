//! Counts transactions, bytes, arithmetic and branches.

use super::{
    pages::{PAGE, Pages, pieces},
    profile::{Bound, Profile, Traffic, Work},
};
use crate::{
    emit::AddressSpace,
    sim::{
        code::{
            access::{Direction, Space},
            instruction::{Op, case_of},
            lanes::Lanes,
            module::Module,
            note::{Note, Number},
        },
        machine::event::{Accessed, Actor, Content, Effect, Event, Issued, Observer},
    },
    target::Target,
};
use rustc_hash::FxHashMap;
use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

const BANK_BYTES: u64 = 4;
/// What one instruction can move for a lane.
const WIDEST: u64 = 16;

#[derive(Clone, Copy, Default)]
struct Counts {
    requests: u64,
    bytes: u64,
    transactions: u64,
    ideal: u64,
    inexact_requests: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.bytes += other.bytes;
        self.transactions += other.transactions;
        self.ideal += other.ideal;
        self.inexact_requests += other.inexact_requests;
    }
}

/// A bit for each byte of global memory.
#[derive(Default)]
struct Touched {
    read: u64,
    written: u64,
}

pub struct Profiler<'a> {
    target: &'a Target,
    module: &'a Module,
    unit: Option<u64>,
    banks: Option<u64>,
    /// For reads and for writes, of 4, 8 and 16 bytes.
    phases: [[Option<Vec<u64>>; 3]; 2],
    counts: FxHashMap<(u32, Space), Counts>,
    touched: Pages<Touched>,
    /// By whether it is of matrices, and its type.
    work: BTreeMap<(Reverse<bool>, Number), u64>,
    profile: Profile,
    scratch: Vec<u64>,
}

impl<'a> Profiler<'a> {
    pub fn new(target: &'a Target, module: &'a Module) -> Self {
        let (global, shared) = (target.global_rule(), target.shared_rule());
        let phases = shared.map(|rule| {
            [&rule.reads, &rule.writes]
                .map(|of| [4, 8, 16].map(|bytes| rule.phases(of, bytes, target.subgroup_size())))
        });
        let sources =
            global.map(|rule| rule.source.clone()).into_iter().chain(shared.map(|rule| rule.source.clone()));
        let profile = Profile {
            transaction_bytes: global.map(|rule| rule.bytes),
            sources: sources.collect(),
            ..Profile::default()
        };
        let (unit, banks) = (global.map(|rule| rule.bytes.into()), shared.map(|rule| rule.banks.into()));
        let (counts, touched, work, scratch) = Default::default();
        Self {
            target,
            module,
            unit,
            banks,
            phases: phases.unwrap_or_default(),
            counts,
            touched,
            work,
            profile,
            scratch,
        }
    }

    pub fn finish(mut self) -> Profile {
        let mut lines = BTreeMap::<_, Counts>::new();
        for (&(site, space), &counts) in &self.counts {
            let (file, line) = self.module.position(site).map_or(("", 0), |place| (&*place.file, place.line));
            *lines.entry((file, line, space == Space::Shared)).or_default() += counts;
        }
        for ((file, line, is_shared), Counts { requests, bytes, transactions, ideal, inexact_requests }) in
            lines
        {
            let (space, rule) = if is_shared {
                (AddressSpace::Workgroup, self.banks)
            } else {
                (AddressSpace::Global, self.unit)
            };
            let [transactions, ideal] = [transactions, ideal].map(|count| rule.map(|_| count));
            let (file, line, is_exact) =
                (file.into(), line as usize, rule.is_some() && inexact_requests == 0);
            self.profile.traffic.push(Traffic {
                file,
                line,
                space,
                requests,
                bytes,
                transactions,
                ideal,
                is_exact,
            });
        }
        let work = |((Reverse(is_matrix), number), operations): ((_, Number), _)| Work {
            is_matrix,
            operands: number.to_string(),
            operations,
        };
        self.profile.work = self.work.into_iter().map(work).collect();
        Profile { bound: bound(self.target, &self.profile), ..self.profile }
    }

    fn issue(&mut self, lanes: Lanes, Issued { instruction, rows, .. }: &Issued) {
        let input = |lane: usize| rows.get(instruction.inputs[0])[lane];
        let mut branch = |way: &dyn Fn(usize) -> usize| {
            self.profile.branches += 1;
            self.profile.divergent_branches +=
                u64::from(lanes.into_iter().any(|lane| way(lane) != way(lanes.first())));
        };
        match instruction.op {
            Op::Branch(_) => branch(&|lane| (input(lane) != 0).into()),
            Op::Switch { ref cases, default } => {
                branch(&|lane| case_of(cases, default, input(lane)) as usize)
            }
            Op::Note(Note::Arithmetic(number, operations)) => {
                *self.work.entry((Reverse(false), number)).or_default() += u64::from(operations * lanes.len())
            }
            Op::Note(Note::Matrix(number, operations)) => {
                *self.work.entry((Reverse(true), number)).or_default() += u64::from(operations)
            }
            _ => {}
        }
    }

    fn access(&mut self, actor: &Actor, accessed: &Accessed) {
        let &Accessed { access, effect, addresses, bytes, .. } = accessed;
        // NVIDIA's instructions need their natural alignment, so the code generator cuts up what lacks it.
        let is_cut = self.target.nvidia().is_some() && access.element_bytes > 1;
        let widest = match accessed.content {
            Content::Bulk => bytes,
            _ if is_cut => access.alignment.min(WIDEST),
            _ => WIDEST,
        };
        for space in [Space::Global, Space::Shared].into_iter().filter(|_| effect != Effect::Landed) {
            let lanes = actor.lanes.those(|lane| access.space.locate(addresses[lane]).0 == space);
            for (offset, length) in pieces(0, bytes, widest).take_while(|_| !lanes.is_empty()) {
                let start = |lane: usize| access.space.locate(addresses[lane]).1 + offset;
                let counts = match space {
                    Space::Shared => self.passes(lanes, start, length, effect),
                    _ => self.transactions(lanes, start, length, effect),
                };
                *self.counts.entry((actor.site, space)).or_default() +=
                    Counts { requests: 1, bytes: length * u64::from(lanes.len()), ..counts };
            }
        }
    }

    /// The numbers of the units of a size that some lanes touch, each once.
    fn units(
        scratch: &mut Vec<u64>,
        lanes: Lanes,
        start: impl Fn(usize) -> u64,
        length: u64,
        size: u64,
    ) -> u64 {
        scratch.clear();
        scratch.extend(lanes.flat_map(|lane| start(lane) / size..=(start(lane) + length - 1) / size));
        scratch.sort_unstable();
        scratch.dedup();
        scratch.len() as u64
    }

    fn transactions(
        &mut self,
        lanes: Lanes,
        start: impl Fn(usize) -> u64,
        length: u64,
        effect: Effect,
    ) -> Counts {
        let (reads, writes) =
            (effect != Effect::Plain(Direction::Write), effect != Effect::Plain(Direction::Read));
        for (first, length) in lanes.flat_map(|lane| pieces(start(lane), length, PAGE)) {
            let (Touched { read, written }, index) = self.touched.at(first);
            let bits = |does: bool| if does { (u64::MAX >> (64 - length)) << index } else { 0 };
            let new =
                (bits(reads) & !*read & !*written).count_ones() + (bits(writes) & !*written).count_ones();
            (*read, *written) = (*read | bits(reads), *written | bits(writes));
            self.profile.least_bytes += u64::from(new);
            self.profile.bytes_read += length * u64::from(reads);
            self.profile.bytes_written += length * u64::from(writes);
        }
        let Some(unit) = self.unit else { return Counts::default() };
        Self::units(&mut self.scratch, lanes, &start, 1, 1);
        let distinct =
            length + self.scratch.windows(2).map(|pair| length.min(pair[1] - pair[0])).sum::<u64>();
        let transactions = Self::units(&mut self.scratch, lanes, start, length, unit);
        Counts { transactions, ideal: distinct.div_ceil(unit), ..Counts::default() }
    }

    /// Where the phases are not known, all lanes count as one, which gives the least.
    fn passes(&mut self, lanes: Lanes, start: impl Fn(usize) -> u64, length: u64, effect: Effect) -> Counts {
        let Some(banks) = self.banks else { return Counts::default() };
        let width = length.div_ceil(BANK_BYTES).next_power_of_two().ilog2() as usize;
        let phases = self.phases[usize::from(effect != Effect::Plain(Direction::Read))][width].as_deref();
        // No vendor says how many passes the atomics on one word take.
        let is_contended = effect == Effect::Update
            && Self::units(&mut self.scratch, lanes, &start, 1, 1) < lanes.len().into();
        let mut counts =
            Counts { inexact_requests: (phases.is_none() || is_contended).into(), ..Counts::default() };
        for &phase in phases.unwrap_or(&[u64::MAX]) {
            let words = Self::units(&mut self.scratch, lanes.among(Lanes(phase)), &start, length, BANK_BYTES);
            self.scratch.iter_mut().for_each(|word| *word %= banks);
            self.scratch.sort_unstable();
            counts.transactions +=
                self.scratch.chunk_by(PartialEq::eq).map(<[_]>::len).max().unwrap_or(0) as u64;
            counts.ideal += words.div_ceil(banks);
        }
        counts
    }
}

/// Memory and each kind of arithmetic may all overlap, so the longest of them is the bound.
fn bound(target: &Target, profile: &Profile) -> Option<Bound> {
    let chip = target.chip()?;
    let time =
        |amount: u64, tera: f32| Duration::from_nanos((amount as f64 / (f64::from(tera) * 1e3)) as u64);
    let of_work = profile.work.iter().filter_map(|work| {
        Some(Bound {
            time: time(work.operations, *chip.perf_tflops.get(&work.operands)?),
            limiter: Some(work.clone()),
        })
    });
    let of_bytes =
        chip.memory_bandwidth_tbps.map(|rate| Bound { time: time(profile.least_bytes, rate), limiter: None });
    of_work.chain(of_bytes).max_by_key(|bound| bound.time)
}

impl Observer for Profiler<'_> {
    fn observe(&mut self, actor: &Actor, event: &Event) {
        match *event {
            Event::Issue(issued) if !actor.lanes.is_empty() => self.issue(actor.lanes, issued),
            Event::Access(accessed) => self.access(actor, accessed),
            Event::Multiplied(number, operations) => {
                *self.work.entry((Reverse(true), number)).or_default() += operations
            }
            _ => {}
        }
    }
}
