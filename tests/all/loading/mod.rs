//! The ways in which code and arguments reach a device.

pub mod dialects;
mod final_code;
mod launches;
mod llvm_ir;
mod ptx;

use crate::support::*;
use gputarget::*;

/// Runs `k` in one workgroup, and returns its first argument as text.
fn first_after(program: &Program, threads: u32, given: &str) -> Result<String, RunError> {
    let mut given = arguments(given);
    program.launch("k", &Launch::new([1; 3], [threads, 1, 1]), &mut given)?;
    Ok(given[0].to_string())
}

#[track_caller]
fn command_fails(arguments: &str, input: impl AsRef<[u8]>, parts: &[&str]) {
    let ran = run(&mut command(arguments), input);
    assert_eq!(
        (ran.code, &*ran.out, ran.err.starts_with("error: ")),
        (Some(1), "", true),
        "{arguments}: {}",
        ran.err
    );
    assert_has(ran.err, parts);
}

/// A text as Windows saves it.
fn from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[test]
fn a_device_is_shared_by_threads_and_a_program_crosses_a_catch() {
    fn is_shared<T: Send + Sync + std::panic::RefUnwindSafe>(_: &T) {}
    fn crosses_a_catch<T: Unpin + std::panic::UnwindSafe>(_: &T) {}
    let (device, program) = (Device::simulator(), load(&gpu_kernel("", ""), "h100").unwrap());
    is_shared(&device);
    crosses_a_catch(&program);
    assert_eq!(format!("{program:?}"), r#"Program { target: "h100", kernels: ["k"] }"#);
}
