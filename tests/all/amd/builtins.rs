//! clang's list of builtins says which conversions there are, their types, and which processor has each.

use super::{conversions::Layout, *};

const NARROW: [&str; 5] = ["fp8", "bf8", "fp6", "bf6", "fp4"];
/// Every format holds them.
const VALUES: [f64; 7] = [1.5, -0.5, 6.0, -3.0, 1.0, 4.0, -2.0];
const SCALE: f64 = 2.0;

#[derive(Clone, Copy)]
struct Type {
    element: &'static str,
    length: usize,
    is_immediate: bool,
}

impl Type {
    fn is_float(self) -> bool {
        !self.element.starts_with('i')
    }

    fn of(self, mut next: impl FnMut() -> String) -> String {
        let elements: Vec<_> = (0..self.length).map(|_| format!("{} {}", self.element, next())).collect();
        if self.length == 1 { elements.concat() } else { format!("{self} <{}>", elements.join(", ")) }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.length == 1 {
            f.write_str(self.element)
        } else {
            write!(f, "<{} x {}>", self.length, self.element)
        }
    }
}

/// From a signature such as `V2hUifIi`, where the result is first.
fn types(signature: &str) -> Vec<Type> {
    let one = |text: &str| Type {
        element: match text.chars().last().unwrap() {
            'b' => "i1",
            's' => "i16",
            'i' => "i32",
            'h' | 'x' => "half",
            'y' => "bfloat",
            _ => "float",
        },
        length: text.trim_matches(char::is_alphabetic).parse().unwrap_or(1),
        is_immediate: text.contains('I'),
    };
    signature.split_inclusive(['b', 's', 'i', 'h', 'x', 'y', 'f']).map(one).collect()
}

struct Conversion {
    name: String,
    result: Type,
    operands: Vec<Type>,
}

fn conversions() -> Vec<Conversion> {
    let list = std::fs::read_to_string(toolchain("llvm/include/clang/Basic/BuiltinsAMDGPU.def")).unwrap();
    let one = |line: &str| {
        let (name, rest) = line.strip_prefix("TARGET_BUILTIN(__builtin_amdgcn_cvt_")?.split_once(',')?;
        let mut operands = types(rest.split('"').nth(1)?);
        let is_narrow = NARROW.iter().any(|format| name.contains(format)) && !name.ends_with("e5m3");
        is_narrow.then(|| Conversion { name: name.into(), result: operands.remove(0), operands })
    };
    list.lines().filter_map(one).collect()
}

