//! Which bits of a subgroup's registers are undefined. Mostly none is, and this is empty.

use super::Source;
use crate::sim::{
    check::probe::probe,
    code::{
        frame,
        instruction::{Instruction, Op, Reg},
        lanes::{Lanes, MAX_LANES, Row},
        together::Wave,
    },
    machine::event::{FrameRegisters, Issued, Meeting},
};
use rustc_hash::FxHashMap;

/// One register's.
#[derive(Clone)]
pub struct Marks {
    pub bits: Row,
    sources: [Option<Source>; MAX_LANES],
}

impl Default for Marks {
    fn default() -> Self {
        Self { bits: [0; _], sources: [None; _] }
    }
}

impl Marks {
    pub fn source(&self, lane: usize) -> Option<Source> {
        self.sources[lane].filter(|_| self.bits[lane] != 0)
    }

    fn take_lanes(&mut self, lanes: Lanes, from: &Self) {
        lanes.for_each(|lane| (self.bits[lane], self.sources[lane]) = (from.bits[lane], from.sources[lane]));
    }
}

/// Of each operand or result, if it has any.
type MarksOfAll = Vec<Option<Box<Marks>>>;

/// By frame and register.
#[derive(Default)]
pub struct Registers(FxHashMap<(usize, Reg), Box<Marks>>);

impl Registers {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if it is defined in these lanes.
    pub fn get(&self, frame: usize, reg: Reg, lanes: Lanes) -> Option<&Marks> {
        self.0
            .get(&(frame, reg))
            .map(|marks| &**marks)
            .filter(|marks| lanes.into_iter().any(|lane| marks.bits[lane] != 0))
    }

    pub fn mark(&mut self, frame: usize, reg: Reg, lane: usize, bits: u64, source: Source) {
        let marks = self.0.entry((frame, reg)).or_default();
        marks.bits[lane] |= bits;
        marks.sources[lane] = Some(source);
    }

    pub fn define(&mut self, frame: usize, regs: &[Reg], lanes: Lanes) {
        for &reg in regs {
            let Some(marks) = self.0.get_mut(&(frame, reg)) else { continue };
            lanes.for_each(|lane| marks.bits[lane] = 0);
            if marks.bits.iter().all(|&bits| bits == 0) {
                self.0.remove(&(frame, reg));
            }
        }
    }

    fn read(&self, from: FrameRegisters, lanes: Lanes) -> MarksOfAll {
        from.registers.iter().map(|&reg| self.get(from.frame, reg, lanes).cloned().map(Box::new)).collect()
    }

    fn write(&mut self, to: FrameRegisters, lanes: Lanes, all: &MarksOfAll) {
        self.define(to.frame, to.registers, lanes);
        for (&reg, marks) in
            to.registers.iter().zip(all).filter_map(|(reg, marks)| Some((reg, marks.as_ref()?)))
        {
            self.0.entry((to.frame, reg)).or_default().take_lanes(lanes, marks);
        }
    }

    pub fn copy(&mut self, from: FrameRegisters, to: FrameRegisters, lanes: Lanes) {
        self.write(to, lanes, &self.read(from, lanes));
    }

    /// For an instruction in which each lane computes alone.
    pub fn compute(&mut self, issued: &Issued, lanes: Lanes) {
        let (Instruction { op, inputs, outputs, .. }, frame) = (issued.instruction, issued.frame);
        if inputs.iter().all(|&reg| self.get(frame, reg, lanes).is_none()) {
            return self.define(frame, outputs, lanes);
        }
        let row =
            |&reg: &Reg| std::array::from_fn(|lane| issued.rows.get(reg).get(lane).copied().unwrap_or(0));
        let (rows, regs): (Vec<Row>, Vec<_>) =
            (inputs.iter().map(row).collect(), (0..inputs.len()).map(Reg::constant).collect());
        let marks = self.read(FrameRegisters { frame, registers: inputs }, lanes);
        let results = hand_on(lanes, &rows, &marks, outputs.len(), |rows, results| match op {
            Op::Compute(function) => {
                let (values, operands) = (&mut results[0], (&regs[..], Reg::numbered(0)));
                function(
                    &mut frame::Registers { values, constants: rows, length: MAX_LANES },
                    operands,
                    lanes,
                )
            }
            Op::Each(function) => lanes.for_each(|lane| {
                let (operands, mut own) =
                    (rows.iter().map(|row| row[lane]).collect::<Vec<_>>(), vec![0; results.len()]);
                // A value that it refuses gives zeros, which differ enough.
                _ = function(&operands, &mut own);
                results.iter_mut().zip(own).for_each(|(row, value)| row[lane] = value);
            }),
            _ => results.copy_from_slice(&rows[..results.len()]),
        });
        self.write(FrameRegisters { frame, registers: outputs }, lanes, &results);
    }

    pub fn exchange(&mut self, meeting: &Meeting, members: Lanes, width: usize) {
        let mut marks: MarksOfAll = vec![None; meeting.inputs.len()];
        for &(lanes, frame, instruction) in meeting.parts {
            for (all, &reg) in marks.iter_mut().zip(&instruction.inputs) {
                if let Some(own) = self.get(frame, reg, lanes) {
                    all.get_or_insert_default().take_lanes(lanes, own);
                }
            }
        }
        let count = meeting.parts.first().map_or(0, |(.., instruction)| instruction.outputs.len());
        let results = match marks.iter().any(Option::is_some) {
            true => hand_on(members, meeting.inputs, &marks, count, |inputs, outputs| {
                _ = (meeting.collective.function)(&mut Wave { members, width, inputs, outputs })
            }),
            false => Vec::new(),
        };
        for &(lanes, frame, instruction) in meeting.parts {
            self.write(FrameRegisters { frame, registers: &instruction.outputs }, lanes, &results);
        }
    }
}

/// A result's source is that of an operand in its own lane, or else in any.
fn hand_on(
    lanes: Lanes,
    rows: &[Row],
    marks: &MarksOfAll,
    outputs: usize,
    operation: impl Fn(&[Row], &mut [Row]),
) -> MarksOfAll {
    let bits: Vec<_> = marks.iter().map(|marks| marks.as_ref().map(|marks| &marks.bits)).collect();
    let source_in = |lane: usize| marks.iter().flatten().find_map(|marks| marks.source(lane));
    let any = lanes.into_iter().find_map(source_in);
    let results = probe(lanes, rows, &bits, outputs, operation).into_iter().map(|found| {
        let mut marks = Box::new(Marks { bits: found.undefined, ..Marks::default() });
        let undefined = lanes.those(|lane| found.undefined[lane] != 0);
        for lane in undefined {
            let is_computed = found.computed.contains(lane);
            marks.sources[lane] =
                source_in(lane).or(any).map(|it| Source { is_computed: it.is_computed || is_computed, ..it });
        }
        (!undefined.is_empty()).then_some(marks)
    });
    results.collect()
}
