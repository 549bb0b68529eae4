//! The heap, for the tables and for a handshake.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::UnsafeCell;
use core::ptr::NonNull;

use zeroize::Zeroize;

unsafe extern "C" {
    static mut heap_start: u8;
    static mut ram_end: u8;
}

struct WipingHeap(UnsafeCell<linked_list_allocator::Heap>);

#[global_allocator]
static HEAP: WipingHeap = WipingHeap(UnsafeCell::new(linked_list_allocator::Heap::empty()));

/// # Safety
/// Call it once, before any allocation.
pub(crate) unsafe fn start() {
    let (start, end) = (&raw mut heap_start, &raw mut ram_end);
    // SAFETY: the linker leaves that part of the RAM free.
    unsafe { (*HEAP.0.get()).init(start, end.addr() - start.addr()) }
}

// SAFETY: there is one thread, and no interrupt.
unsafe impl Sync for WipingHeap {}

// SAFETY: the blocks come from an allocator that keeps those promises.
unsafe impl GlobalAlloc for WipingHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: no other borrow of the heap is live.
        let block = unsafe { (*self.0.get()).allocate_first_fit(layout) };
        block.map_or(core::ptr::null_mut(), NonNull::as_ptr)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives back a block of that layout, and no other borrow of the heap is live.
        unsafe {
            let bytes = block.cast::<core::mem::MaybeUninit<u8>>();
            core::slice::from_raw_parts_mut(bytes, layout.size()).zeroize();
            (*self.0.get()).deallocate(NonNull::new_unchecked(block), layout);
        }
    }
}