impl Conversion {
    /// The formats to and from.
    fn layouts<'c>(&self, context: &'c melior::Context, target: &str) -> [Layout<'c>; 2] {
        let mut words = self.name.rsplit('_');
        let (from, to) = (words.next().unwrap(), words.next().unwrap());
        [to, from].map(|word| Layout {
            context,
            name: match (word, target) {
                ("fp8", "gfx942") => "f8E4M3FNUZ",
                ("bf8", "gfx942") => "f8E5M2FNUZ",
                ("fp8", _) => "f8E4M3FN",
                ("bf8", _) => "f8E5M2",
                ("fp6", _) => "f6E2M3FN",
                ("bf6", _) => "f6E3M2FN",
                ("fp4", _) => "f4E2M1FN",
                ("f16", _) => "f16",
                ("bf16", _) => "bf16",
                _ => "f32",
            },
        })
    }

    /// The arguments, and the fields of the result that they should give. Each selector picks the second part.
    fn case(&self, from: &Layout) -> (Vec<String>, Vec<f64>) {
        let (mut operands, is_widening) = (self.operands.clone(), self.result.is_float());
        let has_row_scale = self.name.starts_with("scale_");
        let parts = operands.iter().filter(|each| each.is_immediate && !has_row_scale).count();
        let last: Vec<_> =
            operands.split_off(operands.len() - parts).iter().map(|each| each.of(|| "1".into())).collect();
        let scale = match self.name.starts_with("scalef32") {
            true => operands.pop().map(|each| each.of(|| format!("{SCALE:?}"))),
            false => has_row_scale.then(|| "i32 u0x80808080, i32 0".into()),
        };
        operands.truncate(if has_row_scale { 1 } else { operands.len() });
        let factor = if scale.is_some() { SCALE } else { 1.0 };

        let (mut values, mut given) = (VALUES.into_iter().cycle(), Vec::new());
        let argument = |each: &Type| match (is_widening, each.is_float()) {
            (true, false) => {
                let bits = each.element[1..].parse::<usize>().unwrap() * each.length;
                given.extend(values.by_ref().take(bits / from.bits() as usize));
                let codes = given.iter().map(|&value| from.code(value));
                let mut stream = codes.flat_map(|code| (0..from.bits()).map(move |bit| code >> bit & 1));
                each.of(|| {
                    let word = stream.by_ref().take(bits / each.length).enumerate();
                    format!("u{:#x}", word.map(|(place, bit)| bit << place).sum::<u64>())
                })
            }
            (false, true) => each.of(|| {
                given.extend(values.next());
                format!("{:?}", given[given.len() - 1] * factor)
            }),
            _ => format!("{each} zeroinitializer"),
        };
        let arguments = operands.iter().map(argument).chain(scale).chain(last).collect();

        let fields = match (is_widening, parts) {
            (true, 2) => vec![0.0, given[1] * factor],
            (true, _) => {
                given[parts * self.result.length..][..self.result.length].iter().map(|x| x * factor).collect()
            }
            _ if self.name.contains("2xpk16") => {
                (0..32).map(|index| given[index % 2 * 16 + index / 2]).collect()
            }
            _ => [vec![0.0; parts * given.len()], given].concat(),
        };
        (arguments, fields)
    }
}

#[test]
fn every_narrow_conversion_runs_where_clang_allows_it_and_nowhere_else() {
    let (context, conversions) = (new_context(), conversions());
    assert!(conversions.len() >= 110);
    let question = |each: &Conversion| format!("__has_builtin(__builtin_amdgcn_cvt_{})\n", each.name);
    let questions: String = conversions.iter().map(question).collect();
    let mut unused: std::collections::BTreeSet<_> = conversions.iter().map(|each| &each.name).collect();
    for target in ["gfx942", "gfx950", "gfx1201", "gfx1250"] {
        let options =
            ["--target=amdgcn-amd-amdhsa", "-nogpulib", "-E", "-P", "-xc", "-", &format!("-mcpu={target}")];
        let answers = output(llvm("clang").args(options), &questions);
        for (conversion, answer) in conversions.iter().zip(answers.split_whitespace()) {
            let ([to, from], result) = (conversion.layouts(&context, target), conversion.result);
            let (name, (arguments, fields)) = (conversion.name.replace('_', "."), conversion.case(&from));
            let ir = module(&format!(
                "%r = call {result} @llvm.amdgcn.cvt.{name}({})\nstore {result} %r, ptr addrspace(1) %out",
                arguments.join(", ")
            ));
            let mut given = [Argument::buffer(&[0_u8]), Argument::buffer(&[0_u8; 128])];
            let outcome = launch(target, &ir, if target == "gfx1250" { 32 } else { 1 }, &mut given);
            if answer == "0" {
                assert!(outcome.is_err(), "{target} has no {name}");
                refused(outcome, &["does not know", &name]);
                continue;
            }
            outcome.unwrap_or_else(|error| panic!("{target}: {error}\n{ir}"));
            let bytes = given[1].to_vec::<u8>().unwrap();
            let bit = |place: u64| u64::from(bytes[place as usize / 8] >> (place % 8) & 1);
            let field =
                |index: u64| (0..to.bits()).map(|place| bit(index * to.bits() + place) << place).sum();
            let got: Vec<_> = (0..fields.len() as u64).map(|index| to.value(field(index))).collect();
            assert_eq!(got, fields, "{name} on {target}");
            unused.remove(&conversion.name);
        }
    }
    assert!(unused.is_empty(), "{unused:?}");
}
