use crate::support::*;
use gputarget::*;
use melior::ir::{BlockLike, Location, Module, RegionLike, Type, ValueLike, operation::OperationLike};

type Body = fn(&Builder) -> Result<(), EmitError>;

fn emit(
    name: &str,
    bounds: LaunchBounds,
    body: impl Fn(&Builder) -> Result<(), EmitError>,
) -> Result<String, EmitError> {
    let context = new_context();
    let module = kernel(&context, &target(name), bounds, |b, []| body(b))?;
    let text = module.as_operation().to_string();
    // The first line holds the target's attribute.
    Ok(text.split_once('\n').unwrap().1.into())
}

/// The assembly of a kernel that stores what `body` makes of a value that it loads.
fn assembly(
    target: &Target,
    element: &str,
    body: impl for<'c, 'a> Fn(
        &Builder<'c, 'a>,
        melior::ir::Value<'c, 'a>,
        melior::ir::Value<'c, 'a>,
    ) -> Result<melior::ir::Value<'c, 'a>, EmitError>,
) -> String {
    let context = new_context();
    let module = kernel(&context, target, LaunchBounds::none(), |b, [from, to]| {
        let (r#type, lane) = (element_type(b.context(), element), b.thread_id(Dim::X)?);
        let [from, to] = [b.offset(from, r#type, lane)?, b.offset(to, r#type, lane)?];
        b.store(body(b, b.load(r#type, from)?, from)?, to)
    });
    text_of(&module.unwrap(), target, Format::Assembly)
}

#[test]
fn the_module_gets_the_triple_and_the_data_layout_that_llvm_uses() {
    for (name, triple) in [("h100", "nvptx64-nvidia-cuda"), ("mi300x", "amdgcn-amd-amdhsa")] {
        let context = new_context();
        let module = kernel(&context, &target(name), LaunchBounds::none(), |_, []| Ok(())).unwrap();
        let ir = output(llvm("opt").args(["-S", "-mtriple", triple]), "");
        let layout = ir.lines().find_map(|line| line.strip_prefix("target datalayout = ")).unwrap();
        assert_has(
            module.as_operation(),
            &[&format!("llvm.data_layout = {layout}"), &format!("llvm.target_triple = \"{triple}\"")],
        );
    }
}

const USERS_MODULE: &str = "
    llvm.func @inner() { llvm.return }
    llvm.func @outer() { llvm.call @inner() : () -> () llvm.return }
    llvm.func @main() { llvm.call @outer() : () -> () llvm.return }
    llvm.func @unrelated(%x: f32) -> f32 { llvm.return %x : f32 }";

#[test]
fn a_barrier_before_an_operation_makes_every_function_that_reaches_it_convergent() {
    let context = new_context();
    let module = parse_module(&context, USERS_MODULE, "m").unwrap();
    let functions: Vec<_> =
        std::iter::successors(module.body().first_operation(), OperationLike::next_in_block).collect();
    let gpu = Emitter::new(&module, &target("h100")).unwrap();
    gpu.mark_kernel(&functions[2], LaunchBounds::required_size([8, 4, 2]).with_min_workgroups(3)).unwrap();
    let end = functions[0].first_region().unwrap().first_block().unwrap().terminator().unwrap();
    gpu.before(&end).unwrap().barrier().unwrap();
    assert_eq!(
        functions.iter().map(|function| function.has_attribute("convergent")).collect::<Vec<_>>(),
        [true, true, true, false]
    );
    assert_has(
        text_of(&module, gpu.target(), Format::Assembly),
        &[".entry main", ".reqntid 8, 4, 2", ".minnctapersm 3", "bar.sync"],
    );
    refused(gpu.mark_kernel(&functions[3], LaunchBounds::none()), &["returns nothing"]);
}

#[test]
fn a_function_is_declared_once_and_a_clash_is_refused() {
    let twice = |b: &Builder| {
        let call =
            || b.call("f", &[b.i32(1)], None, &[FunctionAttribute::Convergent, FunctionAttribute::ReadOnly]);
        call().and_then(|_| call()).map(drop)
    };
    let text = emit("h100", LaunchBounds::none(), twice).unwrap();
    assert_eq!((text.matches("llvm.func @f(i32)").count(), text.matches("convergent").count()), (1, 2));
    let other_type = |b: &Builder| twice(b).and_then(|()| b.call("f", &[b.clock()], None, &[]).map(drop));
    refused(emit("h100", LaunchBounds::none(), other_type), &["already has `f`", "(i32)", "(i64)"]);
    refused(emit("h100", LaunchBounds::none(), |b| b.call("k", &[], None, &[]).map(drop)), &["a kernel"]);

    let context = new_context();
    let module = parse_module(&context, USERS_MODULE, "m").unwrap();
    let gpu = Emitter::new(&module, &target("h100")).unwrap();
    let add = |name| gpu.kernel(name, [], LaunchBounds::none(), Location::unknown(&context)).map(drop);
    assert!(add("new").is_ok());
    refused(add("inner"), &["already has `inner`"]);
    refused(add("new"), &["already has `new`"]);
}

#[test]
fn what_a_target_cannot_do_names_the_operation_the_target_and_the_way_out() {
    let cases: [(&str, Body, &[&str]); 9] = [
        ("a100", |b| b.cluster_barrier(), &["a100 (sm_80) does not support clusters", "sm_90"]),
        (
            "sm_50",
            |b| {
                b.atomic(
                    AtomicOp::Add,
                    b.dynamic_shared_memory()?,
                    b.i32(1),
                    AtomicOptions::new(Scope::System, Ordering::Relaxed),
                )
                .map(drop)
            },
            &["system scope", "sm_60"],
        ),
        (
            "gfx700",
            |b| b.shuffle(Shuffle::Xor, b.i32(1), b.i32(1)).map(drop),
            &["subgroup shuffles", "gfx801"],
        ),
        (
            "h100",
            |b| {
                b.shared_memory(b.integer_type(8), 40000)
                    .and_then(|_| b.shared_memory(b.integer_type(8), 9153))
                    .map(drop)
            },
            &["49152", "49153"],
        ),
        ("h100", |b| b.intrinsic("llvm.amdgcn.s.barrier", &[], None).map(drop), &["other vendor"]),
        ("h100", |b| b.intrinsic("llvm.nvvm.nothing", &[], None).map(drop), &["llvm.nvvm.nothing"]),
        ("h100", |b| b.math(Math::Exp, &[b.i32(1)]).map(drop), &["exp needs", "f32", "(i32)"]),
        ("h100", |b| b.subgroup_reduce(Reduce::MinNum, b.i32(1)).map(drop), &["floats, not i32"]),
        ("apple", |_| Ok(()), &["no LLVM back end", "--format spirv"]),
    ];
    for (name, body, parts) in cases {
        refused(emit(name, LaunchBounds::none(), body), parts);
    }
    assert_eq!(["a100", "h100"].map(|name| target(name).supports(DeviceOp::Clusters).is_ok()), [false, true]);
    refused(emit("h100", LaunchBounds::max_threads(2048), |_| Ok(())), &["1024", "2048"]);
    refused(
        emit("h100", LaunchBounds::max_threads(1024).with_min_workgroups(3), |_| Ok(())),
        &["from 1 to 2"],
    );
    let context = new_context();
    let module = Module::new(Location::unknown(&context));
    Emitter::new(&module, &target("h100")).unwrap();
    refused(Emitter::new(&module, &target("mi300x")), &["a module of its own"]);
}

#[test]
fn a_full_reduction_uses_redux_or_dpp_and_never_the_lds_crossbar() {
    for target in compilable() {
        let code =
            assembly(&target, "i32", |b, x, _| b.with_lanes(Lanes::Full).subgroup_reduce(Reduce::Add, x));
        match target.nvidia() {
            Some(sm) => assert_eq!(code.contains("redux.sync.add"), sm.capability >= (8, 0), "{target}"),
            None => assert!(code.contains("_dpp") && !code.contains("ds_"), "{target}: {code}"),
        }
    }
    let code = assembly(&target("gfx1100 wave64"), "f64", |b, x, _| b.subgroup_reduce(Reduce::Add, x));
    assert!(code.contains("v_permlanex16") && !code.contains("ds_"));
}

#[test]
fn each_target_gets_its_best_instruction() {
    for (name, instruction) in [("sm_61", "dp4a"), ("gfx906", "v_dot4"), ("gfx1100", "v_dot4_i32_iu8")] {
        assert_has(
            assembly(&target(name), "i32", |b, x, _| b.dot4(Signedness::Signed, x, x, x)),
            &[instruction],
        );
    }
    for (name, instruction) in [("h100", "mul.hi.u64"), ("mi300x", "v_mad_u64_u32")] {
        assert_has(
            assembly(&target(name), "i64", |b, x, _| b.mulhi(Signedness::Unsigned, x, x)),
            &[instruction],
        );
    }
    for (name, exact, hardware) in
        [("h100", "cas", "atom.global.add.f32"), ("gfx90a", "cmpswap", "global_atomic_add_f32")]
    {
        let add = |floats| {
            assembly(&target(name), "f32", |b, x, p| {
                b.atomic(AtomicOp::Add, p, x, AtomicOptions::default().with_floats(floats))
            })
        };
        assert!(add(FloatAtomics::Exact).contains(exact) && !add(FloatAtomics::Exact).contains(hardware));
        assert_has(add(FloatAtomics::Hardware), &[hardware]);
    }
    let load = |name, access| {
        assembly(&target(name), "f32", move |b, x, p| {
            b.load_with(x.r#type(), b.offset(p, x.r#type(), b.i32(64))?, access)
        })
    };
    assert_has(load("h100", Access::read_only()), &["ld.global.nc"]);
    assert_has(load("h100", Access::non_temporal()), &["ld.global.cs"]);
    assert_has(load("mi300x", Access::non_temporal()), &[" nt"]);
    assert_has(assembly(&target("mi300x"), "f16", |b, x, _| b.math(Math::Exp2, &[x])), &["v_exp_f16"]);
    let sine = |precision| {
        assembly(&target("h100"), "f32", move |b, x, _| b.math_with(Math::Sin, &[x], precision))
            .contains("sin.approx")
    };
    assert_eq!([Precision::Precise, Precision::Approximate].map(sine), [false, true]);
}

#[test]
fn the_ptx_version_rises_only_to_what_the_instructions_need() {
    assert_has(assembly(&target("sm_50"), "i32", |_, x, _| Ok(x)), &[".version 4.0"]);
    assert_has(
        assembly(&target("sm_50"), "i32", |b, x, _| b.subgroup_reduce(Reduce::Add, x)),
        &[".version 6.0"],
    );
    assert_has(
        assembly(&target("sm_50"), "i32", |b, x, _| b.with_lanes(Lanes::Active).broadcast_first(x)),
        &[".version 6.2"],
    );
    let pinned = target("sm_50").with_features("+ptx50").unwrap();
    refused(pinned.supports(DeviceOp::Shuffle), &["needs PTX 6.0 (CUDA 9.0)", "5.0"]);
}

#[test]
fn promises_and_flushing_reach_llvm() {
    let (context, target) = (new_context(), target("h100"));
    let module = Module::new(Location::unknown(&context));
    let gpu = Emitter::new(&module, &target).unwrap();
    let pointers = [gpu.pointer_type(AddressSpace::Global); 2];
    let (b, [from, to]) =
        gpu.kernel("k", pointers, LaunchBounds::none(), Location::unknown(&context)).unwrap();
    gpu.promise(from, PointerFacts::noalias().never_written().aligned(16)).unwrap();
    refused(gpu.promise(to, PointerFacts::noalias().aligned(3)), &["power of two"]);
    b.store(b.math(Math::Sqrt, &[b.load(Type::float32(&context), from).unwrap()]).unwrap(), to).unwrap();
    b.finish();
    assert_has(text_of(&module, &target, Format::Assembly), &["ld.global.nc", ".align 16", "sqrt.rn.f32"]);
    gpu.flush_denormals();
    assert_has(text_of(&module, &target, Format::Assembly), &["sqrt.rn.ftz.f32"]);
}
