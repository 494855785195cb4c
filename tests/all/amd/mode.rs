//! A wave's MODE register.

use super::*;

/// As Triton writes it before a conversion to 8 bits.
const CLAMP: &str = "call void @llvm.amdgcn.s.setreg(i32 1473, i32 1)\n";

#[test]
fn ocmls_directed_arithmetic_rounds_as_its_name_says_and_restores_the_mode() {
    let rows = [[1.0, 1e-10], [-1.0, -1e-10], [1.0, -1e-10]];
    let (above, below) = (1_f32.next_up(), 1_f32.next_down());
    let cases = [("rtp", [above, -1.0, 1.0]), ("rtn", [1.0, -above, below]), ("rtz", [1.0, -1.0, below])];
    for (rounding, expected) in cases {
        let body = format!(
            "%sum = call float @__ocml_add_{rounding}_f32(float %a, float %b)
             %mode = call i32 @llvm.amdgcn.s.getreg(i32 6145)
             %low = bitcast float %sum to i32
             %r = xor i32 %low, %mode"
        );
        let ir = by_rows(&["float"; 2], "i32", &body)
            + &format!("declare float @__ocml_add_{rounding}_f32(float, float)");
        let got = final_results("gfx942", &ir, &rows.map(|row| row.map(bits)));
        assert_eq!(got, expected.map(bits), "{rounding}");
    }
}

#[test]
fn the_mode_decides_whether_a_conversion_to_eight_bits_clamps() {
    let rows = [1e6, -1e6, f32::INFINITY, 1.0].map(|value| [bits(value)]);
    let plain = |format: &str| {
        format!("%r = call i32 @llvm.amdgcn.cvt.pk.{format}.f32(float %a, float 0.0, i32 0, i1 false)")
    };
    let scaled = "%p = call <2 x i16> @llvm.amdgcn.cvt.scalef32.pk.fp8.f32(<2 x i16> zeroinitializer, float %a, float 0.0, float 1.0, i1 false)
        %r = bitcast <2 x i16> %p to i32";
    let cases = [
        ("gfx942", plain("fp8"), [0x80, 0x80, 0x80, 0x40], [0x7f, 0xff, 0x7f, 0x40]),
        ("gfx950", scaled.into(), [0x7f, 0xff, 0x7f, 0x38], [0x7e, 0xfe, 0x7e, 0x38]),
        ("gfx1201", plain("bf8"), [0x7c, 0xfc, 0x7c, 0x3c], [0x7b, 0xfb, 0x7c, 0x3c]),
    ];
    for (name, body, by_default, clamped) in cases {
        let run =
            |before: &str| results(name, &by_rows(&["float"], "i32", &format!("{before}{body}")), &rows);
        assert_eq!([run(""), run(CLAMP)], [by_default, clamped], "{name}");
    }
}

#[test]
fn a_wave_that_clamps_keeps_halves_from_overflowing_and_the_next_one_does_not() {
    let body = format!(
        "%clamps = icmp eq i32 %i, 0\nbr i1 %clamps, label %set, label %go
         set: {CLAMP}br label %go
         go: %x = fptrunc float %a to half\n%y = fptrunc float %b to half\n%r = fdiv half %x, %y"
    );
    let cases = [[1e6, 1.0], [-4096.0, 0.01], [f32::INFINITY, 2.0], [1.0, 0.0]].map(|row| row.map(bits));
    let got = results("gfx1100", &by_rows(&["float"; 2], "half", &body), &cases.repeat(32));
    assert_eq!(got[28..32], [0x7bff, 0xfbff, 0x7c00, 0x7c00]);
    assert_eq!(got[32..], [0x7c00, 0xfc00, 0x7c00, 0x7c00].repeat(24));
}

#[test]
fn other_hardware_registers_are_refused() {
    // The denormal modes, and the number of the compute unit.
    for call in
        ["call void @llvm.amdgcn.s.setreg(i32 2305, i32 0)", "call i32 @llvm.amdgcn.s.getreg(i32 6660)"]
    {
        refused(load_ir("gfx942", &module(call)), &["does not know", "etreg"]);
    }
}
