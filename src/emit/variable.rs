//! Arrays of the module: in shared, constant and global memory.

use super::{AddressSpace, Builder, Emitter, Literal, Result, memory::check_alignment, symbols::clash};
use crate::ir::{
    Op, OpExt, integer_value,
    llvm_dialect::{Linkage, array_contents, zero},
};
use melior::ir::{Attribute, Type, Value};

/// Enough for every vector load, and for NVIDIA's WMMA.
const USUAL_ALIGNMENT: u64 = 32;
const DYNAMIC_SHARED: &str = "__gputarget_dynamic_shared";

/// A named array of the module. [`Builder::variable`] gives its address, and adds it on the first use.
///
/// ```
/// # use gputarget::{melior::ir::{Location, Module}, *};
/// # let (context, target) = (new_context(), "h100".parse::<Target>()?);
/// # let module = Module::new(Location::unknown(&context));
/// # let gpu = Emitter::new(&module, &target)?;
/// # let t = gpu.types();
/// use gputarget::emitting::Variable;
///
/// let (b, [out]) = gpu.define_kernel("weigh", [t.pointer], LaunchBounds::max_threads(3))?;
/// let weights = b.variable(&Variable::constant("weights", t.f32, [0.25, 0.5, 0.25]).with_alignment(128))?;
/// let i = b.thread_id(Dim::X)?;
/// b.store(b.load(t.f32, b.offset(weights, t.f32, i)?)?, b.offset(out, t.f32, i)?)?;
/// b.finish();
///
/// # let device = Device::simulator().with_checks(running::Checks::default());
/// # let program = device.load(&Compiler::new(&target)?, &module)?;
/// let mut arguments = [Argument::buffer(&[0.0_f32; 3])];
/// program.launch("weigh", &Launch::new([1; 3], [3, 1, 1]), &mut arguments)?;
/// assert_eq!(arguments[0].to_vec::<f32>()?, [0.25, 0.5, 0.25]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Variable<'c> {
    name: String,
    element: Type<'c>,
    count: usize,
    contents: Contents,
    alignment: Option<u32>,
}

#[derive(Clone, Debug)]
enum Contents {
    Shared,
    Constant(Vec<Literal>),
    Global(Vec<Literal>),
    Zeroed,
}

impl<'c> Variable<'c> {
    /// An array in workgroup memory, not initialised.
    #[doc(alias("__shared__", "LDS"))]
    pub fn shared(name: &str, element: Type<'c>, count: u32) -> Self {
        Self::new(name, element, count as usize, Contents::Shared)
    }

    /// Numbers in constant memory.
    #[doc(alias = "__constant__")]
    pub fn constant(name: &str, element: Type<'c>, values: impl IntoIterator<Item: Into<Literal>>) -> Self {
        let values: Vec<_> = values.into_iter().map(Into::into).collect();
        Self::new(name, element, values.len(), Contents::Constant(values))
    }

    /// Numbers in global memory, which kernels may change. They are set when the code is loaded.
    #[doc(alias = "__device__")]
    pub fn global(name: &str, element: Type<'c>, values: impl IntoIterator<Item: Into<Literal>>) -> Self {
        let values: Vec<_> = values.into_iter().map(Into::into).collect();
        Self::new(name, element, values.len(), Contents::Global(values))
    }

    /// An array in global memory that starts as zeros, and takes no room in the code.
    pub fn zeroed(name: &str, element: Type<'c>, count: u32) -> Self {
        Self::new(name, element, count as usize, Contents::Zeroed)
    }

    /// The same at a multiple of this power of two. By default an array of 32 bytes or more is aligned to 32.
    #[doc(alias = "__align__")]
    pub fn with_alignment(self, bytes: u32) -> Self {
        Self { alignment: Some(bytes), ..self }
    }

