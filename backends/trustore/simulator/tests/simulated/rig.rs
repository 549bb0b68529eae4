//! A device that many clients share.

use std::io;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use circlegame_simulator::{Conditions, PinTrace, Simulator};
use circlegame_trustore::{Client, ClientError, DeviceKey, Error, Model, Transport};

/// The most delay that the timer allows for, on every access.
pub(crate) const SLOW_STORE: Conditions = Conditions {
    port: None,
    delay_mask: 0,
    least_delay: 3,
    is_without_timer: false,
    is_stalling: false,
};

/// From no delay to that much, by the address.
pub(crate) const UNEVEN_STORE: Conditions =
    Conditions { delay_mask: 3, least_delay: 0, ..SLOW_STORE };

/// The model, the simulator, or both. Both must give the same bytes for every packet.
#[derive(Clone)]
pub(crate) struct Rig(Arc<Mutex<Devices>>);

pub(crate) struct Devices {
    pub(crate) model: Option<Model>,
    simulator: Option<Simulator>,
    pub(crate) last_packet: Vec<u8>,
    pub(crate) last_reply: Vec<u8>,
}

impl Rig {
    pub(crate) fn model() -> Self {
        Self::with(None)
    }

    pub(crate) fn both() -> Self {
        let rig = Self::with(Some(Simulator::start().unwrap()));
        rig.set(SLOW_STORE);
        rig
    }

    fn with(simulator: Option<Simulator>) -> Self {
        let (model, last_packet, last_reply) = (Some(Simulator::model()), Vec::new(), Vec::new());
        Self(Arc::new(Mutex::new(Devices { model, simulator, last_packet, last_reply })))
    }

    pub(crate) fn devices(&self) -> MutexGuard<'_, Devices> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub(crate) fn set(&self, conditions: Conditions) {
        self.devices().simulator.iter_mut().for_each(|it| it.conditions = conditions);
    }

    /// Those since the last call.
    pub(crate) fn traces(&self) -> Vec<PinTrace> {
        std::mem::take(&mut self.devices().simulator.as_mut().unwrap().traces)
    }

    pub(crate) fn connect(&self) -> Client<Self> {
        self.connect_to(&Simulator::model().key()).unwrap()
    }

    pub(crate) fn connect_to(
        &self,
        key: &DeviceKey,
    ) -> Result<Client<Self>, ClientError<io::Error>> {
        static CLIENTS: AtomicU8 = AtomicU8::new(1);
        Client::connect(self.clone(), key, &[CLIENTS.fetch_add(1, Relaxed); _])
    }
}

impl Transport for Rig {
    type Error = io::Error;

    fn exchange(&mut self, packet: &mut [u8]) -> io::Result<()> {
        // Clients close their channels as a failed test unwinds.
        if std::thread::panicking() {
            return Err(io::ErrorKind::Other.into());
        }
        let Devices { model, simulator, last_packet, last_reply } = &mut *self.devices();
        (*last_packet, *last_reply) = (packet.to_vec(), packet.to_vec());
        model.iter_mut().for_each(|model| model.exchange(last_reply).unwrap());
        if let Some(simulator) = simulator {
            simulator.exchange(packet)?;
            assert!(!simulator.traces.last().unwrap().has_stray_data());
            if model.is_none() {
                last_reply.copy_from_slice(packet);
            }
            let heads = (&last_packet[..16], &packet[..16]);
            assert!(packet == last_reply, "the simulator and the model differ: {heads:?}");
        }
        packet.copy_from_slice(last_reply);
        Ok(())
    }
}

#[track_caller]
pub(crate) fn fails<T>(outcome: Result<T, ClientError<io::Error>>, expected: Error) {
    let error = outcome.err().expect("it succeeded");
    assert!(matches!(error, ClientError::Device(error) if error == expected), "{error:?}");
}
