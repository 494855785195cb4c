//! What a PTX text holds: its instructions' names, its functions, and the sizes of what it declares.

use std::collections::{BTreeSet, HashMap, HashSet};

#[derive(Default)]
pub struct Outline<'p> {
    /// Each instruction with its modifiers, and each special register. `section.*` stands for forms of debug data.
    pub opcodes: BTreeSet<&'p str>,
    pub functions: HashMap<&'p str, Function<'p>>,
    pub constants: Vec<Variable<'p>>,
    /// The shared variables outside any function.
    shared: Vec<Variable<'p>>,
}

#[derive(Default)]
pub struct Function<'p> {
    pub parameters: Vec<Variable<'p>>,
    locals: Vec<Variable<'p>>,
    shared: Vec<Variable<'p>>,
    /// The operands of its instructions that may name a function or a variable.
    mentions: BTreeSet<&'p str>,
    /// Whether it allocates a dynamic size, or calls through a pointer.
    is_open_ended: bool,
}

#[derive(Clone, Copy)]
pub struct Variable<'p> {
    name: &'p str,
    bytes: u64,
    alignment: u64,
}

/// The bytes of variables that lie one after the other.
pub fn total_bytes<'v>(variables: impl IntoIterator<Item = &'v Variable<'v>>) -> u64 {
    variables.into_iter().fold(0, |end, variable| {
        end.checked_next_multiple_of(variable.alignment).unwrap_or(end).saturating_add(variable.bytes)
    })
}

/// The stack of a function and its callees.
#[derive(Clone, Copy, Default)]
pub struct Stack {
    pub bytes: u64,
    /// Whether recursion, an indirect call or a dynamic size can add to it.
    pub is_dynamic: bool,
}

impl<'p> Outline<'p> {
    pub fn of(ptx: &'p str) -> Self {
        let mut outline = Self::default();
        let (mut current, mut in_header, mut in_sections, mut depth) = (None, false, false, 0_usize);
        let mut continues = false;
        for line in code_lines(ptx) {
            if depth == 0 && (in_sections || line.starts_with(".section")) {
                in_sections = true;
                outline.opcodes.extend(section_form(line));
            } else if depth > 0 || (in_header && line.starts_with('{')) {
                in_header = false;
                if line.starts_with(".pragma") || line.starts_with(".loc\t") || line.starts_with(".loc ") {
                    continue;
                }
                depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
                let function = outline.functions.entry(current.unwrap_or_default()).or_default();
                for part in line.split_inclusive(';') {
                    let begun = function.read(part, continues, &mut outline.opcodes);
                    continues = (continues || begun) && !part.ends_with(';');
                }
            } else if let Some(name) = function_name(line) {
                (current, in_header, continues) = (Some(name), true, false);
                outline.functions.insert(name, Function::default());
            } else {
                let declaration = line.split('=').next().unwrap_or(line);
                let list = match declaration.split_whitespace().find(|word| SPACES.contains(word)) {
                    Some(".param") => current
                        .and_then(|name| outline.functions.get_mut(name))
                        .map(|own| &mut own.parameters),
                    Some(".const") => Some(&mut outline.constants),
                    Some(".shared") => Some(&mut outline.shared),
                    _ => None,
                };
                if let Some(list) = list.filter(|_| !line.starts_with(".extern")) {
                    list.extend(variable(declaration));
                }
            }
        }
        outline
    }

    pub fn stack(&self, function: &'p str) -> Stack {
        self.stack_from(function, &mut HashMap::new())
    }

    fn stack_from(&self, name: &'p str, known: &mut HashMap<&'p str, Stack>) -> Stack {
        let Some(function) = self.functions.get(name) else { return Stack::default() };
        if let Some(&stack) = known.get(name) {
            return stack;
        }
        // What a recursive call finds.
        known.insert(name, Stack { bytes: 0, is_dynamic: true });
        let mut stack = Stack { bytes: 0, is_dynamic: function.is_open_ended };
        for callee in function.mentions.iter().map(|callee| self.stack_from(callee, known)) {
            stack = Stack {
                bytes: stack.bytes.max(callee.bytes),
                is_dynamic: stack.is_dynamic || callee.is_dynamic,
            };
        }
        stack.bytes = stack.bytes.saturating_add(total_bytes(&function.locals));
        known.insert(name, stack);
        stack
    }

    /// A kernel's static shared memory, in the order of the text, as ptxas lays it out.
    pub fn shared_bytes(&self, kernel: &'p str) -> u64 {
        let (mut reached, mut pending, mut own) = (HashSet::from([kernel]), vec![kernel], Vec::new());
        while let Some(name) = pending.pop() {
            if let Some(function) = self.functions.get(name) {
                own.extend(&function.shared);
                pending.extend(function.mentions.iter().filter(|&&name| reached.insert(name)));
            }
        }
        total_bytes(self.shared.iter().filter(|variable| reached.contains(variable.name)).chain(own))
    }
}

impl<'p> Function<'p> {
    /// Reads a statement or one line of it, and tells whether an instruction begins there.
    fn read(&mut self, text: &'p str, continues: bool, opcodes: &mut BTreeSet<&'p str>) -> bool {
        let (opcode, operands) = if continues { ("", text) } else { split_statement(text) };
        match opcode {
            ".local" => self.locals.extend(variable(operands)),
            ".shared" => self.shared.extend(variable(operands)),
            ".reg" if operands.contains(".b128") => _ = opcodes.insert("reg.b128"),
            ".callprototype" => self.is_open_ended = true,
            _ if opcode.starts_with('.') => {}
            _ => {
                self.is_open_ended |= opcode.starts_with("alloca.");
                opcodes.extend(Some(opcode).filter(|opcode| !opcode.is_empty()));
                for word in operands.split(|c: char| !is_name_part(c) && c != '%') {
                    match word.as_bytes() {
                        [] | [b'0'..=b'9', ..] => {}
                        [b'%', ..] if is_virtual_register(word) => {}
                        [b'%', ..] => _ = opcodes.insert(word),
                        _ => _ = self.mentions.insert(word),
                    }
                }
                return !opcode.is_empty();
            }
        }
        false
    }
}

