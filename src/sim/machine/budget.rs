//! A bound on the host memory that a kernel can make the simulator take.

use crate::sim::fault::{FaultKind, Stop};

const BYTES: usize = 2 << 30;

pub struct Budget {
    spent: usize,
    limit: usize,
}

impl Budget {
    pub const WHOLE: Self = Self { spent: 0, limit: BYTES };

    /// One of so many equal parts of what is left.
    pub fn share(&self, count: usize) -> Self {
        Self { spent: 0, limit: self.limit.saturating_sub(self.spent) / count }
    }

    pub fn is_half_spent(&self) -> bool {
        self.spent > self.limit / 2
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), Stop> {
        self.spent = self.spent.saturating_add(bytes);
        if self.spent <= self.limit { Ok(()) } else { Err(exhausted()) }
    }

    /// Makes room for `more` elements. Lists are reused, so nothing is ever given back.
    pub fn reserve<T>(&mut self, list: &mut Vec<T>, more: usize) -> Result<(), Stop> {
        let (old, needed) = (list.capacity(), list.len().saturating_add(more));
        if needed > old {
            let new = needed.max(2 * old);
            self.spend((new - old).saturating_mul(size_of::<T>()))?;
            list.try_reserve_exact(new - list.len()).map_err(|_| exhausted())?;
        }
        Ok(())
    }

    pub fn extend<T: Clone>(&mut self, list: &mut Vec<T>, more: usize, fill: T) -> Result<(), Stop> {
        self.reserve(list, more)?;
        list.resize(list.len() + more, fill);
        Ok(())
    }
}

fn exhausted() -> Stop {
    let message = format!(
        "the registers, stacks and shared memory of the running threads need more than the host has, or than the \
         simulator's limit of {} GiB; use smaller workgroups, or nest calls less deeply",
        BYTES >> 30
    );
    Stop(FaultKind::StackOverflow, message)
}
