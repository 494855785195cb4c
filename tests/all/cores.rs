//! A grid that is large enough for several cores gives what running its workgroups in order gives.

use crate::support::*;
use gputarget::*;
use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

const WORKGROUPS: usize = 64;

/// Each workgroup is busy for a while, and then its first thread does `body`. `%late` is whether it is in the second half.
fn busy(body: &str) -> String {
    gpu_kernel(
        "%a: memref<?xi32>, %b: memref<?xi32>",
        &format!(
            "%g = gpu.block_id x\n%t = gpu.thread_id x\n%0 = arith.constant 0 : index\n%1 = arith.constant 1 : index
            %rounds = arith.constant 500 : index\n%half = arith.constant 32 : index
            scf.for %i = %0 to %rounds step %1 {{ gpu.barrier }}
            %own = arith.index_cast %g : index to i32\n%next = arith.addi %g, %1 : index
            %late = arith.cmpi uge, %g, %half : index\n%is_first = arith.cmpi eq, %t, %0 : index
            scf.if %is_first {{ {body} }}"
        ),
    )
}

fn run(body: &str) -> Result<(String, [Vec<i32>; 2]), RunError> {
    let mut given = [(); 2].map(|()| Argument::buffer(&[1_i32; WORKGROUPS + 1]));
    let outcome = load(&busy(body), "h100")?.launch(
        "k",
        &Launch::new([WORKGROUPS as u32, 1, 1], [32, 1, 1]),
        &mut given,
    )?;
    Ok((outcome.printed, given.map(|it| it.to_vec().unwrap())))
}

const ADD: &str = "%x = memref.load %a[%g] : memref<?xi32>\n%y = arith.addi %x, %own : i32\n";

fn each(value: impl Fn(i32) -> i32) -> Vec<i32> {
    (0..WORKGROUPS as i32).map(value).chain([1]).collect()
}

#[test]
fn workgroups_that_keep_to_their_own_elements_change_them_in_place() {
    assert_eq!(run(&format!("{ADD}memref.store %y, %a[%g] : memref<?xi32>")).unwrap().1[0], each(|g| g + 1));
}

#[test]
fn a_workgroup_sees_what_earlier_ones_wrote_and_not_what_later_ones_will() {
    let sums: Vec<_> = (0..=WORKGROUPS as i32).map(|g| 1 + g * (g - 1) / 2).collect();
    assert_eq!(run(&format!("{ADD}memref.store %y, %a[%next] : memref<?xi32>")).unwrap().1[0], sums);
    let ahead = ADD.replace("%a[%g]", "%a[%next]") + "memref.store %y, %a[%g] : memref<?xi32>";
    assert_eq!(run(&ahead).unwrap().1[0], each(|g| g + 1));
    assert_eq!(run("memref.store %own, %a[%0] : memref<?xi32>").unwrap().1[0][0], WORKGROUPS as i32 - 1);
}

#[test]
fn what_only_later_workgroups_do_keeps_its_order_too() {
    let late = |body: &str| run(&format!("scf.if %late {{ {body} }}"));
    let store = late("memref.store %own, %b[%g] : memref<?xi32>");
    assert_eq!(store.unwrap().1[1], each(|g| if g < 32 { 1 } else { g }));
    let lines: String = (32..WORKGROUPS).map(|g| format!("{g}\n")).collect();
    assert_eq!(late(r#"gpu.printf "%d\n", %own : i32"#).unwrap().0, lines);
    let tickets = run("%step = arith.extui %late : i1 to i32\nmemref.store %own, %b[%g] : memref<?xi32>
        scf.if %late { %x = memref.atomic_rmw addi %step, %b[%0] : (i32, memref<?xi32>) -> i32\nmemref.store %x, %b[%g] : memref<?xi32> }");
    assert_eq!(tickets.unwrap().1[1], each(|g| if g == 0 { 32 } else { g % 32 }));

    let beyond = "%far = arith.muli %g, %half : index\n%x = memref.load %a[%far] : memref<?xi32>\nmemref.store %x, %b[%g] : memref<?xi32>";
    let Err(RunError::Fault(fault)) = late(beyond) else { panic!("no fault") };
    assert_eq!((fault.kind, fault.workgroup), (FaultKind::OutOfBounds, [32, 0, 0]));
}

#[test]
fn a_workgroup_does_not_wait_for_ever_for_what_an_earlier_one_wrote() {
    let body = "%zero = arith.constant 0 : i32\n%one = arith.constant 1 : i32
        scf.while : () -> () {
          %x = memref.load %a[%g] : memref<?xi32>\n%is_zero = arith.cmpi eq, %x, %zero : i32\nscf.condition(%is_zero)
        } do { scf.yield }
        memref.store %one, %a[%next] : memref<?xi32>";
    let context = new_context();
    let (module, compiler) =
        (parse_module(&context, busy(body), "k.mlir").unwrap(), Compiler::new(&target("h100")).unwrap());
    let program = Device::simulator_with_step_limit(u64::MAX).load(&compiler, &module).unwrap();
    let mut given =
        [(); 2].map(|()| Argument::buffer(&Vec::from_iter((0..=WORKGROUPS).map(|it| i32::from(it == 0)))));
    program.launch("k", &Launch::new([WORKGROUPS as u32, 1, 1], [32, 1, 1]), &mut given).unwrap();
    assert_eq!(given[0].to_vec::<i32>().unwrap(), each(|_| 1));
}

#[test]
fn another_thread_sees_how_far_a_launch_is() {
    let (device, context, is_seen) = (Device::simulator(), new_context(), AtomicBool::new(false));
    let module = parse_module(&context, busy(""), "k.mlir").unwrap();
    let program = device.load(&Compiler::new(&target("h100")).unwrap(), &module).unwrap();
    thread::scope(|scope| {
        let launches = scope.spawn(|| {
            for _ in (0..200).take_while(|_| !is_seen.load(Ordering::Relaxed)) {
                program
                    .launch("k", &Launch::new([64, 1, 1], [32, 1, 1]), &mut arguments("1xi32=0 1xi32=0"))
                    .unwrap();
            }
        });
        while !launches.is_finished() {
            let is_midway =
                device.progress().is_some_and(|it| it.workgroups == 64 && (1..64).contains(&it.ended));
            is_seen.fetch_or(is_midway, Ordering::Relaxed);
            thread::yield_now();
        }
    });
    assert!(is_seen.into_inner());
    assert_eq!(device.progress(), None);
}

#[test]
fn a_long_run_shows_its_progress_on_a_terminal() {
    let endless = gpu_kernel("", "cf.br ^again\n^again:\ngpu.barrier\ncf.br ^again\n^end:");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.mlir"), endless).unwrap();
    // It ends the run once the line has come.
    let terminal = "import os, pty, sys
pid, fd = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
print(os.read(fd, 200).decode())
os.kill(pid, 9)";
    let mut python = std::process::Command::new("python3");
    python.args(["-c", terminal, env!("CARGO_BIN_EXE_gputarget")]).current_dir(folder.path());
    python.args("run k.mlir --target h100 --grid 3 --block 1 --step-limit 9000000000".split(' '));
    assert_has(output(&mut python, ""), &["simulating: 0 of 3 workgroups in "]);
}
