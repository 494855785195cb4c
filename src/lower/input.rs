//! Contexts, and reading a module from text or bytecode.

use super::{InputKind, LowerError, source_names};
use crate::{
    attr::dialect_handle,
    ir::{
        Cx, Op, OpExt, nesting,
        sizes::{Excess, Limits},
    },
};
use melior::{Context, dialect::DialectRegistry, ir::Module};
use std::sync::LazyLock;

/// The largest input that [`parse_module`] reads.
pub const MAX_INPUT_BYTES: usize = 256 << 20;
const BYTECODE_MAGIC: &[u8] = b"ML\xefR";

struct Registry(DialectRegistry);
// SAFETY: it is only read after it is filled.
unsafe impl Send for Registry {}
// SAFETY: as above.
unsafe impl Sync for Registry {}

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let registry = DialectRegistry::new();
    // SAFETY: the registry is alive.
    unsafe { crate::ffi::gputargetRegisterNvvmPatterns(registry.to_raw()) };
    melior::utility::register_all_dialects(&registry);
    dialect_handle().insert_dialect(&registry);
    Registry(registry)
});

/// A single-threaded context that can parse every upstream dialect and ours.
///
/// Each dialect that lowering accepts is loaded, so melior's builders of operations work at once.
/// [`parse_module`] and compiling take any context, and load only what the module uses.
pub fn new_context() -> Context {
    let context = Context::new_with_registry(&REGISTRY.0, false);
    Cx::new(&context).load_accepted();
    dialect_handle().load_dialect(&context);
    context
}

/// Registers, in a user's context, what lowering and translation use.
pub(crate) fn register(cx: Cx) {
    // SAFETY: both are alive, and registering twice changes nothing.
    unsafe {
        mlir_sys::mlirContextAppendDialectRegistry(cx.raw(), REGISTRY.0.to_raw());
        mlir_sys::mlirRegisterAllLLVMTranslations(cx.raw());
    }
}

/// Reads and verifies MLIR text or bytecode. `name` is the file that diagnostics point to.
///
/// MLIR's reader trusts bytecode, and may crash or hang on a damaged file. Read such files in a process of their own.
pub fn parse_module<'c>(
    context: &'c Context,
    source: impl AsRef<[u8]>,
    name: &str,
) -> Result<Module<'c>, LowerError> {
    let source = source.as_ref();
    if source.len() > MAX_INPUT_BYTES {
        return Err(InputKind::Length.error(name, "is larger than 256 MiB; split it into modules"));
    }
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    if !source.starts_with(BYTECODE_MAGIC) {
        if source.contains(&0) {
            let problem = "holds NUL bytes, so it is neither MLIR text nor bytecode; save text as UTF-8";
            return Err(InputKind::Malformed.error(name, problem));
        }
        nesting::check(source).map_err(|hazard| LowerError::hazardous(name, hazard))?;
    }
    let cx = Cx::new(context);
    register(cx);
    let module = cx.parse_module(source, name)?;
    if let Err(error) = check_depth(module.as_operation(), name) {
        if module.as_operation().descendants_with_depth().iter().any(|&(_, depth)| depth > nesting::MAX_DEPTH)
        {
            // Freeing it would recurse as deeply.
            std::mem::forget(module);
        }
        return Err(error);
    }
    cx.verify(module.as_operation())?;
    if !source.starts_with(BYTECODE_MAGIC) {
        source_names::name_as_in_text(module.as_operation(), source, name);
    }
    Ok(module)
}

/// Refuses what MLIR could not verify or print.
pub(super) fn check_depth(root: Op, name: &str) -> Result<(), LowerError> {
    let refuse = |(_, excess): (_, Excess)| InputKind::Size(excess.kind()).error(name, excess);
    Limits::Mlir.check(root).map_err(refuse)
}

/// Refuses code that LLVM could not compile.
pub(crate) fn check_sizes(module: Op) -> Result<(), LowerError> {
    Limits::Device.check(module).map_err(|(op, excess)| LowerError::too_large(op, excess))
}
