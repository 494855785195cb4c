//! The quick way for a load or a store whose lanes all stay in one array: it is looked up and checked once.

use super::{memory::Request, turn::Turn};
use crate::sim::code::{
    access::{PRIVATE_ADDRESSES, Space},
    lanes::Lanes,
};

impl Turn<'_, '_> {
    /// The lowest address, and the bytes from there to the end of the highest access. With `None` the lanes must
    /// go one by one, which also finds the one to blame.
    pub fn span(
        &mut self,
        lanes: Lanes,
        addresses: &[u64],
        origins: &[u64],
        request: &Request,
    ) -> Option<(u64, &mut [u8])> {
        let first = origins[lanes.first()];
        let (mut low, mut high, mut all_bits, mut from_first, mut from_own) = (u64::MAX, 0, 0, 0, 0);
        for lane in lanes {
            let (address, origin) = (addresses[lane], origins[lane]);
            (low, high, all_bits) = (low.min(address), high.max(address), all_bits | address);
            (from_first, from_own) = (from_first | (origin ^ first), from_own | (origin ^ address));
        }
        let origin = match (from_first, from_own) {
            (0, _) => first,
            (_, 0) => low,
            _ => return None,
        };
        // Each lane has its own bytes at a private address.
        let is_private = PRIVATE_ADDRESSES.contains(&low) || Space::of_generic(low) == Space::Private;
        if is_private || all_bits & request.alignment.wrapping_sub(1) != 0 {
            return None;
        }
        let whole = Request { length: (high - low).checked_add(request.length)?, ..*request };
        Some((low, self.memory(lanes.first()).resolve(&whole, low, origin).ok()?))
    }
}
