//! How clients share a worker: who gets into its queue, and who leaves it first.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use circlegame_protocol::frame::{Envelope, MAX_QUERIES};

/// A frame takes at least this much of the queue, for its envelope and bookkeeping.
const LEAST_FRAME_COST: usize = 16;

/// Names a connection, which has no session's id until its handshake is done.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ConnectionId(pub(super) u64);

pub(super) struct QueuedFrame {
    pub(super) connection: ConnectionId,
    pub(super) envelope: Envelope,
    pub(super) bytes: Box<[u8]>,
    pub(super) reservation: Reservation,
}

/// The size of one instance's queue and the part that is taken, counted in queries.
pub(super) struct QueueCapacity {
    size: usize,
    per_client: usize,
    taken: AtomicUsize,
}

/// What one client holds of a [`QueueCapacity`].
pub(super) struct ClientQuota {
    capacity: Arc<QueueCapacity>,
    held: AtomicUsize,
}

/// One frame's part of a [`ClientQuota`], until it is dropped.
pub(super) struct Reservation {
    quota: Arc<ClientQuota>,
    cost: usize,
}

impl QueueCapacity {
    pub(super) fn new(size: usize, per_client: usize) -> Arc<Self> {
        let (size, per_client) = (size.max(2 * MAX_QUERIES), per_client.max(MAX_QUERIES));
        Arc::new(Self { size, per_client, taken: 0.into() })
    }

    pub(super) fn taken(&self) -> usize {
        self.taken.load(Relaxed)
    }

    pub(super) fn quota(self: &Arc<Self>) -> Arc<ClientQuota> {
        Arc::new(ClientQuota { capacity: self.clone(), held: 0.into() })
    }
}

impl ClientQuota {
    /// Refuses if the client would then hold more queries than the queue has free places. So greedy
    /// clients end up with equal parts, and some room is left for those that ask little.
    pub(super) fn reserve(self: &Arc<Self>, queries: u16) -> Option<Reservation> {
        let capacity = &self.capacity;
        let cost = usize::from(queries).max(LEAST_FRAME_COST);
        let held = self.held.load(Relaxed) + cost;
        let grow = |taken: usize| {
            (held <= capacity.per_client && taken + cost + held <= capacity.size)
                .then_some(taken + cost)
        };
        capacity.taken.fetch_update(Relaxed, Relaxed, grow).ok()?;
        self.held.fetch_add(cost, Relaxed);
        Some(Reservation { quota: self.clone(), cost })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.quota.held.fetch_sub(self.cost, Relaxed);
        self.quota.capacity.taken.fetch_sub(self.cost, Relaxed);
    }
}

/// The waiting frames, under fair queueing by their cost: a small frame passes other clients' large
/// ones, but not for ever. Each client's frames keep their order, as their nonces must.
#[derive(Default)]
pub(super) struct FairQueue {
    /// Each client's tag and frames. No list is empty.
    frames: HashMap<ConnectionId, (FinishTag, VecDeque<QueuedFrame>)>,
    /// The keys of `frames`.
    tags: BTreeMap<FinishTag, ConnectionId>,
    /// Virtual time, in queries. Each frame that leaves moves it towards that frame's finish, by
    /// one waiting client's share of the way. So it passes no frame, and reaches each in the end.
    clock: u64,
    tags_given: u64,
}

/// A client's place in the queue. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FinishTag {
    /// The virtual time at which its first frame would be done.
    finish: u64,
    number: u64,
}

impl FairQueue {
    pub(super) fn is_empty(&self) -> bool {
        self.tags.is_empty()
    }

    pub(super) fn push(&mut self, frame: QueuedFrame) {
        match self.frames.get_mut(&frame.connection) {
            Some((_, frames)) => frames.push_back(frame),
            None => self.schedule([frame].into()),
        }
    }

    /// The frame whose turn it is. If it is not due it keeps its turn, so that small frames cannot
    /// starve a large one.
    pub(super) fn pop_if(
        &mut self,
        is_due: impl FnOnce(&mut QueuedFrame) -> bool,
    ) -> Option<QueuedFrame> {
        let (tag, connection) = self.tags.first_key_value()?;
        let frame = self.frames.get_mut(connection)?.1.pop_front_if(is_due)?;
        self.clock += tag.finish.saturating_sub(self.clock).div_ceil(self.tags.len() as u64);
        let rest = self.remove(frame.connection)?;
        self.schedule(rest);
        Some(frame)
    }

