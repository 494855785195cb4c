//! LLVM's `APFloat`, behind MLIR's attributes, judges the narrow formats.

use super::*;
use melior::{
    Context,
    ir::{Attribute, attribute::FloatAttribute},
};

pub struct Layout<'c> {
    pub context: &'c Context,
    pub name: &'static str,
}

impl Layout<'_> {
    pub fn bits(&self) -> u64 {
        self.name.split(char::is_alphabetic).find_map(|digits| digits.parse().ok()).unwrap()
    }

    pub fn code(&self, value: f64) -> u64 {
        (0..256).find(|&code| self.value(code) == value).unwrap()
    }

    pub fn value(&self, code: u64) -> f64 {
        let text = format!("{:#x} : {}", code % (1 << self.bits()), self.name);
        FloatAttribute::try_from(Attribute::parse(self.context, &text).unwrap()).unwrap().value()
    }

    fn round(&self, value: f64) -> f64 {
        FloatAttribute::new(self.context, element_type(self.context, self.name), value).value()
    }

    /// Every value, every tie, what is next to each, and what is too large.
    fn inputs(&self) -> Vec<[u64; 1]> {
        let values: Vec<_> = (0..256).map(|code| self.value(code) as f32).collect();
        let ties = values.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
        let large = values.iter().map(|value| value * 1.125);
        let all = values.iter().copied().chain(ties).chain(large).chain([f32::INFINITY]);
        let all = all.flat_map(|value| [value.next_down(), value, value.next_up()]);
        all.map(|value| [bits(if value.is_nan() && self.bits() < 8 { 0.0 } else { value })]).collect()
    }
}

#[track_caller]
fn assert_same(got: f64, want: f64, what: impl std::fmt::Debug) {
    assert!(got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan(), "{what:x?}: {got}, not {want}");
}

const EIGHT_BITS: [(&str, &str, &str); 6] = [
    ("gfx942", "fp8", "f8E4M3FNUZ"),
    ("gfx942", "bf8", "f8E5M2FNUZ"),
    ("gfx950", "fp8", "f8E4M3FN"),
    ("gfx950", "bf8", "f8E5M2"),
    ("gfx1201", "fp8", "f8E4M3FN"),
    ("gfx1201", "bf8", "f8E5M2"),
];

#[test]
fn the_eight_bit_formats_are_the_targets_own_and_round_as_llvm_does() {
    let context = new_context();
    for (name, short, format) in EIGHT_BITS {
        let narrow = Layout { context: &context, name: format };
        let rows: Vec<_> = (0..256).map(|code| [code << 16 | 0x5500_3377]).collect();
        let body = format!("%r = call float @llvm.amdgcn.cvt.f32.{short}(i32 %a, i32 2)");
        for (code, got) in (0..).zip(results(name, &by_rows(&["i32"], "float", &body), &rows)) {
            assert_same(single(got).into(), narrow.value(code), (format, code));
        }

        let rows = narrow.inputs();
        let body = format!(
            "%r = call i32 @llvm.amdgcn.cvt.pk.{short}.f32(float 0.0, float %a, i32 u0xffff1234, i1 true)"
        );
        for (&[x], got) in rows.iter().zip(results(name, &by_rows(&["float"], "i32", &body), &rows)) {
            assert_eq!(got & 0xff_ffff, 0x1234);
            assert_same(narrow.value(got >> 24), narrow.round(single(x).into()), (format, x));
        }
    }
}

/// MLIR picks the intrinsic and its selectors.
#[test]
fn scaled_conversions_divide_on_the_way_down_and_multiply_on_the_way_up() {
    let context = new_context();
    for format in ["f8E4M3FN", "f8E5M2", "f4E2M1FN"] {
        let narrow = Layout { context: &context, name: format };
        let (length, index) = (32 / narrow.bits(), 16 / narrow.bits() - 1);
        let body = format!(
            "%i = gpu.global_id x
             %x = memref.load %a[%i] : memref<?xf32>
             %zeros = arith.constant dense<0.0> : vector<2xf32>
             %pair = vector.insert %x, %zeros[1] : f32 into vector<2xf32>
             %down = arith.constant 0.3 : f32
             %up = arith.constant 8.0 : f32
             %packed = amdgpu.packed_scaled_trunc %pair into undef[{index}], %down : vector<2xf32> to vector<{length}x{format}>
             %wide = amdgpu.scaled_ext_packed %packed[{index}], %up : vector<{length}x{format}> to vector<2xf32>
             %y = vector.extract %wide[1] : f32 from vector<2xf32>
             memref.store %y, %a[%i] : memref<?xf32>"
        );
        // APFloat does not say what becomes of an infinity in a format with neither that nor NaN.
        let most = if narrow.bits() < 8 { f32::MAX } else { f32::INFINITY };
        let inputs: Vec<_> =
            narrow.inputs().into_iter().map(|[x]| single(x).clamp(-most, most) / 4.0).collect();
        let (mut given, grid) = ([Argument::buffer(&inputs)], [inputs.len() as u32 / 64, 1, 1]);
        let program = load(&gpu_kernel("%a: memref<?xf32>", &body), "gfx950").unwrap();
        program.launch("k", &Launch::new(grid, [64, 1, 1]), &mut given).unwrap();
        for (x, got) in inputs.into_iter().zip(given[0].to_vec::<f32>().unwrap()) {
            assert_same(got.into(), 8.0 * narrow.round(4.0 * f64::from(x)), (format, x));
        }
    }
}

