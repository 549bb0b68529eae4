//! How clients share a worker: who gets into its queue, and who leaves it first.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use circlegame_protocol::frame::{Envelope, MAX_QUERIES};

/// A frame takes at least this much of the queue, for its envelope and bookkeeping.
const LEAST_FRAME_COST: usize = 16;

/// Names a connection. Unlike a session's id, it stays unique when the instance is replaced.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct SeatId(pub(super) u64);

pub(super) struct Frame {
    pub(super) seat: SeatId,
    pub(super) envelope: Envelope,
    pub(super) bytes: Box<[u8]>,
    pub(super) _claim: Claim,
}

/// The room in one worker's queue, counted in queries.
pub(super) struct Room {
    size: usize,
    per_client: usize,
    taken: AtomicUsize,
}

/// What one client holds of a [`Room`].
pub(super) struct Share {
    room: Arc<Room>,
    held: AtomicUsize,
}

/// One frame's part of a [`Share`], until it is dropped.
pub(super) struct Claim {
    share: Arc<Share>,
    cost: usize,
}

impl Room {
    pub(super) fn new(size: usize, per_client: usize) -> Arc<Self> {
        let (size, per_client) = (size.max(2 * MAX_QUERIES), per_client.max(MAX_QUERIES));
        Arc::new(Self { size, per_client, taken: 0.into() })
    }

    pub(super) fn taken(&self) -> usize {
        self.taken.load(Relaxed)
    }

    pub(super) fn share(self: &Arc<Self>) -> Arc<Share> {
        Arc::new(Share { room: self.clone(), held: 0.into() })
    }
}

impl Share {
    /// A client may hold no more than it leaves free. So greedy clients end up with equal parts,
    /// and some room is left for those that ask little.
    pub(super) fn claim(self: &Arc<Self>, queries: u16) -> Option<Claim> {
        let (room, cost) = (&self.room, usize::from(queries).max(LEAST_FRAME_COST));
        let held = self.held.load(Relaxed) + cost;
        let grow = |taken: usize| {
            (held <= room.per_client && taken + cost + held <= room.size).then_some(taken + cost)
        };
        room.taken.fetch_update(Relaxed, Relaxed, grow).ok()?;
        self.held.fetch_add(cost, Relaxed);
        Some(Claim { share: self.clone(), cost })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.share.held.fetch_sub(self.cost, Relaxed);
        self.share.room.taken.fetch_sub(self.cost, Relaxed);
    }
}

/// The waiting frames. Clients take turns, and each one's frames keep their order, as their nonces
/// must.
#[derive(Default)]
pub(super) struct Queue {
    /// No list is empty.
    frames: HashMap<SeatId, VecDeque<Frame>>,
    /// The keys of `frames`.
    turns: VecDeque<SeatId>,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    pub(super) fn push(&mut self, frame: Frame) {
        let frames = self.frames.entry(frame.seat).or_default();
        if frames.is_empty() {
            self.turns.push_back(frame.seat);
        }
        frames.push_back(frame);
    }

    /// The frame whose turn it is. If it is not due it keeps its turn, so that small frames cannot
    /// starve a large one.
    pub(super) fn pop_if(&mut self, is_due: impl FnOnce(&mut Frame) -> bool) -> Option<Frame> {
        let frames = self.frames.get_mut(self.turns.front()?)?;
        let frame = frames.pop_front_if(is_due)?;
        self.turns.pop_front();
        if frames.is_empty() {
            self.frames.remove(&frame.seat);
        } else {
            self.turns.push_back(frame.seat);
        }
        Some(frame)
    }

    pub(super) fn forget(&mut self, seat: SeatId) {
        if self.frames.remove(&seat).is_some() {
            self.turns.retain(|other| *other != seat);
        }
    }
}

#[cfg(test)]
mod tests {
    use circlegame_protocol::frame::{FrameType, RequestId};

    use super::*;

    #[test]
    fn greedy_clients_get_equal_parts_and_leave_room() {
        let room = Room::new(100_000, usize::MAX);
        let shares = [(); 4].map(|()| room.share());
        let rounds = (0..100).flat_map(|_| &shares);
        let claims: Vec<_> = rounds.filter_map(|share| share.claim(1000)).collect();
        assert_eq!(shares.each_ref().map(|share| share.held.load(Relaxed)), [20_000; 4]);
        assert!(room.share().claim(4000).is_some());
        drop(claims);
        assert_eq!(room.taken(), 0);
    }

    #[test]
    fn the_smallest_limits_take_one_whole_frame() {
        let share = Room::new(0, 0).share();
        let claim = share.claim(MAX_QUERIES as u16);
        assert!(claim.is_some() && share.claim(1).is_none());
    }

    #[test]
    fn clients_take_turns_and_one_that_leaves_frees_its_room() {
        let (room, mut queue) = (Room::new(0, 0), Queue::default());
        for (nonce, seat) in (0..).zip([1, 1, 1, 2, 3, 3, 2]) {
            let envelope =
                Envelope { kind: FrameType::Queries, request: RequestId(0), count: 1, nonce };
            let _claim = room.share().claim(1).unwrap();
            queue.push(Frame { seat: SeatId(seat), envelope, bytes: [].into(), _claim });
        }
        queue.forget(SeatId(3));
        assert_eq!(room.taken(), 5 * LEAST_FRAME_COST);
        assert!(queue.pop_if(|_| false).is_none());
        let order = std::iter::from_fn(|| Some(queue.pop_if(|_| true)?.envelope.nonce));
        assert_eq!(order.collect::<Vec<_>>(), [0, 3, 1, 6, 2]);
        assert!(queue.is_empty());
    }
}
