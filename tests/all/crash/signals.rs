//! What the library does to its host's signals. Each test plays the host in a process of its own.

use super::empty_kernel;
use crate::support::*;
use gputarget::*;
use libc::c_int;
use std::{
    os::unix::process::ExitStatusExt,
    process::{Command, Output},
    sync::atomic::{AtomicUsize, Ordering},
};

/// Starts the calling test again, and there runs `host`.
fn alone(host: impl FnOnce()) -> Output {
    const ALONE: &str = "GPUTARGET_TEST_HOST";
    if std::env::var_os(ALONE).is_some() {
        set_limit(libc::RLIMIT_CORE as c_int, 0);
        host();
        println!("the host lives");
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.env(ALONE, "1").args(["--exact", &test, "--nocapture"]).output().unwrap()
}

#[track_caller]
fn survives(host: impl FnOnce()) {
    let ended = alone(host);
    let [out, err] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(out.contains("the host lives") && err.is_empty(), "{}: {err}", ended.status);
}

fn set_limit(resource: c_int, value: libc::rlim_t) {
    // SAFETY: the calls only read and write the limit.
    unsafe {
        let mut limit = std::mem::zeroed();
        libc::getrlimit(resource as _, &mut limit);
        limit.rlim_cur = value.min(limit.rlim_max);
        assert_eq!(libc::setrlimit(resource as _, &limit), 0);
    }
}

fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: the tests' handlers only count or abort.
    unsafe { libc::signal(signal, handler as usize) };
}

fn raise(signal: c_int) {
    // SAFETY: the call touches no memory.
    unsafe { libc::raise(signal) };
}

fn handlers() -> Vec<usize> {
    // SAFETY: the call only fills in the action.
    let handler = |signal| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    (1..32).map(handler).collect()
}

fn link(fatal_errors: FatalErrors) -> Result<Compiled, CompileError> {
    compile_with(&empty_kernel(), "gfx942", Format::Binary, options(|o| o.fatal_errors = fatal_errors))
}

/// LLVM cannot select this intrinsic for this processor.
fn fatal_error(fatal_errors: FatalErrors) {
    let body = "%t = llvm.call_intrinsic \"llvm.amdgcn.s.memrealtime\"() : () -> i64\nllvm.store %t, %p : i64, !llvm.ptr";
    let (source, options) = (gpu_kernel("%p: !llvm.ptr", body), options(|o| o.fatal_errors = fatal_errors));
    let error = refused(compile_with(&source, "gfx1100", Format::Assembly, options), &["memrealtime"]);
    assert!(matches!(error, CompileError::Llvm(_)), "{error:?}");
}

/// Crashes lld as it sizes its output, which is larger than its input.
fn link_with_a_crash() -> Result<Compiled, CompileError> {
    extern "C" fn abort(_: c_int) {
        std::process::abort()
    }
    let linked = link(FatalErrors::Recover).unwrap().bytes().len();
    handle(libc::SIGXFSZ, abort);
    set_limit(libc::RLIMIT_FSIZE as c_int, linked as libc::rlim_t - 1);
    let result = link(FatalErrors::Recover);
    set_limit(libc::RLIMIT_FSIZE as c_int, libc::RLIM_INFINITY);
    result
}

#[test]
fn rust_still_reports_a_stack_overflow() {
    fn descend(depth: u64) -> u64 {
        let frame = std::hint::black_box([depth; 64]);
        if frame[0] == u64::MAX { 0 } else { descend(depth + 1) + std::hint::black_box(frame)[1] }
    }
    let ended = alone(|| {
        link(FatalErrors::Recover).unwrap();
        descend(0);
    });
    assert_has(String::from_utf8_lossy(&ended.stderr), &["has overflowed its stack"]);
    assert_eq!(ended.status.signal(), Some(libc::SIGABRT));
}

#[test]
fn a_crash_of_the_host_still_ends_it() {
    let ended = alone(|| {
        link(FatalErrors::Recover).unwrap();
        // SAFETY: it is not safe; this process is here to crash.
        std::hint::black_box(unsafe { libc::strlen(std::hint::black_box(std::ptr::dangling())) });
    });
    assert_eq!(ended.status.signal(), Some(libc::SIGSEGV));
}

#[test]
fn unrelated_signals_reach_the_host_and_leave_recovery_on() {
    static SEEN: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: c_int) {
        SEEN.fetch_add(1, Ordering::Relaxed);
    }
    survives(|| {
        let signals = [libc::SIGTRAP, libc::SIGFPE, libc::SIGABRT, libc::SIGINT, libc::SIGUSR1];
        signals.into_iter().for_each(|signal| handle(signal, count));
        link(FatalErrors::Recover).unwrap();
        let installed = handlers();
        [signals, signals].concat().into_iter().for_each(raise);
        assert_eq!(SEEN.load(Ordering::Relaxed), 10);
        // Rust's handler removes itself at a signal that is no stack overflow.
        raise(libc::SIGSEGV);
        assert_eq!(handlers(), installed);
        fatal_error(FatalErrors::Recover);
        refused(link_with_a_crash(), &["lld", "crashed"]);
    });
}

#[test]
fn fatal_errors_alone_need_no_signal_handler() {
    survives(|| {
        let before = handlers();
        link(FatalErrors::LeaveToHost).unwrap();
        assert_eq!(handlers(), before);
        for _ in 0..2 {
            fatal_error(FatalErrors::RecoverWithoutSignals);
            link(FatalErrors::RecoverWithoutSignals).unwrap();
        }
        assert_eq!(handlers(), before);
    });
}

#[test]
fn lld_is_not_run_again_after_it_says_that_it_cannot() {
    survives(|| {
        let error = refused(link_with_a_crash(), &["lld", "crashed"]);
        assert!(matches!(error, CompileError::Tool { kind: ToolKind::Died, .. }));
        let error = refused(link(FatalErrors::Recover), &["cannot run again", "crashed", "new process"]);
        assert!(matches!(error, CompileError::Tool { kind: ToolKind::NotRun, .. }));
        compile(&empty_kernel(), "gfx942", Format::Assembly).unwrap();
    });
}