    /// Takes out all of a client's frames.
    pub(super) fn remove(&mut self, connection: ConnectionId) -> Option<VecDeque<QueuedFrame>> {
        let (tag, frames) = self.frames.remove(&connection)?;
        self.tags.remove(&tag);
        Some(frames)
    }

    /// Gives a tag to the frames of a client that has none.
    fn schedule(&mut self, frames: VecDeque<QueuedFrame>) {
        let Some(first) = frames.front() else { return };
        let tag = FinishTag {
            finish: self.clock + first.reservation.cost as u64,
            number: self.tags_given,
        };
        self.tags_given += 1;
        self.tags.insert(tag, first.connection);
        self.frames.insert(first.connection, (tag, frames));
    }
}

#[cfg(test)]
mod tests {
    use circlegame_protocol::frame::{FrameType, RequestId};

    use super::*;

    fn frame(
        capacity: &Arc<QueueCapacity>,
        connection: u64,
        count: u16,
        nonce: u64,
    ) -> QueuedFrame {
        let envelope = Envelope { kind: FrameType::Queries, request: RequestId(0), count, nonce };
        let reservation = capacity.quota().reserve(count).unwrap();
        QueuedFrame {
            connection: ConnectionId(connection),
            envelope,
            bytes: [].into(),
            reservation,
        }
    }

    #[test]
    fn greedy_clients_get_equal_parts_and_leave_room() {
        let capacity = QueueCapacity::new(100_000, usize::MAX);
        let quotas = [(); 4].map(|()| capacity.quota());
        let rounds = (0..100).flat_map(|_| &quotas);
        let reservations: Vec<_> = rounds.filter_map(|quota| quota.reserve(1000)).collect();
        assert_eq!(quotas.each_ref().map(|quota| quota.held.load(Relaxed)), [20_000; 4]);
        assert!(capacity.quota().reserve(4000).is_some());
        drop(reservations);
        assert_eq!(capacity.taken(), 0);
    }

    #[test]
    fn the_smallest_limits_take_one_whole_frame() {
        let quota = QueueCapacity::new(0, 0).quota();
        let reservation = quota.reserve(MAX_QUERIES as u16);
        assert!(reservation.is_some() && quota.reserve(1).is_none());
    }

    #[test]
    fn clients_take_turns_and_one_that_leaves_frees_its_room() {
        let capacity = QueueCapacity::new(0, 0);
        let mut queue = FairQueue::default();
        for (nonce, connection) in (0..).zip([1, 1, 1, 2, 3, 3, 2]) {
            queue.push(frame(&capacity, connection, 1, nonce));
        }
        queue.remove(ConnectionId(3));
        assert_eq!(capacity.taken(), 5 * LEAST_FRAME_COST);
        assert!(queue.pop_if(|_| false).is_none());
        let order = std::iter::from_fn(|| Some(queue.pop_if(|_| true)?.envelope.nonce));
        assert_eq!(order.collect::<Vec<_>>(), [0, 3, 1, 6, 2]);
        assert!(queue.is_empty());
    }

    #[test]
    fn a_small_frame_passes_a_crowd_of_large_ones() {
        let capacity = QueueCapacity::new(1 << 20, 0);
        let mut queue = FairQueue::default();
        (0..200).for_each(|n| queue.push(frame(&capacity, 1 + n % 50, 4000, n)));
        while queue.pop_if(|_| true).is_some() {
            queue.push(frame(&capacity, 0, 1, 0));
            let ahead =
                std::iter::from_fn(|| queue.pop_if(|_| true).filter(|f| f.connection.0 != 0));
            assert!(ahead.count() <= 2);
        }
    }

    #[test]
    fn small_frames_and_new_clients_starve_no_large_frame() {
        for (count, connections) in [(1, 1), (1, u64::MAX), (3000, u64::MAX)] {
            let capacity = QueueCapacity::new(1 << 20, 0);
            let mut queue = FairQueue::default();
            queue.push(frame(&capacity, 0, 4000, 0));
            let passed = (0..1000).map_while(|n| {
                queue.push(frame(&capacity, 1 + n % connections, count, n));
                queue.pop_if(|_| true).filter(|frame| frame.connection.0 != 0)
            });
            assert!(passed.map(|frame| frame.reservation.cost).sum::<usize>() <= 2 * 4000);
        }
    }
}