const SPACES: [&str; 4] = [".param", ".const", ".shared", ".global"];

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

/// Such as `%rd12`. No special register's name is this short and ends in a digit, but for the counters `%pmN`.
fn is_virtual_register(word: &str) -> bool {
    word.trim_end_matches(|c: char| c.is_ascii_digit()).len() <= "%rd".len()
}

/// The lines, trimmed and without comments.
fn code_lines(ptx: &str) -> impl Iterator<Item = &str> {
    let (mut pieces, mut in_comment) = (Vec::new(), false);
    for mut line in ptx.lines() {
        loop {
            if in_comment {
                let Some((_, after)) = line.split_once("*/") else { break };
                (line, in_comment) = (after, false);
            }
            let is_comment = |&(at, _): &(usize, &str)| line[at + 1..].starts_with(['/', '*']);
            let start = line.match_indices('/').find(is_comment).map(|(at, _)| at);
            // A file's name may look like a comment.
            let start = start.filter(|&at| !line[..at].contains('"'));
            pieces.push(line[..start.unwrap_or(line.len())].trim());
            let Some(inside) = start.and_then(|at| line[at..].strip_prefix("/*")) else { break };
            (line, in_comment) = (inside, true);
        }
    }
    pieces.into_iter().filter(|piece| !piece.is_empty())
}

/// The opcode or directive, past any braces, labels and guard, and what follows it.
fn split_statement(mut text: &str) -> (&str, &str) {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || "{};".contains(c));
        let end = text.find(|c: char| !is_name_part(c) && !".:@!%".contains(c)).unwrap_or(text.len());
        let (word, rest) = text.split_at(end);
        let label = word.split_once(':').filter(|(_, after)| !after.starts_with(':'));
        text = match label {
            Some((name, _)) => &text[name.len() + 1..],
            None if word.starts_with('@') => rest,
            None => match rest.trim_start().strip_prefix(':') {
                Some(after_label) => after_label,
                None => return (word, rest),
            },
        };
    }
}

/// The name in a line such as `.visible .func (.param .b32 func_retval0) name(`.
fn function_name(line: &str) -> Option<&str> {
    let mut words = line.split_whitespace().take_while(|word| word.starts_with('.'));
    let keyword = words.find(|&word| word == ".entry" || word == ".func")?;
    let rest = line.split_once(keyword)?.1.trim_start();
    let rest = if rest.starts_with('(') { rest.split_once(')')?.1.trim_start() } else { rest };
    rest.split(|c: char| !is_name_part(c)).next()
}

/// Reads a declaration such as `.const .align 4 .b8 table[80]`.
fn variable(declaration: &str) -> Option<Variable<'_>> {
    let words: Vec<_> = declaration.trim_end_matches([';', ',', ' ']).split_whitespace().collect();
    let type_bytes = |word: &&str| {
        Some(word.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?.parse::<u64>().ok()? / 8)
    };
    let element = words.iter().find_map(type_bytes)?;
    let (name, count) = match words.last()?.split_once('[') {
        Some((name, count)) => (name, count.trim_end_matches(']').parse().unwrap_or(u64::MAX)),
        None => (*words.last()?, 1),
    };
    // A pointer parameter states the alignment of what it points to.
    let stated = words.windows(2).find(|pair| pair[0] == ".align").filter(|_| !words.contains(&".ptr"));
    let alignment = stated.and_then(|pair| pair[1].parse().ok()).unwrap_or(element);
    Some(Variable { name, bytes: element.saturating_mul(count), alignment })
}

fn section_form(line: &str) -> Option<&'static str> {
    match line {
        _ if line.starts_with(".b") && line.contains('-') => Some("section.difference"),
        _ if line.starts_with(".b16") => Some("section.b16"),
        _ if line.ends_with(':') => Some("section.label"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stack_is_that_of_the_deepest_call_and_recursion_makes_it_dynamic() {
        let function = |name: &str, bytes: u32, body: &str| {
            format!(".func {name}()\n{{\n.local .align 8 .b8 depot[{bytes}];\n{body}\n}}\n")
        };
        let ptx = [
            function("small", 8, "ret; // call.uni again;"),
            function("large", 64, "ret;"),
            function("both", 16, "call.uni small;\n@%p1 call.uni\nlarge;"),
            function("again", 8, "L0: call.uni again;"),
        ]
        .concat();
        let outline = Outline::of(&ptx);
        let stacks =
            ["both", "again"].map(|name| outline.stack(name)).map(|stack| (stack.bytes, stack.is_dynamic));
        assert_eq!(stacks, [(80, false), (8, true)]);
        assert_eq!(Vec::from_iter(outline.opcodes), ["call.uni", "ret"]);
    }

    #[test]
    fn a_pointer_parameter_has_its_own_alignment_and_not_its_pointees() {
        let declarations = [".param .u8 flag,", ".param .u64 .ptr .align 64 p,", ".param .align 32 .b8 s[4]"];
        let [flag, pointer, record] = declarations.map(|text| variable(text).unwrap());
        assert_eq!([total_bytes([&flag, &pointer]), total_bytes([&flag, &record])], [16, 36]);
    }
}
