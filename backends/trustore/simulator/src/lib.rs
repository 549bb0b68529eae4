//! The TrustOre device under Verilator, which `cargo xtask trustore` builds.

use std::env;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use circlegame_trustore::{Entropy, Model, Transport};

/// The bytes of the simulated store.
pub const CAPACITY: u32 = 256 << 10;

/// The longest packet that goes through the word port by default, as in the paper.
const MOST_FOR_MMIO: usize = 128;

/// The way into the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    /// A word at a time.
    Mmio,
    /// Four words at a time.
    Dma,
}

/// How the simulation treats the next packets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// By default, the packet's length picks it.
    pub port: Option<Port>,
    /// An access to the store waits for the number of its KiB, under this mask, in cycles.
    pub delay_mask: u8,
    /// These bits are set in every such wait.
    pub least_delay: u8,
    /// A reply leaves as soon as it is ready.
    pub is_without_timer: bool,
    /// The host moves data in only one cycle of three.
    pub is_stalling: bool,
}

/// Each change on the output pins during one exchange: its cycle, and their new state. A reply's own
/// bits are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PinTrace(Vec<[u32; 2]>);

impl PinTrace {
    /// From the first word in to the last word out.
    pub fn cycles(&self) -> u32 {
        self.0.last().map_or(0, |[cycle, _]| *cycle)
    }

    /// Whether a data pin was ever high outside a reply.
    pub fn has_stray_data(&self) -> bool {
        self.0.iter().any(|[_, pins]| pins >> 5 != 0)
    }
}

/// A running simulation of one device, which has the development key.
pub struct Simulator {
    /// For the next packets.
    pub conditions: Conditions,
    /// Those of the packets so far.
    pub traces: Vec<PinTrace>,
    process: Child,
    input: ChildStdin,
    output: ChildStdout,
}

impl Simulator {
    /// Starts the one in the folder that `CIRCLEGAME_SIMULATOR` names.
    pub fn start() -> io::Result<Self> {
        let folder = env::var_os("CIRCLEGAME_SIMULATOR").map(PathBuf::from);
        let folder =
            folder.ok_or_else(|| io::Error::other("run this with `cargo xtask trustore`"))?;
        let mut command = Command::new(folder.join("verilated/simulator"));
        let mut process =
            command.current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) =
            process.stdin.take().zip(process.stdout.take()).expect("both are piped");
        Ok(Self { conditions: Conditions::default(), traces: Vec::new(), process, input, output })
    }

    /// A model with the same key, memory and entropy.
    pub fn model() -> Model {
        let mut words = 0u32..;
        Model::new(CAPACITY, move |entropy: &mut Entropy| {
            for (bytes, word) in entropy.as_chunks_mut().0.iter_mut().zip(&mut words) {
                *bytes = word.to_le_bytes();
            }
        })
    }
}

impl Transport for Simulator {
    type Error = io::Error;

    fn exchange(&mut self, packet: &mut [u8]) -> io::Result<()> {
        let Conditions { port, delay_mask, least_delay, is_without_timer, is_stalling } =
            self.conditions;
        let is_burst = port.map_or(packet.len() > MOST_FOR_MMIO, |port| port == Port::Dma);
        let words = packet.len() as u32 / 4;
        let order: [u32; 6] = [
            words,
            is_burst.into(),
            delay_mask.into(),
            least_delay.into(),
            is_without_timer.into(),
            is_stalling.into(),
        ];
        self.input.write_all(&[bytemuck::bytes_of(&order), packet].concat())?;
        self.output.read_exact(packet)?;
        let mut count = [0; 4];
        self.output.read_exact(&mut count)?;
        let mut changes = vec![[0; 2]; u32::from_le_bytes(count) as usize];
        self.output.read_exact(bytemuck::cast_slice_mut(&mut changes))?;
        self.traces.push(PinTrace(changes));
        Ok(())
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}
