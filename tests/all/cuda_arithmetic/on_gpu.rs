//! Each form of PTX's arithmetic on a GPU and in the simulator, with the same operands.

use super::forms;
use crate::support::*;
use gputarget::*;
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};
use std::sync::Mutex;

const ROWS: usize = 1024;
/// Four operands and a carry, each in 16, 32 and 64 bits.
const OPERANDS: usize = 5;
const SIZES: [u32; 3] = [16, 32, 64];

/// Often a number at which some type or some rounding changes its ways.
fn operand(random: &mut SmallRng, bits: u32) -> u64 {
    let exponent_bits = match bits {
        16 => *[5, 8].choose(random).unwrap(),
        32 => 8,
        _ => 11,
    };
    let (fraction_bits, bias) = (bits - 1 - exponent_bits, (1_i64 << (exponent_bits - 1)) - 1);
    let any = match random.random_range(0..10) {
        0 => random.random(),
        1 => random.random_range(-3..70_i64).cast_unsigned(),
        2 | 3 if bits == 32 => operand(random, 16) << 16 | operand(random, 16),
        _ => {
            let limits = [-149, -133, -126, -25, -24, -14, -9, -6, 7, 8, 15, 16, 31, 32, 63, 64, 127, 128];
            let exponent = match random.random_range(0..4) {
                0 => *[0, 0, 1, 2 * bias, 2 * bias + 1].choose(random).unwrap(),
                1 => (bias + limits.choose(random).unwrap()).clamp(0, 2 * bias + 1),
                _ => bias + random.random_range(-3..4),
            };
            let last = 1_u64 << random.random_range(0..fraction_bits);
            let short = random.random::<u64>() & last.wrapping_neg() | last;
            let fraction = *[0, 0, 1, u64::MAX, short, short, random.random()].choose(random).unwrap();
            random.random_range(0..2_u64) << (bits - 1)
                | exponent.cast_unsigned() << fraction_bits
                | fraction & ((1 << fraction_bits) - 1)
        }
    };
    any & u64::MAX >> (64 - bits)
}

/// A thread writes its result, and then the carry.
fn kernel(number: usize, statement: &str) -> String {
    let (form, registers) = statement.trim_end_matches(';').split_once(' ').unwrap();
    let sizes: Vec<u32> = registers.split(", ").map(|register| register[1..].parse().unwrap()).collect();
    let place = |operand: usize, bits| 8 * (3 * operand + SIZES.iter().filter(|&&size| size < bits).count());
    let read = |(operand, &bits): (usize, &u32)| match (bits, place(operand, bits)) {
        (1, at) => format!(
            ".reg .pred x{operand}; ld.u32 t, [row+{at}]; and.b32 t, t, 1; setp.ne.u32 x{operand}, t, 0;"
        ),
        (_, at) => format!(".reg .b{bits} x{operand}; ld.b{bits} x{operand}, [row+{at}];"),
    };
    let (declare, write) = match sizes[0] {
        1 => (".reg .pred y;".into(), "selp.u32 t, 1, 0, y; st.u32 [own], t;".into()),
        bits => (format!(".reg .b{bits} y;"), format!("st.b{bits} [own], y;")),
    };
    let (carry_in, carry_out) = match form.split('.').next().unwrap() {
        name if !form.contains(".cc") && !["addc", "subc", "madc"].contains(&name) => ("", ""),
        "sub" | "subc" => ("sub.cc.u32 t, 0, t;", "subc.u32 t, 0, 0; st.u32 [own+8], t;"),
        _ => ("add.cc.u32 t, t, -1;", "addc.u32 t, 0, 0; st.u32 [own+8], t;"),
    };
    let reads: String = sizes[1..].iter().enumerate().map(read).collect();
    let operands: String = (0..sizes.len() - 1).map(|operand| format!(", x{operand}")).collect();
    format!(
        ".entry k{number}(.param .u64 in, .param .u64 out) {{ .reg .b32 t; .reg .b64 row, own; mov.u32 t, %tid.x;
         ld.param.u64 row, [in]; mad.wide.u32 row, t, {}, row; ld.param.u64 own, [out]; mad.wide.u32 own, t, 16, own;
         {reads} {declare} ld.u32 t, [row+{}]; and.b32 t, t, 1; {carry_in} {form} y{operands}; {carry_out} {write} ret; }}\n",
        place(OPERANDS, 16),
        place(OPERANDS - 1, 16)
    )
}

pub fn check_forms(gpu: &Device, target: &Target) {
    let mut random = SmallRng::seed_from_u64(1);
    let inputs: Vec<_> =
        SIZES.repeat(OPERANDS * ROWS).into_iter().map(|bits| operand(&mut random, bits)).collect();
    let (mut statements, differences) = (forms::simulated(target), Mutex::new(Vec::new()));
    // The simulator rounds these correctly, and a GPU need not.
    statements.retain(|statement| !statement.contains(".approx") && !statement.contains(".full"));
    in_parallel(&statements.chunks(32).collect::<Vec<_>>(), |_, statements| {
        let kernels: String = statements.iter().enumerate().map(|(number, it)| kernel(number, it)).collect();
        let ptx = format!("{}{kernels}", forms::head(target.arch(), "8.7"));
        let programs = [gpu, &Device::simulator()].map(|it| it.load_ptx(target, &ptx, "forms.ptx").unwrap());
        for (number, statement) in statements.iter().enumerate() {
            let [real, simulated] = programs.each_ref().map(|program| {
                let mut given = [Argument::buffer(&inputs), Argument::buffer(&[0_u64; 2 * ROWS])];
                let launch = Launch::new([1; 3], [ROWS as u32, 1, 1]);
                program.launch(&format!("k{number}"), &launch, &mut given).unwrap();
                given[1].to_vec::<u64>().unwrap()
            });
            if let Some(slot) = (0..2 * ROWS).find(|&slot| real[slot] != simulated[slot]) {
                let row = inputs.chunks(3 * OPERANDS).nth(slot / 2).unwrap();
                let (real, simulated) = (real[slot], simulated[slot]);
                let difference = format!("{statement} of {row:x?} is {real:#x}, not {simulated:#x}");
                differences.lock().unwrap().push(difference);
            }
        }
    });
    println!("{} forms ran on {target}", statements.len());
    let differences = differences.into_inner().unwrap();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
