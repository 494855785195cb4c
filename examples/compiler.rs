//! A small compiler. Its own pass picks a workgroup size from the attached target, and
//! rewrites the operations of its own dialect, `toy`, through the emitter.
//!
//!     cargo run --example compiler -- h100 mi300x

use gputarget::{
    Argument, Compiler, Device, Dim, Format, Launch, LaunchBounds, Math, Reduce, Target,
    passes::{self, Action},
};
use melior::{
    Context,
    ir::Module,
    pass::{Pass, PassManager},
};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Divides each element by the length of the vector that its workgroup holds.
const PROGRAM: &str = r#"
llvm.func @normalise(%data: !llvm.ptr<1>) attributes {toy.kernel} {
  %i = "toy.index"() : () -> i64
  %place = llvm.getelementptr %data[%i] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, f32
  %x = llvm.load %place : !llvm.ptr<1> -> f32
  %square = llvm.fmul %x, %x : f32
  %total = "toy.sum"(%square) : (f32) -> f32
  %factor = "toy.rsqrt"(%total) : (f32) -> f32
  %y = llvm.fmul %x, %factor : f32
  llvm.store %y, %place : f32, !llvm.ptr<1>
  llvm.return
}"#;

fn lower_toy(context: &Context) -> Pass {
    passes::from_fn(context, "lower-toy", |gpu| {
        // One subgroup for each SIMD unit.
        let threads = gpu.target().subgroup_size() * gpu.target().wgp().simds_per_wgp.unwrap_or(4);
        gpu.rewrite(|b, op| {
            if op.take_attribute("toy.kernel").is_some() {
                b.emitter().mark_kernel(&op, LaunchBounds::required_size([threads, 1, 1]))?;
            }
            let new = match op.name() {
                "toy.index" => b.global_id(Dim::X)?,
                "toy.sum" => b.workgroup_reduce(Reduce::Add, op.operand(0)?)?,
                "toy.rsqrt" => b.math(Math::Rsqrt, &[op.operand(0)?])?,
                _ => return Ok(Action::Keep),
            };
            Ok(Action::Replace(vec![new]))
        })
    })
}

fn lowered<'c>(context: &'c Context, target: &Target) -> Result<Module<'c>> {
    context.set_allow_unregistered_dialects(true);
    let mut module = gputarget::parse_module(context, PROGRAM, "normalise.toy")?;
    let manager = PassManager::new(context);
    manager.add_pass(passes::attach_target(context, target));
    manager.add_pass(lower_toy(context));
    passes::run(&manager, &mut module)?;
    Ok(module)
}

/// Compiles and runs the program on a vector of twos. Returns the workgroup size and the result.
fn compile_and_run(target: &Target) -> Result<(u32, Vec<f32>)> {
    let context = gputarget::new_context();
    let module = lowered(&context, target)?;
    let compiler = Compiler::new(target)?;
    let block =
        compiler.compile(&module, Format::Binary)?.kernels()[0].bounds.required_size.ok_or("no size")?;
    let mut arguments = [Argument::buffer(&vec![2.0_f32; block[0] as usize])];
    Device::simulator().load(&compiler, &module)?.launch(
        "normalise",
        &Launch::new([1; 3], block),
        &mut arguments,
    )?;
    Ok((block[0], arguments[0].to_vec()?))
}

fn main() -> Result<()> {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    if names.is_empty() {
        names = ["h100", "mi300x"].map(String::from).into();
    }
    for name in names {
        let (threads, result) = compile_and_run(&name.parse()?)?;
        println!("{name}: {threads} threads turn each 2 into {}", result[0]);
    }
    Ok(())
}

#[test]
fn the_pass_sizes_the_workgroup_for_each_target_and_the_result_has_length_one() {
    for (name, expected) in [("h100", 128), ("mi300x", 256), ("rx7900xtx", 128)] {
        let (threads, result) = compile_and_run(&name.parse().unwrap()).unwrap();
        assert_eq!(threads, expected);
        assert!(
            result.iter().all(|x| (x - (expected as f32).sqrt().recip()).abs() < 1e-6),
            "{name}: {result:?}"
        );
    }
}
