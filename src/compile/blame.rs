//! LLVM's complaints in the user's terms. LLVM IR carries no source positions here, so a
//! complaint has one only if it names something that the input has in one place.

use super::{Compiler, error::CompileError, platform::Platform};
use crate::ir::{Diagnostic, Op, OpExt};
use melior::ir::{ValueLike, operation::OperationLike};

impl Compiler {
    pub(super) fn explain(&self, module: Option<Op>, message: &str) -> CompileError {
        CompileError::Llvm(diagnose(module, self, message).into())
    }
}

fn diagnose(module: Option<Op>, Compiler { target, platform, .. }: &Compiler, message: &str) -> Diagnostic {
    let message = message.trim().replace("<unknown>:0:0: ", "").replace("<unknown>:0: ", "");
    let Some((_, dump)) = message.split_once("Cannot select: ") else {
        if message == "unsupported library call operation" {
            let advice = "use another type for the operation, or a function of the math dialect";
            return at(
                None,
                format!("LLVM compiles an operation to a runtime call that {target} lacks; {advice}"),
            );
        }
        let culprit = quoted_symbols(&message).find_map(|name| definition(module?, name));
        return at(culprit, message);
    };
    let node = dump.lines().next().unwrap_or_default();
    if let Some(intrinsic) = node.strip_prefix("intrinsic %").map(str::trim) {
        let message = format!("LLVM cannot compile `{intrinsic}`; {target} has no such instruction");
        return at(module.and_then(|module| only_use(module, &**platform, intrinsic)), message);
    }
    let function = dump.split_once("In function: ").map(|(_, name)| format!(" in `{}`", name.trim()));
    let (operation, function) = (operation_of(node), function.unwrap_or_default());
    at(None, format!("LLVM cannot compile {operation}{function}; {target} has no such instruction"))
}

/// The message, at the first use of a symbol.
pub fn at_use(module: Option<Op>, symbol: &str, message: String) -> Diagnostic {
    let uses_it =
        |op: &Op| ["callee", "global_name"].iter().any(|key| op.text(key).is_some_and(|name| name == symbol));
    at(module.and_then(|module| module.descendants().find(uses_it)), message)
}

fn at(culprit: Option<Op>, message: String) -> Diagnostic {
    match culprit {
        Some(op) => Diagnostic::at(op.location(), message),
        None => Diagnostic { position: None, message },
    }
}

/// The names that LLVM sets off as in `in function 'k'`.
fn quoted_symbols(message: &str) -> impl Iterator<Item = &str> {
    let starts = ["function '", "symbol '", "initializer of '"]
        .into_iter()
        .flat_map(|lead| message.split(lead).skip(1));
    starts.filter_map(|rest| Some(rest.split_once('\'')?.0))
}

fn definition<'c, 'a>(module: Op<'c, 'a>, name: &str) -> Option<Op<'c, 'a>> {
    module.children().find(|op| op.text("sym_name").is_some_and(|own| own == name))
}

/// The first operation that becomes an intrinsic, if all that may have are alike.
fn only_use<'c, 'a>(module: Op<'c, 'a>, platform: &dyn Platform, intrinsic: &str) -> Option<Op<'c, 'a>> {
    let extends = |long: &str, short: &str| {
        long.strip_prefix(short).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let may_become_it = |op: &Op| match op.text("intrin").or_else(|| op.text("callee")) {
        Some(called) => extends(&called, intrinsic),
        None => extends(intrinsic, &platform.intrinsic_of(op.kind())),
    };
    let form = |op: Op<'c, 'a>| {
        let types: Vec<_> = op.inputs().iter().map(ValueLike::r#type).collect();
        (op.kind().to_owned(), types, op.attributes().map(|(_, value)| value).collect::<Vec<_>>())
    };
    let mut candidates = module.descendants().filter(may_become_it);
    candidates.next().filter(|&first| candidates.all(|other| form(other) == form(first)))
}

/// Puts a node such as `t12: f32,ch = ftanh afn t3` in words.
fn operation_of(node: &str) -> String {
    let described =
        node.split_once(": ").and_then(|(_, rest)| rest.split_once(" = ")).map(|(types, rest)| {
            let name = rest.split([' ', '<']).next().unwrap_or_default();
            let name = name.rsplit("::").next().unwrap_or_default();
            match types.split(',').find(|r#type| !["ch", "glue"].contains(r#type)) {
                Some(r#type) => format!("the operation `{name}` with a result of type {type}"),
                None => format!("the operation `{name}`"),
            }
        });
    described.unwrap_or_else(|| "an operation".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_named_without_its_chain_flags_and_namespace() {
        for (node, words) in [
            ("t12: ch,f32 = ftanh afn t3", "the operation `ftanh` with a result of type f32"),
            ("t7: ch,glue = NVPTXISD::StoreV2<(store (s64))> t0", "the operation `StoreV2`"),
            ("something new", "an operation"),
        ] {
            assert_eq!(operation_of(node), words);
        }
    }
}
