//! A mistake is an error at the call, with a kind to match.

use super::*;
use gputarget::emitting::Variable;
use melior::ir::Type;

#[test]
fn each_mistake_has_its_kind_and_names_the_operation() {
    use OperandKind as Kind;
    let context = new_context();
    let module = kernel(&context, &target("h100"), LaunchBounds::none(), |b, [pointer]| {
        let (a, t, gpu) = (b.arith(), b.types(), b.emitter());
        let (int, long, float, yes) = (a.i32(1), a.i64(1), a.f32(1.0), a.bool(true));
        let (byte, half, four) = (a.constant(t.i8, 1)?, a.constant(t.f16, 1)?, a.splat(int, 4)?);
        let twice = gpu.define_function("twice", [t.i32], |b, [x]| Ok([b.arith().add(x, x)?]))?;
        macro_rules! cases {
            ($($call:expr => $kind:ident, $message:literal;)*) => {$(
                let error = refused($call, &[$message]);
                assert!(matches!(error, EmitError::Operand { kind: Kind::$kind, position: Some(_), .. }), "{error:?}");
            )*};
        }
        cases! {
            a.add(int, long) => Mismatch, "`add` needs operands of one type, not (i32, i64)";
            a.mul(four, int) => Mismatch, "(vector<4xi32>, i32); `convert` or `splat` one";
            a.add(int, 0.5) => Mismatch, "an integer for its i32, not 0.5";
            a.add(pointer, 1) => Type, "not !llvm.ptr<1>";
            a.and(float, float) => Type, "`and` needs integers, not f32";
            a.div(int, 2) => Signedness, "`div` of i32 needs `arith().signed()` or `arith().unsigned()`";
            a.lt(int, int) => Signedness, "`lt`";
            a.convert(int, t.i64) => Signedness, "`convert`";
            a.convert(float, t.i32) => Signedness, "`convert`";
            a.add(byte, 256) => Range, "an i8 from -128 to 255, not 256";
            a.signed().lt(byte, 128) => Range, "from -128 to 127";
            a.unsigned().max(byte, -1) => Range, "from 0 to 255";
            a.mul(half, 1e5) => Range, "that f16 can hold";
            a.signed().rem(int, 0) => Range, "other than zero";
            a.shl(int, 32) => Range, "a distance below 32";
            a.extract(four, 4) => Range, "an index below 4";
            a.extract(four, float) => Type, "an integer index";
            a.extract(int, 0) => Type, "a vector";
            a.insert(four, 0, long) => Mismatch, "an element of vector<4xi32>, not i64";
            a.vector([int, long]) => Mismatch, "`vector`";
            a.vector([int; 0]) => Count, "`vector`";
            a.splat(int, 0) => Range, "a length from 1";
            a.select(int, int, int) => Type, "the condition of `select` needs i1";
            a.signed().convert(int, Type::parse(b.context(), "i0").unwrap()) => Type, "not i32 to i0";
            a.convert(int, t.i1) => Method, "`ne(value, 0)`";
            a.convert(four, Type::vector(&[2], t.i32)) => Type, "of one length";
            a.bitcast(int, t.f64) => Mismatch, "of 32 bits and f64 of 64";
            a.constant(t.pointer, 0) => Type, "a constant";
            b.if_then(int, |_| Ok(())) => Type, "a branch needs i1, not i32";
            b.if_else(yes, |_| Ok([int]), |_| Ok([float])) => Mismatch, "needs (i32), not (f32)";
            b.if_else(yes, |_| Ok(vec![int]), |_| Ok(vec![])) => Count, "needs (i32), not ()";
            b.for_each(int, long, 1, |_, _| Ok(())) => Mismatch, "a loop";
            b.for_each(0, float, 1, |_, _| Ok(())) => Type, "not f32";
            b.for_each(0, int, 0, |_, _| Ok(())) => Range, "a positive step, not 0";
            b.for_range(0, 4, 1, [int], |_, _, _| Ok([long])) => Mismatch, "next round needs (i32), not (i64)";
            b.while_loop([int], |_, [x]| Ok(x), |_, x| Ok(x)) => Type, "condition needs i1";
            twice.call(b, &[float]) => Mismatch, "a call of `twice` needs (i32), not (f32)";
            twice.call(b, &[]) => Count, "`twice`";
            gpu.define_kernel("other", [t.index], LaunchBounds::none()) => Type, "parameter needs a type of the LLVM dialect, not index";
            gpu.define_kernel("llvm.k", [], LaunchBounds::none()) => Name, "a kernel";
            b.load(t.index, pointer) => Type, "a load";
            b.variable(&Variable::shared("v", t.i8, 1).with_alignment(3)) => Alignment, "a power of two";
            b.variable(&Variable::constant("v", t.i8, [1, 300])) => Range, "not 300";
            b.subgroup_reduce_clustered(Reduce::Add, int, 3, 1) => Range, "powers of two, not 3 lanes";
            b.subgroup_reduce_clustered(Reduce::Add, int, 16, 4) => Range, "within 32 lanes";
            b.fence(Scope::Device, Ordering::Relaxed) => Ordering, "a fence";
            b.cast(pointer, AddressSpace::Workgroup) => AddressSpace, "a generic pointer";
            b.printf("%s", &[int]) => Text, "`%s`";
            b.math(Math::Pow, &[float]) => Count, "pow";
            b.math(Math::Pow, &[float, half]) => Mismatch, "pow";
        }
        Ok(())
    });
    module.unwrap();
}

