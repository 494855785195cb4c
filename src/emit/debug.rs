//! Printing, assertions and traps.

use super::{
    AddressSpace, Builder, OperandKind, Result,
    format::{self, Class, Conversion, Piece},
    primitives::llvm_scalar,
};
use crate::{
    ir::{OpExt, Position},
    target::ElementType,
};
use melior::ir::{Block, TypeLike, Value, ValueLike};

/// The most that CUDA's `printf` takes.
pub(crate) const MAX_PRINTED_ARGUMENTS: usize = 32;

/// What a failed assertion says about itself.
pub(crate) struct Site<'a> {
    pub message: &'a str,
    pub file: &'a str,
    pub line: u32,
    pub function: &'a str,
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Prints from the device. The format is C's, with `d i u o x X c` (with `l` or `ll`
    /// for `i64`), `f e g a` and `p`, and is checked against the arguments.
    ///
    /// ```
    /// # use gputarget::{melior::ir::{Location, Module}, *};
    /// # let (context, target) = (new_context(), "h100".parse::<Target>()?);
    /// # let module = Module::new(Location::unknown(&context));
    /// # let gpu = Emitter::new(&module, &target)?;
    /// let (b, []) = gpu.define_kernel("hello", [], LaunchBounds::none())?;
    /// let id = b.thread_id(Dim::X)?;
    /// b.assert(b.arith().unsigned().lt(id, 2)?, "at most two threads")?;
    /// b.printf("thread %d\n", &[id])?;
    /// b.finish();
    ///
    /// # let device = Device::simulator().with_checks(running::Checks::default());
    /// # let program = device.load(&Compiler::new(&target)?, &module)?;
    /// let launch = |threads| program.launch("hello", &Launch::new([1; 3], [threads, 1, 1]), &mut []);
    /// assert_eq!(launch(2)?.printed, "thread 0\nthread 1\n");
    /// assert!(launch(3).is_err_and(|error| error.to_string().contains("at most two threads")));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn printf(&self, format: &str, arguments: &[Value<'c, 'a>]) -> Result<()> {
        self.located(|b| {
            check_text("printf", format)?;
            let pieces = format::parse(format).map_err(|found| {
                OperandKind::Text.error(
                    "printf",
                    "conversions among d i u o x X c f e g a p, without `*`",
                    format!("`{found}`"),
                )
            })?;
            let conversions: Vec<_> = pieces.iter().filter_map(Piece::conversion).collect();
            if conversions.len() != arguments.len() {
                return Err(OperandKind::Count.error(
                    format!("printf with {format:?}"),
                    format!("{} arguments", conversions.len()),
                    arguments.len(),
                ));
            }
            if arguments.len() > MAX_PRINTED_ARGUMENTS {
                return Err(OperandKind::Count.error(
                    "printf",
                    format!("at most {MAX_PRINTED_ARGUMENTS} arguments"),
                    arguments.len(),
                ));
            }
            let promoted: Vec<_> = conversions
                .into_iter()
                .zip(arguments)
                .map(|(c, &value)| b.promote(c, value))
                .collect::<Result<_>>()?;
            b.backend().printf(b, format, &promoted)
        })
    }

    /// If the `i1` is false, reports the message with this builder's location and stops the kernel.
    #[track_caller]
    pub fn assert(&self, condition: Value<'c, 'a>, message: &str) -> Result<()> {
        self.located(|b| {
            b.expect("an assertion", condition, b.cx().int(1))?;
            check_text("an assertion", message)?;
            let location = b.location;
            let position = Position::of(location);
            let (file, line) =
                position.map_or(("unknown".into(), 0), |position| (position.file, position.line));
            let function =
                b.function().and_then(|function| function.text("sym_name")).unwrap_or("unknown".into());

            let site = Site { message, file: &file, line: line as u32, function: &function };
            let name = b.emitter.fresh_name("assert");
            let define = |b: &Self, [holds]: [Value<'c, 'a>; 1]| {
                let (failed, done) = (Block::new(&[]), Block::new(&[]));
                b.branch(holds, (&done, &[]), (&failed, &[]));
                b.backend().fail_assertion(&b.at_end(&failed), &site)?;
                b.at_end(&failed).finish();
                b.at_end(&done).finish();
                Ok(vec![failed, done])
            };
            b.call_helper(&name, location, [condition], None, define).map(drop)
        })
    }

    /// Stops the kernel, and makes its launch fail.
    #[doc(alias("__trap"))]
    #[track_caller]
    pub fn trap(&self) {
        let b = &self.here();
        b.op("llvm.intr.trap", &[], None, &[]);
    }

    /// Stops the kernel if the `i1` is true. Unlike an assertion, it needs no channel to the host.
    pub(crate) fn trap_if(&self, condition: Value<'c, 'a>) -> Result<()> {
        let define = |b: &Self, [failed]: [Value<'c, 'a>; 1]| {
            let (stop, done) = (Block::new(&[]), Block::new(&[]));
            b.branch(failed, (&stop, &[]), (&done, &[]));
            b.at_end(&stop).trap();
            b.at_end(&stop).op("llvm.unreachable", &[], None, &[]);
            b.at_end(&done).finish();
            Ok(vec![stop, done])
        };
        self.call_helper("__gputarget_trap_if", self.cx().unknown_location(), [condition], None, define)
            .map(drop)
    }

    /// C's default argument promotions, with the sign that the conversion asks for.
    fn promote(&self, conversion: &Conversion, value: Value<'c, 'a>) -> Result<Value<'c, 'a>> {
        let element = llvm_scalar(value.r#type());
        let bits = if conversion.long { 64 } else { 32 };
        let integer = element.filter(|element| element.is_integer() && element.bits() <= bits);
        let expected = match conversion.class {
            Class::Signed if integer.is_some_and(|element| element != ElementType::I1) => {
                return Ok(self.resize_signed(value, bits));
            }
            Class::Signed | Class::Unsigned if integer.is_some() => return Ok(self.resize(value, bits)),
            Class::Float if element.is_some_and(|element| !element.is_integer()) => {
                return Ok(self.resize_float(value, ElementType::F64));
            }
            Class::Pointer if value.r#type().is_llvm_pointer_type() => {
                return self.cast(value, AddressSpace::Generic);
            }
            Class::Signed | Class::Unsigned if conversion.long => "an integer",
            Class::Signed | Class::Unsigned => "an integer of at most 32 bits (write `ll` for i64)",
            Class::Float => "a float",
            Class::Pointer => "a pointer",
        };
        Err(OperandKind::Type.error(format!("printf's `{}`", conversion.text), expected, value.r#type()))
    }
}

fn check_text(operation: &str, text: &str) -> Result<()> {
    if text.contains('\0') {
        Err(OperandKind::Text.error(operation, "text without NUL", format!("{text:?}")))
    } else {
        Ok(())
    }
}
