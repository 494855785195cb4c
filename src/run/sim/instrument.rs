//! Rewrites a module so that all it can do to the host is compute and make requests.

use super::{
    decode,
    edit::{self, Editor, Instruction},
    loops::Loops,
    memory,
    site::{Access, Call, Direction, Operation, Order, Site},
};
use crate::{
    AddressSpace, OptLevel, RunError, Target,
    llvm::{self, Machine, Module, Value},
};
use std::collections::{BTreeSet, HashMap};

/// What the scheduler must know about an instrumented module.
#[derive(Default)]
pub struct Plan {
    pub sites: Vec<Site>,
    pub kernels: HashMap<String, KernelEntry>,
    pub variables: Vec<Variable>,
    /// An upper bound on the host's frame of any function.
    pub frame_bytes: u64,
}

pub struct KernelEntry {
    pub symbol: String,
    /// The names and sizes of its static shared arrays, by their numbers.
    pub shared: Vec<(usize, String, u64)>,
}

/// A variable in global or constant memory.
pub struct Variable {
    pub name: String,
    pub symbol: String,
    pub bytes: u64,
    pub is_constant: bool,
}

/// Inlines all that it can, so that one order of blocks spans a kernel, and leaves only plain accesses.
pub fn simplify(module: &Module, machine: &Machine) -> llvm::Result<()> {
    edit::move_to_host(module, machine);
    // SAFETY: the module is alive.
    unsafe { crate::ffi::gputargetCopyByValue(module.raw()) };
    for function in module.functions() {
        for key in ["target-cpu", "target-features", "tune-cpu", "denormal-fp-math", "denormal-fp-math-f32"] {
            function.set_attribute(key, None);
        }
        if !function.is_declaration() {
            ["optnone", "noinline", "naked"].into_iter().for_each(|flag| function.set_flag(flag, false));
            function.set_flag("alwaysinline", true);
            if function.is_kernel() { function.make_external() } else { function.make_internal() }
        }
    }
    let passes = "always-inline,function(lower-expect,lower-constant-intrinsics,scalarize-masked-mem-intrin,lower-atomic,sroa,instsimplify),globaldce";
    module.run_passes(passes, None, OptLevel::O0)?;
    let is_of_vectors = |function: &Value| is_narrow_fma(&function.name()) && function.name().contains(".v");
    // The host's back end cannot legalise every operation on a vector of one element.
    match module.functions().iter().any(is_of_vectors)
        || module.functions().into_iter().flat_map(Value::instructions).any(edit::is_vector_of_one)
    {
        true => module.run_passes("function(scalarizer)", None, OptLevel::O0),
        false => Ok(()),
    }
}

/// The host would round it twice.
fn is_narrow_fma(name: &str) -> bool {
    name.starts_with("llvm.fma.") && name.ends_with("f16")
}

pub fn instrument(module: &Module, target: &Target) -> Result<Plan, RunError> {
    let mut pass =
        Pass { editor: Editor::new(module), target, plan: Plan::default(), unknown: BTreeSet::new() };
    let functions: Vec<_> =
        module.functions().into_iter().filter(|function| !function.is_declaration()).collect();
    let kernels: Vec<_> = functions.iter().copied().filter(|function| function.is_kernel()).collect();
    pass.place_variables(module, &kernels);
    for &function in &functions {
        pass.function(function);
    }
    if !pass.unknown.is_empty() {
        return Err(RunError::NotSimulated(pass.unknown.into_iter().collect()));
    }
    let symbols: Vec<_> =
        kernels.iter().map(|kernel| pass.plan.kernels[&*kernel.name()].symbol.clone()).collect();
    functions.into_iter().for_each(|function| pass.editor.hide(function));
    kernels.into_iter().zip(symbols).for_each(|(kernel, symbol)| pass.editor.wrap(kernel, &symbol));
    Ok(pass.plan)
}

struct Pass<'l, 't> {
    editor: Editor<'l>,
    target: &'t Target,
    plan: Plan,
    unknown: BTreeSet<String>,
}

