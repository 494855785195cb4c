//! What host code asks of the C library and of its compiler's, where we must answer: its heap, its end, and the time.

use super::{
    descriptor::Unranked,
    ledger::Owner,
    mgpu::{Symbol, symbols},
    state::serve,
};
use crate::{
    ir::{Op, OpExt},
    run::{argument::encode, error::RunError},
    target::ElementType,
};
use half::bf16;
use std::{
    ffi::{CStr, c_char},
    sync::LazyLock,
    time::Instant,
};

/// Whether all of the host code's heap can come from [`heap`], since it calls no other allocator of the C library.
pub fn owns_heap(module: Op) -> bool {
    const OTHERS: [&str; 4] = ["realloc", "calloc", "posix_memalign", "strdup"];
    !module.children().filter_map(|op| op.text("sym_name")).any(|name| OTHERS.contains(&&*name))
}

/// With these, copies know the host's bounds, and a program that stops early leaks nothing.
pub fn heap() -> Vec<Symbol> {
    symbols!["malloc" => malloc, "aligned_alloc" => aligned_alloc, "free" => free]
}

pub fn others() -> Vec<Symbol> {
    symbols![
        "puts" => puts,
        "abort" => abort,
        "exit" => exit,
        "memrefCopy" => copy,
        "rtclock" => seconds,
        "nanoTime" => nanoseconds,
        "_mlir_ciface_nanoTime" => nanoseconds,
    ]
}

/// The code generator calls them by itself, and older C libraries lack them.
pub fn for_code_generator() -> Vec<Symbol> {
    symbols!["__truncsfbf2" => float_to_bf16, "__truncdfbf2" => double_to_bf16]
}

extern "C" fn malloc(bytes: u64) -> u64 {
    aligned_alloc(1, bytes)
}

extern "C" fn aligned_alloc(alignment: usize, bytes: u64) -> u64 {
    serve(|state| state.ledger.allocate_on_host(bytes, alignment, &state.at()))
}

unsafe extern "C" fn free(address: u64) {
    serve(|state| match state.ledger.knows(address) {
        true => state.ledger.free(address, Owner::Host, &state.at()),
        false => {
            // SAFETY: another function of the C library gave it to the host code.
            unsafe { libc::free(address as *mut _) };
            Ok(())
        }
    })
}

unsafe extern "C" fn puts(line: *const c_char) -> i32 {
    serve(|state| {
        // SAFETY: it ends in a zero.
        let line = unsafe { CStr::from_ptr(line) };
        state.last_line = Some((state.site, line.to_string_lossy().into()));
        state.print(&[line.to_bytes(), b"\n"].concat()).map(|()| 0)
    })
}

extern "C" fn abort() {
    serve(|state| {
        let message = state.last_line.take().filter(|(site, _)| *site == state.site);
        Err(RunError::Host(message.map_or("the host code aborts".into(), |(_, text)| {
            format!("the host code fails an assertion: {text}")
        })))
    })
}

extern "C" fn exit(status: i32) {
    serve(|state| {
        state.end = (status == 0).then_some(Ok(()));
        if status == 0 {
            Ok(())
        } else {
            Err(RunError::Host(format!("the host code exits with the status {status}")))
        }
    })
}

unsafe extern "C" fn copy(element_bytes: u64, from: *const Unranked, to: *const Unranked) {
    // SAFETY: it passes two memrefs of one shape.
    serve(|state| unsafe {
        let [from, to] = [from, to].map(|side| (*side).read(element_bytes).elements);
        [&from, &to]
            .into_iter()
            .try_for_each(|side| state.ledger.check_on_host("`memref.copy`", side.span()))?;
        for (from, to) in from.addresses().zip(to.addresses()) {
            std::ptr::copy(from as *const u8, to as *mut u8, element_bytes as usize);
        }
        Ok(())
    })
}

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

extern "C" fn seconds() -> f64 {
    START.elapsed().as_secs_f64()
}

extern "C" fn nanoseconds() -> u64 {
    START.elapsed().as_nanos() as u64
}

/// The result is in the low bits of a float's register.
extern "C" fn float_to_bf16(value: f32) -> f32 {
    f32::from_bits(bf16::from_f32(value).to_bits().into())
}

extern "C" fn double_to_bf16(value: f64) -> f32 {
    f32::from_bits(encode(ElementType::Bf16, value) as u32)
}
