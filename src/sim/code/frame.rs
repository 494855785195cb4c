//! The registers of one call in one subgroup.

use super::{
    instruction::{Reg, RowFunction, Rows},
    lanes::{Lanes, MAX_LANES, Row},
};

/// What a quick function gives for operands that it cannot take.
pub const DECLINED: u64 = 1 << 63;

/// One frame's registers, with its function's constants.
pub struct Registers<'a> {
    pub values: &'a mut [u64],
    pub constants: &'a [Row],
    pub length: usize,
}

impl Registers<'_> {
    #[inline(always)]
    pub fn rows(&self) -> Rows<'_> {
        Rows { values: self.values, constants: self.constants, length: self.length }
    }

    #[inline(always)]
    pub fn get(&self, reg: Reg) -> &[u64] {
        self.rows().get(reg)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, reg: Reg) -> &mut [u64] {
        &mut self.values[reg.number() * self.length..][..self.length]
    }

    #[inline(always)]
    pub fn set(&mut self, reg: Reg, lane: usize, value: u64) {
        self.values[reg.number() * self.length + lane] = value;
    }

    #[inline(always)]
    pub fn set_lanes(&mut self, reg: Reg, lanes: Lanes, from: &Row) {
        copy_lanes(
            &mut self.values[reg.number() * self.length..][..self.length],
            &from[..self.length],
            lanes,
        );
    }

    #[inline(never)]
    fn compute_each<const N: usize>(
        &mut self,
        (inputs, output): (&[Reg], Reg),
        lanes: Lanes,
        function: impl Fn([u64; N]) -> u64,
    ) {
        let (mut sources, mut results) = ([&[][..]; N], [0; MAX_LANES]);
        for index in 0..N {
            sources[index] = self.get(inputs[index]);
        }
        for lane in lanes {
            results[lane] = function(operands(&sources, lane));
        }
        self.set_lanes(output, lanes, &results);
    }

    /// Reads every input before it writes any output.
    #[inline(always)]
    pub fn copy(&mut self, inputs: &[Reg], outputs: &[Reg], lanes: Lanes, room: &mut Vec<Row>) {
        // A loop's few variables mostly need no room on the way.
        const FEW: usize = 4;
        let is_direct = self.length == 32
            && lanes == Lanes::below(32)
            && inputs.len() <= FEW
            && !inputs.iter().any(|input| outputs.contains(input));
        if !is_direct {
            self.gather(inputs, lanes, room);
            return self.scatter(outputs, lanes, room);
        }
        for (&from, to) in inputs.iter().zip(outputs) {
            let row: [u64; 32] = *self.get(from).first_chunk().expect("that is its length");
            self.values.as_chunks_mut().0[to.number()] = row;
        }
    }

    /// Copies some lanes of registers into rows, of which there are then at least as many.
    #[inline(always)]
    pub fn gather(&self, regs: &[Reg], lanes: Lanes, rows: &mut Vec<Row>) {
        if rows.len() < regs.len() {
            rows.resize(regs.len(), [0; _]);
        }
        for (&reg, row) in regs.iter().zip(rows) {
            copy_lanes(&mut row[..self.length], self.get(reg), lanes);
        }
    }

    #[inline(always)]
    pub fn scatter(&mut self, regs: &[Reg], lanes: Lanes, rows: &[Row]) {
        for (&reg, row) in regs.iter().zip(rows) {
            self.set_lanes(reg, lanes, row);
        }
    }
}

#[inline(always)]
fn operands<const N: usize>(sources: &[&[u64]; N], lane: usize) -> [u64; N] {
    let mut operands = [0; N];
    for index in 0..N {
        operands[index] = sources[index][lane];
    }
    operands
}

/// `quick` is meant to be vectorised. If it `DECLINES`, it gives [`DECLINED`] to leave a row to `exact`.
#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+popcnt"))]
pub fn row_function<const N: usize, const DECLINES: bool, Q, E>(quick: Q, exact: E) -> RowFunction
where
    Q: Fn([u64; N]) -> u64 + Send + Sync + 'static,
    E: Fn([u64; N]) -> u64 + Send + Sync + 'static,
{
    Box::new(move |registers, regs, lanes| {
        let is_done = match (registers.length, lanes.0) {
            (32, 0xffff_ffff) => compute_row::<N, 32>(registers, regs, &quick, DECLINES),
            (64, u64::MAX) => compute_row::<N, 64>(registers, regs, &quick, DECLINES),
            _ => false,
        };
        match (is_done, DECLINES) {
            (true, _) => {}
            (false, true) => registers.compute_each(regs, lanes, &exact),
            (false, false) => registers.compute_each(regs, lanes, &quick),
        }
    })
}

/// For a whole subgroup, whose loop has a fixed length. Returns whether it set the output.
#[inline(always)]
fn compute_row<const N: usize, const LANES: usize>(
    registers: &mut Registers,
    (inputs, output): (&[Reg], Reg),
    function: &impl Fn([u64; N]) -> u64,
    may_decline: bool,
) -> bool {
    let (rows, mut sources) = (Rows { length: LANES, ..registers.rows() }, [&[][..]; N]);
    for index in 0..N {
        sources[index] = rows.get(inputs[index]);
    }
    let (mut results, mut all_bits) = ([0; LANES], 0);
    for (lane, result) in results.iter_mut().enumerate() {
        *result = function(operands(&sources, lane));
        all_bits |= *result;
    }
    let is_done = !may_decline || all_bits & DECLINED == 0;
    if is_done {
        registers.values.as_chunks_mut().0[output.number()] = results;
    }
    is_done
}

#[inline(always)]
fn copy_lanes(to: &mut [u64], from: &[u64], lanes: Lanes) {
    match lanes.as_count() {
        // A length that is known needs no call.
        Some(32) => to[..32].copy_from_slice(&from[..32]),
        Some(count) => to[..count].copy_from_slice(&from[..count]),
        None => lanes.for_each(|lane| to[lane] = from[lane]),
    }
}
