use super::{Diagnostic, Diagnostics, Op, nesting};
use crate::ffi;
use melior::{
    Context, ContextRef,
    ir::{Attribute, AttributeLike, Module, Type, TypeLike, operation::OperationLike},
};
use mlir_sys::*;
use std::{
    collections::BTreeMap,
    ffi::c_void,
    marker::PhantomData,
    sync::{Mutex, PoisonError},
};
use strum::IntoEnumIterator;

/// A context, as a handle that makes types and attributes.
#[derive(Clone, Copy)]
pub(crate) struct Cx<'c>(MlirContext, PhantomData<&'c Context>);

/// The upstream dialects that lowering accepts, and SPIR-V for its target attribute.
#[derive(Clone, Copy, PartialEq, Eq, strum::EnumIter)]
pub(crate) enum Dialect {
    Affine,
    Amdgpu,
    Arith,
    Cf,
    Complex,
    Func,
    Gpu,
    Index,
    Linalg,
    Llvm,
    Math,
    MemRef,
    Nvgpu,
    Nvvm,
    Rocdl,
    Scf,
    Spirv,
    Ub,
    Vector,
}

impl Dialect {
    pub fn handle(self) -> MlirDialectHandle {
        let get = match self {
            Self::Affine => mlirGetDialectHandle__affine__,
            Self::Amdgpu => mlirGetDialectHandle__amdgpu__,
            Self::Arith => mlirGetDialectHandle__arith__,
            Self::Cf => mlirGetDialectHandle__cf__,
            Self::Complex => mlirGetDialectHandle__complex__,
            Self::Func => mlirGetDialectHandle__func__,
            Self::Gpu => mlirGetDialectHandle__gpu__,
            Self::Index => mlirGetDialectHandle__index__,
            Self::Linalg => mlirGetDialectHandle__linalg__,
            Self::Llvm => mlirGetDialectHandle__llvm__,
            Self::Math => mlirGetDialectHandle__math__,
            Self::MemRef => mlirGetDialectHandle__memref__,
            Self::Nvgpu => mlirGetDialectHandle__nvgpu__,
            Self::Nvvm => mlirGetDialectHandle__nvvm__,
            Self::Rocdl => mlirGetDialectHandle__rocdl__,
            Self::Scf => mlirGetDialectHandle__scf__,
            Self::Spirv => mlirGetDialectHandle__spirv__,
            Self::Ub => mlirGetDialectHandle__ub__,
            Self::Vector => mlirGetDialectHandle__vector__,
        };
        // SAFETY: each returns a pointer to static data.
        unsafe { get() }
    }
}

impl<'c> Cx<'c> {
    pub fn new(context: &'c Context) -> Self {
        Self(context.to_raw(), PhantomData)
    }

    pub fn of(operation: Op<'c, '_>) -> Self {
        // SAFETY: the operation is alive.
        Self(unsafe { mlirOperationGetContext(operation.to_raw()) }, PhantomData)
    }

    pub fn of_attribute(attribute: Attribute<'c>) -> Self {
        // SAFETY: the attribute is alive.
        Self(unsafe { mlirAttributeGetContext(attribute.to_raw()) }, PhantomData)
    }

