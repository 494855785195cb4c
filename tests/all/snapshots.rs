//! One small piece of verified IR for each family of operations on each vendor, and for each attribute.

use crate::{kernels::Example, support::*};
use gputarget::{emitting::Variable, *};
use melior::ir::{Location, Module, Value, operation::OperationLike};

type Body = for<'c, 'a> fn(&Builder<'c, 'a>, Value<'c, 'a>) -> Result<(), EmitError>;

const FAMILIES: [(&str, Body); 16] = [
    ("ids", |b, _| {
        b.thread_id(Dim::X).and(b.block_id(Dim::Y)).and(b.block_size(Dim::Z)).and(b.lane_id()).map(drop)
    }),
    ("barrier", |b, _| b.barrier().and(b.subgroup_barrier()).and(b.fence(Scope::Device, Ordering::Release))),
    ("math", |b, _| b.math(Math::Exp, &[b.math(Math::Exp, &[b.arith().f32(1.0)])?]).map(drop)),
    ("arith", |b, _| {
        let (a, id) = (b.arith().unsigned(), b.thread_id(Dim::X)?);
        let x = a.select(a.lt(id, 4)?, a.convert(a.div(id, 2)?, b.types().f32)?, 0.5)?;
        a.extract(a.splat(x, 2)?, 1).map(drop)
    }),
    ("control_flow", |b, p| {
        let (a, id) = (b.arith().signed(), b.thread_id(Dim::X)?);
        let [sum] = b.for_range(0, id, 1, [id], |_, i, [sum]| Ok([a.add(sum, i)?]))?;
        b.if_then(a.gt(sum, id)?, |b| b.store(sum, p))
    }),
    ("function", |b, p| {
        let t = b.types();
        let read = b.emitter().define_function("read", [t.pointer], |b, [p]| Ok([b.load(t.f32, p)?]))?;
        read.call(b, &[p]).map(drop)
    }),
    ("variables", |b, _| {
        let t = b.types();
        b.variable(&Variable::shared("tile", t.f16, 64).with_alignment(128))?;
        b.variable(&Variable::constant("weights", t.f32, [0.25, 0.75]))?;
        b.variable(&Variable::zeroed("count", t.i32, 1)).and(b.dynamic_shared_memory()).map(drop)
    }),
    ("memory", |b, p| {
        let x = b.load_with(b.types().i32, p, Access::read_only())?;
        b.store_with(x, p, Access::non_temporal())?;
        b.points_into(b.stack_memory(b.types().i32, 4)?, AddressSpace::Private).map(drop)
    }),
    ("atomics", |b, p| {
        let (one, options) = (b.arith().i32(1), AtomicOptions::new(Scope::Device, Ordering::Release));
        b.atomic(AtomicOp::Add, p, one, options).and(b.compare_exchange(p, one, one, options)).map(drop)
    }),
    ("float_atomic", |b, p| {
        b.atomic(AtomicOp::Add, p, b.arith().f32(1.0), AtomicOptions::default()).map(drop)
    }),
    ("shuffle", |b, _| {
        let one = b.arith().i32(1);
        b.shuffle(Shuffle::Xor, one, one)
            .and(b.broadcast_first(one))
            .and(b.ballot(b.arith().bool(true)))
            .map(drop)
    }),
    ("reduction", |b, _| {
        b.with_lanes(Lanes::Full).subgroup_reduce_clustered(Reduce::Add, b.arith().f32(1.0), 4, 1).map(drop)
    }),
    ("dot_product", |b, _| {
        let one = b.arith().i32(1);
        b.dot4(Signedness::Signed, one, one, one).map(drop)
    }),
    ("matrix", |b, _| {
        use ElementType::F16;
        let mma = b.target().preferred_mma(&MatmulProblem::new([16; 3], [F16, F16, ElementType::F32]))?;
        let fragment = |operand, element| b.mma_fill(mma, operand, b.arith().constant(element, 1)?);
        let t = b.types();
        b.mma(fragment(Operand::A, t.f16)?, fragment(Operand::B, t.f16)?, fragment(Operand::C, t.f32)?)
            .map(drop)
    }),
    ("printf", |b, _| b.printf("%d\n", &[b.arith().i32(7)])),
    ("assert", |b, _| b.assert(b.arith().bool(true), "holds")),
];

fn check(family: &str, name: &str, body: Body) {
    let (context, bounds) = (new_context(), LaunchBounds::max_threads(128).with_min_workgroups(4));
    let module = kernel(&context, &target(name), bounds, |b, [pointer]| body(b, pointer)).unwrap();
    // The first line holds the target's attribute.
    snapshot(&format!("{family}_{name}"), module.as_operation().to_string().split_once('\n').unwrap().1);
}

#[test]
fn each_family_of_operations_reads_as_in_its_snapshot() {
    for (family, body) in FAMILIES {
        check(family, "h100", body);
        check(family, "mi300x", body);
    }
    check("clusters", "h100", |b, _| b.cluster_block_id(Dim::X).and(b.cluster_barrier()));
}

#[test]
fn each_attribute_reads_as_in_its_snapshot() {
    let context = new_context();
    let whole = TargetAttr::new(&context, &target("t4")).unwrap();
    let module = Module::new(Location::unknown(&context));
    whole.attach(&module.as_operation());
    assert!(module.as_operation().verify());
    let all = [("target", whole.into()), ("wgp", whole.wgp().into()), ("chip", whole.chip().unwrap().into())];
    for (name, attribute) in all {
        let text = melior::ir::Attribute::to_string(&attribute);
        assert_eq!(melior::ir::Attribute::parse(&context, &text), Some(attribute));
        snapshot(&format!("attribute_{name}"), &text);
    }
}

#[test]
fn a_lowered_module_prints_the_same_each_time() {
    for (example, name) in [(Example::Softmax, "h100"), (Example::Matmul, "mi300x")] {
        let lowered =
            || text_of(&example.build(&new_context(), &target(name)).unwrap(), &target(name), Format::Mlir);
        assert_eq!(lowered(), lowered());
    }
}
