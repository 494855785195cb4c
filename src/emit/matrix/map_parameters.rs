//! What a kernel records about its parameters that stand for tensor maps, so that a launch can make and check those.

use super::MatrixView;
use crate::{
    emit::{Builder, OperandKind, Result, engines::Engines},
    ir::{Op, OpExt, arguments_of, constant_of},
    target::TensorMap,
};
use melior::ir::Value;
use strum::IntoEnumIterator;

/// What a map replaces of a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Aspect {
    Buffer,
    LeadingDimension,
    Lines,
    Length,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Parameter(usize),
    Constant(i64),
}

/// Something that a view says, and that the map in a parameter must say too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ViewFact {
    pub map: usize,
    pub aspect: Aspect,
    pub source: Source,
}

/// The name of the kernel's attribute that has the size of the elements and the map of a parameter.
fn key(index: usize) -> String {
    format!("gputarget.tensor_map.{index}")
}

/// What a kernel's copies need of the map in a parameter: the bytes of its elements, its box and its swizzle.
pub(crate) fn tensor_map_of(kernel: Op, index: usize) -> Option<(u32, TensorMap)> {
    let text = kernel.text(&key(index))?;
    let (bytes, map) = text.split_once(':')?;
    bytes.parse().ok().zip(map.parse().ok())
}

/// Each aspect's attribute lists constants, and parameters as `%0`.
pub(crate) fn view_facts_of(kernel: Op, map: usize) -> Vec<ViewFact> {
    let of_aspect = |aspect| {
        let source = |word: &str| match word.strip_prefix('%') {
            Some(index) => index.parse().ok().map(Source::Parameter),
            None => word.parse().ok().map(Source::Constant),
        };
        let text = kernel.text(&format!("{}.{aspect}", key(map))).unwrap_or_default();
        text.split(' ').filter_map(source).map(|source| ViewFact { map, aspect, source }).collect::<Vec<_>>()
    };
    Aspect::iter().flat_map(of_aspect).collect()
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    pub(super) fn parameter_index(&self, value: Value<'c, 'a>) -> Option<usize> {
        arguments_of(self.function()?.entry_block()?).iter().position(|&it| it == value)
    }

    pub(super) fn pass_map(
        &self,
        engines: &dyn Engines,
        parameter: usize,
        view: &MatrixView<'c, 'a>,
        (element_bytes, map): (u32, TensorMap),
    ) -> Result<()> {
        let kernel = self.function().expect("`mapped` has found it");
        match tensor_map_of(kernel, parameter) {
            Some(earlier) if earlier == (element_bytes, map.clone()) => {}
            Some((bytes, earlier)) => {
                let expected = format!(
                    "a parameter of its own, or tiles like those before: {earlier} in elements of {bytes} bytes"
                );
                return Err(OperandKind::Layout.error(
                    "a copy through a tensor map",
                    expected,
                    format!("{map} in elements of {element_bytes}"),
                ));
            }
            None => {
                kernel.set(&key(parameter), self.cx().string(&format!("{element_bytes}:{map}")));
                engines.pass_map(kernel, parameter);
            }
        }
        let [lines, length] = view.order.arrange(view.bounds);
        for (aspect, value) in
            Aspect::iter().zip([Some(view.pointer), Some(view.leading_dimension), lines, length])
        {
            let constant = value.and_then(constant_of).map(|constant| constant.to_string());
            let Some(word) = constant.or_else(|| Some(format!("%{}", self.parameter_index(value?)?))) else {
                continue;
            };
            let name = format!("{}.{aspect}", key(parameter));
            let earlier = kernel.text(&name).unwrap_or_default();
            if earlier.split(' ').all(|it| it != word) {
                kernel.set(&name, self.cx().string(format!("{earlier} {word}").trim()));
            }
        }
        Ok(())
    }
}
