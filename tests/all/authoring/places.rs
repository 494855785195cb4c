//! Locations, and what a builder knows of its context.

use super::*;
use melior::{
    dialect::{arith, scf},
    ir::{
        Block, BlockLike, Region, RegionLike, Type,
        operation::{WalkOrder, WalkResult},
    },
};
use std::collections::BTreeSet;

/// The file and line of each operation of the module.
fn lines(module: &Module) -> BTreeSet<(String, usize)> {
    let mut lines = BTreeSet::new();
    module.as_operation().walk(WalkOrder::PreOrder, |operation| {
        let at = operation.location();
        if at.is_file_line_col_range() {
            let file = at.file_line_col_range_filename().as_string_ref().as_str().unwrap().into();
            lines.insert((file, at.file_line_col_range_start_line()));
        }
        WalkResult::Advance
    });
    lines
}

#[test]
fn an_operation_with_no_location_gets_the_rust_line_that_made_it() {
    for name in VENDORS {
        let (context, mut expected) = (new_context(), BTreeSet::new());
        let module = module_of(&context, name, |gpu| {
            macro_rules! here {
                ($call:expr) => {{
                    expected.insert((file!().to_string(), line!() as usize));
                    $call
                }};
            }
            let t = gpu.types();
            let (b, [p]) = here!(gpu.define_kernel("k", [t.pointer], LaunchBounds::none())?);
            let id = here!(b.global_id(Dim::X)?);
            let x = here!(b.load(t.f32, b.offset(p, t.f32, id)?)?);
            let [sine, _] = here!(b.math_pair(Math::Sincos, &[x])?);
            let sum = here!(b.workgroup_reduce(Reduce::Add, sine)?);
            let twice = here!(b.arith().mul(sum, b.arith().f32(2.0))?);
            here!(b.atomic(AtomicOp::Add, p, twice, AtomicOptions::default())?);
            let yes = here!(b.arith().bool(true));
            let mut inner = 0;
            let then = |b: &Builder| {
                inner = line!() + 1;
                b.printf("here", &[])
            };
            here!(b.if_then(yes, then)?);
            here!(b.assert(yes, "holds")?);
            here!(b.finish());
            expected.insert((file!().to_string(), inner as usize));
            Ok(())
        });
        assert_eq!(lines(&module.unwrap()), expected, "{name}");
    }
}

#[test]
fn a_given_location_stays_until_another_replaces_it() {
    let context = new_context();
    let mut own_line = 0;
    let module = kernel(&context, &target("h100"), LaunchBounds::none(), |b, []| {
        b.for_each(0, 4, 1, |b, _| b.barrier())?;
        let elsewhere = b.with_location(Location::new(b.context(), "other.src", 9, 1));
        refused(elsewhere.arith().neg(elsewhere.dynamic_shared_memory()?), &["other.src:9:1: `neg`"]);
        own_line = line!() + 1;
        elsewhere.with_location(Location::unknown(b.context())).barrier()
    });
    let expected = [("k.src", 7), ("other.src", 9), (file!(), own_line as usize)];
    assert_eq!(lines(&module.unwrap()), expected.map(|(file, line)| (file.into(), line)).into());
}

#[test]
fn errors_and_faults_point_into_the_rust_source() {
    let (context, mut line) = (new_context(), 0);
    let module = module_of(&context, "mi300x", |gpu| {
        let (b, [p]) = gpu.define_kernel("k", [gpu.types().pointer], LaunchBounds::none())?;
        let (a, id) = (b.arith(), b.thread_id(Dim::X)?);
        refused(a.add(id, p), &[&format!("{}:{}:", file!(), line!())]);
        line = line!() + 1;
        b.store(id, b.offset(p, b.types().i32, id)?)?;
        b.finish();
        Ok(())
    });
    let program =
        Device::simulator().load(&Compiler::new(&target("mi300x")).unwrap(), &module.unwrap()).unwrap();
    refused(
        program.launch("k", &Launch::new([1; 3], [2, 1, 1]), &mut arguments("1xi32=0")),
        &[&format!("{}:{line}:", file!())],
    );
}

