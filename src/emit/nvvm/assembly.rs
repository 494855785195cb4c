//! A block of inline PTX, with its operands numbered as they are named.

use crate::{
    emit::Builder,
    ir::{Op, OpExt, TypeExt},
    target::{ElementType, join},
};
use melior::ir::{Type, Value, ValueLike};

pub struct Assembly<'b, 'c, 'a> {
    b: &'b Builder<'c, 'a>,
    results: Vec<Type<'c>>,
    /// Each with its constraint.
    inputs: Vec<(Value<'c, 'a>, String)>,
    lines: Vec<String>,
}

fn constraint(r#type: Type) -> &'static str {
    match (r#type.as_element(), r#type.address_space()) {
        (Some(ElementType::F32), _) => "f",
        (_, Some(_)) => "l",
        _ => "r",
    }
}

impl<'b, 'c: 'a, 'a> Assembly<'b, 'c, 'a> {
    /// Its results are `$0` and so on.
    pub fn new(b: &'b Builder<'c, 'a>, results: Vec<Type<'c>>) -> Self {
        b.stay_convergent();
        Self { b, results, inputs: Vec::new(), lines: Vec::new() }
    }

    /// One whose lines that start with `@one` are for one lane.
    pub fn electing(b: &'b Builder<'c, 'a>) -> Self {
        let mut assembly = Self::new(b, Vec::new());
        assembly.line(".reg .pred one").line("elect.sync _|one, -1");
        assembly
    }

    /// Each result starts as one of these values.
    pub fn updating(b: &'b Builder<'c, 'a>, values: &[Value<'c, 'a>]) -> Self {
        let inputs = (0_usize..).zip(values).map(|(result, &value)| (value, result.to_string())).collect();
        Self { inputs, ..Self::new(b, values.iter().map(ValueLike::r#type).collect()) }
    }

    /// A word, or a generic pointer.
    pub fn input(&mut self, value: Value<'c, 'a>) -> String {
        self.inputs.push((value, constraint(value.r#type()).into()));
        format!("${}", self.results.len() + self.inputs.len() - 1)
    }

    pub fn shared(&mut self, pointer: Value<'c, 'a>) -> String {
        self.input(self.b.shared_address(pointer))
    }

    pub fn line(&mut self, line: impl Into<String>) -> &mut Self {
        self.lines.push(line.into());
        self
    }

    pub fn emit(&self) -> Op<'c, 'a> {
        let outputs = self.results.iter().map(|&r#type| format!("={}", constraint(r#type)));
        let constraints =
            outputs.chain(self.inputs.iter().map(|it| it.1.clone())).chain(["~{memory}".into()]);
        let result = match self.results[..] {
            [] => None,
            [only] => Some(only),
            ref several => Some(self.b.cx().structure(several)),
        };
        let (text, inputs): (_, Vec<_>) =
            (format!("{{\n{};\n}}", self.lines.join(";\n")), self.inputs.iter().map(|it| it.0).collect());
        self.b.inline_assembly(&text, &join(constraints, ","), &inputs, result)
    }

    pub fn results(&self) -> Vec<Value<'c, 'a>> {
        super::memory::words_in(self.b, self.emit().output(0), self.results.len())
    }
}

/// `{$0, $1}`
pub fn vector(operands: std::ops::Range<usize>) -> String {
    format!("{{{}}}", join(operands.map(|number| format!("${number}")), ", "))
}