    pub fn of_type(r#type: Type<'c>) -> Self {
        // SAFETY: the type is alive.
        Self(unsafe { mlirTypeGetContext(r#type.to_raw()) }, PhantomData)
    }

    pub fn raw(self) -> MlirContext {
        self.0
    }

    /// melior's reference to a context points at a handle, so one handle is kept for each address that a context has had.
    pub fn context(self) -> &'c Context {
        struct Handle(&'static ContextRef<'static>);
        // SAFETY: it is only an address, which the caller that asks for it already has.
        unsafe impl Send for Handle {}
        static HANDLES: Mutex<BTreeMap<usize, Handle>> = Mutex::new(BTreeMap::new());
        // SAFETY: the handle is lent only while a context at this address is alive.
        let make = || Handle(Box::leak(Box::new(unsafe { ContextRef::from_raw(self.raw()) })));
        let handle = HANDLES
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(self.raw().ptr.addr())
            .or_insert_with(make)
            .0;
        // SAFETY: the handle is never freed.
        unsafe { handle.to_ref() }
    }

    pub fn load(self, dialect: Dialect) {
        // SAFETY: the context is alive, and loading twice is harmless.
        unsafe { mlirDialectHandleLoadDialect(dialect.handle(), self.0) };
    }

    /// Loads each upstream dialect that lowering accepts, since melior builds operations only of a loaded one.
    pub fn load_accepted(self) {
        self.load_harmless();
        self.load(Dialect::Nvvm);
    }

    /// All of those but NVVM, which in a user's context would upset `convert-gpu-to-rocdl`; see `NvvmPatterns.cpp`.
    pub fn load_harmless(self) {
        let others = Dialect::iter().filter(|dialect| !matches!(dialect, Dialect::Spirv | Dialect::Nvvm));
        others.for_each(|dialect| self.load(dialect));
    }

    /// For the attributes of upstream dialects that have no C API, and for users' text.
    pub fn parse_attribute(self, text: &str) -> Result<Attribute<'c>, Diagnostics> {
        if let Err(hazard) = nesting::check(text.as_bytes()) {
            let message = format!("an attribute {hazard}");
            return Err(Diagnostic::at(self.unknown_location(), message).into());
        }
        // SAFETY: the context is alive, and the parser copies the text.
        let parse =
            || unsafe { Attribute::from_option_raw(mlirAttributeParseGet(self.0, ffi::string_ref(text))) };
        self.capture(parse).map_err(|diagnostics| diagnostics.in_file("<attribute>"))
    }

    pub fn parse_module(self, source: &[u8], name: &str) -> Result<Module<'c>, Diagnostics> {
        // SAFETY: the parser copies both strings, and the caller owns the module.
        self.capture(|| unsafe {
            Module::from_option_raw(ffi::gputargetParseModule(
                self.0,
                ffi::string_ref(source),
                ffi::string_ref(name),
            ))
        })
    }

    pub fn verify(self, operation: Op<'c, '_>) -> Result<(), Diagnostics> {
        self.capture(|| operation.verify().then_some(()))
    }

    /// Runs `work` with MLIR's diagnostics collected, not printed. `None` means failure.
    pub fn capture<T>(self, work: impl FnOnce() -> Option<T>) -> Result<T, Diagnostics> {
        type Collected = (std::thread::ThreadId, Vec<Diagnostic>);
        unsafe extern "C" fn collect(diagnostic: MlirDiagnostic, data: *mut c_void) -> MlirLogicalResult {
            // SAFETY: `data` is the value below, and MLIR calls one handler at a time.
            let (owner, list) = unsafe { &mut *data.cast::<Collected>() };
            // Another thread of the same context has its own work, and its own handler.
            let ours = *owner == std::thread::current().id();
            if ours {
                // SAFETY: the diagnostic lives for this call.
                list.extend(unsafe { Diagnostic::of_error(diagnostic) });
            }
            MlirLogicalResult { value: ours.into() }
        }
        struct Attached(MlirContext, MlirDiagnosticHandlerID);
        impl Drop for Attached {
            fn drop(&mut self) {
                // SAFETY: the handler is attached to this context.
                unsafe { mlirContextDetachDiagnosticHandler(self.0, self.1) }
            }
        }

        let mut collected: Collected = (std::thread::current().id(), Vec::new());
        // SAFETY: the handler is detached before `collected` is read or dropped.
        let id = unsafe {
            mlirContextAttachDiagnosticHandler(self.0, Some(collect), (&raw mut collected).cast(), None)
        };
        let attached = Attached(self.0, id);
        let result = work();
        drop(attached);
        result.ok_or_else(|| Diagnostics::new(collected.1))
    }
}
