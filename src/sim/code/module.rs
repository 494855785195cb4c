//! Functions, variables, and where in the source each instruction is.

use super::{
    access::{SHARED_ADDRESSES, Space},
    instruction::{FunctionId, Instruction, Reg},
    lanes::Row,
    note::{Notes, PointerParameter},
};
use std::{collections::HashMap, ops::Range, sync::Arc};

const FUNCTION_ADDRESSES: u64 = 1 << 33;
const FUNCTION_STRIDE: u64 = 256;
const VARIABLE_ADDRESSES: Range<u64> = 1 << 36..1 << 43;
/// For all the variables of a module.
const VARIABLE_BYTES: u64 = 2000 << 20;
/// More than any GPU has.
pub const SHARED_ARRAY_BYTES: u64 = 768 << 10;
/// Swizzles work on addresses, and expect this much of a shared array.
const ALIGNMENT: u64 = 1024;
/// A matrix descriptor keeps only what is left of an address after dividing by this.
pub const DESCRIBED_BYTES: u64 = 1 << 18;

#[derive(Default)]
pub struct Module {
    pub functions: Vec<Function>,
    pub kernels: HashMap<String, Entry>,
    /// In the order of their addresses.
    pub variables: Vec<Variable>,
    pub shared: Vec<Variable>,
    pub sites: Vec<Site>,
    pub notes: Notes,
    /// Empty without notes.
    pub pointer_parameters: Vec<PointerParameter>,
    /// Where AMD's hidden arguments say that the buffer for calls to the host is.
    pub hostcall_buffer: Option<u64>,
    /// And where the allocator of AMD's library keeps its books.
    pub heap_state: Option<u64>,
    variable_bytes: u64,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    /// Empty while it is only declared.
    pub code: Vec<Instruction>,
    pub parameters: Vec<Reg>,
    pub registers: usize,
    pub constants: Vec<Row>,
    /// Whether it takes stack memory, which a return gives back.
    pub allocates: bool,
}

/// A kernel. Its function has no parameters, and reads them from constant memory.
pub struct Entry {
    pub function: FunctionId,
    /// The bytes of each parameter there.
    pub parameters: Vec<Range<usize>>,
}

pub struct Variable {
    pub name: String,
    pub address: u64,
    pub bytes: u64,
    /// What it promises, which may be less than its address has.
    pub alignment: u64,
    pub is_constant: bool,
    /// Its first bytes. The rest are zero.
    pub contents: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    pub file: Arc<str>,
    pub line: u32,
    /// Zero if unknown.
    pub column: u32,
}

impl From<&Position> for crate::ir::Position {
    fn from(Position { file, line, column }: &Position) -> Self {
        Self { file: file.to_string(), line: *line as usize, column: *column as usize }
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column > 0 { write!(f, ":{}", self.column) } else { Ok(()) }
    }
}

/// What the source says where an instruction came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// As messages call it, such as "`shfl.sync.bfly.b32`".
    pub name: Arc<str>,
    pub position: Option<Position>,
}

impl Site {
    /// The name of a site that allocates, by which messages call its memory.
    pub fn of_allocation(name: &str) -> String {
        if name.is_empty() { "a stack allocation".into() } else { format!("the stack memory `{name}`") }
    }
}

/// The first address after `end` and a gap of `least` bytes or more. Gaps differ, so that no round
/// offset leads from one range into another.
pub fn after_gap(end: u64, least: u64, alignment: u64) -> u64 {
    let scatter = end.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
    (end + least + scatter % least).next_multiple_of(2 * alignment) + alignment
}

impl Module {
    /// The address of dynamic shared memory, whose size a launch gives.
    pub const DYNAMIC_SHARED: u64 = SHARED_ADDRESSES.start + ALIGNMENT;

    pub fn new(notes: Notes) -> Self {
        Self { notes, ..Self::default() }
    }

    pub fn position(&self, site: u32) -> Option<&Position> {
        self.sites[site as usize].position.as_ref()
    }

    pub fn declare(&mut self, name: &str) -> FunctionId {
        self.functions.push(Function { name: name.into(), ..Function::default() });
        FunctionId(self.functions.len() - 1)
    }

    pub fn address_of(function: FunctionId) -> u64 {
        FUNCTION_ADDRESSES + FUNCTION_STRIDE * function.0 as u64
    }

    /// The function with a body that is at an address.
    pub fn function_at(&self, address: u64) -> Option<FunctionId> {
        let offset =
            address.checked_sub(FUNCTION_ADDRESSES).filter(|offset| offset % FUNCTION_STRIDE == 0)?;
        let number = usize::try_from(offset / FUNCTION_STRIDE).ok()?;
        self.functions.get(number).filter(|function| !function.code.is_empty()).map(|_| FunctionId(number))
    }

    /// Adds a shared, constant or global variable, and returns its address in that space.
    pub fn add_variable(
        &mut self,
        name: &str,
        space: Space,
        bytes: u64,
        alignment: u64,
    ) -> Result<u64, String> {
        let (list, addresses, gap, most) = match space {
            Space::Shared => {
                let addresses = Self::DYNAMIC_SHARED + SHARED_ARRAY_BYTES..SHARED_ADDRESSES.end;
                (&mut self.shared, addresses, 1 << 17, SHARED_ARRAY_BYTES)
            }
            _ => (&mut self.variables, VARIABLE_ADDRESSES, 1 << 24, VARIABLE_BYTES - self.variable_bytes),
        };
        if bytes > most {
            return Err(match space {
                Space::Shared => format!(
                    "the shared memory `{name}` has {bytes} bytes, and the simulator's limit is {most}; \
                     use smaller arrays"
                ),
                _ => format!(
                    "the variable `{name}` has {bytes} bytes, and the simulator's limit for all variables is \
                     {VARIABLE_BYTES}; pass a buffer as an argument"
                ),
            });
        }
        if alignment > gap {
            return Err(format!("the simulator aligns `{name}` to {gap} bytes at most, not to {alignment}"));
        }
        let end = list.last().map_or(addresses.start, |last| last.address + last.bytes);
        let multiple = alignment.next_power_of_two().max(ALIGNMENT);
        let address = match space {
            // Those remainders run downwards from the top, and those of dynamic memory upwards, so each names one array.
            Space::Shared => {
                let remainder = list.last().map_or(0, |last| last.address).wrapping_sub(bytes + ALIGNMENT)
                    % DESCRIBED_BYTES;
                let remainder = remainder - remainder % multiple;
                (end + gap - remainder).next_multiple_of(DESCRIBED_BYTES) + remainder
            }
            _ => after_gap(end, gap, multiple),
        };
        if address + bytes > addresses.end {
            return Err(format!("the simulator has no addresses left for `{name}`; use fewer variables"));
        }
        let is_constant = space == Space::Constant;
        list.push(Variable {
            name: name.into(),
            address,
            bytes,
            alignment,
            is_constant,
            contents: Vec::new(),
        });
        self.variable_bytes += if space == Space::Shared { 0 } else { bytes };
        Ok(address)
    }

    /// Sets the first bytes of the constant or global variable at an address.
    pub fn initialise(&mut self, address: u64, mut contents: Vec<u8>) {
        if let Ok(number) = self.variables.binary_search_by_key(&address, |variable| variable.address) {
            contents.truncate(self.variables[number].bytes as usize);
            self.variables[number].contents = contents;
        }
    }
}
