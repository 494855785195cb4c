//! What code says about its values and its pointers.

use super::{
    clock::Time,
    finding::FindingKind,
    log::{Key, Log, Who},
    ordering::Order,
    shadow::Record,
};
use crate::sim::{
    code::{
        access::Direction,
        instruction::FunctionId,
        lanes::Lanes,
        note::{Note, PointerParameter, Provenance},
    },
    machine::{
        event::{Accessed, Actor, Effect, Issued},
        shape::Shape,
    },
};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// What a launch gives one parameter of the compiled kernel.
pub struct Binding {
    /// As messages call it.
    pub name: String,
    pub buffer: Option<Range<u64>>,
}

pub struct Promises<'a> {
    shape: &'a Shape<'a>,
    bindings: Vec<Binding>,
    /// By the numbers of their provenances in this launch.
    parameters: Vec<Option<&'a PointerParameter>>,
    /// The buffers that only one parameter reaches, which is never written through.
    read_only: Vec<(Range<u64>, Provenance)>,
    /// Whether two parameters reach one buffer.
    has_aliases: bool,
    /// When each subgroup, by its slot and number, last entered a function.
    entries: FxHashMap<(usize, usize, FunctionId), Time>,
}

impl<'a> Promises<'a> {
    pub fn new(shape: &'a Shape<'a>, bindings: Vec<Binding>) -> Self {
        let is_shared = |own: &Binding| {
            own.buffer.is_some()
                && bindings.iter().any(|other| other.buffer == own.buffer && other.name != own.name)
        };
        let read_only = |it: &PointerParameter| {
            let own = bindings
                .get(it.index)
                .filter(|own| it.function == shape.kernel && it.is_read_only && !is_shared(own))?;
            own.buffer.clone().zip(Some(it.provenance))
        };
        let read_only = shape.module.pointer_parameters.iter().filter_map(read_only).collect();
        let mut parameters = vec![None; Provenance::COUNT];
        for it in &shape.module.pointer_parameters {
            if it.function == shape.kernel || it.provenance.is_of_function() {
                parameters[it.provenance.number()] = Some(it);
            }
        }
        Self {
            shape,
            parameters,
            read_only,
            has_aliases: bindings.iter().any(is_shared),
            bindings,
            entries: FxHashMap::default(),
        }
    }

