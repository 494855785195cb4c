use super::*;

/// Zeros, denormals, the ends of the normal range, infinities and a NaN.
fn float_edges(exponent_bits: u32, fraction_bits: u32) -> Vec<u64> {
    let (unit, top) = (1_u64 << fraction_bits, (1_u64 << exponent_bits) - 1);
    let sizes =
        [0, 1, unit - 1, unit, 3 * unit + 1, top / 2 * unit, (top - 1) * unit, top * unit - 1, top * unit];
    let sizes = sizes.into_iter().chain([top * unit + unit / 2]);
    sizes.flat_map(|size| [size, size | unit << exponent_bits]).collect()
}

fn is_same(r#type: &str, x: u64, y: u64) -> bool {
    let is_nan = |bits: u64| match r#type {
        "half" => bits & 0x7fff > 0x7c00,
        "float" => single(bits).is_nan(),
        "double" => f64::from_bits(bits).is_nan(),
        _ => false,
    };
    x == y || is_nan(x) && is_nan(y)
}

/// The simulator gets operands from memory, and LLVM gets them as constants.
fn assert_as_folded(name: &str, result: &str, operands: &[&str], rows: &[[u64; 3]]) {
    let call = |values: Vec<String>| {
        let arguments: Vec<_> =
            operands.iter().zip(values).map(|(r#type, value)| format!("{type} {value}")).collect();
        format!("call {result} @llvm.amdgcn.{name}({})", arguments.join(", "))
    };
    let constant = |(r#type, bits): (&&str, &u64)| match *r#type {
        "half" => format!("0xH{:04X}", *bits as u16),
        "float" => format!("bitcast (i32 {} to float)", *bits as i32),
        "double" => format!("{bits:#018X}"),
        "i32" => (*bits as i32).to_string(),
        _ => (*bits as i64).to_string(),
    };
    let stores = rows.iter().enumerate().map(|(index, row)| {
        format!(
            "%r{index} = {}
             %at{index} = getelementptr i64, ptr addrspace(1) %out, i32 {index}
             store {result} %r{index}, ptr addrspace(1) %at{index}, align 8\n",
            call(operands.iter().zip(row).map(constant).collect())
        )
    });
    let folded = optimised("gfx942", "instcombine<no-verify-fixpoint>", &module(&stores.collect::<String>()));
    assert!(!folded.contains(&format!("amdgcn.{name}")) || !folded.contains(" call "), "{folded}");
    let mut given = [Argument::buffer(&[0_u64]), Argument::buffer(&vec![0_u64; rows.len()])];
    launch("gfx942", &folded, 1, &mut given).unwrap();

    let types: Vec<_> = operands.iter().copied().chain(["i64"; 3]).take(3).collect();
    let body = format!("%r = {}", call(["%a", "%b", "%c"].map(String::from).into()));
    let simulated = results("gfx1100", &by_rows(&types, result, &body), rows);
    for ((row, got), want) in rows.iter().zip(simulated).zip(given[1].to_vec::<u64>().unwrap()) {
        assert!(is_same(result, got, want), "{name} of {row:x?} is {got:#x}, and LLVM has {want:#x}");
    }
}

#[test]
fn integer_intrinsics_give_what_llvm_folds_them_to() {
    let rows = random_rows(128, &WORD_EDGES);
    assert_as_folded("s.wqm", "i64", &["i64"], &rows);
    assert_as_folded("s.quadmask", "i32", &["i32"], &rows);
    assert_as_folded("s.bitreplicate", "i64", &["i32"], &rows);
    assert_as_folded("cvt.off.f32.i4", "float", &["i32"], &rows);
    let selecting: Vec<_> = rows.iter().map(|&[x, y, z]| [x, y, z & 0x0f0f_0f1f]).collect();
    assert_as_folded("perm", "i32", &["i32"; 3], &selecting);
    assert_as_folded("ubfe", "i32", &["i32"; 3], &rows);
    assert_as_folded("sbfe", "i32", &["i32"; 3], &rows);
}

#[test]
fn float_intrinsics_give_what_llvm_folds_them_to() {
    for (r#type, exponent_bits, fraction_bits) in [("half", 5, 10), ("float", 8, 23), ("double", 11, 52)] {
        let rows = random_rows(128, &float_edges(exponent_bits, fraction_bits));
        assert_as_folded("fract", r#type, &[r#type], &rows);
        assert_as_folded("frexp.mant", r#type, &[r#type], &rows);
        assert_as_folded("class", "i1", &[r#type, "i32"], &rows);
        match r#type {
            "half" => assert_as_folded("rcp", r#type, &[r#type], &rows),
            _ => assert_as_folded("frexp.exp", "i32", &[r#type], &rows),
        }
    }
    let rows = random_rows(256, &float_edges(8, 23));
    assert_as_folded("fmed3", "float", &["float"; 3], &rows);
    assert_as_folded("fmul.legacy", "float", &["float"; 2], &rows);
    assert_as_folded("fma.legacy", "float", &["float"; 3], &rows);
    let moderate = |bits: u64| bits & 0x8fff_ffff | 0x3000_0000 << (bits >> 63);
    let rows: Vec<_> = rows.iter().map(|row| row.map(|bits| moderate(bits) & !(bits >> 63 << 29))).collect();
    assert_as_folded("cvt.pkrtz", "<2 x half>", &["float"; 2], &rows);

    let rows: Vec<_> = (0..192).map(|step| [(1062 + step / 3 * 15) << 52, step % 3, 0]).collect();
    assert_as_folded("trig.preop", "double", &["double", "i32"], &rows);
}

#[test]
fn the_transcendental_unit_flushes_f32_denormals_and_counts_angles_in_turns() {
    let tiny = f32::MIN_POSITIVE / 2.0;
    let cases: [(&str, &[(f32, f32)]); 7] = [
        ("rcp", &[(3.0, 1.0 / 3.0), (-tiny, f32::NEG_INFINITY), (f32::MAX, 0.0)]),
        ("rsq", &[(4.0, 0.5), (tiny, f32::INFINITY), (-0.0, f32::NEG_INFINITY)]),
        ("sqrt", &[(2.0, std::f32::consts::SQRT_2), (tiny, 0.0), (-tiny, -0.0)]),
        ("log", &[(8.0, 3.0), (tiny, f32::NEG_INFINITY)]),
        ("exp2", &[(-126.0, f32::MIN_POSITIVE), (-127.0, 0.0), (tiny, 1.0)]),
        ("sin", &[(0.25, 1.0), (0.5, 0.0), (-0.0, -0.0), (1000.75, -1.0), (0.125, 0.5_f32.sqrt())]),
        ("cos", &[(0.25, 0.0), (-0.5, -1.0), (1e30, 1.0), (0.375, -0.5_f32.sqrt())]),
    ];
    for (name, pairs) in cases {
        let (rows, expected): (Vec<_>, Vec<_>) = pairs.iter().map(|&(x, y)| ([bits(x)], bits(y))).unzip();
        let ir = by_rows(&["float"], "float", &format!("%r = call float @llvm.amdgcn.{name}(float %a)"));
        assert_eq!(results("gfx942", &ir, &rows), expected, "{name}");
    }
}

/// The steps are those that llc prints for an `fdiv`.
#[test]
fn the_code_generators_division_is_correctly_rounded() {
    for (t, exponent_bits, fraction_bits) in [("float", 8, 23), ("double", 11, 52)] {
        let fma = |to: &str, x: &str, y: &str, z: &str| {
            format!("%{to} = call {t} @llvm.fma({t} {x}, {t} {y}, {t} {z})\n")
        };
        let mut body = format!(
            "%below = call {{{t}, i1}} @llvm.amdgcn.div.scale({t} %a, {t} %b, i1 false)
             %above = call {{{t}, i1}} @llvm.amdgcn.div.scale({t} %a, {t} %b, i1 true)
             %d = extractvalue {{{t}, i1}} %below, 0
             %n = extractvalue {{{t}, i1}} %above, 0
             %scaled = extractvalue {{{t}, i1}} %above, 1
             %minus = fneg {t} %d
             %y0 = call {t} @llvm.amdgcn.rcp({t} %d)\n"
        );
        body += &(fma("e0", "%minus", "%y0", "1.0") + &fma("y1", "%e0", "%y0", "%y0"));
        let inverse = if t == "float" {
            body += &format!("%q0 = fmul {t} %n, %y1\n");
            body += &(fma("e1", "%minus", "%q0", "%n") + &fma("q", "%e1", "%y1", "%q0"));
            "%y1"
        } else {
            body += &(fma("e1", "%minus", "%y1", "1.0") + &fma("y2", "%y1", "%e1", "%y1"));
            body += &format!("%q = fmul {t} %n, %y2\n");
            "%y2"
        };
        body += &fma("rest", "%minus", "%q", "%n");
        body += &format!(
            "%near = call {t} @llvm.amdgcn.div.fmas({t} %rest, {t} {inverse}, {t} %q, i1 %scaled)
             %r = call {t} @llvm.amdgcn.div.fixup({t} %near, {t} %b, {t} %a)"
        );
        let rows = random_rows(4096, &float_edges(exponent_bits, fraction_bits));
        for (&[x, y], got) in rows.iter().zip(results("gfx942", &by_rows(&[t, t], t, &body), &rows)) {
            let want = match t {
                "float" => bits(single(x) / single(y)),
                _ => (f64::from_bits(x) / f64::from_bits(y)).to_bits(),
            };
            assert!(is_same(t, got, want), "{t} {x:#x} / {y:#x} is {got:#x}, not {want:#x}");
        }
    }
}

#[test]
fn integer_arithmetic_is_the_same_after_llvm_expands_it_into_intrinsics() {
    let narrow = |shift: &str| format!("%x = {shift} i32 %a, 8\n%y = {shift} i32 %b, 8\n");
    let wide = |extend: &str| {
        format!("%v = {extend} i32 %x to i64\n%w = {extend} i32 %y to i64\n%r = mul i64 %v, %w")
    };
    let cases = [
        ("i32", "%y = or i32 %b, 1\n%r = udiv i32 %a, %y".into(), "rcp"),
        ("i32", narrow("ashr") + "%z = or i32 %y, 1\n%r = srem i32 %x, %z", "rcp"),
        ("i64", narrow("lshr") + &wide("zext"), "mul.u24"),
        ("i64", narrow("ashr") + &wide("sext"), "mul.i24"),
    ];
    let rows = random_rows::<2>(256, &WORD_EDGES);
    for (result, body, intrinsic) in cases {
        let plain = by_rows(&["i32", "i32"], result, &body);
        let expanded = optimised("gfx900", "amdgpu-codegenprepare", &plain);
        assert_has(&expanded, &[&format!("@llvm.amdgcn.{intrinsic}")]);
        assert_eq!(results("gfx900", &expanded, &rows), results("gfx900", &plain, &rows), "{body}");
    }
}

#[test]
fn dot_products_agree_with_ockls_code_for_processors_that_lack_them() {
    let rows = random_rows::<3>(128, &WORD_EDGES);
    let cases = [("dot2", "<2 x i16>"), ("dot4", "<4 x i8>"), ("dot8", "i32")];
    for ((name, t), sign) in cases.into_iter().flat_map(|case| [(case, 's'), (case, 'u')]) {
        let call = |clamp: bool| format!("call i32 @__ockl_{sign}{name}({t} %a, {t} %b, i32 %c, i1 {clamp})");
        let body = format!(
            "%wrapped = {}\n%clamped = {}
             %low = insertelement <2 x i32> poison, i32 %wrapped, i32 0
             %r = insertelement <2 x i32> %low, i32 %clamped, i32 1",
            call(false),
            call(true)
        );
        let ir = by_rows(&[t, t, "i32"], "<2 x i32>", &body)
            + &format!("declare i32 @__ockl_{sign}{name}({t}, {t}, i32, i1)");
        // ockl's own code lets the sum of two products of 16 bits wrap before it clamps.
        let rows: Vec<_> = rows
            .iter()
            .map(|&[x, y, z]| {
                [
                    if name == "dot2" { x & 0x3fff_ffff } else { x },
                    y & if name == "dot2" { 0xffff_7fff } else { !0 },
                    z,
                ]
            })
            .collect();
        let expected = results("gfx900", &linked("gfx900", &ir), &rows);
        for target in ["gfx906", "gfx1100"].into_iter().take(if name == "dot2" { 1 } else { 2 }) {
            let ir = linked(target, &ir);
            assert_has(&ir, &[&format!("{name}(")]);
            assert_eq!(results(target, &ir, &rows), expected, "{sign}{name} on {target}");
        }
    }
}

#[test]
fn byte_and_packing_instructions_follow_the_manual() {
    let (words, floats) = (["i32"; 3], ["float", "float", "i32"]);
    let of_words = |name: &str| format!("@llvm.amdgcn.{name}(i32 %a, i32 %b, i32 %c)");
    let of_floats = |name: &str| format!("@llvm.amdgcn.{name}(float %a, float %b)");
    let cases = [
        (words, "i32", of_words("alignbyte"), [0x8877_6655, 0x4433_2211, 7], 0x7766_5544),
        (words, "i32", of_words("lerp"), [0xff01_0102, 0xff02_0205, 0x0101_0000], 0xff02_0103),
        (words, "i32", of_words("sad.u8"), [0xff01_0902, 0x0003_0005, 1000], 1269),
        (words, "i32", of_words("msad.u8"), [0xff01_0902, 0x0003_0005, 1000], 1005),
        (words, "i32", of_words("sad.hi.u8"), [0x0102, 0x0300, 9], 0x0004_0009),
        (words, "i32", of_words("sad.u16"), [0xffff_0100, 0x0001_0200, 2], 0x1_0100),
        (words, "i16", of_words("ashr.pk.i8.i32"), [0xffff_f000, 0x70, 4], 0x0780),
        (words, "i16", of_words("ashr.pk.u8.i32"), [0xffff_f000, 0x7000, 4], 0xff00),
        (
            words,
            "i32",
            "@llvm.amdgcn.bitop3(i32 %a, i32 %b, i32 %c, i32 202)".into(),
            [0xff00, 0x1234, 0xabcd],
            0x12cd,
        ),
        (words, "i32", "@llvm.amdgcn.sffbh(i32 %a)".into(), [0xffff_0000, 0, 0], 16),
        (
            words,
            "i32",
            "@llvm.amdgcn.mulhi.i24(i32 %a, i32 %b)".into(),
            [0x80_0000, 0x1_0000, 0],
            0xffff_ff80,
        ),
        (
            words,
            "<2 x i16>",
            "@llvm.amdgcn.cvt.pk.i16(i32 %a, i32 %b)".into(),
            [70000, 0xfff0_0000, 0],
            0x8000_7fff,
        ),
        (floats, "<2 x i16>", of_floats("cvt.pknorm.i16"), [bits(-2.0), bits(0.25), 0], 0x2000_8001),
        (floats, "<2 x i16>", of_floats("cvt.pknorm.u16"), [bits(f32::NAN), bits(1.0), 0], 0xffff_0000),
        (
            floats,
            "i32",
            "@llvm.amdgcn.cvt.pk.u8.f32(float %a, i32 1, i32 %c)".into(),
            [bits(12.75), 0, !0],
            0xffff_0dff,
        ),
        (
            ["i64", "i32", "i64"],
            "i64",
            "@llvm.amdgcn.qsad.pk.u16.u8(i64 %a, i32 %b, i64 %c)".into(),
            [0x0807_0605_0403_0201, 0x0403_0201, 0x0100_0000_0000_0007],
            0x010c_0008_0004_0007,
        ),
        (
            ["<2 x half>", "<2 x half>", "float"],
            "float",
            "@llvm.amdgcn.fdot2(<2 x half> %a, <2 x half> %b, float %c, i1 false)".into(),
            [0x4000_3c00, 0x4400_4200, bits(0.5)],
            bits(11.5),
        ),
    ];
    for (operands, result, call, row, expected) in cases {
        let ir = by_rows(&operands, result, &format!("%r = call {result} {call}"));
        assert_eq!(results("gfx950", &ir, &[row]), [expected], "{call}");
    }
}
