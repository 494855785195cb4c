//! Functions and globals of the module, each declared once.

use super::{AddressSpace, Builder, EmitError, Emitter, OperandKind, Result, is_kernel};
use crate::ir::{
    Op, OpExt, attribute_bytes, create,
    llvm_dialect::{Linkage, MemoryEffects},
};
use melior::ir::{Attribute, Block, BlockLike, Location, Region, RegionLike, Type, Value, ValueLike};

/// What a called function promises, or demands of its callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FunctionAttribute {
    /// It talks to other threads, so the set of threads that reach the call must not change.
    Convergent,
    /// It does not unwind.
    NoUnwind,
    /// It returns.
    WillReturn,
    /// It neither reads nor writes memory.
    NoMemory,
    /// It does not write memory.
    ReadOnly,
}

impl<'c: 'm, 'm> Emitter<'c, 'm> {
    pub(crate) fn lookup(&self, name: &str) -> Option<Op<'c, 'm>> {
        let name = self.cx.string(name);
        self.module.children().find(|op| op.get("sym_name") == Some(name))
    }

    /// Like `lookup` for a name that is probably new, without a search of the module each time. It can
    /// miss a symbol that someone else has put among the known ones; the verifier finds that clash.
    pub(super) fn lookup_new(&self, name: &str) -> Option<Op<'c, 'm>> {
        let known = &mut self.memo.borrow_mut().symbols;
        let names = self.module.children_backwards().filter_map(|op| op.get("sym_name"));
        let added: Vec<_> = names.take_while(|name| !known.contains(name)).collect();
        known.extend(added);
        known.contains(&self.cx.string(name)).then(|| self.lookup(name))?
    }

    pub(super) fn check_name(operation: &str, name: &str) -> Result<()> {
        match name.is_empty() || name.contains('\0') || name.starts_with("llvm.") {
            true => Err(OperandKind::Name.error(
                operation,
                "a name without NUL that does not start with `llvm.`",
                format!("{name:?}"),
            )),
            false => Ok(()),
        }
    }

    pub(crate) fn fresh_name(&self, role: &str) -> String {
        loop {
            let number = self.memo.borrow().next_symbol;
            self.memo.borrow_mut().next_symbol += 1;
            let name = format!("__gputarget_{role}_{number}");
            if self.lookup_new(&name).is_none() {
                return name;
            }
        }
    }

    /// Adds an `llvm.func`; without blocks it is a declaration.
    pub(super) fn add_function(
        &self,
        name: &str,
        r#type: Type<'c>,
        blocks: impl IntoIterator<Item = Block<'c>>,
        location: Location<'c>,
    ) -> Op<'c, 'm> {
        let body = Region::new();
        for block in blocks {
            body.append_block(block);
        }
        let attributes =
            [("sym_name", self.cx.string(name)), ("function_type", self.cx.type_attribute(r#type))];
        self.add(create(self.cx, location, "llvm.func", &[], None, &attributes, vec![body]))
    }

    pub(super) fn add_global(
        &self,
        name: &str,
        r#type: Type<'c>,
        space: AddressSpace,
        more: &[(&str, Attribute<'c>)],
        location: Location<'c>,
    ) {
        let cx = self.cx;
        let mut attributes = vec![
            ("sym_name", cx.string(name)),
            ("global_type", cx.type_attribute(r#type)),
            ("addr_space", cx.i32_attribute(space as u32)),
        ];
        attributes.extend(more);
        self.add(create(cx, location, "llvm.mlir.global", &[], None, &attributes, vec![Region::new()]));
    }

    pub(crate) fn add(&self, operation: melior::ir::Operation<'c>) -> Op<'c, 'm> {
        self.module.entry_block().expect("a module has a block").append_operation(operation)
    }

    fn declare(&self, name: &str, r#type: Type<'c>, attributes: &[FunctionAttribute]) -> Result<()> {
        if self.memo.borrow().functions.get(name) == Some(&r#type) {
            return Ok(());
        }
        Self::check_name("a call", name)?;
        match self.lookup(name) {
            Some(existing)
                if existing.kind() == "llvm.func"
                    && existing.type_at("function_type") == Some(r#type)
                    && !is_kernel(existing) =>
            {
                self.memo.borrow_mut().convergent.extend(existing.get("convergent").map(|_| name.into()));
            }
            Some(existing) => return Err(clash(name, existing, r#type)),
            None => self.annotate(
                self.add_function(name, r#type, Vec::new(), self.cx.unknown_location()),
                attributes,
            ),
        }
        self.memo.borrow_mut().functions.insert(name.into(), r#type);
        Ok(())
    }

    fn annotate(&self, function: Op<'c, '_>, attributes: &[FunctionAttribute]) {
        for attribute in attributes {
            let (name, value) = match attribute {
                FunctionAttribute::Convergent => ("convergent", self.cx.unit()),
                FunctionAttribute::NoUnwind => ("no_unwind", self.cx.unit()),
                FunctionAttribute::WillReturn => ("will_return", self.cx.unit()),
                FunctionAttribute::NoMemory => MemoryEffects::None.attribute(self.cx),
                FunctionAttribute::ReadOnly => MemoryEffects::Read.attribute(self.cx),
            };
            function.set(name, value);
        }
    }

    /// Marks a function, and every function that reaches it, as convergent.
    fn make_convergent(&self, function: Op<'c, '_>) {
        let mut pending = vec![function];
        while let Some(function) = pending.pop() {
            if function.kind() != "llvm.func" || function.get("convergent").is_some() {
                continue;
            }
            function.set("convergent", self.cx.unit());
            if !is_kernel(function) {
                self.memo.borrow_mut().convergent.extend(function.text("sym_name").map(Into::into));
                let name = function.get("sym_name").and_then(attribute_bytes);
                let calls = |op: Op| op.get("callee").and_then(attribute_bytes) == name;
                pending.extend(self.module.children().filter(|caller| caller.descendants().any(calls)));
            }
        }
    }
}

pub(super) fn clash(name: &str, existing: Op, wanted: impl ToString) -> EmitError {
    let existing = match existing.type_at("function_type") {
        _ if is_kernel(existing) => "a kernel".into(),
        Some(r#type) => format!("`{}` of type {type}", existing.kind()),
        None => format!("`{}`", existing.kind()),
    };
    EmitError::Symbol { position: None, name: name.into(), existing, wanted: wanted.to_string() }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// Calls a device function by name. The first call declares it with the
    /// operands' types and the attributes, unless the module has it already.
    #[track_caller]
    pub fn call(
        &self,
        name: &str,
        operands: &[Value<'c, 'a>],
        result: Option<Type<'c>>,
        attributes: &[FunctionAttribute],
    ) -> Result<Option<Value<'c, 'a>>> {
        self.located(|b| {
            let call = b.call_function(name, operands, result, attributes)?;
            let is_convergent = || b.emitter.memo.borrow().convergent.contains(name);
            if attributes.contains(&FunctionAttribute::Convergent) && !is_convergent() {
                b.emitter.lookup(name).into_iter().for_each(|function| b.emitter.make_convergent(function));
                b.emitter.memo.borrow_mut().convergent.insert(name.into());
            }
            if is_convergent() {
                b.stay_convergent();
            }
            Ok(result.map(|_| call.output(0)))
        })
    }

    pub(super) fn call_function(
        &self,
        name: &str,
        operands: &[Value<'c, 'a>],
        result: Option<Type<'c>>,
        attributes: &[FunctionAttribute],
    ) -> Result<Op<'c, 'a>> {
        let inputs: Vec<_> = operands.iter().map(|operand| operand.r#type()).collect();
        let (cx, callee) = (self.cx(), ("callee", self.cx().symbol(name)));
        if let Err(clash) =
            self.emitter.declare(name, cx.function(result.unwrap_or(cx.void()), &inputs), attributes)
        {
            // The module may have it as a `func.func` that is not yet lowered.
            let existing = self.emitter.lookup(name).filter(|op| op.kind() == "func.func" && !is_kernel(*op));
            let r#type = existing.and_then(|function| function.type_at("function_type"));
            let fits =
                r#type.is_some() && r#type == result.map(|result| cx.builtin_function(result, &inputs));
            return if fits { Ok(self.op("func.call", operands, result, &[callee])) } else { Err(clash) };
        }
        Ok(self.call_op("llvm.call", callee, operands, result))
    }

    pub(super) fn stay_convergent(&self) {
        self.function().into_iter().for_each(|function| self.emitter.make_convergent(function));
    }

    pub(super) fn address_of(&self, name: &str, space: AddressSpace) -> Value<'c, 'a> {
        let symbol = ("global_name", self.cx().symbol(name));
        self.op("llvm.mlir.addressof", &[], Some(self.emitter.pointer_type(space)), &[symbol]).output(0)
    }

    /// A generic pointer to constant text that ends in NUL.
    pub(super) fn string(&self, text: &str) -> Result<Value<'c, 'a>> {
        let known = self.emitter.memo.borrow().strings.get(text).cloned();
        let name = known.unwrap_or_else(|| {
            let (cx, name) = (self.cx(), self.emitter.fresh_name("text"));
            let attributes = [
                ("value", cx.string(&format!("{text}\0"))),
                ("constant", cx.unit()),
                Linkage::Internal.attribute(cx),
            ];
            self.emitter.add_global(
                &name,
                cx.array(text.len() as u32 + 1, cx.int(8)),
                AddressSpace::Global,
                &attributes,
                cx.unknown_location(),
            );
            self.emitter.memo.borrow_mut().strings.insert(text.into(), name.clone());
            name
        });
        self.cast(self.address_of(&name, AddressSpace::Global), AddressSpace::Generic)
    }
}
