//! What kernels that are written in Rust promise. Findings name the lines of this file.

use super::*;
use crate::support::*;
use melior::ir::{Location, Module, Value};

type Emitted = Result<(), EmitError>;

/// Runs one workgroup of a kernel with the pointers `from` and `to`. Gives each finding with the code on its lines.
fn check(
    name: &str,
    threads: u32,
    given: &str,
    body: impl for<'c, 'a> Fn(&Builder<'c, 'a>, [Value<'c, 'a>; 2]) -> Emitted,
) -> String {
    let (context, target) = (new_context(), target(name));
    let module = Module::new(Location::unknown(&context));
    let gpu = Emitter::new(&module, &target).unwrap();
    let (b, pointers) = gpu.define_kernel("k", [gpu.types().pointer; 2], LaunchBounds::none()).unwrap();
    pointers.into_iter().zip(["from", "to"]).for_each(|(pointer, name)| gpu.name(pointer, name));
    body(&b, pointers).unwrap();
    b.finish();
    let program = checked().load(&Compiler::new(&target).unwrap(), &module).unwrap();
    let found = findings(program.launch("k", &Launch::new([1; 3], [threads, 1, 1]), &mut arguments(given)));
    let code = |line: usize| include_str!("promises.rs").lines().nth(line - 1).unwrap().trim();
    let tell = |it: &Finding| {
        format!("{}\n{}\n", it.headline(), lines(it).into_iter().map(code).collect::<String>())
    };
    found.iter().map(tell).collect()
}

const APART: &str = "64xi32=1 64xi32=0";

fn own<'c: 'a, 'a>(b: &Builder<'c, 'a>, pointer: Value<'c, 'a>) -> Result<Value<'c, 'a>, EmitError> {
    b.offset(pointer, b.types().i32, b.thread_id(Dim::X)?)
}

#[test]
fn noalias_is_broken_by_one_buffer_for_two_parameters() {
    for name in TARGETS {
        let copy = |given, facts| {
            check(name, 64, given, |b, [from, to]| {
                b.emitter().promise(from, facts)?;
                let value = b.load(b.types().i32, own(b, from)?)?;
                b.store(value, own(b, to)?)
            })
        };
        let found = copy("64xi32=1 same=0", PointerFacts::noalias());
        assert_has(
            found,
            &["noalias: the parameter `from` and the parameter `to`", "(64 times)", "b.load(", "b.store("],
        );
        assert_eq!(copy(APART, PointerFacts::noalias()), "");
        assert_eq!(copy("64xi32=1 same=0", PointerFacts::default().never_written()), "");
    }
}

#[test]
fn a_kernel_keeps_what_it_says_of_its_pointers() {
    for name in TARGETS {
        let fill = |facts| {
            check(name, 64, APART, |b, [_, to]| {
                b.emitter().promise(to, facts)?;
                // A pointer that has been in memory is still the parameter's.
                let slot = b.stack_memory(b.types().pointer, 1)?;
                b.store(own(b, to)?, slot)?;
                b.store(b.arith().i32(7), b.load(b.types().pointer, slot)?)
            })
        };
        assert_has(
            fill(PointerFacts::default().never_written()),
            &["never_written: the parameter `to`", "i32(7)"],
        );
        assert_has(
            fill(PointerFacts::default().aligned(512)),
            &["alignment: the parameter `to`", "512", "define_kernel"],
        );
        assert_eq!(fill(PointerFacts::noalias().aligned(256)), "");
    }
}

#[test]
fn the_lanes_at_a_subgroup_operation_are_those_that_were_promised() {
    use {Lanes::*, emitting::Reduce::Add};
    // Those from `first` and below `end` take part. Afterwards all store, or none.
    for (lanes, threads, [first, end], goes_on, holds) in [
        (Full, 64, [0, 64], true, true),
        (Full, 40, [0, 64], true, false),
        (Full, 64, [0, 9], false, false),
        (Leading, 40, [0, 64], true, true),
        (Leading, 64, [0, 9], false, true),
        (Leading, 64, [0, 9], true, false),
        (Leading, 64, [3, 64], false, false),
        (Active, 64, [3, 9], true, true),
    ] {
        for name in TARGETS {
            let found = check(name, threads, APART, |b, [from, to]| {
                let (a, thread) = (b.arith().unsigned(), b.thread_id(Dim::X)?);
                b.if_then(a.and(a.ge(thread, first)?, a.lt(thread, end)?)?, |b| {
                    let sum = b.with_lanes(lanes).subgroup_reduce(Add, thread)?;
                    b.store(sum, own(b, from)?)
                })?;
                if goes_on { b.store(thread, own(b, to)?) } else { Ok(()) }
            });
            if holds {
                assert_eq!(found, "", "{name}");
            } else {
                assert_has(&found, &[&format!("missing lanes: `Lanes::{lanes:?}`"), "subgroup_reduce(Add"]);
                assert_eq!(found.lines().count(), 2, "{found}");
            }
        }
    }
}

#[test]
fn stack_memory_has_the_name_that_it_was_given() {
    let found = check("h100", 1, APART, |b, [_, to]| {
        let sums = b.stack_memory(b.types().i32, 4)?;
        b.emitter().name(sums, "sums");
        b.store(b.load(b.types().i32, b.offset(sums, b.types().i32, b.arith().i32(2))?)?, to)
    });
    assert_has(found, &["uninitialised: offset 8 of the stack memory `sums`"]);
}

#[test]
fn the_last_of_many_kernels_has_its_promises_checked_too() {
    let kernel = |number| {
        format!(
            "define ptx_kernel void @k{number}(ptr readonly %p) {{ store volatile i32 1, ptr %p\nret void }}\n"
        )
    };
    let (ir, compiler) = ((0..300).map(kernel).collect::<String>(), Compiler::new(&target("a100")).unwrap());
    let program = checked()
        .load_llvm_ir(&compiler, format!("target triple = \"nvptx64-nvidia-cuda\"\n{ir}").as_bytes())
        .unwrap();
    for name in ["k0", "k299"] {
        refused(
            program.launch(name, &Launch::new([1; 3], [1; 3]), &mut arguments("1xi32=0")),
            &["never_written"],
        );
    }
}
