//! A small kernel around a few instructions.

use crate::support::*;
use gputarget::*;
use std::process::Command;

pub const THREADS: usize = 64;
pub const HEAD: &str = ".version 8.7\n.target sm_90\n.address_size 64\n";

/// `text` starts on line 4. What comes before a `---` in it is outside the kernel.
///
/// `%t` is the thread's number, and `%v` its result, which starts as 0. `%in` points to 64 numbers that count up
/// from 100, and `%own` to the thread's one. `%words` is the address of `words`, 64 words of shared memory, and
/// `%word` that of the thread's one. `%p`, `%h`, `%r`, `%l` and `%q` are registers of 1 to 128 bits, each from 0 to 7.
pub fn module(text: &str) -> String {
    let (outside, body) = text.split_once("---").unwrap_or(("", text));
    format!(
        "{HEAD}{outside} .visible .entry k(.param .u64 in, .param .u64 out) {{ \
         .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<8>, %t, %v, %words, %word; .reg .b64 %l<8>, %in, %own, %out; \
         .reg .b128 %q<8>; .shared .align 16 .b32 words[64]; \
         mov.u32 %t, %tid.x; mov.u32 %v, 0; mov.u32 %words, words; mad.lo.u32 %word, %t, 4, %words; \
         ld.param.u64 %in, [in]; mad.wide.u32 %own, %t, 4, %in; ld.param.u64 %out, [out]; {body}
         mad.wide.u32 %out, %t, 4, %out; st.global.u32 [%out], %v; }}\n"
    )
}

pub fn load(ptx: impl AsRef<[u8]>) -> Result<Program, RunError> {
    Device::simulator_with_step_limit(100_000).load_ptx(&target("sm_90"), ptx, "in.ptx")
}

/// Each thread's result.
pub fn results(ptx: &str) -> Result<Vec<i32>, RunError> {
    let inputs: Vec<i32> = (100..).take(THREADS).collect();
    let mut given = [Argument::buffer(&inputs), Argument::buffer(&[0_i32; THREADS])];
    let launch = Launch::new([1; 3], [THREADS as u32, 1, 1]).with_dynamic_shared_bytes(256);
    load(ptx)?.launch("k", &launch, &mut given)?;
    given[1].to_vec()
}

/// What NVIDIA's assembler has against a module.
pub fn objection(ptx: &str) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, ptx).unwrap();
    let mut ptxas = Command::new(toolchain("nvidia/cu13/bin/ptxas"));
    let ran = run(ptxas.args(["-arch=sm_90", "-O0", "-o", "/dev/null"]).arg(file.path()), "");
    (ran.code != Some(0)).then_some(ran.err)
}