#[test]
fn an_emitter_for_an_inner_module_needs_it_to_be_inside_the_one_that_is_borrowed() {
    let context = new_context();
    let [outer, other] = [(); 2].map(|()| parse_module(&context, "gpu.module @m {}", "in.mlir").unwrap());
    let inner = outer.body().first_operation().unwrap();
    refused(Emitter::within(&other, &inner, &target("h100")).map(drop), &["a module inside the outer one"]);
    let gpu = Emitter::within(&outer, &inner, &target("h100")).unwrap();
    gpu.define_kernel("k", [], LaunchBounds::none()).unwrap().0.finish();
    assert_has(inner.to_string(), &["llvm.func @k"]);
}

#[test]
fn a_body_takes_what_melior_appends_and_knows_its_function() {
    fn doubled<'c: 'a, 'a>(b: &Builder<'c, 'a>, x: Value<'c, 'a>) -> Emitted<Value<'c, 'a>> {
        Ok(b.block().append_operation(arith::addi(x, x, b.location())).result(0)?.into())
    }
    let pairs = [[3, 0], [3, 1]];
    let got = on_pairs(&pairs, |b, [x, y]| {
        let (a, i64) = (b.arith().signed(), b.types().i64);
        let (x, is_set) = (b.load(i64, x)?, a.ne(b.load(i64, y)?, 0)?);
        let function = b.emitter().define_function("f", [i64], |b, [x]| Ok([doubled(b, x)?]))?;
        let through_stack = |b: &Builder<'_, '_>| b.stack_memory(b.types().i64, 1).map(drop);
        b.if_then(is_set, |b| doubled(b, x).map(drop))?;
        let [chosen] =
            b.if_else(is_set, |b| Ok([a.add(doubled(b, x)?, 1)?]), |b| through_stack(b).map(|()| [x]))?;
        let [counted] = b.for_range(0, 2, 1, [x], |b, _, [x]| Ok([doubled(b, x)?]))?;
        let [grown] = b.while_loop([x], |b, [x]| a.lt(doubled(b, x)?, 40), |b, [x]| Ok([doubled(b, x)?]))?;
        Ok(vec![chosen, counted, grown, function.call(b, &[x])?[0]])
    });
    assert_rows(&pairs, got, |x, y| vec![if y == 1 { 2 * x + 1 } else { x }, 4 * x, 8 * x, 2 * x]);
}

#[test]
fn a_context_or_an_emitter_loads_the_dialects_for_meliors_own_operations() {
    let (fresh, plain) = (new_context(), melior::Context::new());
    let module = module_of(&plain, "h100", |gpu| {
        let (b, []) = gpu.define_kernel("k", [], LaunchBounds::none())?;
        assert_eq!(b.context(), &plain);
        let (region, x) = (Region::new(), b.arith().constant(Type::float32(b.context()), 1)?);
        let body = region.append_block(Block::new(&[]));
        // Dropping the region, or the block, would free these under their builders.
        refused(b.append_to(&body).or(gpu.append_to(&body)), &["insert the enclosing operation first"]);
        let loose = Block::new(&[]);
        gpu.append_to(&loose)?.finish();
        refused(gpu.insert_before(&loose.terminator().unwrap()), &["a place in the emitter's module"]);

        b.insert(scf::execute_region(&[], region, b.location()));
        let inside = b.append_to(&body)?;
        inside.value(arith::addf(x, x, b.location()))?;
        let end = inside.insert(scf::r#yield(&[], b.location()));
        gpu.insert_before(&end)?.barrier()?;
        assert_eq!(body.terminator(), Some(end));
        b.finish();
        Ok(())
    });
    assert_has(text_of(&module.unwrap(), &target("h100"), Format::Assembly), &["bar.sync"]);
    for name in [
        "affine.for",
        "amdgpu.dpp",
        "arith.addi",
        "cf.br",
        "complex.mul",
        "func.func",
        "gpu.barrier",
        "index.add",
        "linalg.fill",
        "llvm.add",
        "math.exp",
        "memref.load",
        "nvgpu.ldmatrix",
        "nvvm.barrier0",
        "rocdl.barrier",
        "scf.for",
        "ub.poison",
        "vector.fma",
    ] {
        assert!(fresh.is_registered_operation(name) && plain.is_registered_operation(name), "{name}");
    }
}
