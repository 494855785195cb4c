use super::*;

/// Threads whose number is odd print.
fn printing(begin: &str, family: &str, after: &str) -> String {
    let (format, word) = ("%-7s|%3d|%.*s|%hhu|%.2f%%\\0A\\00", "a long word\\00");
    let [format_bytes, word_bytes] = [format, word].map(|text| text.len() - 2 * text.matches('\\').count());
    let numbers = |to: u32, values: &[&str], is_last: u32| {
        let padded: Vec<_> =
            values.iter().chain(&["0"; 7]).take(7).map(|value| format!("i64 {value}")).collect();
        let (from, count, padded) = (to - 1, values.len(), padded.join(", "));
        format!(
            "%m{to} = call i64 @__ockl_{family}_append_args(i64 %m{from}, i32 {count}, {padded}, i32 {is_last})\n"
        )
    };
    let text = |to: u32, name: &str, bytes: usize| {
        format!(
            "%m{to} = call i64 @__ockl_{family}_append_string_n(i64 %m{}, ptr addrspacecast (ptr addrspace(4) @{name} to ptr), i64 {bytes}, i32 0)\n",
            to - 1
        )
    };
    let pieces = [
        text(1, "format", format_bytes),
        text(2, "word", word_bytes),
        numbers(3, &["%wide", "3"], 0),
        text(4, "word", word_bytes),
        numbers(5, &["257", "u0x3fe0000000000000"], 1),
    ];
    let body = format!(
        "%wide = zext i32 %i to i64\n%odd = trunc i32 %i to i1\nbr i1 %odd, label %print, label %done
         print: %m0 = call i64 @__ockl_{begin}\n{}{after}\nbr label %done
         done:",
        pieces.concat()
    );
    module(&body)
        + &format!(
            "@format = addrspace(4) constant [{format_bytes} x i8] c\"{format}\"
             @word = addrspace(4) constant [{word_bytes} x i8] c\"{word}\"
             declare i64 @__ockl_{}
             declare i64 @__ockl_{family}_append_string_n(i64, ptr, i64, i32)
             declare i64 @__ockl_{family}_append_args(i64, i32, i64, i64, i64, i64, i64, i64, i64, i32)",
            begin.replace(" 0", "")
        )
}

fn line(thread: u32) -> String {
    format!("a long word|{thread:3}|a l|1|0.50%")
}

#[test]
fn printing_is_the_same_with_ockls_own_calls_to_the_host() {
    let unlinked = printing("printf_begin(i64 0)", "printf", "");
    for name in ["gfx942", "gfx1100"] {
        let whole = linked(name, &unlinked);
        assert_has(&whole, &["s.sendmsg"]);
        for ir in [&unlinked, &whole] {
            let outcome = launch(name, ir, 192, &mut arguments("1xi32=0 1xi32=0")).unwrap();
            let mut lines: Vec<_> = outcome.printed.lines().collect();
            lines.sort_unstable();
            assert_eq!(lines, (1..192).step_by(2).map(line).collect::<Vec<_>>(), "{name}");
        }
    }
}

#[test]
fn a_message_to_standard_error_and_a_trap_are_a_failed_assertion() {
    let unlinked = printing("fprintf_stderr_begin()", "fprintf", "call void @llvm.trap()");
    for ir in [&unlinked, &linked("gfx942", &unlinked)] {
        let result = launch("gfx942", ir, 64, &mut arguments("1xi32=0 1xi32=0"));
        let RunError::Fault(fault) = refused(result, &[&line(1)]) else { panic!("no fault") };
        assert_eq!((fault.kind, &*fault.printed), (FaultKind::Assertion, ""));
    }
}

/// As Triton asserts: the lanes that fail wait at a barrier of their own before they trap.
#[test]
fn a_barrier_before_the_trap_does_not_hide_the_assertion() {
    let barrier = "call void @llvm.amdgcn.s.barrier()\n";
    let ir = printing("fprintf_stderr_begin()", "fprintf", &format!("{barrier}call void @llvm.trap()"));
    let ir = ir.replacen("ret void", &format!("{barrier}ret void"), 1);
    let RunError::Fault(fault) =
        refused(launch("gfx942", &ir, 64, &mut arguments("1xi32=0 1xi32=0")), &[&line(1)])
    else {
        panic!("no fault")
    };
    assert_eq!((fault.kind, fault.thread), (FaultKind::Assertion, [1, 0, 0]));
}

/// Sizes from both sides of the limit up to which ockl cuts slabs itself.
#[test]
fn ockls_own_allocator_gives_each_thread_memory_of_its_own() {
    let body = "%first = call ptr addrspace(1) @__ockl_dm_alloc(i64 %a)
        %address = ptrtoint ptr addrspace(1) %first to i64
        %end = getelementptr i8, ptr addrspace(1) %first, i64 %a
        %last = getelementptr i32, ptr addrspace(1) %end, i32 -1
        store volatile i32 %i, ptr addrspace(1) %first
        store volatile i32 %i, ptr addrspace(1) %last
        call void @llvm.amdgcn.s.barrier()
        %x = load volatile i32, ptr addrspace(1) %first
        %y = load volatile i32, ptr addrspace(1) %last
        %r = add i32 %x, %y
        call void @__ockl_dm_dealloc(i64 %address)";
    let ir = by_rows(&["i64"], "i32", body)
        + "declare ptr addrspace(1) @__ockl_dm_alloc(i64)\ndeclare void @__ockl_dm_dealloc(i64)";
    let (rows, expected) = ([[40], [5000]].repeat(32), (0..128).step_by(2).collect::<Vec<_>>());
    assert_eq!(results("gfx942", &ir, &rows), expected);
    let program = load_final_ir("gfx1100", &ir);
    for _ in 0..2 {
        assert_eq!(results_of(&program, &rows).unwrap(), expected);
    }
}

/// As Triton sends it.
#[test]
fn a_format_of_whole_words_needs_no_zero_byte() {
    let body = "%m = call i64 @__ockl_printf_begin(i64 0)
        %n = call i64 @__ockl_printf_append_string_n(i64 %m, ptr addrspacecast (ptr addrspace(4) @text to ptr), i64 8, i32 1)";
    let unlinked = module(body)
        + "@text = addrspace(4) constant [8 x i8] c\"12345678\"
           declare i64 @__ockl_printf_begin(i64)
           declare i64 @__ockl_printf_append_string_n(i64, ptr, i64, i32)";
    for ir in [&unlinked, &linked("gfx942", &unlinked)] {
        assert_eq!(launch("gfx942", ir, 1, &mut arguments("1xi32=0 1xi32=0")).unwrap().printed, "12345678");
    }
}
