//! That each hint reaches the code.

use super::*;
use gputarget::emitting::{InstructionClass::*, Unroll};

#[test]
fn a_loop_has_as_many_copies_of_its_body_as_it_asks_for() {
    for (name, sleep) in [("sm_90", "nanosleep"), ("gfx942", "s_sleep")] {
        for (unroll, rounds, copies) in
            [(Unroll::Never, 4, 1), (Unroll::By(4), 1000, 4), (Unroll::Fully, 1000, 1000)]
        {
            for is_counted in [true, false] {
                let (context, target) = (new_context(), target(name));
                let module = kernel(&context, &target, LaunchBounds::none(), |b, []| {
                    let (a, body) =
                        (b.arith().signed(), |b: &Builder| b.unroll_loop(unroll).map(|()| b.sleep()));
                    match is_counted {
                        true => b.for_each(0, rounds, 1, |b, _| body(b)),
                        false => b
                            .while_loop(
                                [a.i32(0)],
                                |_, [i]| a.lt(i, rounds),
                                |b, [i]| body(b).and(a.add(i, 1)).map(|i| [i]),
                            )
                            .map(drop),
                    }
                });
                let code = text_of(&module.unwrap(), &target, Format::Assembly);
                assert_eq!(code.matches(sleep).count(), copies, "{name} {unroll:?} {is_counted}");
            }
        }
    }
}

#[test]
fn amds_scheduler_gets_its_hints_and_nvidias_code_stays_as_it_is() {
    let code = |name, has_hints: bool| {
        let (context, target) = (new_context(), target(name));
        let module = kernel(&context, &target, LaunchBounds::none(), |b, []| {
            if has_hints {
                b.set_priority(2)?;
                b.schedule_barrier(&[Matrix, SharedLoad]);
                b.schedule_groups(&[(GlobalLoad, 3)]);
            }
            Ok(())
        });
        text_of(&module.unwrap(), &target, Format::Assembly)
    };
    assert_has(
        code("gfx942", true),
        &["s_setprio 2", "sched_barrier mask(0x00000108)", "sched_group_barrier mask(0x00000020) size(3)"],
    );
    assert_eq!(code("sm_90", true), code("sm_90", false));
}

#[test]
fn fuse_joins_a_product_and_a_sum_and_loosens_nothing_else() {
    let body = "%p = arith.mulf %x, %y : f32\n%s = arith.addf %p, %z : f32\n%r = math.sqrt %s : f32\n%q = arith.divf %x, %r : f32
        %a = arith.addf %q, %y : f32\n%d = arith.subf %a, %y : f32\nmemref.store %d, %out[] : memref<f32>";
    let source = gpu_kernel("%x: f32, %y: f32, %z: f32, %out: memref<f32>", body);
    let code = |flags: &str| output(&mut command(&format!("compile - --target sm_90 {flags}")), &source);
    assert!(!code("").contains("fma"));
    assert_has(code("--fuse"), &["fma.rn.f32", "sqrt.rn.f32", "div.rn.f32", "add.f32", "sub.f32"]);
}
