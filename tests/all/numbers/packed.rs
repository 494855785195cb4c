//! `pack_floats` and `unpack_floats` against NVIDIA's headers, over every value.

use crate::support::*;
use gputarget::{ElementType::*, half::*, *};
use melior::ir::{Module, Type};
use std::{process::Command, sync::LazyLock};

const OCP: [ElementType; 5] = [F8E4M3Fn, F8E5M2, F6E2M3Fn, F6E3M2Fn, F4E2M1Fn];
/// Each thread has this many numbers, with one scale.
const GROUP: usize = 8;

/// Each thread packs its numbers, and unpacks its codes. Both have 8 bytes of room.
fn kernel_for<'c>(
    context: &'c melior::Context,
    target: &Target,
    format: ElementType,
    wide: ElementType,
    is_scaled: bool,
) -> Module<'c> {
    let emit = kernel(context, target, LaunchBounds::none(), |b, [numbers, codes, scales]| {
        let (t, id, wide) = (b.types(), b.global_id(Dim::X)?, element_type(b.context(), wide));
        let [of_numbers, of_codes] =
            [Type::vector(&[GROUP as u64], wide), Type::vector(&[format.bits().into()], t.i8)];
        let (numbers, codes) = (b.offset(numbers, of_numbers, id)?, b.offset(codes, t.i64, id)?);
        let scale = is_scaled.then(|| b.load(t.i8, b.offset(scales, t.i8, id)?)).transpose()?;
        let unpacked = b.unpack_floats(b.load(of_codes, codes)?, format, scale, wide)?;
        b.store(b.pack_floats(b.load(of_numbers, numbers)?, format, scale)?, codes)?;
        b.store(unpacked, numbers)
    });
    emit.unwrap()
}

struct Inputs {
    wide: ElementType,
    bits: Vec<u32>,
    scales: Option<Vec<u8>>,
}

impl Inputs {
    /// Every f16 and every bf16. Then the f32s at and beside each point where a narrow format rounds otherwise, under every scale.
    fn all() -> [Self; 3] {
        let halves = |wide| Self { wide, bits: (0..1 << 16).collect(), scales: None };
        let near = |count: u32, scale: u32| {
            let sign = (count / 3 % 2) << 31;
            let mixed = (count / 6 + 53 * scale).wrapping_mul(2_654_435_761) >> 8;
            let exponent = (scale + mixed % 38).saturating_sub(20).min(255);
            sign | (exponent << 23 | (mixed / 38 % 16) << 19).saturating_add_signed(count as i32 % 3 - 1)
        };
        let bits = (0..256).flat_map(|scale| (0..256).map(move |count| near(count, scale))).collect();
        let scales = (0..=255).flat_map(|scale| [scale; 256 / GROUP]).collect();
        [halves(F16), halves(Bf16), Self { wide: F32, bits, scales: Some(scales) }]
    }

    fn number(&self, bits: u32) -> f32 {
        match self.wide {
            F16 => f16::from_bits(bits as u16).into(),
            Bf16 => bf16::from_bits(bits as u16).into(),
            _ => f32::from_bits(bits),
        }
    }

    /// The code of each number, and the bits of the number whose code is its index. Every NaN has one pattern.
    fn run(&self, device: &Device, target: &Target, format: ElementType) -> Vec<[u32; 2]> {
        let (context, bits) = (new_context(), format.bits() as usize);
        let module = kernel_for(&context, target, format, self.wide, self.scales.is_some());
        let word = |thread: usize| {
            (0..GROUP).map(|i| ((thread * GROUP + i) as u64 % (1 << bits)) << (bits * i)).sum::<u64>()
        };
        let threads = self.bits.len() / GROUP;
        let halves: Vec<u16> = self.bits.iter().map(|&bits| bits as u16).collect();
        let mut given = [
            if self.wide == F32 { Argument::buffer(&self.bits) } else { Argument::buffer(&halves) },
            Argument::buffer(&(0..threads).map(word).collect::<Vec<_>>()),
            Argument::buffer(self.scales.as_deref().unwrap_or(&[0])),
        ];
        let program = device.load(&Compiler::new(target).unwrap(), &module).unwrap();
        program.launch("k", &Launch::new([threads as u32 / 128, 1, 1], [128, 1, 1]), &mut given).unwrap();
        let codes = given[1].to_vec::<u64>().unwrap();
        let numbers = given[0]
            .bytes()
            .chunks(self.wide.bits() as usize / 8)
            .map(|bytes| bytes.iter().rev().fold(0, |all, &byte| all << 8 | u32::from(byte)));
        let pair = |(index, number): (usize, u32)| {
            [
                (codes[index / GROUP] >> (index % GROUP * bits)) as u32 % (1 << bits),
                canonical(self.number(number)),
            ]
        };
        numbers.enumerate().map(pair).collect()
    }

