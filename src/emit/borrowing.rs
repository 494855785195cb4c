//! Compile-fail tests. Each program is built twice, with two statements in each
//! order, so that the borrow is the only thing that the failing one can fail on.

macro_rules! cannot_free_before_use {
    ($($name:ident: $start:literal, $free:literal, $use:literal;)*) => {$(
        #[doc = concat!("```\n", program!($start, $use, $free), "```")]
        #[doc = concat!("```compile_fail\n", program!($start, $free, $use), "```")]
        mod $name {}
    )*};
}

macro_rules! program {
    ($start:literal, $first:literal, $second:literal) => {
        concat!(
            "use gputarget::{melior::ir::{operation::*, *}, passes::*, *};
            let (context, target) = (new_context(), \"h100\".parse::<Target>()?);
            let nowhere = Location::unknown(&context);
            let (mut module, block) = (Module::new(nowhere), Block::new(&[]));\n",
            $start,
            $first,
            $second,
            "\nOk::<(), Box<dyn std::error::Error>>(())\n"
        )
    };
}

cannot_free_before_use! {
    module_under_its_kernel:
        "let gpu = Emitter::new(&module, &target)?; let (b, []) = gpu.define_kernel(\"k\", [], LaunchBounds::none())?;",
        "drop(module);",
        "b.barrier()?;";
    module_around_an_emitters_own:
        "let inner = module.body().append_operation((*module.as_operation()).clone());
        let gpu = Emitter::within(&module, &inner, &target)?;",
        "drop(module);",
        "gpu.flush_denormals();";
    block_under_its_builder:
        "let gpu = Emitter::new(&module, &target)?; let b = gpu.append_to(&block)?;",
        "drop(block);",
        "b.barrier()?;";
    block_under_a_value:
        "let gpu = Emitter::new(&module, &target)?; let (outer, []) = gpu.define_kernel(\"k\", [], LaunchBounds::none())?;
        let id = outer.append_to(&block)?.thread_id(Dim::X)?;",
        "drop(block);",
        "id.to_string();";
    operations_under_a_rewrite:
        "let mut gpu = Rewriter::new(&mut module, &target)?; let (b, []) = gpu.define_kernel(\"k\", [], LaunchBounds::none())?;",
        "gpu.rewrite(|_, _| Ok(Action::Erase))?;",
        "b.barrier()?;";
}