#[test]
fn a_function_that_captures_a_kernels_value_is_refused_at_the_use() {
    let (context, h100) = (new_context(), target("h100"));
    let module = Module::new(Location::unknown(&context));
    let gpu = Emitter::new(&module, &h100).unwrap();
    let (outer, [n]) = gpu.define_kernel("k", [gpu.types().i32], LaunchBounds::none()).unwrap();
    let (line, used) = (line!(), gpu.define_function("used", [], |b, []| Ok([b.arith().neg(n)?])));
    refused(used, &[&format!("{}:{line}:", file!()), "pass it as a parameter"]);
    let returned = gpu.define_function("returned", [], |_, []| Ok([outer.arith().i32(1)]));
    refused(returned, &["a function needs values of its own"]);
}

#[test]
fn a_clash_and_a_missing_instruction_name_the_rust_line() {
    let context = new_context();
    let module = module_of(&context, "mi300x", |gpu| {
        let (b, []) = gpu.define_kernel("k", [], LaunchBounds::none())?;
        let at = |line| format!("{}:{line}:", file!());
        refused(gpu.define_kernel("k", [], LaunchBounds::none()), &[&at(line!()), "already has"]);
        refused(b.intrinsic("llvm.nvvm.exit", &[], None), &[&at(line!()), "other vendor"]);
        b.finish();
        Ok(())
    });
    module.unwrap();
}

#[test]
fn a_targets_error_is_found_inside_every_other() {
    let (context, h100) = (new_context(), target("h100"));
    let too_many = LaunchBounds::max_threads(2048);
    let own = h100.check_bounds(&too_many).unwrap_err();
    let source = "llvm.func @k() attributes {nvvm.kernel, nvvm.maxntid = array<i32: 2048>} { llvm.return }";

    let emitted = refused(kernel(&context, &h100, too_many, |_, []| Ok(())), &[]);
    let compiled = refused(compile(source, "h100", Format::Assembly), &[]);
    let CompileError::Lower(lowered) = &compiled else { panic!("{compiled:?}") };
    let (ran, attribute) = (refused(load(source, "h100"), &[]), AttrError::from(own.clone()));
    let found = [
        emitted.target_error(),
        lowered.target_error(),
        compiled.target_error(),
        ran.target_error(),
        attribute.target_error(),
    ];
    assert_eq!(found, [Some(&own); 5]);
    assert_eq!(refused(load("llvm.func @f()", "h100"), &["no kernel"]).target_error(), None);

    let too_large = ".entry k() { .shared .b8 s[49153]; st.shared.b8 [s], 0; }";
    for (architecture, kernel, cause) in
        [("sm_90", too_large, "49153"), ("sm_999", ".entry k() {}", "sm_999")]
    {
        let ptx = format!(".version 8.0 .target {architecture} .address_size 64 {kernel}");
        assert!(
            refused(Device::simulator().load_ptx(&h100, ptx, "k.ptx"), &[cause]).target_error().is_some()
        );
    }
}

#[test]
fn a_buffer_resource_cannot_be_shuffled() {
    let context = new_context();
    let module = kernel(&context, &target("mi300x"), LaunchBounds::none(), |b, [pointer]| {
        let resource = b.load(Type::parse(b.context(), "!llvm.ptr<8>").unwrap(), pointer)?;
        b.shuffle(Shuffle::Xor, resource, b.arith().i32(1)).map(drop)
    });
    refused(module, &["a pointer that is no buffer resource"]);
}
