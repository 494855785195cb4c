//! Code in the manner of the first release, which gave `Builder` its own helpers. `Shorthand` does so through a trait.

use gputarget::*;
use melior::{
    dialect::arith,
    ir::{attribute::*, operation::*, r#type::*, *},
    *,
};

struct Code<'c, 'a>(&'c Context, Builder<'c, 'a>);

impl<'c, 'a> std::ops::Deref for Code<'c, 'a> {
    type Target = Builder<'c, 'a>;

    fn deref(&self) -> &Self::Target {
        &self.1
    }
}

impl<'c: 'a, 'a> Code<'c, 'a> {
    fn i32(&self, value: i64) -> Result<Value<'c, 'a>, EmitError> {
        let value = IntegerAttribute::new(IntegerType::new(self.0, 32).into(), value);
        self.value(arith::constant(self.0, value.into(), self.location()))
    }

    fn add(&self, left: Value<'c, 'a>, right: Value<'c, 'a>) -> Result<Value<'c, 'a>, EmitError> {
        self.value(arith::addi(left, right, self.location()))
    }
}

#[test]
fn a_wrapper_with_its_own_arithmetic_still_works() {
    let (context, target) = (Context::new(), "h100".parse().unwrap());
    let (location, module) = (Location::unknown(&context), Module::new(Location::unknown(&context)));
    let gpu = Emitter::for_operation(&module.as_operation(), &target).unwrap();
    let (builder, [out]) =
        gpu.kernel("k", [gpu.pointer_type(AddressSpace::Global)], LaunchBounds::none(), location).unwrap();
    let b = Code(&context, gpu.at_end(&builder.block(), location));
    b.store(b.add(b.i32(40).unwrap(), b.i32(2).unwrap()).unwrap(), out).unwrap();
    assert!(
        matches!(b.math(Math::Exp, &[out]), Err(EmitError::Operand { found, .. }) if found.contains("ptr"))
    );
    builder.finish();
    assert!(module.as_operation().verify());

    let mut arguments = [Argument::buffer(&[0_i32])];
    let program = Device::simulator().load(&Compiler::new(&target).unwrap(), &module).unwrap();
    program.launch("k", &Launch::new([1; 3], [1; 3]), &mut arguments).unwrap();
    assert_eq!(arguments[0].to_vec::<i32>().unwrap(), [42]);
}

#[test]
fn upstreams_conversions_work_with_the_dialects_that_we_load() {
    let convert = |context: &Context, body: &str, pass: melior::pass::Pass| {
        let source = format!("gpu.module @m {{ func.func @f(%x: f32) -> f32 {{ {body} return %y : f32 }} }}");
        let (mut module, manager) =
            (Module::parse(context, &source).unwrap(), pass::PassManager::new(context));
        manager.nested_under("gpu.module").add_pass(pass);
        manager.run(&mut module).unwrap();
        module.as_operation().to_string()
    };
    let (registry, own) = (dialect::DialectRegistry::new(), Context::new());
    utility::register_all_dialects(&registry);
    own.append_dialect_registry(&registry);
    Emitter::new(&Module::new(Location::unknown(&own)), &"mi300x".parse().unwrap()).unwrap();
    for context in [&new_context(), &own] {
        let amd =
            convert(context, "%y = math.tanh %x : f32", pass::conversion::create_gpu_ops_to_rocdl_ops());
        assert!(amd.contains("llvm.call @__ocml_tanh_f32"), "{amd}");
        let body = r#"%y = nvvm.inline_ptx "mov.f32 $0, $1;" ro(%x : f32) -> f32"#;
        let nvidia = convert(context, body, pass::conversion::create_to_llvm());
        assert!(nvidia.contains("llvm.inline_asm"), "{nvidia}");
    }
}
