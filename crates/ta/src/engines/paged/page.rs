//! The paper's oblivious page: what some queries want from one region, in rising order.
//!
//! Each array lies within one page of memory, so an index into it shows no more than that page.
//! No branch depends on a secret, and every loop's length is the public number of queries.

use core::hint::select_unpredictable as select;

use bytemuck::{Pod, Zeroable};
use circlegame_oblivious::Secret;

const LEAKS: &str = "the paged engine indexes within a page by secrets, and is documented to leak";

pub(super) const PAGE_LEN: usize = 4096;

const WORDS: usize = PAGE_LEN / size_of::<u32>();

/// A position in a region, or a value in a sequence of differences.
pub(super) trait Wanted: Pod + Ord {
    /// Stands for a repeated query, and pads the page. Nothing in a dictionary equals it.
    const DUMMY: Self;

    /// The queries on one page. The last place always holds a dummy.
    const QUERIES: usize = PAGE_LEN / size_of::<Self>() - 1;
}

impl Wanted for u32 {
    const DUMMY: Self = Self::MAX;
}

impl Wanted for u64 {
    const DUMMY: Self = Self::MAX;
}

/// It must start on a page boundary.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Page {
    /// The paper's S: distinct, in rising order, and then dummies.
    wanted: [u64; WORDS / 2],
    /// The paper's R: what has come past for each.
    found: [u32; WORDS],
    /// How many queries want each.
    uses: [u32; WORDS],
}

impl Page {
    /// Makes a page of dummies.
    pub(super) fn open(&mut self) {
        self.wanted.fill(u64::DUMMY);
    }

    /// Adds a query to the `len` that are here. If one of them wants the same, a dummy stays.
    pub(super) fn insert<W: Wanted>(&mut self, len: usize, new: Secret<W>) {
        let new = new.expose(LEAKS);
        let (wanted, found, uses) = self.columns::<W>(len + 1);
        let is_repeat = wanted.iter().fold(false, |any, old| any | (*old == new));
        let mut carried = (select(is_repeat, W::DUMMY, new), 0, 1);
        for ((wanted, found), uses) in wanted.iter_mut().zip(found).zip(uses) {
            let here = (*wanted, *found, uses.wrapping_add((*wanted == new).into()));
            let goes_first = carried.0 < here.0;
            (*wanted, *found, *uses) = select_entry(goes_first, carried, here);
            carried = select_entry(goes_first, here, carried);
        }
    }

    /// Takes a query from the `len` that are here, and returns what was found for it.
    pub(super) fn remove<W: Wanted>(&mut self, len: usize, old: Secret<W>) -> Secret<u32> {
        let old = old.expose(LEAKS);
        let (wanted, found, uses) = self.columns::<W>(len + 1);
        let (mut result, mut is_gone) = (0, false);
        for i in 0..len {
            let is_it = wanted[i] == old;
            let here = (wanted[i], found[i], uses[i].wrapping_sub(is_it.into()));
            result = select(is_it, here.1, result);
            is_gone |= is_it & (here.2 == 0);
            let next = (wanted[i + 1], found[i + 1], uses[i + 1]);
            (wanted[i], found[i], uses[i]) = select_entry(is_gone, next, here);
        }
        Secret::new(result)
    }

    /// Figures 4 and 5: copies the wanted ones of some slots, the first of which is at `position`.
    #[inline(always)]
    pub(super) fn copy_wanted(&mut self, len: usize, position: u32, slots: &[u32]) {
        let (wanted, found, _) = self.columns::<u32>(WORDS);
        let mut next =
            wanted[..len].iter().map(|wanted| usize::from(*wanted < position)).sum::<usize>();
        for (position, slot) in (position..).zip(slots) {
            let is_wanted = wanted[next % WORDS] == position;
            found[select(is_wanted, next, WORDS - 1) % WORDS] = *slot;
            next = next.wrapping_add(is_wanted.into());
        }
    }

    /// Figure 3: marks each of some values that is wanted, by a binary search of fixed depth.
    #[inline(always)]
    pub(super) fn mark_wanted(&mut self, len: usize, values: &[u64]) {
        let (span, places) = (len.next_power_of_two(), self.wanted.len());
        for value in values {
            let (mut at, mut step) = (0, span / 2);
            while step > 0 {
                // On Arm the compiler turns a `select` in this loop into a branch.
                let wanted = self.wanted[(at + step) % places];
                let is_past = (u128::from(*value).wrapping_sub(wanted.into()) >> 64) as usize;
                at |= step & !is_past;
                step /= 2;
            }
            self.found[select(self.wanted[at % places] == *value, at, WORDS - 1) % WORDS] = 1;
        }
    }

    #[inline(always)]
    fn columns<W: Wanted>(&mut self, len: usize) -> (&mut [W], &mut [u32], &mut [u32]) {
        let wanted = bytemuck::cast_slice_mut(&mut self.wanted);
        (&mut wanted[..len], &mut self.found[..len], &mut self.uses[..len])
    }
}

/// Field by field, since the compiler would choose between whole tuples by their addresses.
#[inline(always)]
fn select_entry<W>(choice: bool, yes: (W, u32, u32), no: (W, u32, u32)) -> (W, u32, u32) {
    (select(choice, yes.0, no.0), select(choice, yes.1, no.1), select(choice, yes.2, no.2))
}
