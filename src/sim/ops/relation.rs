//! What a comparison asks.

/// The outcomes for which it holds, as a set. The bits are those of LLVM's predicates on floats.
#[derive(Clone, Copy)]
pub struct Relation(pub u8);

pub const EQUAL: u8 = 1;
pub const GREATER: u8 = 2;
pub const LESS: u8 = 4;
pub const UNORDERED: u8 = 8;

impl Relation {
    /// One or zero.
    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, x: T, y: T) -> u64 {
        let outcome = if x < y {
            LESS
        } else if x == y {
            EQUAL
        } else if x > y {
            GREATER
        } else {
            UNORDERED
        };
        (self.0 & outcome != 0) as u64
    }
}
