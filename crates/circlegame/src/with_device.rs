//! A back end with a TrustOre device attached.

use std::error::Error;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use circlegame_host::{Backend, BackendError, DevicePort, HostError, Instance, StorageDevice};
use circlegame_trustore::{ClientError, DeviceKey, Model, Transport, host};
use ring::rand::{SecureRandom, SystemRandom};

/// The model's memory. The system gives it only the pages that it uses.
const MODEL_CAPACITY: u32 = 1 << 30;

/// Any back end, with a device for [`Engine::TRUSTORE`](crate::Engine::TRUSTORE). Its instances share the
/// device, and each keeps its own copy of the dictionary there.
///
/// ```
/// use circlegame::{Builder, Dictionary, Engine, Identifier, Local, SecretKey, Sim};
/// use circlegame::{TrustOre, TrustOrePin};
///
/// let malware = Identifier::from_hex("44d88612fea8a8f36de82e1278abb02f")?;
/// let bytes = Builder::new()?.add_all([&malware])?.into_bytes(&SecretKey::generate("malware")?)?;
/// let dictionary = Dictionary::from_bytes(&bytes)?;
///
/// let policy = Local::trusting(&dictionary).device(TrustOrePin::SIMULATED);
/// let backend = TrustOre::model(Sim::new());
/// let mut local = Local::start(dictionary, &backend, Engine::TRUSTORE, policy)?;
/// assert!(local.query(&malware)?.is_listed());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TrustOre<B> {
    backend: B,
    device: Arc<dyn StorageDevice>,
}

impl<B: Backend> TrustOre<B> {
    /// Takes the device for itself, so it frees all that an earlier program left there.
    pub fn new<T>(backend: B, mut transport: T) -> Result<Self, HostError>
    where
        T: Transport<Error: Error + Send + Sync + 'static> + Send + 'static,
    {
        let key = host::identify(&mut transport);
        let key = key.and_then(|key| host::close_all(&mut transport).map(|()| key));
        let key = key.map_err(|error| HostError::Device(error.into()))?;
        let link = Arc::new(Mutex::new(DeviceLink { transport, abandoned: Vec::new() }));
        Ok(Self { backend, device: Arc::new(SharedDevice { key, link }) })
    }

    /// With a model of 1 GiB in this process. **It protects nothing,** and clients need
    /// [`TrustOrePin::SIMULATED`](crate::TrustOrePin::SIMULATED).
    pub fn model(backend: B) -> Self {
        let model = Model::new(MODEL_CAPACITY, |entropy| {
            SystemRandom::new().fill(entropy).expect("the system has randomness");
        });
        Self::new(backend, model).expect("the model answers sound packets")
    }

    /// The device's public key, as the device gives it.
    pub fn key(&self) -> DeviceKey {
        self.device.key()
    }
}

impl<B: Backend> Backend for TrustOre<B> {
    fn start(&self) -> Result<Box<dyn Instance>, BackendError> {
        self.backend.start()
    }

    fn expect_instances(&mut self, instances: NonZeroUsize) {
        self.backend.expect_instances(instances);
    }

    fn storage_device(&self) -> Option<Arc<dyn StorageDevice>> {
        Some(self.device.clone())
    }
}

struct SharedDevice<T> {
    key: DeviceKey,
    link: Arc<Mutex<DeviceLink<T>>>,
}

struct DeviceLink<T> {
    transport: T,
    /// Channels whose engines have gone. One that could not be closed then still holds its memory.
    abandoned: Vec<u32>,
}

impl<T: Transport> DeviceLink<T> {
    fn close_abandoned(&mut self) -> Result<(), ClientError<T::Error>> {
        while let Some(&channel) = self.abandoned.last() {
            host::close(&mut self.transport, channel)?;
            self.abandoned.pop();
        }
        Ok(())
    }
}

impl<T> StorageDevice for SharedDevice<T>
where
    T: Transport<Error: Error + Send + Sync + 'static> + Send + 'static,
{
    fn key(&self) -> DeviceKey {
        self.key
    }

    fn port(&self) -> Box<dyn DevicePort> {
        Box::new(Port { link: self.link.clone(), channel: None })
    }
}

struct Port<T: Transport> {
    link: Arc<Mutex<DeviceLink<T>>>,
    /// The one that its engine has opened.
    channel: Option<u32>,
}

impl<T> DevicePort for Port<T>
where
    T: Transport<Error: Error + Send + Sync + 'static> + Send,
{
    fn exchange(&mut self, packet: &mut [u8]) -> Result<(), BackendError> {
        let mut link = self.link.lock().unwrap_or_else(PoisonError::into_inner);
        link.close_abandoned()?;
        link.transport.exchange(packet)?;
        self.channel = host::opened_by(packet).or(self.channel);
        Ok(())
    }
}

impl<T: Transport> Drop for Port<T> {
    fn drop(&mut self) {
        if let Some(channel) = self.channel {
            let mut link = self.link.lock().unwrap_or_else(PoisonError::into_inner);
            link.abandoned.push(channel);
            link.close_abandoned().ok();
        }
    }
}
