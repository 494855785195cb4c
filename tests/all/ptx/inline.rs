//! PTX as inline assembly in LLVM IR.

use crate::support::*;
use gputarget::*;

/// `body` computes `%v` from the thread's number `%t`. `%odd` says whether that is odd, and `%own` is where `%v` goes.
fn run_on(device: Device, body: &str) -> Result<Vec<i32>, RunError> {
    let ir = format!(
        "target triple = \"nvptx64-nvidia-cuda\"
         define ptx_kernel void @k(ptr addrspace(1) %out) {{
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           %odd = trunc i32 %t to i1
           %own = getelementptr i32, ptr addrspace(1) %out, i32 %t
           {body}
           store i32 %v, ptr addrspace(1) %own
           ret void
         }}"
    );
    let mut given = arguments("4xi32=10,20,30,40");
    let program = device.load_llvm_ir(&Compiler::new(&target("sm_80"))?, ir.as_bytes())?;
    program.launch("k", &Launch::new([1; 3], [4, 1, 1]), &mut given)?;
    given[0].to_vec()
}

/// In final code it is LLVM that fills in the operands.
#[track_caller]
fn check(body: &str, expected: [i32; 4]) {
    for device in [Device::simulator(), Device::simulator().with_final_code()] {
        assert_eq!(run_on(device, body).unwrap(), expected);
    }
}

#[test]
fn guards_take_predicates_as_operands() {
    check(
        r#"call void asm sideeffect "@$2 st.global.b32 [$1], $0;", "r,l,b,~{memory}"(i32 5, ptr addrspace(1) %own, i1 %odd)
           %v = load i32, ptr addrspace(1) %own"#,
        [10, 5, 30, 5],
    );
    check(
        r#"%v = call i32 asm sideeffect "@!$2 ld.global.b32 { $0 }, [ $1 + 0 ];", "=r,l,b,0"(ptr addrspace(1) %own, i1 %odd, i32 -1)"#,
        [10, -1, 30, -1],
    );
}

#[test]
fn an_atomic_addition_of_llvm_flushes_denormals_as_its_ptx_does() {
    check(
        "%old = atomicrmw fadd ptr addrspace(1) %own, float 0x36A0000000000000 monotonic
         %v = load i32, ptr addrspace(1) %own",
        [0; 4],
    );
}

#[test]
fn a_piece_has_its_own_labels_and_registers() {
    let double = r#"call i32 asm "{ .reg .pred p; mov.u32 $0, $1; again: add.u32 $0, $0, 3; setp.lt.u32 p, $0, $2; @p bra again; }", "=&r,r,n""#;
    check(&format!("%a = {double}(i32 %t, i32 5)\n%v = {double}(i32 %a, i32 10)"), [12, 10, 11, 12]);
}

#[test]
fn the_carry_and_declarations_last_from_one_piece_to_the_next() {
    check(
        r#"call void asm sideeffect ".reg .b32 kept; add.cc.u32 kept, $0, -2;", "r"(i32 %t)
           %v = call i32 asm sideeffect "addc.u32 $0, kept, 100;", "=r"()"#,
        [98, 99, 101, 102],
    );
}

#[test]
fn results_may_be_several_and_vectors_fill_a_register() {
    check(
        r#"%pair = insertelement <2 x i16> <i16 0, i16 7>, i16 3, i32 0
           %both = call {i16, <2 x i16>} asm "{ .reg .b16 low; mov.b32 {low, $0}, $2; mov.b32 $1, {$0, low}; }", "=h,=r,r"(<2 x i16> %pair)
           %swapped = extractvalue {i16, <2 x i16>} %both, 1
           %v = bitcast <2 x i16> %swapped to i32"#,
        [0x3_0007; 4],
    );
}

#[test]
fn bad_and_unknown_assembly_is_quoted() {
    let run =
        |text: &str| run_on(Device::simulator(), &format!(r#"%v = call i32 asm "{text}", "=r,r"(i32 %t)"#));
    refused(run(r"mov.u32 $0, $1;\0Aadd.u32 $0, x, 1;"), &["line 2", "`x` is not declared"]);
    refused(run("txq.width.b32 $0, [$1];"), &["does not know", "`txq.width.b32`"]);
}

#[test]
fn a_piece_may_be_the_first_to_name_a_variable() {
    let ir = r#"target triple = "nvptx64-nvidia-cuda"
        @seven = addrspace(1) global i32 7
        define ptx_kernel void @k(ptr addrspace(1) %out) {
          %v = call i32 asm sideeffect "ld.global.u32 $0, [seven];", "=r"()
          store i32 %v, ptr addrspace(1) %out
          store volatile i32 0, ptr addrspace(1) @seven
          ret void
        }"#;
    let (compiler, mut given) = (Compiler::new(&target("sm_80")).unwrap(), arguments("1xi32=0"));
    let program = Device::simulator().load_llvm_ir(&compiler, ir.as_bytes()).unwrap();
    program.launch("k", &Launch::new([1; 3], [1; 3]), &mut given).unwrap();
    assert_eq!(given[0].to_vec::<i32>().unwrap(), [7]);
}
