//! The requests that need no channel, so that a host can make them. Nothing authenticates their replies.

use super::{ClientError, Packet, Transport};
use crate::DeviceKey;
use crate::wire::{BLOCK_LEN, EVERY_CHANNEL, Head, kind, status};

/// Asks a device for its key. Trust that only while the device is in your own hands.
pub fn identify<T: Transport>(device: &mut T) -> Result<DeviceKey, ClientError<T::Error>> {
    let mut reply = ask(device, Head::clear(kind::IDENTIFY, 0, size_of::<DeviceKey>()))?;
    Ok(bytemuck::pod_read_unaligned(&reply.bytes()[BLOCK_LEN..]))
}

/// The channel that a reply has opened, if it is a welcome.
pub fn opened_by(reply: &[u8]) -> Option<u32> {
    let head = Head::read(reply)?;
    (head.kind == kind::GREET && head.status == status::SERVED).then_some(head.channel)
}

/// Ends a channel, and wipes and frees its objects.
pub fn close<T: Transport>(device: &mut T, channel: u32) -> Result<(), ClientError<T::Error>> {
    ask(device, Head::clear(kind::CLOSE, channel, 0)).map(drop)
}

/// The same for every channel, such as those of a program that crashed.
pub fn close_all<T: Transport>(device: &mut T) -> Result<(), ClientError<T::Error>> {
    close(device, EVERY_CHANNEL)
}

fn ask<T: Transport>(device: &mut T, head: Head) -> Result<Packet, ClientError<T::Error>> {
    let mut packet = Packet::default();
    packet.start(head);
    device.exchange(packet.bytes()).map_err(ClientError::Transport)?;
    packet.served()?;
    Ok(packet)
}
