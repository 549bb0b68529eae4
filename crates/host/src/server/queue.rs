//! How clients share a worker: who gets into its queue, and who leaves it first.

use std::collections::{BTreeMap, HashMap, VecDeque};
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
    pub(super) claim: Claim,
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

/// The waiting frames, under fair queueing by their cost: a small frame passes other clients' large
/// ones, but not for ever. Each client's frames keep their order, as their nonces must.
#[derive(Default)]
pub(super) struct Queue {
    /// Each client's turn and frames. No list is empty.
    frames: HashMap<SeatId, (Turn, VecDeque<Frame>)>,
    /// The keys of `frames`.
    turns: BTreeMap<Turn, SeatId>,
    /// Virtual time, in queries. Each frame that leaves moves it towards that frame's finish, by
    /// one waiting client's share of the way. So it passes no frame, and reaches each in the end.
    clock: u64,
    turns_given: u64,
}

/// A client's place in the queue. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    /// The virtual time at which its first frame would be done.
    finish: u64,
    number: u64,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    pub(super) fn push(&mut self, frame: Frame) {
        match self.frames.get_mut(&frame.seat) {
            Some((_, frames)) => frames.push_back(frame),
            None => self.schedule([frame].into()),
        }
    }

    /// The frame whose turn it is. If it is not due it keeps its turn, so that small frames cannot
    /// starve a large one.
    pub(super) fn pop_if(&mut self, is_due: impl FnOnce(&mut Frame) -> bool) -> Option<Frame> {
        let (turn, seat) = self.turns.first_key_value()?;
        let frame = self.frames.get_mut(seat)?.1.pop_front_if(is_due)?;
        self.clock += turn.finish.saturating_sub(self.clock).div_ceil(self.turns.len() as u64);
        let rest = self.remove(frame.seat)?;
        self.schedule(rest);
        Some(frame)
    }

    /// Takes out all of a client's frames.
    pub(super) fn remove(&mut self, seat: SeatId) -> Option<VecDeque<Frame>> {
        let (turn, frames) = self.frames.remove(&seat)?;
        self.turns.remove(&turn);
        Some(frames)
    }

    /// Gives a turn to the frames of a client that has none.
    fn schedule(&mut self, frames: VecDeque<Frame>) {
        let Some(first) = frames.front() else { return };
        let turn = Turn { finish: self.clock + first.claim.cost as u64, number: self.turns_given };
        self.turns_given += 1;
        self.turns.insert(turn, first.seat);
        self.frames.insert(first.seat, (turn, frames));
    }
}

#[cfg(test)]
mod tests {
    use circlegame_protocol::frame::{FrameType, RequestId};

    use super::*;

    fn frame(room: &Arc<Room>, seat: u64, count: u16, nonce: u64) -> Frame {
        let envelope = Envelope { kind: FrameType::Queries, request: RequestId(0), count, nonce };
        let claim = room.share().claim(count).unwrap();
        Frame { seat: SeatId(seat), envelope, bytes: [].into(), claim }
    }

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
            queue.push(frame(&room, seat, 1, nonce));
        }
        queue.remove(SeatId(3));
        assert_eq!(room.taken(), 5 * LEAST_FRAME_COST);
        assert!(queue.pop_if(|_| false).is_none());
        let order = std::iter::from_fn(|| Some(queue.pop_if(|_| true)?.envelope.nonce));
        assert_eq!(order.collect::<Vec<_>>(), [0, 3, 1, 6, 2]);
        assert!(queue.is_empty());
    }

    #[test]
    fn a_small_frame_passes_a_crowd_of_large_ones() {
        let (room, mut queue) = (Room::new(1 << 20, 0), Queue::default());
        (0..200).for_each(|n| queue.push(frame(&room, 1 + n % 50, 4000, n)));
        while queue.pop_if(|_| true).is_some() {
            queue.push(frame(&room, 0, 1, 0));
            let ahead = std::iter::from_fn(|| queue.pop_if(|_| true).filter(|f| f.seat.0 != 0));
            assert!(ahead.count() <= 2);
        }
    }

    #[test]
    fn small_frames_and_new_clients_starve_no_large_frame() {
        for (count, seats) in [(1, 1), (1, u64::MAX), (3000, u64::MAX)] {
            let (room, mut queue) = (Room::new(1 << 20, 0), Queue::default());
            queue.push(frame(&room, 0, 4000, 0));
            let passed = (0..1000).map_while(|n| {
                queue.push(frame(&room, 1 + n % seats, count, n));
                queue.pop_if(|_| true).filter(|frame| frame.seat.0 != 0)
            });
            assert!(passed.map(|frame| frame.claim.cost).sum::<usize>() <= 2 * 4000);
        }
    }
}