    fn new(name: &str, element: Type<'c>, count: usize, contents: Contents) -> Self {
        Self { name: name.into(), element, count, contents, alignment: None }
    }
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// A pointer to a variable, in its address space. Every use of a name must describe the same variable.
    #[track_caller]
    pub fn variable(&self, variable: &Variable<'c>) -> Result<Value<'c, 'a>> {
        self.located(|b| {
            let (cx, &Variable { ref name, element, count, ref contents, alignment }) = (b.cx(), variable);
            let (role, space) = match contents {
                Contents::Shared => ("a shared array", AddressSpace::Workgroup),
                Contents::Constant(_) => ("a constant array", AddressSpace::Constant),
                Contents::Global(_) | Contents::Zeroed => ("a global array", AddressSpace::Global),
            };
            Emitter::check_name(role, name)?;
            check_alignment(alignment)?;
            let stride = u64::from(b.bits_of(role, element)?.div_ceil(8).next_power_of_two());
            b.target().check_range(&format!("the length of {role}"), count as u64, 1, u32::MAX.into())?;
            let bytes = stride * count as u64;
            // Plain loads and stores assume the element's own alignment.
            let alignment =
                alignment.map_or(USUAL_ALIGNMENT.min(bytes.next_power_of_two()), u64::from).max(stride);

            let mut attributes = vec![("alignment", cx.i64_attribute(alignment as i64))];
            let initial = |values: &[Literal]| {
                let values = values.iter().map(|value| value.attribute(cx, role, element, None));
                Result::<_>::Ok(("value", array_contents(element, &values.collect::<Result<Vec<_>>>()?)))
            };
            // What kernels may change stays visible, so that the optimiser keeps it and a host can find it.
            let [internal, external] =
                [Linkage::Internal, Linkage::External].map(|linkage| linkage.attribute(cx));
            match contents {
                Contents::Shared => attributes.push(internal),
                Contents::Constant(values) => {
                    attributes.extend([internal, initial(values)?, ("constant", cx.unit())])
                }
                Contents::Global(values) => attributes.extend([external, initial(values)?]),
                Contents::Zeroed => attributes.extend([external, ("value", zero(cx))]),
            }
            let r#type = cx.array(count as u32, element);
            let is_new = b.is_new_global(name, r#type, space, &attributes)?;
            if space == AddressSpace::Workgroup {
                b.count_shared(name, bytes)?;
            }
            if is_new {
                b.emitter.add_global(name, r#type, space, &attributes, b.location);
            }
            Ok(b.address_of(name, space))
        })
    }

    /// A new array in workgroup memory, not initialised. With the function's other arrays it must fit
    /// the target's limit for static shared memory. [`Variable::shared`] takes a name and an alignment.
    #[doc(alias("__shared__", "LDS"))]
    #[track_caller]
    pub fn shared_memory(&self, element: Type<'c>, count: u32) -> Result<Value<'c, 'a>> {
        self.variable(&Variable::shared(&self.emitter.fresh_name("shared"), element, count))
    }

    /// The start of the workgroup memory whose size the launch chooses, aligned to 32 bytes.
    #[doc(alias = "HIP_DYNAMIC_SHARED")]
    #[track_caller]
    pub fn dynamic_shared_memory(&self) -> Result<Value<'c, 'a>> {
        let (b, cx) = (self.here(), self.cx());
        let unsized_bytes = cx.array(0, cx.int(8));
        match b.emitter.lookup(DYNAMIC_SHARED) {
            Some(existing) if existing.type_at("global_type") == Some(unsized_bytes) => {}
            Some(existing) => return Err(clash(DYNAMIC_SHARED, existing, "dynamic shared memory")),
            None => {
                let attributes = [
                    Linkage::External.attribute(cx),
                    ("alignment", cx.i64_attribute(USUAL_ALIGNMENT as i64)),
                ];
                b.emitter.add_global(
                    DYNAMIC_SHARED,
                    unsized_bytes,
                    AddressSpace::Workgroup,
                    &attributes,
                    b.location,
                );
            }
        }
        Ok(b.address_of(DYNAMIC_SHARED, AddressSpace::Workgroup))
    }

    pub(super) fn aligned_dynamic_memory(&self, alignment: u32) -> Result<Value<'c, 'a>> {
        let start = self.dynamic_shared_memory()?;
        let is_weaker =
            |global: &Op| global.get("alignment").and_then(integer_value) < Some(alignment.into());
        if let Some(global) = self.emitter.lookup(DYNAMIC_SHARED).filter(is_weaker) {
            global.set("alignment", self.cx().i64_attribute(alignment.into()));
        }
        Ok(start)
    }

    fn is_new_global(
        &self,
        name: &str,
        r#type: Type<'c>,
        space: AddressSpace,
        attributes: &[(&str, Attribute<'c>)],
    ) -> Result<bool> {
        let Some(existing) = self.emitter.lookup_new(name) else { return Ok(true) };
        let is_same = existing.type_at("global_type") == Some(r#type)
            && existing.get("addr_space") == Some(self.cx().i32_attribute(space as u32))
            && attributes.iter().all(|&(key, value)| existing.get(key) == Some(value));
        let wanted =
            || format!("another {type} in {space:?} memory, or one with other contents or alignment");
        if is_same { Ok(false) } else { Err(clash(name, existing, wanted())) }
    }

    /// Adds an array to those of the function, if they then still fit.
    fn count_shared(&self, name: &str, bytes: u64) -> Result<()> {
        let owner = self.function().and_then(|function| function.text("sym_name"));
        let (mut alone, memo) = (Default::default(), &mut *self.emitter.memo.borrow_mut());
        let (names, total) = owner.map_or(&mut alone, |owner| memo.shared.entry(owner.into()).or_default());
        if !names.contains(name) {
            let most = self.target().max_static_shared_bytes().into();
            self.target().check_range("the bytes of static shared memory", *total + bytes, 0, most)?;
            names.insert(name.into());
            *total += bytes;
        }
        Ok(())
    }
}