impl<'l> Pass<'l, '_> {
    /// Replaces each variable with its simulated address.
    fn place_variables(&mut self, module: &Module<'l>, kernels: &[Value<'l>]) {
        let is_shared = |value: &Value| {
            value.is_variable() && value.address_space() == Some(AddressSpace::Workgroup as u32)
        };
        let is_static =
            |value: &Value| is_shared(value) && !value.is_declaration() && module.layout_of(*value).0 > 0;
        // Number 0 is the dynamic array, which all unsized ones share.
        let numbers: HashMap<_, _> = module.globals().into_iter().filter(is_static).zip(1..).collect();
        if numbers.len() >= memory::SHARED_ARRAYS {
            self.unknown.insert(format!("modules with {} shared arrays or more", memory::SHARED_ARRAYS));
        }
        for (index, kernel) in kernels.iter().enumerate() {
            let describe = |array: Value<'l>| {
                Some((*numbers.get(&array)?, array.name().into(), module.layout_of(array).0))
            };
            let entry = KernelEntry {
                symbol: format!("gputarget.entry.{index}"),
                shared: kernel.reach().into_iter().filter_map(describe).collect(),
            };
            self.plan.kernels.insert(kernel.name().into(), entry);
        }
        for global in module.globals() {
            let (name, number) = (global.name(), self.plan.variables.len());
            let address = if is_shared(&global) {
                memory::shared_address(numbers.get(&global).copied().unwrap_or(0))
            } else if global.is_declaration() || name.starts_with("llvm.") {
                self.unknown
                    .extend(global.users().first().map(|_| format!("the undefined variable `{name}`")));
                0
            } else {
                let (symbol, is_constant) =
                    (format!("gputarget.variable.{number}"), self.editor.is_constant_variable(global));
                self.editor.keep_contents(global, &symbol);
                self.plan.variables.push(Variable {
                    name: name.into(),
                    symbol,
                    bytes: module.layout_of(global).0,
                    is_constant,
                });
                memory::variable_address(number)
            };
            self.editor.replace_variable(global, address);
        }
    }

    fn function(&mut self, function: Value<'l>) {
        // Unoptimised code gives each value a slot, and the instrumentation adds values of its own.
        let values: u64 = function
            .instructions()
            .into_iter()
            .map(|instruction| 128 + 4 * self.editor.bytes_of(instruction))
            .sum();
        let (bodies, successors) = self.editor.flow(function);
        let Loops { order, loops } = Loops::of(&successors);

        let calls = bodies.iter().flatten().filter(|instruction| instruction.callee().is_some());
        let signatures = calls.map(|&call| self.editor.signature(call));
        let longest = signatures
            .map(|signature| signature.operand_bytes.iter().sum::<usize>() + signature.result_bytes)
            .chain(
                bodies
                    .iter()
                    .flatten()
                    .filter(|&&value| edit::is_bits_of_bfloat(value))
                    .map(|&cast| self.editor.bytes_of(cast) as usize),
            )
            .max()
            .unwrap_or(0);
        self.plan.frame_bytes = self.plan.frame_bytes.max(values + longest as u64);
        self.editor.go_before(bodies[0][0]);
        let scratch = self.editor.scratch(longest);
        let saved_stack = (!function.is_kernel() || !function.users().is_empty())
            .then(|| self.request(Site::Enter, scratch, scratch));

        let headers: Vec<_> =
            loops.iter().map(|positions| self.loop_header(bodies[order[positions.start]][0])).collect();
        let mut meets_lanes = Vec::new();
        for (position, &block) in order.iter().enumerate() {
            let first_site = self.plan.sites.len();
            for (index, &instruction) in bodies[block].iter().enumerate() {
                self.instruction(instruction, (position, index), scratch, saved_stack);
            }
            meets_lanes.push(
                self.plan.sites[first_site..]
                    .iter()
                    .any(|site| matches!(site, Site::Call(call) if call.operation.meets_lanes())),
            );
        }
        for (number, (positions, header)) in loops.into_iter().zip(headers).enumerate() {
            // After the last instruction of the loop, and after the inner loops that end with it.
            let end = (positions.end - 1, usize::MAX / 2 + number);
            self.plan.sites[header] =
                Site::Loop { end, gathers_lanes: meets_lanes[positions].contains(&true) };
        }
    }

    /// Returns the site, which is completed once the loop's contents are known.
    fn loop_header(&mut self, first: Value<'l>) -> usize {
        self.editor.go_before(first);
        let zero = self.editor.constant(0);
        self.request(Site::Loop { end: (0, 0), gathers_lanes: false }, zero, zero);
        self.plan.sites.len() - 1
    }

    fn instruction(
        &mut self,
        instruction: Value<'l>,
        order: Order,
        scratch: Value<'l>,
        saved_stack: Option<Value<'l>>,
    ) {
        self.editor.go_before(instruction);
        match self.editor.classify(instruction) {
            Instruction::Load { pointer, bytes, alignment } => {
                let address = self.access(pointer, self.editor.constant(bytes), alignment, Direction::Read);
                self.editor.redirect(instruction, 0, address);
            }
            Instruction::Store { pointer, bytes, alignment } => {
                let address = self.access(pointer, self.editor.constant(bytes), alignment, Direction::Write);
                self.editor.redirect(instruction, 1, address);
            }
            Instruction::Allocate { count, element_bytes } => {
                let address = self.request(Site::Allocate, count, self.editor.constant(element_bytes));
                self.replace_with_word(instruction, address);
            }
            Instruction::Call(callee) if callee.is_declaration() => {
                self.external_call(instruction, callee, order, scratch)
            }
            Instruction::Call(_) => self.editor.use_host_convention(instruction),
            Instruction::Assembly(text) => {
                let operation = decode::assembly(&text, &self.editor.signature(instruction));
                self.host_call(
                    instruction,
                    format!("the inline assembly `{}`", text.trim()),
                    operation,
                    order,
                    scratch,
                );
            }
            Instruction::Divide => self.editor.guard_divisor(instruction),
            Instruction::BitsOfBfloat => self.editor.cast_through_memory(instruction, scratch),
            Instruction::Unreachable => {
                let call = Call {
                    name: "code marked unreachable".into(),
                    operation: Operation::Trap,
                    operands: Vec::new(),
                    result: 0..0,
                    order,
                };
                self.request(Site::Call(call), scratch, scratch);
            }
            Instruction::Return => {
                _ = saved_stack.map(|saved| self.request(Site::RestoreStack, saved, saved))
            }
            Instruction::Unknown(what) => _ = self.unknown.insert(what.into()),
            Instruction::Plain => {}
        }
    }

    fn external_call(&mut self, call: Value<'l>, callee: Value<'l>, order: Order, scratch: Value<'l>) {
        let (name, arguments) = (callee.name(), self.editor.arguments(call));
        let generic = name
            .strip_prefix("llvm.")
            .filter(|_| callee.is_intrinsic())
            .and_then(|name| name.split('.').next());
        match (generic, &arguments[..]) {
            (Some("memcpy" | "memmove"), &[to, from, length, _]) => {
                let [to, from] = [(to, Direction::Write), (from, Direction::Read)]
                    .map(|(pointer, direction)| self.access(pointer, length, 1, direction));
                self.editor.copy_memory(to, from, length);
            }
            (Some("memset"), &[to, byte, length, _]) => {
                let to = self.access(to, length, 1, Direction::Write);
                self.editor.fill_memory(to, byte, length);
            }
            // Outside a pixel shader it is a copy.
            (Some("amdgcn"), &[value]) if name.starts_with("llvm.amdgcn.softwqm.") => {
                call.replace_with(value)
            }
            (Some("stacksave"), _) => {
                let saved = self.request(Site::SaveStack, scratch, scratch);
                return self.replace_with_word(call, saved);
            }
            (Some("stackrestore"), &[saved]) => _ = self.request(Site::RestoreStack, saved, saved),
            (Some("lifetime" | "assume" | "prefetch" | "donothing" | "sideeffect" | "invariant"), _)
                if !name.contains("group") => {}
            _ if name == "llvm.experimental.noalias.scope.decl" => {}
            (Some(word), _)
                if !["nvvm", "amdgcn", "threadlocal"].contains(&word)
                    && edit::is_pure(callee)
                    && !is_narrow_fma(&name) =>
            {
                return;
            }
            _ => {
                let operation = decode::function(&name, &self.editor.signature(call), self.target);
                return self.host_call(call, format!("`{name}`"), operation, order, scratch);
            }
        }
        self.editor.erase(call);
    }

    fn host_call(
        &mut self,
        call: Value<'l>,
        name: String,
        operation: Option<Operation>,
        order: Order,
        scratch: Value<'l>,
    ) {
        let Some(operation) = operation else {
            self.unknown.insert(name);
            return;
        };
        if let Operation::Read(register, d) = operation
            && self.editor.is_word(call)
        {
            let zero = self.editor.constant(0);
            let value = self.request(Site::Read(register, d), zero, zero);
            return self.replace_with_word(call, value);
        }
        let (signature, mut end) = (self.editor.signature(call), 0);
        let mut place = |bytes: usize| {
            end += bytes;
            end - bytes..end
        };
        let operands: Vec<_> = signature.operand_bytes.iter().copied().map(&mut place).collect();
        let result = place(signature.result_bytes);
        self.editor.call_host(call, self.plan.sites.len(), scratch, &operands, &result);
        self.plan.sites.push(Site::Call(Call { name, operation, operands, result, order }));
    }

    fn access(
        &mut self,
        pointer: Value<'l>,
        bytes: Value<'l>,
        alignment: u64,
        direction: Direction,
    ) -> Value<'l> {
        self.request(
            Site::Access(Access { space: pointer.address_space().unwrap_or(0), alignment, direction }),
            pointer,
            bytes,
        )
    }

    fn replace_with_word(&self, instruction: Value<'l>, word: Value<'l>) {
        instruction.replace_with(self.editor.word_like(word, instruction));
        self.editor.erase(instruction);
    }

    fn request(&mut self, site: Site, first: Value<'l>, second: Value<'l>) -> Value<'l> {
        self.plan.sites.push(site);
        self.editor.request(self.plan.sites.len() - 1, first, second)
    }
}
