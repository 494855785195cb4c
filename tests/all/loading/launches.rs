//! Null pointers, structs by value, and clusters whose size the launch chooses.

use super::command_fails;
use crate::support::*;
use gputarget::*;

#[test]
fn null_and_bytes_read_back_from_text() {
    assert_eq!(
        arguments("NULL bytes=01_Ff bytes="),
        [Argument::null(), Argument::by_value(&[1, 255]), Argument::by_value(&[])]
    );
    assert_eq!(
        [Argument::null().to_string(), Argument::by_value(&[1, 255]).to_string()],
        ["null", "bytes=01ff"]
    );
    for text in ["bytes=1", "bytes=0x01", "bytes=zz"] {
        refused(text.parse::<Argument>(), &[text, "two hexadecimal digits"]);
    }
}

#[test]
fn a_null_pointer_compares_as_null_and_faults_when_it_is_read() {
    let body = "%null = llvm.mlir.zero : !llvm.ptr\n%is = llvm.icmp \"eq\" %p, %null : !llvm.ptr\n%n = llvm.zext %is : i1 to i32
        llvm.store %n, %out : i32, !llvm.ptr\nscf.if %read { %x = llvm.load volatile %p : !llvm.ptr -> i32 }";
    let source = gpu_kernel("%out: !llvm.ptr, %p: !llvm.ptr, %read: i1", body);
    for choice in ["sm_80", "sm_80 --final", "gfx942", "gfx942 --final"] {
        let words = |rest| format!("run - --target {choice} --grid 1 --block 1 --arg 1xi32=7 --arg {rest}");
        assert_eq!(output(&mut command(&words("null --arg i1=0")), &source), "1xi32=1\n");
        assert_eq!(output(&mut command(&words("1xi32=2 --arg i1=1")), &source), "1xi32=0\n1xi32=2\n");
        command_fails(&words("null --arg i1=1"), &source, &["0x0"]);
    }
    refused(simulate(&gpu_kernel("%m: memref<?xf32>", ""), "h100", 1, "null"), &["not a null pointer"]);
}

#[test]
fn no_buffer_is_in_shared_memory() {
    refused(
        simulate(&gpu_kernel("%p: !llvm.ptr<3>", ""), "mi300x", 1, "1xi32=0"),
        &["parameter 0", "cannot point to a buffer"],
    );
}

#[test]
fn a_struct_arrives_with_its_padding_in_every_way_of_passing_it() {
    const STRUCT: &str = "!llvm.struct<(i8, i32, i64)>";
    let pointer = |more: &str| format!("%p: !llvm.ptr {{llvm.byval = {STRUCT}, llvm.align = 8 : i64{more}}}");
    let from_pointer = format!("%s = llvm.load %p : !llvm.ptr -> {STRUCT}");
    for (names, parameter, start) in [
        (&["h100", "gfx942"][..], format!("%s: {STRUCT}"), ""),
        (&["h100", "gfx942"], pointer(""), &from_pointer),
        (&["h100"], pointer(", nvvm.grid_constant"), &from_pointer),
    ] {
        let source = format!(
            "llvm.func @k(%before: i8, {parameter}, %second: !llvm.ptr, %third: !llvm.ptr) attributes {{gpu.kernel, nvvm.kernel}} {{ {start}
               %b = llvm.extractvalue %s[1] : {STRUCT}\nllvm.store %b, %second : i32, !llvm.ptr
               %c = llvm.extractvalue %s[2] : {STRUCT}\nllvm.store %c, %third : i64, !llvm.ptr\nllvm.return }}"
        );
        for (name, flag) in names.iter().flat_map(|name| [(name, ""), (name, "--final")]) {
            let words = |bytes| {
                format!(
                    "run - --target {name} {flag} --grid 1 --block 1 --arg i8=9 --arg bytes={bytes} --arg 1xi32=0 --arg 1xi64=0"
                )
            };
            let printed = output(&mut command(&words("01ffffff_02010000_0300000001000000")), &source);
            assert_eq!(printed, "1xi32=258\n1xi64=4294967299\n", "{name} {flag} {parameter}");
            command_fails(&words("01"), &source, &["parameter 1", "32 digits", "not 1 bytes"]);
        }
    }
}

#[test]
fn the_launch_chooses_a_cluster_within_the_kernels_bounds() {
    let ir = |attributes: &str| {
        format!(
            "define ptx_kernel void @k(ptr %out) {attributes} {{
               %group = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
               %rank = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()
               %own = getelementptr i32, ptr %out, i32 %group
               store i32 %rank, ptr %own
               ret void }}"
        )
    };
    let words = |rest: &str| format!("run - --target h100 --grid 6 --block 1 --arg 6xi32=9 {rest}");
    let (fixed, limited) = (ir(r#""nvvm.cluster_dim"="2""#), ir(r#""nvvm.maxclusterrank"="2""#));
    for (source, rest, ranks) in [
        (&ir(""), "", "0,0,0,0,0,0"),
        (&ir(""), "--cluster 3", "0,1,2,0,1,2"),
        (&ir(""), "--cluster 3 --final", "0,1,2,0,1,2"),
        (&fixed, "", "0,1,0,1,0,1"),
        (&limited, "--cluster 2,1,1", "0,1,0,1,0,1"),
    ] {
        assert_eq!(output(&mut command(&words(rest)), source), format!("6xi32={ranks}\n"), "{rest}");
    }
    command_fails(&words("--cluster 4"), ir(""), &["no multiple of the cluster 4,1,1"]);
    command_fails(&words("--cluster 0"), ir(""), &["cluster"]);
    for (source, part) in [(fixed, "clusters of 2,1,1, not 3,1,1"), (limited, "at most 2 workgroups, not 3")]
    {
        let ptx = output(&mut command("compile - --target h100"), &source);
        command_fails(&words("--cluster 3"), source, &[part]);
        command_fails(&words("--cluster 3"), ptx, &[part]);
    }
    command_fails(
        "run - --target a100 --grid 2 --block 1 --cluster 2",
        gpu_kernel("", ""),
        &["a100", "cluster"],
    );
}
