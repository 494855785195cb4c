//! Device functions.

use super::{
    Builder, Emitter, List, OperandKind, Result, builder::keeping_terminator, flow::expect_types,
    location::place_error, memory::check_type, symbols::clash,
};
use crate::ir::{Op, OpExt, llvm_dialect::Linkage, uses::is_defined_in};
use melior::ir::{Block, Location, Type, Value, ValueLike, operation::OperationLike};

/// A device function of the module, from [`Emitter::define_function`]. `R` is the list of its result types.
#[derive(Clone, Debug)]
pub struct Function<'c, R> {
    name: String,
    parameters: Vec<Type<'c>>,
    results: R,
    /// Nothing, the one result, or a struct of them.
    returned: Option<Type<'c>>,
}

impl<'c, R: List<Type<'c>>> Function<'c, R> {
    /// Emits a call, and gives the results in the form that the function's body gave them.
    #[track_caller]
    pub fn call<'a>(&self, b: &Builder<'c, 'a>, arguments: &[Value<'c, 'a>]) -> Result<R::Of<Value<'c, 'a>>> {
        b.located(|b| {
            expect_types(&format!("a call of `{}`", self.name), &self.parameters, arguments)?;
            let returned = b.call(&self.name, arguments, self.returned, &[])?;
            Ok(self.results.like(|index| match (returned, self.results.items()) {
                (Some(only), [_]) => only,
                (fields, _) => b.field(fields.expect("a function with results returns them"), index),
            }))
        })
    }
}

/// A closure may capture a kernel's values and its builder, and a function may not.
fn check_own_values<'c: 'a, 'a>(function: Op<'c, 'a>, results: &[Value<'c, 'a>]) -> Result<()> {
    let uses = function.descendants().map(|operation| (operation, operation.inputs()));
    for (user, values) in uses.chain([(function, results.to_vec())]) {
        if !values.into_iter().all(|value| is_defined_in(value, function)) {
            let found = "one from outside; pass it as a parameter, and emit with the closure's builder";
            let error = OperandKind::Place.error("a function", "values of its own", found);
            return Err(place_error(error, user.location()));
        }
    }
    Ok(())
}

impl<'c: 'm, 'm> Emitter<'c, 'm> {
    /// Adds a device function. `body` gets a builder and the parameters, and gives the results.
    ///
    /// ```
    /// # use gputarget::{melior::ir::{Location, Module}, *};
    /// # let (context, target) = (new_context(), "h100".parse::<Target>()?);
    /// # let module = Module::new(Location::unknown(&context));
    /// # let gpu = Emitter::new(&module, &target)?;
    /// # let t = gpu.types();
    /// let split = gpu.define_function("split", [t.i32], |b, [n]| {
    ///     let a = b.arith().unsigned();
    ///     Ok([a.div(n, 10)?, a.rem(n, 10)?])
    /// })?;
    /// let (b, [out, n]) = gpu.define_kernel("digit_sum", [t.pointer, t.i32], LaunchBounds::none())?;
    /// let [tens, ones] = split.call(&b, &[n])?;
    /// b.store(b.arith().add(tens, ones)?, out)?;
    /// b.finish();
    ///
    /// # let device = Device::simulator().with_checks(running::Checks::default());
    /// # let program = device.load(&Compiler::new(&target)?, &module)?;
    /// let mut arguments = [Argument::buffer(&[0]), Argument::scalar(42)];
    /// program.launch("digit_sum", &Launch::new([1; 3], [1; 3]), &mut arguments)?;
    /// assert_eq!(arguments[0].to_vec::<i32>()?, [6]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "__device__")]
    #[track_caller]
    pub fn define_function<'a, P: List<Type<'c>>, R: List<Value<'c, 'a>>>(
        &'a self,
        name: &str,
        parameters: P,
        body: impl FnOnce(&Builder<'c, 'a>, P::Of<Value<'c, 'a>>) -> Result<R>,
    ) -> Result<Function<'c, R::Of<Type<'c>>>> {
        self.define_function_at(name, parameters, self.cx.unknown_location(), body)
    }

    /// The same with a location for the function and its builder, in place of the Rust lines.
    #[track_caller]
    pub fn define_function_at<'a, P: List<Type<'c>>, R: List<Value<'c, 'a>>>(
        &'a self,
        name: &str,
        parameters: P,
        location: Location<'c>,
        body: impl FnOnce(&Builder<'c, 'a>, P::Of<Value<'c, 'a>>) -> Result<R>,
    ) -> Result<Function<'c, R::Of<Type<'c>>>> {
        let (cx, own) = (self.cx, self.or_caller(location));
        let here = |error| place_error(error, own);
        let (function, b) = self.start_function("function", name, parameters.items(), own).map_err(here)?;
        let (key, linkage) = Linkage::Internal.attribute(cx);
        function.set(key, linkage);
        // A body that fails leaves a valid function behind.
        b.clone().finish();
        let arguments = parameters.like(|index| b.argument(index));
        let results = keeping_terminator(b.block(), || body(&b.with_location(location), arguments))?;
        let values = results.items();
        check_own_values(function, values)?;
        values
            .iter()
            .try_for_each(|value| check_type("a function's result", value.r#type()))
            .map_err(here)?;

        let returned = match *values {
            [] => None,
            [only] => Some(only),
            _ => Some(b.aggregate(values)),
        };
        b.set_terminator_inputs(returned.as_slice());
        let (parameters, returned) = (parameters.items().to_vec(), returned.map(|value| value.r#type()));
        function
            .set("function_type", cx.type_attribute(cx.function(returned.unwrap_or(cx.void()), &parameters)));
        Ok(Function {
            name: name.into(),
            parameters,
            results: results.like(|index| values[index].r#type()),
            returned,
        })
    }

    /// Adds a function that returns nothing, with an empty block.
    pub(super) fn start_function<'a>(
        &'a self,
        role: &str,
        name: &str,
        parameters: &[Type<'c>],
        location: Location<'c>,
    ) -> Result<(Op<'c, 'a>, Builder<'c, 'a>)> {
        Self::check_name(&format!("a {role}"), name)?;
        parameters.iter().try_for_each(|&r#type| check_type(&format!("a {role}'s parameter"), r#type))?;
        if let Some(existing) = self.lookup_new(name) {
            return Err(clash(name, existing, format!("a new {role}")));
        }
        let block = Block::new(&parameters.iter().map(|&r#type| (r#type, location)).collect::<Vec<_>>());
        let b = self.at_end(&block, location);
        Ok((self.add_function(name, self.cx.function(self.cx.void(), parameters), [block], location), b))
    }
}
