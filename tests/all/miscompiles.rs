//! Each case is code that `llc` gets wrong, and the text that shows it. Our output must lack that text.
//! When `llc`'s lacks it too, LLVM has been fixed, and the workaround in `dialect/Miscompiles.cpp` can go.

use crate::support::*;
use gputarget::*;

/// A target, the parameters and body of a function, and parts that the wrong code has all of.
type Case = (&'static str, &'static str, &'static str, &'static [&'static str]);

const FLOAT_QUOTIENT: &[&str] = &["v_trunc_f32"];
const BYTES: &str = "%a = zext i8 %p to T\n%b = zext i8 %q to T\n%c = zext i8 %s to T\n%d = zext i8 %t to T\n%ab = mul nuw T %a, %b\n%cd = mul nuw T %c, %d\n";

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("gfx942", "i32 @f(i32 %x, i32 %y)", "%n = lshr i32 %x, 8\n%d = lshr i32 %y, 8\n%r = udiv i32 %n, %d", FLOAT_QUOTIENT),
    ("gfx1100", "i32 @f(i32 %x, i32 %y)", "%n = lshr i32 %x, 9\n%d = lshr i32 %y, 20\n%r = urem i32 %n, %d", FLOAT_QUOTIENT),
    ("gfx90a", "i24 @f(i24 %x, i24 %y)", "%r = srem i24 %x, %y", FLOAT_QUOTIENT),
    ("gfx803", "<2 x i24> @f(<2 x i24> %x, <2 x i24> %y)", "%r = udiv <2 x i24> %x, %y", FLOAT_QUOTIENT),
    ("gfx942", "i64 @f(i64 %x)", "%n = lshr i64 %x, 40\n%r = udiv i64 %n, 7", FLOAT_QUOTIENT),
    ("gfx942", "i32 @f(i8 %x, i8 %y)", "%n = sext i8 %x to i32\n%d = sext i8 %y to i32\n%r = sdiv i32 %n, %d", &["v_trunc_f32", "v_bfe_i32 v0, v0, 0, 8"]),
    ("gfx942", "i64 @f(i32 %x, i32 %y)", "%n = sext i32 %x to i64\n%d = sext i32 %y to i64\n%r = sdiv i64 %n, %d", &["v_ashrrev_i32_e32 v1, 31, v0 s_setpc"]),
    ("gfx942", "i32 @f(i8 %p, i8 %q, i8 %s, i8 %t)", "BYTES%e = lshr i32 %ab, 3\n%r = add i32 %e, %cd", &["v_dot4"]),
    ("gfx1100", "i64 @f(i8 %p, i8 %q, i8 %s, i8 %t, i64 %z)", "BYTES%e = add i64 %ab, %z\n%r = add i64 %e, %cd", &["v_dot4"]),
    ("gfx942", "i64 @f(i64 %x, i64 %z)", "%m = and i64 %x, 16777215\n%p = mul nuw nsw i64 %m, 777\n%r = add i64 %p, %z", &["v_mad_u64_u32", "!0xffffff"]),
    ("gfx942", "half @f(float %x, float %y)", "%p = fmul float %x, %y\n%r = fptrunc float %p to half", &["v_fma_mixlo_f16 v0, v0, v1, 0"]),
    ("gfx1100", "float @f(float %x, float %y)", "%d = fsub float 0.0, %x\n%r = fmul float %y, %d", &["-v0"]),
    ("gfx942", "float @f(float %x, float %y)", "%c = fcmp one float %x, 77.0\n%r = select i1 %c, float %y, float 77.0", &["v_cndmask_b32_e32 v0, v0, v1", "!v_mov"]),
    ("gfx90a", "i32 @f(i16 %x, i32 %y)", "%h = ashr i16 %x, 8\n%w = zext i16 %h to i32\n%r = xor i32 %w, %y", &["sext(v0)"]),
    ("gfx942", "i32 @f(i32 %x, i32 %y)", "%s = ashr i32 %x, 16\n%h = lshr i32 %s, 16\n%l = and i32 %h, 255\n%u = and i32 %s, -65536\n%v = and i32 %y, 65280\n%w = or i32 %u, %v\n%r = or i32 %w, %l", &["v_perm_b32", "0x5040104", "!v_ashr"]),
    ("gfx942", "i32 @f(i32 %x, i32 %y, i32 %u, i32 %v)", "%s = add i32 %x, %y\n%low = call {i32, i1} @llvm.uadd.with.overflow.i32(i32 %u, i32 %v)\n%c = extractvalue {i32, i1} %low, 1\n%k = zext i1 %c to i32\n%high = call {i32, i1} @llvm.uadd.with.overflow.i32(i32 %s, i32 %k)\n%q = extractvalue {i32, i1} %high, 1\n%p = extractvalue {i32, i1} %high, 0\n%z = zext i1 %q to i32\n%r = add i32 %p, %z", &["v_addc_co_u32_e32 v0, vcc, v0, v1"]),
    ("gfx950", "i32 @f(i32 %x, i32 %y)", "%d = xor i32 %y, %x\n%e = and i32 %y, %d\n%g = and i32 %e, %x\n%r = xor i32 %g, %e", &["bitop3:0xec"]),
    ("gfx942", "bfloat @f(float %x, half %y)", "%s = fpext half %y to float\n%c = call float @llvm.copysign(float %x, float %s)\n%r = fptrunc float %c to bfloat", &["Cannot select"]),
    ("sm_90", "i64 @f(i32 %x)", "%s = shl nsw i32 %x, 31\n%r = sext i32 %s to i64", &["mul.wide.s32", "-2147483648"]),
    ("sm_60", "i32 @f(i16 %x)", "%s = shl nsw i16 %x, 15\n%r = sext i16 %s to i32", &["mul.wide.s16", "-32768"]),
    ("sm_90", "i64 @f(i64 %x, i64 %n)", "%c = icmp ult i64 %n, 64\n%s = lshr i64 %x, %n\n%r = select i1 %c, i64 %s, i64 0", &["shr.u64", "!selp"]),
    ("sm_90", "i1 @f(double %x)", "%r = fptosi double %x to i1", &["setp.eq"]),
    ("gfx942", "i1 @f(bfloat %x)", "%r = fptosi bfloat %x to i1", &["Cannot select"]),
    ("sm_90", "i1 @f(ptr %p, ptr %q)", "%x = load <3 x i43>, ptr %p\n%y = add <3 x i43> %x, %x\nstore <3 x i43> %y, ptr %q\n%r = icmp eq ptr %p, %q", &["Do not know how"]),
    ("sm_90", "bfloat @f(i1 %x)", "%r = sitofp i1 %x to bfloat", &["cvt.rn.bf16.s32"]),
    ("sm_60", "i1 @f(i1 %x, i1 %y)", "%a = sext i1 %x to i2\n%b = sext i1 %y to i2\n%p = mul i2 %a, %b\n%h = lshr i2 %p, 1\n%r = trunc i2 %h to i1", &["Cannot select"]),
    ("sm_90", "i16 @f(ptr addrspace(1) %p, i8 %n)", "%s = add i8 %n, 77\n%i = sext i8 %s to i64\n%g = getelementptr inbounds i16, ptr addrspace(1) %p, i64 %i\n%r = load i16, ptr addrspace(1) %g", &["+154]"]),
    ("gfx942", "i16 @f(ptr addrspace(1) %p, i8 %n)", "%s = add i8 %n, 77\n%i = sext i8 %s to i64\n%g = getelementptr inbounds i16, ptr addrspace(1) %p, i64 %i\n%r = load i16, ptr addrspace(1) %g", &["offset:154"]),
    ("gfx942", "void @f(ptr addrspace(1) %p)", "%t = call i32 @llvm.amdgcn.workitem.id.x()\n%g = getelementptr i32, ptr addrspace(1) %p, i32 %t\n%v = load i32, ptr addrspace(1) %g\n%m = shl i32 %v, 7\n%a = and i32 %t, %m\n%c = icmp ne i32 %a, 0\nbr i1 %c, label %set, label %end\nset:\nstore i32 9, ptr addrspace(1) %g\nbr label %end\nend:", &["s_cbranch_scc"]),
    ("gfx942", "void @f(ptr addrspace(1) %p, i64 %x, i64 %y, i32 %u, i32 %v)", "%c = icmp slt i64 %x, %y\n%s = select i1 %c, i32 %u, i32 %v\nbr i1 %c, label %end, label %set\nset:\nstore volatile i32 %s, ptr addrspace(1) %p\nstore volatile i32 %u, ptr addrspace(1) %p\nbr label %end\nend:\n%l = phi i32 [%s, %set], [3, %0]\nstore volatile i32 %l, ptr addrspace(1) %p", &["SCC not found"]),
];

/// A function that returns nothing is the kernel. Any other is kept apart, so that its operands are in known registers.
fn module((name, signature, body, _): Case) -> String {
    let (result, _) = signature.split_once(" @f").unwrap();
    let convention = if name.starts_with("sm") { "ptx_kernel" } else { "amdgpu_kernel" };
    let body = body.replace("BYTES", &BYTES.replace('T', result));
    match result {
        "void" => format!("define {convention} {signature} \"amdgpu-flat-work-group-size\"=\"256,256\" !reqd_work_group_size !0 {{\n{body}\nret void }}\n!0 = !{{i32 256, i32 1, i32 1}}"),
        _ => format!(
            "define {signature} noinline {{\n{body}\nret {result} %r }}
             define {convention} void @k(ptr addrspace(1) %out) {{\nstore ptr @f, ptr addrspace(1) %out\nret void }}"
        ),
    }
}

fn shows(text: &str, parts: &[&str]) -> bool {
    // What follows a function's return is the kernel that keeps it.
    let text =
        text.split_inclusive("s_setpc").next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    parts.iter().all(|part| {
        part.strip_prefix('!').map_or_else(|| text.contains(part), |absent| !text.contains(absent))
    })
}

#[test]
fn each_miscompile_is_still_in_llvm_and_not_in_our_code() {
    let problems = std::sync::Mutex::new(Vec::new());
    in_parallel(CASES, |_, &case @ (name, _, body, wrong)| {
        let triple = if name.starts_with("sm") { "nvptx64-nvidia-cuda" } else { "amdgcn-amd-amdhsa" };
        let llc = |ir: &str, level: &str| {
            let ran = run(
                llvm("llc").args([level, "-verify-machineinstrs", "-mtriple", triple, "-mcpu", name]),
                ir,
            );
            ran.out + &ran.err
        };
        let ir = module(case);
        if !["-O3", "-O0"].iter().any(|level| shows(&llc(&ir, level), wrong)) {
            problems.lock().unwrap().push(format!("llc no longer gets this wrong on {name}:\n{body}"));
        }
        let imported = output(llvm("mlir-translate").arg("--import-llvm"), &ir);
        for level in [OptLevel::O0, OptLevel::O3] {
            let ours = |format| {
                compile_with(&imported, name, format, options(|o| o.opt_level = level))
                    .map(|code| code.text().unwrap().to_owned())
            };
            // At -O0 only our workarounds stand between the case and the code generator.
            let all = ours(Format::Assembly).and_then(|code| Ok([code, llc(&ours(Format::LlvmIr)?, "-O3")]));
            if all.as_ref().map_or(true, |all| all.iter().any(|code| shows(code, wrong))) {
                problems
                    .lock()
                    .unwrap()
                    .push(format!("our code is wrong on {name} at {level:?} ({:?}):\n{body}", all.err()));
            }
        }
    });
    assert_eq!(problems.into_inner().unwrap().join("\n\n"), "");
}

#[test]
fn divisions_that_we_narrow_are_right() {
    let pairs = [
        (16_777_214, 3),
        (-32768, -1),
        (-8_388_608, -1),
        (-2_147_483_648, -1),
        (-2_147_483_648, 7),
        (2_147_483_647, -2),
        (-7, 2),
    ];
    let cases = ["divsi", "remsi", "divui", "remui"]
        .into_iter()
        .flat_map(|name| [16, 24, 32].map(|bits| (name, bits)));
    in_parallel(&cases.collect::<Vec<_>>(), |_, &(name, bits)| {
        let signed = name.ends_with("si");
        let operand = |n: &str| {
            format!(
                "%{n}0 = arith.trunci %{n} : i64 to i{bits}\n%{n}1 = arith.ext{} %{n}0 : i{bits} to i64\n",
                &name[3..]
            )
        };
        let body = format!(
            "{}{}%r = arith.{name} %x1, %y1 : i64\nllvm.store %r, %p : i64, !llvm.ptr",
            operand("x"),
            operand("y")
        );
        let ir =
            compile(&gpu_kernel("%x: i64, %y: i64, %p: !llvm.ptr", &body), "gfx942", Format::LlvmIr).unwrap();
        let program =
            Device::simulator().load_llvm_ir(&Compiler::new(&target("gfx942")).unwrap(), ir.bytes()).unwrap();
        for (x, y) in pairs {
            let mut given = arguments(&format!("i64={x} i64={y} 1xi64=0"));
            program.launch("k", &Launch::new([1; 3], [1; 3]), &mut given).unwrap();
            let [x, y]: [i64; 2] = [x, y]
                .map(|n: i64| if signed { n << (64 - bits) >> (64 - bits) } else { n & ((1 << bits) - 1) });
            assert_eq!(
                given[2].to_vec::<i64>().unwrap(),
                [if name.starts_with("div") { x / y } else { x % y }],
                "{x} {name} {y}"
            );
        }
    });
}

/// Each trap that ends a block hides the blocks after it from the pass that expands pseudo-instructions.
#[test]
fn code_after_a_trap_is_whole_on_gfx11() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %p, i64 %x, i64 %y) {
        switch i64 %x, label %go [i64 0, label %stop i64 7, label %other]
        stop:\ncall void @llvm.trap()\nunreachable
        other:\nstore volatile i64 %y, ptr addrspace(1) %p\ncall void @llvm.trap()\nunreachable
        go:\nstore i64 %y, ptr addrspace(1) %p\nret void }";
    assert_has(
        output(llvm("llc").args(["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1100"]), ir),
        &["SIMULATED_TRAP"],
    );
    let imported = output(llvm("mlir-translate").arg("--import-llvm"), ir);
    for level in [OptLevel::O0, OptLevel::O3] {
        compile_with(&imported, "gfx1100", Format::Binary, options(|o| o.opt_level = level)).unwrap();
    }
}
