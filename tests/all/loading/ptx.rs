//! PTX as input.

use super::{command_fails, first_after, from_windows};
use crate::support::*;
use gputarget::*;

/// Thread `i` writes `i + x`.
const PTX: &str = "// A comment before the head.
.version 7.8
.target sm_80
.address_size 64
.visible .entry k(.param .u64 out, .param .u32 x) .maxntid 32
{
  .reg .b32 %r<3>;
  .reg .b64 %rd<2>;
  ld.param.u64 %rd0, [out];
  ld.param.u32 %r0, [x];
  mov.u32 %r1, %tid.x;
  mad.wide.u32 %rd1, %r1, 4, %rd0;
  add.s32 %r2, %r0, %r1;
  st.u32 [%rd1], %r2;
  ret;
}
";
const RUN: &str = "run - --grid 1 --block 3 --arg 3xi32=0 --arg i32=5";

fn loaded(ptx: &str, name: &str) -> Result<Program, RunError> {
    Device::simulator().load_ptx(&target(name), ptx, "in.ptx")
}

#[test]
fn the_command_runs_it_as_editors_and_nvrtc_leave_it() {
    for text in [PTX.into(), from_windows(PTX), format!("{PTX}\0"), format!("/* .target sm_120 */\n\n{PTX}")]
    {
        assert_eq!(output(&mut command(RUN), text), "3xi32=5,6,7\n");
    }
    assert_eq!(output(command(RUN).args(["--target", "h100"]), PTX), "3xi32=5,6,7\n");
    assert_eq!(Target::stated_in_ptx(PTX, "in.ptx").unwrap(), target("sm_80"));
    let unread = PTX.replace("sm_80", "compute_86, debug").replace("ret;", "#");
    assert_eq!(Target::stated_in_ptx(unread, "in.ptx").unwrap(), target("sm_86"));
}

#[test]
fn its_bounds_and_the_sizes_of_its_parameters_bind_the_launch() {
    let program = loaded(PTX, "sm_80").unwrap();
    assert_eq!(first_after(&program, 2, "2xi32=0 bytes=01020000").unwrap(), "2xi32=513,514");
    refused(first_after(&program, 33, "33xi32=0 i32=1"), &["at most 32 threads"]);
    refused(first_after(&program, 1, "1xi32=0 i64=1"), &["parameter 1", "8 digits", "the scalar i64"]);
    refused(first_after(&program, 1, "i32=0 i32=1"), &["parameter 0", "a buffer, `null`"]);
    refused(first_after(&program, 2, "1xi32=0 i32=1"), &["in.ptx:14", "out of bounds"]);
    refused(loaded(&PTX.replace("maxntid 32", "reqntid 2048"), "sm_80"), &["1024"]);
}

#[test]
fn a_target_that_would_not_load_it_is_refused() {
    refused(loaded(PTX, "sm_75"), &["in.ptx", "sm_80", "does not run on sm_75"]);
    refused(loaded(PTX, "gfx942"), &["in.ptx", "does not run on gfx942"]);
    let specific = PTX.replace("sm_80", "sm_90a").replace("7.8", "8.0");
    refused(loaded(&specific, "sm_100"), &["sm_90a", "does not run on sm_100"]);
    refused(loaded(&specific.replace("8.0", "7.8"), "h100"), &["in.ptx:3", "`.version 8.0`"]);
    let too_old =
        Device::simulator().load_ptx(&target("sm_80").with_features("+ptx70").unwrap(), PTX, "in.ptx");
    assert!(matches!(refused(too_old, &["PTX 7.8"]).target_error(), Some(TargetError::Ptx { .. })));
    command_fails(&format!("{RUN} --cuda 11.4"), PTX, &["PTX 7.8", "PTX 7.4 is the highest"]);
    assert!(loaded(&PTX.replace("sm_80", "sm_35"), "h100").is_ok());
}

#[test]
fn bad_input_gets_an_error_that_names_the_cause() {
    command_fails(RUN, PTX.replace(".version 7.8\n", ""), &[":2:", "`.version 8.0`"]);
    command_fails(RUN, PTX.replace("sm_80", "sm_999"), &["sm_999"]);
    command_fails(RUN, PTX.replace("%r2, %r0, %r1;", "%r2, %r0, %r7;"), &[":13:", "%r7"]);
    command_fails(RUN, PTX.replace("ret;", "re\0t;"), &["NUL", "UTF-8"]);
    command_fails(RUN, PTX.split_once(".visible").unwrap().0, &["no kernel", "`.entry`"]);
    command_fails("compile - --target sm_80", PTX, &["only `run` takes"]);
}
