//! What one thread's service may do.

use super::{
    event::{Accessed, Content, Effect, Event},
    memory::Request,
    shared::UNWRITTEN,
    turn::{Turn, World},
};
use crate::sim::{
    code::{
        access::{Access, Direction, Space},
        lanes::{Lanes, MAX_LANES},
        service::Host,
    },
    fault::Stop,
};

const MAX_PRINTED_BYTES: usize = 256 << 20;

pub struct Thread<'h, 't, 'a> {
    pub turn: &'h mut Turn<'t, 'a>,
    pub lane: usize,
    pub site: u32,
}

impl<'a> Thread<'_, '_, 'a> {
    fn request(&mut self, direction: Direction, address: u64, length: u64) -> Result<Request, Stop> {
        self.turn.steps(1)?;
        let request = Request { space: Space::Generic, direction, alignment: 1, length };
        // In global memory a service and the driver have an agreement of their own.
        if self.turn.is_observed() && Space::of_generic(address) != Space::Global {
            self.turn.memory(self.lane).locate(&request, address, address)?;
            let (access, row) = (Access::plain(Space::Generic, 1, 1), &[address; MAX_LANES]);
            let accessed = Accessed::new(access, Effect::Plain(direction), [row; 2], length);
            let accessed = Accessed { content: Content::Host, ..accessed };
            self.turn.emit(Lanes::only(self.lane), self.site, Event::Access(&accessed));
        }
        Ok(request)
    }

    /// What all workgroups share, and so use in their order.
    fn world(&mut self) -> &mut World<'a> {
        self.turn.world.progress.needs_order = true;
        self.turn.world
    }
}

impl Host for Thread<'_, '_, '_> {
    fn read(&mut self, address: u64, length: u64) -> Result<&[u8], Stop> {
        let request = self.request(Direction::Read, address, length)?;
        self.turn.memory(self.lane).read(&request, address, address)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        let request = self.request(Direction::Write, address, bytes.len() as u64)?;
        self.turn
            .memory(self.lane)
            .write(&request, address, address)
            .map(|place| place.copy_from_slice(bytes))
    }

    fn print(&mut self, text: &str) -> Result<(), Stop> {
        self.world().printed_bytes += text.len();
        if self.turn.world.printed_bytes > MAX_PRINTED_BYTES {
            let most = MAX_PRINTED_BYTES >> 20;
            return Err(Stop::misuse(format!("the kernel printed more than {most} MiB; print less")));
        }
        let printed = &mut self.turn.subgroup.printed;
        match printed.iter_mut().find(|(lane, _)| *lane == self.lane) {
            Some((_, earlier)) => earlier.push_str(text),
            None => printed.push((self.lane, text.into())),
        }
        Ok(())
    }

    fn print_error(&mut self, text: &str) {
        self.turn.subgroup.error.get_or_insert_with(|| (self.lane, text.into()));
    }

    fn allocate(&mut self, bytes: u64) -> u64 {
        self.allocate_aligned(bytes, 1)
    }

    fn allocate_aligned(&mut self, bytes: u64, alignment: u64) -> u64 {
        self.world().global.heap.allocate(bytes, alignment, UNWRITTEN)
    }

    fn free(&mut self, address: u64) -> Result<(), Stop> {
        self.world().global.heap.free(address)
    }

    fn float_mode(&mut self) -> &mut u64 {
        &mut self.turn.subgroup.float_mode
    }

    fn thread(&self) -> u64 {
        let Turn { shape, workgroup, subgroup, .. } = &*self.turn;
        workgroup.id.number * shape.workgroup_threads() as u64 + (subgroup.first_thread + self.lane) as u64
    }

    fn append(&mut self, message: u64, words: &[u64]) -> Result<(), Stop> {
        let world = self.world();
        world.budget.spend(size_of_val(words))?;
        world.messages.entry(message).or_default().extend(words);
        Ok(())
    }

    fn take(&mut self, message: u64) -> Vec<u64> {
        self.world().messages.remove(&message).unwrap_or_default()
    }
}
