//! What a manual host holds for an engine: its chunks, and storage that forgets nothing.

use std::collections::HashMap;

use circlegame_ta::boundary::Need;
use circlegame_ta::storage::{Medium, StorageRequest, StorageRequests};

use super::RecordingDevice;

/// One chunk, as an honest host would send it.
#[derive(Clone)]
pub struct Chunk {
    /// What the application gave for it.
    pub tag: Vec<u8>,
    /// Its contents.
    pub bytes: Vec<u8>,
}

/// Bytes that the engine has asked the storage to read, such as an ORAM's bucket.
#[derive(Clone, Debug)]
pub struct Bucket {
    /// Where they lie.
    pub medium: Medium,
    /// Their place there.
    pub offset: u64,
    /// What the host will bring.
    pub bytes: Vec<u8>,
    /// What their place held before it was last written, or the device's last reply.
    pub older: Option<Vec<u8>>,
}

/// The storage of one engine.
#[derive(Clone, Default)]
pub struct RecordingStore {
    /// All that is in the host's memory.
    pub bytes: Vec<u8>,
    /// All that is on its disk.
    pub disk: Vec<u8>,
    /// What the host has read and not yet brought. An attack changes it.
    pub asked: Vec<Bucket>,
    older: HashMap<(Medium, u64), Vec<u8>>,
}

impl RecordingStore {
    /// The payload of a step, with at most one chunk. It is empty if that chunk is missing.
    pub(super) fn payload(&self, need: Need, chunks: &[Chunk]) -> Vec<u8> {
        let parts: Vec<&[u8]> = match need {
            Need::Chunks(run) => match chunks.get(run.first as usize) {
                Some(Chunk { tag, bytes }) => vec![tag, bytes],
                None => Vec::new(),
            },
            Need::Storage => self.asked.iter().map(|bucket| &bucket.bytes[..]).collect(),
            Need::Nothing | Need::Timing => Vec::new(),
        };
        parts.concat()
    }

    /// Carries out the requests in the reply to a step with `count` chunks, and returns the rest.
    pub(super) fn execute<'a>(
        &mut self,
        count: u8,
        reply: &'a [u8],
        device: &mut RecordingDevice,
    ) -> &'a [u8] {
        if count == 0 {
            self.asked.clear();
        }
        let (requests, rest) = StorageRequests::split(reply).unwrap();
        for (medium, request) in requests {
            let all = if medium == Medium::Disk { &mut self.disk } else { &mut self.bytes };
            match request {
                StorageRequest::Write(offset, packet) if medium == Medium::Device => {
                    let bytes = device.exchange(packet);
                    device.packets.push(packet.to_vec());
                    let older = self.older.insert((medium, offset), bytes.clone());
                    self.asked.push(Bucket { medium, offset, bytes, older });
                }
                StorageRequest::Reserve(len) => *all = vec![0; len as usize],
                StorageRequest::Write(offset, bucket) => {
                    let stored = &mut all[offset as usize..][..bucket.len()];
                    self.older.insert((medium, offset), stored.to_vec());
                    stored.copy_from_slice(bucket);
                }
                StorageRequest::Read(offset, len) => {
                    let bytes = all[offset as usize..][..len].to_vec();
                    let older = self.older.get(&(medium, offset)).cloned();
                    self.asked.push(Bucket { medium, offset, bytes, older });
                }
            }
        }
        rest
    }
}