    fn judged(&self, format: ElementType) -> Vec<[u32; 2]> {
        static JUDGE: LazyLock<String> = LazyLock::new(|| {
            let judge = format!("{}/packed", env!("CARGO_TARGET_TMPDIR"));
            let mut compiler = Command::new("g++");
            output(
                compiler
                    .args(["-O1", "-x", "c++", "-", "-o", &judge, "-I"])
                    .arg(toolchain("nvidia/cu13/include")),
                include_str!("packed.cpp"),
            );
            judge
        });
        let (file, scale) = (tempfile::NamedTempFile::new().unwrap(), |index: usize| {
            self.scales.as_ref().map_or(127, |all| all[index / GROUP].into())
        });
        let pairs = self
            .bits
            .iter()
            .enumerate()
            .flat_map(|(index, &bits)| [self.number(bits).to_bits(), scale(index)]);
        std::fs::write(&file, pairs.flat_map(u32::to_le_bytes).collect::<Vec<_>>()).unwrap();
        let answer = Command::new(&*JUDGE)
            .arg(format.to_string())
            .stdin(file.reopen().unwrap())
            .output()
            .unwrap()
            .stdout;
        let words: Vec<_> =
            answer.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect();
        assert_eq!(words.len(), 2 * self.bits.len());
        words.chunks(2).map(|pair| [pair[0], canonical(f32::from_bits(pair[1]))]).collect()
    }

    fn assert_same(&self, found: &[[u32; 2]], expected: &[[u32; 2]], what: String) {
        if let Some(index) = found.iter().zip(expected).position(|(found, expected)| found != expected) {
            let scale = self.scales.as_ref().map(|all| all[index / GROUP]);
            panic!(
                "{what}, {} {:#x}, number {index}, scale {scale:?}: {:x?}, not {:x?}",
                self.wide, self.bits[index], found[index], expected[index]
            );
        }
    }
}

fn canonical(number: f32) -> u32 {
    if number.is_nan() { f32::NAN.to_bits() } else { number.to_bits() }
}

pub fn check_on(device: &Device, target: &Target) {
    for (inputs, format) in Inputs::all().iter().flat_map(|inputs| OCP.map(|format| (inputs, format))) {
        inputs.assert_same(
            &inputs.run(device, target, format),
            &inputs.judged(format),
            format!("{format} on {target}"),
        );
    }
}

#[test]
fn every_value_converts_as_in_nvidias_headers_with_an_instruction_or_without() {
    let names = ["sm_80", "sm_89", "sm_120a", "gfx942", "gfx950", "gfx1201", "gfx1250"];
    in_parallel(&names, |_, name| check_on(&Device::simulator().with_final_code(), &target(name)));
}

/// NVIDIA's headers lack these formats. Its GPUs take the code that the test above judges for the others.
#[test]
fn amds_instructions_for_its_own_formats_give_what_other_targets_compute() {
    for (inputs, format) in
        Inputs::all().iter().flat_map(|inputs| [F8E4M3Fnuz, F8E5M2Fnuz].map(|format| (inputs, format)))
    {
        let [found, expected] = ["gfx942", "sm_80"]
            .map(|name| inputs.run(&Device::simulator().with_final_code(), &target(name), format));
        inputs.assert_same(&found, &expected, format.to_string());
        assert!(
            inputs
                .bits
                .iter()
                .zip(found)
                .all(|(&bits, [code, _])| !inputs.number(bits).is_nan() || code == 0x80)
        );
    }
}

#[test]
fn each_target_uses_the_instructions_that_it_has() {
    let cases: [(_, _, &[_]); 8] = [
        ("sm_89", F8E5M2, &["cvt.rn.satfinite.e5m2x2.f32", "cvt.rn.f16x2.e5m2x2"]),
        ("sm_100f", F6E2M3Fn, &["cvt.rn.satfinite.e2m3x2.f32", "cvt.rn.f16x2.e2m3x2"]),
        ("sm_120a", F4E2M1Fn, &["cvt.rn.satfinite.e2m1x2.f32", "cvt.rn.f16x2.e2m1x2"]),
        ("gfx942", F8E4M3Fnuz, &["v_cvt_pk_fp8_f32", "v_cvt_pk_f32_fp8"]),
        ("gfx1201", F8E5M2, &["v_cvt_pk_bf8_f32", "v_cvt_pk_f32_bf8"]),
        ("gfx950", F8E4M3Fn, &["v_cvt_pk_fp8_f32", "v_cvt_scalef32_pk_f32_fp8"]),
        ("gfx950", F6E3M2Fn, &["v_cvt_scalef32_2xpk16_bf6_f32", "v_cvt_scalef32_pk32_f32_bf6"]),
        ("gfx950", F4E2M1Fn, &["v_cvt_scalef32_pk_fp4_f32", "v_cvt_scalef32_pk_f32_fp4"]),
    ];
    for (name, format, instructions) in cases {
        let (context, target) = (new_context(), target(name));
        let module = kernel_for(&context, &target, format, F32, true);
        assert_has(text_of(&module, &target, Format::Assembly), instructions);
        Compiler::new(&target).unwrap().compile(&module, Format::Binary).unwrap();
    }
}