#[test]
fn six_bit_conversions_pack_across_words_and_interleave_two_sources() {
    let context = new_context();
    for (short, format) in [("fp6", "f6E2M3FN"), ("bf6", "f6E3M2FN")] {
        let narrow = Layout { context: &context, name: format };
        let ir = module(&format!(
            "%pair = getelementptr [2 x <16 x float>], ptr addrspace(1) %in, i32 %i
             %second = getelementptr <16 x float>, ptr addrspace(1) %pair, i32 1
             %x = load <16 x float>, ptr addrspace(1) %pair
             %y = load <16 x float>, ptr addrspace(1) %second
             %packed = call <6 x i32> @llvm.amdgcn.cvt.scalef32.2xpk16.{short}.f32(<16 x float> %x, <16 x float> %y, float 1.0)
             %wide = call <32 x float> @llvm.amdgcn.cvt.scalef32.pk32.f32.{short}(<6 x i32> %packed, float 0.5)
             store <32 x float> %wide, ptr addrspace(1) %pair
             %to = getelementptr [32 x i8], ptr addrspace(1) %out, i32 %i
             store <6 x i32> %packed, ptr addrspace(1) %to"
        ));
        let inputs: Vec<_> = narrow.inputs().into_iter().take(2048).map(|[x]| single(x)).collect();
        let mut given = [Argument::buffer(&inputs), Argument::buffer(&[0_u8; 2048])];
        launch("gfx950", &ir, 64, &mut given).unwrap();
        let (wide, packed) = (given[0].to_vec::<f32>().unwrap(), given[1].to_vec::<u8>().unwrap());
        for (index, &got) in wide.iter().enumerate() {
            let (first, field) = (index / 32 * 32, index % 32);
            let want = narrow.round(inputs[first + field % 2 * 16 + field / 2].into());
            assert_same(got.into(), want / 2.0, (format, index));
            let bytes = [0, 1].map(|next| packed[first + field * 6 / 8 + next]);
            assert_same(
                narrow.value(u64::from(u16::from_le_bytes(bytes)) >> (field * 6 % 8)),
                want,
                (format, index),
            );
        }
    }
}

#[test]
fn stochastic_rounding_is_right_on_average_over_the_seeds() {
    let scaled = |name: &str| {
        format!(
            "%packed = call i32 @llvm.amdgcn.cvt.scalef32.sr.{name}
             %r = call float @llvm.amdgcn.cvt.scalef32.f32.bf8(i32 %packed, float 2.0, i32 1)"
        )
    };
    let cases = [
        (
            "gfx942",
            "%packed = call i32 @llvm.amdgcn.cvt.sr.fp8.f32(float %a, i32 %b, i32 0, i32 3)
             %r = call float @llvm.amdgcn.cvt.f32.fp8(i32 %packed, i32 3)"
                .into(),
        ),
        ("gfx950", scaled("bf8.f32(i32 0, float %a, i32 %b, float 2.0, i32 1)")),
        (
            "gfx950",
            "%pair = call <2 x bfloat> @llvm.amdgcn.cvt.sr.bf16.f32(<2 x bfloat> zeroinitializer, float %a, i32 %b, i1 true)
             %r = bitcast <2 x bfloat> %pair to float"
                .into(),
        ),
    ];
    for (name, body) in cases {
        for value in [1.0, 1.0 + 3.0 / 512.0, -15.9375, 3.0 / 4096.0] {
            let rows: Vec<_> = (0..256).map(|seed| [bits(value), seed << 24]).collect();
            let rounded = results(name, &by_rows(&["float", "i32"], "float", &body), &rows);
            assert_eq!(rounded.iter().map(|&bits| single(bits)).sum::<f32>() / 256.0, value, "{body}");
            assert!(
                rounded.iter().all(|&bits| bits & 0xffff == 0) && single(rounded[0]).abs() <= value.abs()
            );
        }
    }
}

#[test]
fn gfx1250s_format_for_scales_has_five_bits_of_exponent_and_no_sign() {
    let body = "%code = call i32 @llvm.amdgcn.cvt.pk.fp8.f32.e5m3(float 0.0, float %a, i32 0, i1 false)
        %r = call float @llvm.amdgcn.cvt.f32.fp8.e5m3(i32 %code, i32 1)";
    let tiny = 1.0 / 131072.0;
    let rows = [1.07, -3.0, 114688.0, tiny].map(|value| [bits(value)]);
    assert_eq!(
        results("gfx1250", &by_rows(&["float"], "float", body), &rows),
        [1.125, 3.0, 114688.0, tiny].map(bits)
    );
}

#[test]
fn gfx1250_converts_eight_at_once_with_the_scales_of_the_first_row() {
    let body = "%wide = call <8 x float> @llvm.amdgcn.cvt.scale.pk8.f32.fp4(i32 u0x76543210, i32 %a, i32 2)
        %packed = call <2 x i32> @llvm.amdgcn.cvt.scalef32.pk8.bf8.f32(<8 x float> %wide, float %b)
        %r = bitcast <2 x i32> %packed to i64";
    let ir = by_rows(&["i32", "float"], "i64", body);
    let rows = |scale: f32| (0..32).map(|lane| [(0x8180 + lane) << 16, bits(scale)]).collect::<Vec<_>>();
    for (lane, got) in (0..).zip(results("gfx1250", &ir, &rows(256.0))) {
        // The second element is a half, and E5M2 has two bits below an exponent whose bias is 15.
        let exponent = 15 - 1 - 8 + if lane < 16 { 1 + lane } else { 2 };
        assert_eq!(got & 0xff_ffff, (exponent + 1) << 18 | exponent << 10, "lane {lane}");
    }
    let mut given = [Argument::buffer(rows(3.0).as_flattened()), Argument::buffer(&[0_u64; 32])];
    refused(launch("gfx1250", &ir, 32, &mut given), &["power of two"]);
}
