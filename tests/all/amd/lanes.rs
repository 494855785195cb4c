use super::*;

const WAVES: [&str; 6] = ["gfx803", "gfx942", "gfx1030", "gfx1030 wave64", "gfx1100", "gfx1201 wave64"];

#[test]
fn ockls_reductions_and_scans_are_right_on_each_generation() {
    let body = "%sum = call i64 @__ockl_wfred_add_u64(i64 %a)
        %low = trunc i64 %a to i32
        %scan = call i32 @__ockl_wfscan_add_u32(i32 %low, i1 false)
        %wide = zext i32 %scan to i64
        %r = xor i64 %sum, %wide";
    let ir = by_rows(&["i64"], "i64", body)
        + "declare i64 @__ockl_wfred_add_u64(i64)\ndeclare i32 @__ockl_wfscan_add_u32(i32, i1)";
    let rows = random_rows::<1>(64, &WORD_EDGES);
    for name in WAVES {
        let sum = |values: &[u64]| values.iter().fold(0_u64, |sum, &value| sum.wrapping_add(value));
        let waves = rows.as_flattened().chunks(target(name).subgroup_size() as usize);
        let expected = waves
            .flat_map(|wave| (0..wave.len()).map(move |lane| sum(wave) ^ sum(&wave[..lane]) & 0xffff_ffff));
        assert_eq!(results(name, &linked(name, &ir), &rows), expected.collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn atomics_are_the_same_after_llvm_turns_them_into_scans() {
    let ir = by_rows(&["i32"], "i32", "%r = atomicrmw add ptr addrspace(3) @sum, i32 %a monotonic").replace(
        "%thread =",
        "store i32 5, ptr addrspace(3) @sum\ncall void @llvm.amdgcn.s.barrier()\n%thread =",
    ) + "@sum = addrspace(3) global i32 poison";
    for (name, strategy) in WAVES.into_iter().flat_map(|name| [(name, "dpp"), (name, "iterative")]) {
        let rows = random_rows::<1>(target(name).subgroup_size() as usize, &WORD_EDGES);
        let scanned = optimised(name, &format!("amdgpu-atomic-optimizer<strategy={strategy}>"), &ir);
        assert_has(&scanned, &[if strategy == "dpp" { "update.dpp" } else { "writelane" }]);
        let before = rows
            .iter()
            .scan(5_u32, |sum, &[x]| Some(std::mem::replace(sum, sum.wrapping_add(x as u32)).into()));
        assert_eq!(results(name, &scanned, &rows), before.collect::<Vec<u64>>(), "{name} {strategy}");

        if strategy == "dpp" {
            let mut given = [Argument::buffer(&[0_u64; 3]), Argument::buffer(&[0_u64; 3])];
            refused(launch(name, &scanned, 3, &mut given), &["set.inactive", "whole wave"]);
        }
    }
}

/// Lane `n` has `100 + n` in `%a`, `200 + n` in `%b`, and four times `7 * n + 3` in `%c`.
#[track_caller]
fn assert_moves(name: &str, body: &str, expected: impl Fn(u64) -> u64) {
    let lanes = 0..u64::from(target(name).subgroup_size());
    let rows: Vec<_> = lanes.clone().map(|lane| [100 + lane, 200 + lane, 4 * (7 * lane + 3)]).collect();
    let body = if body.starts_with('%') { body.into() } else { format!("%r = call i32 @llvm.amdgcn.{body}") };
    let got = results(name, &by_rows(&["i32"; 3], "i32", &body), &rows);
    assert_eq!(got, lanes.map(expected).collect::<Vec<_>>(), "{name}: {body}");
}

#[test]
fn permutes_and_swaps_follow_the_manual() {
    assert_moves("gfx942", "ds.bpermute(i32 %c, i32 %a)", |lane| 100 + (7 * lane + 3) % 64);
    assert_moves("gfx1100 wave64", "ds.bpermute(i32 %c, i32 %a)", |lane| {
        100 + (lane & 32) + (7 * lane + 3) % 32
    });
    // 55 undoes a multiplication by 7.
    assert_moves("gfx942", "ds.permute(i32 %c, i32 %a)", |lane| 100 + (lane + 61) * 55 % 64);
    assert_moves("gfx942", "ds.permute(i32 8, i32 %a)", |lane| if lane == 2 { 163 } else { 0 });
    assert_moves("gfx942", "writelane(i32 9, i32 66, i32 %a)", |lane| if lane == 2 { 9 } else { 100 + lane });
    assert_moves("gfx1100", &format!("mov.dpp8(i32 %a, i32 {})", 0o01234567), |lane| 100 + (lane ^ 7));
    assert_moves("gfx942", "mov.dpp(i32 %a, i32 273, i32 15, i32 15, i1 true)", |lane| {
        if lane % 16 == 0 { 0 } else { 99 + lane }
    });
    assert_moves(
        "gfx90a",
        "update.dpp(i32 %b, i32 %a, i32 339, i32 13, i32 15, i1 false)",
        |lane| match lane / 16 {
            1 => 200 + lane,
            row => 103 + 16 * row,
        },
    );
    assert_moves("gfx1201", "permlanex16.var(i32 %b, i32 %a, i32 %c, i1 false, i1 false)", |lane| {
        100 + (lane & 16 ^ 16) + 4 * (7 * lane + 3) % 16
    });
    for (half, part) in [(16, 0), (16, 1), (32, 0), (32, 1)] {
        let body = format!(
            "%both = call {{i32, i32}} @llvm.amdgcn.permlane{half}.swap(i32 %a, i32 %b, i1 false, i1 false)
             %r = extractvalue {{i32, i32}} %both, {part}"
        );
        assert_moves(
            "gfx950",
            &body,
            |lane| if lane & half == 0 { 100 } else { 200 } + (lane & !half) + part * half,
        );
    }
}

#[test]
fn gfx1250_permutes_within_groups_of_lanes() {
    assert_moves("gfx1250", "permlane.bcast(i32 %a, i32 11, i32 8)", |lane| 103 + (lane & !7));
    assert_moves(
        "gfx1250",
        "permlane.up(i32 %a, i32 3, i32 8)",
        |lane| if lane % 8 < 3 { 100 } else { 97 } + lane,
    );
    assert_moves(
        "gfx1250",
        "permlane.down(i32 %a, i32 3, i32 8)",
        |lane| if lane % 8 < 5 { 103 } else { 100 } + lane,
    );
    assert_moves("gfx1250", "permlane.xor(i32 %a, i32 5, i32 16)", |lane| 100 + (lane ^ 5));
    assert_moves("gfx1250", "permlane.idx.gen(i32 %a, i32 8)", |lane| 4 * ((lane & !7) + (100 + lane) % 8));
    let ir = by_rows(&["i32"], "i32", "%r = call i32 @llvm.amdgcn.permlane.up(i32 %a, i32 1, i32 6)");
    refused(results_of(&load_ir("gfx1250", &ir).unwrap(), &[[0]]), &["6 lanes", "power of two"]);
    refused(load_ir("gfx1201", &ir), &["does not know", "permlane.up"]);

    let body = "%v = call <3 x i32> @llvm.amdgcn.perm.pk16.b6.u4(i32 u0xa8000001, i64 u0x5000000000000083, <2 x i32> %a)
        %w = bitcast <3 x i32> %v to i96\n%r = trunc i96 %w to i64";
    let fields = results("gfx1250", &by_rows(&["<2 x i32>"], "i64", body), &[[0x2222_2222_2222_0af1]]);
    assert_eq!(fields, [2 | 42 << 6 | 21 << 12 | 3 << 18]);
}

/// LLVM's assembler encodes each mode from its name.
#[test]
fn each_swizzle_does_what_its_name_says() {
    type Source = fn(u64) -> u64;
    let cases: [(&str, Source); 8] = [
        ("QUAD_PERM,2,1,3,3", |lane| lane & !3 | [2, 1, 3, 3][lane as usize % 4]),
        ("SWAP,16", |lane| lane ^ 16),
        ("REVERSE,8", |lane| lane ^ 7),
        ("BROADCAST,8,5", |lane| lane & !7 | 5),
        ("BITMASK_PERM,\"01pip\"", |lane| (lane & 0b100111 | 0b1000) ^ 0b10),
        ("ROTATE,0,3", |lane| lane & 32 | ((lane + 3) % 32)),
        ("ROTATE,1,3", |lane| lane & 32 | ((lane + 29) % 32)),
        ("FFT,0", |lane| lane & 32 | (lane % 32).reverse_bits() >> 59),
    ];
    for (mode, source) in cases {
        let line = format!("ds_swizzle_b32 v0, v1 offset:swizzle({mode})");
        let listing =
            output(llvm("llvm-mc").args(["-triple=amdgcn", "-mcpu=gfx942", "-show-encoding"]), line);
        let bytes: Vec<_> =
            listing.split("0x").skip(1).map(|byte| u16::from_str_radix(&byte[..2], 16).unwrap()).collect();
        let pattern = bytes[1] << 8 | bytes[0];
        assert_moves("gfx942", &format!("ds.swizzle(i32 %a, i32 {pattern})"), |lane| 100 + source(lane));
    }
}

#[test]
fn votes_and_reductions_count_only_the_active_lanes() {
    let odd_lanes = |call: &str| {
        format!(
            "%odd = trunc i32 %a to i1\nbr label %test
             test: br i1 %odd, label %then, label %join
             then: %v = call i32 @llvm.amdgcn.{call}\nbr label %join
             join: %r = phi i32 [0, %test], [%v, %then]"
        )
    };
    let cases = [
        ("icmp.i32(i32 %a, i32 108, i32 40)", 0xaa),
        ("icmp.i32(i32 %a, i32 -1, i32 38)", 0xaaaa_aaaa),
        ("fcmp.i32(float 1.0, float 0x7FF8000000000000, i32 12)", 0xaaaa_aaaa),
        ("fcmp.i32(float 1.0, float 0x7FF8000000000000, i32 4)", 0),
        ("wave.reduce.add(i32 %a, i32 0)", 1856),
        ("wave.reduce.sub(i32 %a, i32 0)", (1 << 32) - 1856),
        ("wave.reduce.umin(i32 %a, i32 0)", 101),
        ("ds.bpermute(i32 0, i32 %a)", 0),
        ("readfirstlane(i32 %a)", 101),
    ];
    for (call, result) in cases {
        assert_moves("gfx1100", &odd_lanes(call), |lane| lane % 2 * result);
    }
    let body = "%bit = call i1 @llvm.amdgcn.inverse.ballot(i32 6)\n%r = zext i1 %bit to i32";
    assert_moves("gfx1100", body, |lane| u64::from(lane == 1 || lane == 2));
}

#[test]
fn assembly_may_wait_meet_and_copy_but_not_compute() {
    let exchange = |barrier: &str| {
        let body = format!(
            "%own = getelementptr i32, ptr addrspace(3) @shared, i32 %i
             store i32 %a, ptr addrspace(3) %own
             call void asm sideeffect \"{barrier}\", \"~{{memory}}\"()
             %j = xor i32 %i, 32
             %other = getelementptr i32, ptr addrspace(3) @shared, i32 %j
             %v = load i32, ptr addrspace(3) %other
             %r = call i32 asm \"; a copy\", \"=v,0\"(i32 %v)"
        );
        by_rows(&["i32"], "i32", &body) + "@shared = addrspace(3) global [64 x i32] poison"
    };
    let (rows, expected): (Vec<_>, Vec<_>) = (0..64).map(|thread| ([thread], thread ^ 32)).unzip();
    assert_eq!(results("gfx1100", &exchange("s_waitcnt lgkmcnt(0)\\0A\\09s_barrier"), &rows), expected);
    let split = exchange("s_wait_dscnt 0x0\\0As_barrier_signal -1\\0As_barrier_wait -1");
    assert_eq!(results("gfx1201", &split, &rows), expected);
    refused(load_ir("gfx1100", &exchange("s_mov_b32 exec_lo, 0")), &["does not know", "s_mov_b32"]);
}
