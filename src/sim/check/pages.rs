//! A value for each of some sparse numbers.

use rustc_hash::FxHashMap;

pub const PAGE: u64 = 64;

/// A page comes into being, as its type's default, when it is first asked for.
pub struct Pages<P> {
    places: FxHashMap<u64, u32>,
    pages: Vec<P>,
    /// The page that was last asked for, and its place.
    last: Option<(u64, u32)>,
}

impl<P> Default for Pages<P> {
    fn default() -> Self {
        Self { places: FxHashMap::default(), pages: Vec::new(), last: None }
    }
}

impl<P: Default> Pages<P> {
    /// The page that holds a number, and the index there.
    #[inline(always)]
    pub fn at(&mut self, number: u64) -> (&mut P, usize) {
        let place = match self.last {
            Some((page, place)) if page == number / PAGE => place,
            _ => self.find(number / PAGE),
        };
        (&mut self.pages[place as usize], (number % PAGE) as usize)
    }

    fn find(&mut self, page: u64) -> u32 {
        let place = *self.places.entry(page).or_insert_with(|| {
            self.pages.push(P::default());
            self.pages.len() as u32 - 1
        });
        self.last = Some((page, place));
        place
    }

    pub fn get(&self, number: u64) -> Option<&P> {
        self.places.get(&(number / PAGE)).map(|&place| &self.pages[place as usize])
    }

    pub fn existing(&mut self, number: u64) -> Option<&mut P> {
        self.places.get(&(number / PAGE)).map(|&place| &mut self.pages[place as usize])
    }

    pub fn clear(&mut self) {
        self.places.clear();
        self.pages.clear();
        self.last = None;
    }

    pub fn bytes(&self) -> usize {
        self.pages.len() * (size_of::<P>() + size_of::<(u64, u32)>())
    }
}

/// Cuts a range at the multiples of `size`, and gives the start and the length of each piece.
#[inline(always)]
pub fn pieces(mut start: u64, length: u64, size: u64) -> impl Iterator<Item = (u64, u64)> {
    let end = start.saturating_add(length);
    std::iter::from_fn(move || {
        let piece = (start < end).then(|| (start, (size - start % size).min(end - start)))?;
        start += piece.1;
        Some(piece)
    })
}
