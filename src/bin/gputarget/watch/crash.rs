//! Catches each way in which Rust, C++ or the system would kill the process.

use super::{Advice, end};
use libc::{c_int, c_void, siginfo_t};
use mlir_sys::MlirStringRef;
use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

const SIGNALS: [(c_int, &str); 8] = [
    (libc::SIGSEGV, "a bad memory access"),
    (libc::SIGBUS, "a bad memory access"),
    (libc::SIGABRT, "an abort"),
    (libc::SIGFPE, "an arithmetic fault"),
    (libc::SIGILL, "an illegal instruction"),
    (libc::SIGTRAP, "a trap"),
    (libc::SIGSYS, "a forbidden system call"),
    (libc::SIGXCPU, "the limit on processor time"),
];

thread_local! {
    /// About the lowest address of this thread's stack.
    static STACK_END: Cell<Option<usize>> = const { Cell::new(None) };
}

unsafe extern "C" {
    /// In `dialect/Recovery.cpp`.
    fn gputargetOnAbort(end: extern "C" fn(MlirStringRef));
}

pub fn catch() {
    std::panic::set_hook(Box::new(|panic| match panic.location() {
        Some(at) => {
            end(format_args!("stopped by an internal error ({}:{})", at.file(), at.line()), Advice::Report)
        }
        None => end(format_args!("stopped by an internal error"), Advice::Report),
    }));
    // SAFETY: no other thread runs yet, and the handlers allocate nothing.
    unsafe {
        gputargetOnAbort(on_abort);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as *const () as usize;
        // Rust gives each thread a second stack for handlers.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for (signal, _) in SIGNALS {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        // A write past the limit on a file's size then fails like any other.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}

/// Call it first on a thread whose stack has this size.
pub fn note_stack(bytes: usize) {
    STACK_END.set((&raw const bytes).addr().checked_sub(bytes));
}

extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: the system passes the signal's details.
    let address = unsafe { (*info).si_addr() }.addr();
    if signal == libc::SIGSEGV && STACK_END.get().is_some_and(|end| end.abs_diff(address) < 1 << 20) {
        end(format_args!("out of stack"), Advice::TooDeep);
    }
    let cause = SIGNALS.iter().find(|known| known.0 == signal).map_or("a signal", |known| known.1);
    end(
        format_args!("stopped by {cause}"),
        if signal == libc::SIGXCPU { Advice::Other("raise `ulimit -t`") } else { Advice::Report },
    )
}

extern "C" fn on_abort(reason: MlirStringRef) {
    // SAFETY: the text lives for this call.
    let reason = unsafe { std::slice::from_raw_parts(reason.data.cast(), reason.length) };
    match str::from_utf8(reason).unwrap_or_default().lines().next().unwrap_or_default() {
        "out of memory" => end(format_args!("out of memory"), Advice::Smaller),
        reason => end(format_args!("stopped by LLVM ({reason})"), Advice::Report),
    }
}

/// The system's allocator. Stable Rust has no other hook for a failed allocation, and would print and abort.
struct Reporting;

#[global_allocator]
static ALLOCATOR: Reporting = Reporting;

#[inline]
fn granted(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() {
        end(format_args!("out of memory, with no room for {bytes} bytes,"), Advice::Smaller);
    }
    memory
}

// SAFETY: each call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Reporting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        granted(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        granted(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        granted(unsafe { System.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}