    #[inline(always)]
    fn parameter(&self, provenance: Provenance) -> Option<&'a PointerParameter> {
        self.parameters[provenance.number()]
    }

    pub fn name(&self, provenance: Provenance) -> String {
        let Some(it) = self.parameter(provenance) else { return "a pointer".into() };
        let function = &self.shape.module.functions[it.function.0].name;
        match (it.function == self.shape.kernel, &*it.name) {
            (true, _) => self.bindings[it.index].name.clone(),
            (false, "") => format!("parameter {} of `{function}`", it.index),
            (false, name) => format!("the parameter `{name}` of `{function}`"),
        }
    }

    #[inline(always)]
    pub fn may_alias(&self, provenance: Provenance) -> bool {
        self.parameter(provenance).is_some_and(|it| self.has_aliases || it.function != self.shape.kernel)
    }

    /// A kernel's promise holds for the launch, and a function's for one call.
    pub fn breaks_noalias(&self, actor: &Actor, old: &Record, new: &Record) -> bool {
        let Some((a, b)) = self.parameter(old.provenance).zip(self.parameter(new.provenance)) else {
            return false;
        };
        let is_in_call = || {
            let entry = self.entries.get(&(actor.workgroup.slot, actor.subgroup, a.function));
            old.subgroup == new.subgroup
                && !old.lanes.among(new.lanes).is_empty()
                && entry.is_some_and(|&it| old.time >= it)
        };
        (a.function == b.function && a.index != b.index && (a.is_noalias || b.is_noalias))
            && (a.function == self.shape.kernel || is_in_call())
    }

    pub fn access(&self, log: &mut Log, actor: &Actor, accessed: &Accessed) {
        if self.shape.module.pointer_parameters.is_empty()
            || accessed.effect == Effect::Plain(Direction::Read)
        {
            return;
        }
        for lane in actor.lanes {
            let stated = Some(Provenance::of(accessed.origins[lane]));
            let owner =
                || self.read_only.iter().find(|(buffer, _)| buffer.contains(&accessed.addresses[lane]));
            let stated = stated.filter(|&it| self.parameter(it).is_some_and(|it| it.is_read_only));
            let Some(broken) = stated.or_else(|| owner().map(|&(_, provenance)| provenance)) else {
                continue;
            };
            let key = Key {
                detail: broken.number(),
                ..Key::new(FindingKind::NeverWritten, actor.site, actor.site)
            };
            log.add(key, 1, |_| {
                let message = format!(
                    "{} is promised to be only read; drop the promise, or the write",
                    self.name(broken)
                );
                (message, vec![(Who::of(actor, lane), "writes through it".into())])
            });
        }
    }

    pub fn note(&mut self, log: &mut Log, order: &mut Order, actor: &Actor, issued: &Issued, note: Note) {
        let inputs = &issued.instruction.inputs;
        let input = |index: usize, lane: usize| issued.rows.get(inputs[index])[lane];
        let mut blame = |kind, detail, lanes: Lanes, tell: &dyn Fn(usize) -> (String, String)| {
            if !lanes.is_empty() {
                log.add(Key { detail, ..Key::new(kind, actor.site, actor.site) }, lanes.len(), |_| {
                    let (message, action) = tell(lanes.first());
                    (message, vec![(Who::of(actor, lanes.first()), action)])
                });
            }
        };
        let zeros = || actor.lanes.those(|lane| (0..inputs.len()).all(|index| input(index, lane) == 0));
        match note {
            Note::Divisor => blame(FindingKind::DivisionByZero, 0, zeros(), &|_| {
                (
                    "an integer is divided by zero, which can give anything; test the divisor first".into(),
                    "divides".into(),
                )
            }),
            Note::Assumption => blame(FindingKind::Assumption, 0, zeros(), &|_| {
                (
                    "what the compiler is told to assume, such as that a view's rows are `aligned`, is false; correct or drop it".into(),
                    "assumes it".into(),
                )
            }),
            Note::Index => {
                let outside = |lane| {
                    let mut used =
                        Lanes(input(3, lane)).map(|offset| input(0, lane).wrapping_add(offset as u64));
                    used.find(|&index| index >= input(1, lane))
                };
                let dimension = input(2, actor.lanes.first());
                blame(
                    FindingKind::Index,
                    dimension as usize,
                    actor.lanes.those(|lane| outside(lane).is_some()),
                    &|lane| {
                        let (size, memref) =
                            (input(1, lane), &self.shape.module.sites[actor.site as usize].name);
                        let message = format!(
                            "dimension {dimension} of {memref} has the size {size}; keep the index below that"
                        );
                        (message, format!("uses the index {}", outside(lane).unwrap_or(0).cast_signed()))
                    },
                );
            }
            Note::Alignment => {
                let misaligned =
                    actor.lanes.those(|lane| !input(0, lane).is_multiple_of(input(1, lane).max(1)));
                blame(FindingKind::Alignment, 0, misaligned, &|lane| {
                    let message = format!(
                        "an address is assumed to be aligned to {} bytes; assume less",
                        input(1, lane)
                    );
                    (
                        message,
                        format!("has one that is aligned to {}", 1_u64 << input(0, lane).trailing_zeros()),
                    )
                });
            }
            Note::Parameter(provenance) => {
                let Some(&PointerParameter { function, index, alignment, .. }) = self.parameter(provenance)
                else {
                    return;
                };
                let misaligned = actor.lanes.those(|lane| !input(0, lane).is_multiple_of(alignment));
                blame(FindingKind::Alignment, index, misaligned, &|lane| {
                    let (name, found) = (self.name(provenance), 1_u64 << input(0, lane).trailing_zeros());
                    let message =
                        format!("{name} is promised to be aligned to {alignment} bytes; promise less");
                    (message, format!("gets an address that is aligned to {found}"))
                });
                if function != self.shape.kernel {
                    self.entries.insert((actor.workgroup.slot, actor.subgroup, function), order.tick(actor));
                }
            }
            Note::Presence(_) | Note::Arithmetic(..) | Note::Matrix(..) => {}
        }
    }
}
