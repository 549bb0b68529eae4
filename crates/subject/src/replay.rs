//! What the subject reads and writes, encoded with `postcard`.

/// Calls to the application, in order.
pub type Calls = Vec<Vec<u8>>;

/// The memory budget, the setup, and one window or several.
pub type Input<Window> = (usize, Calls, Window);

/// The subject's output.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Replay {
    /// The name of the kernel that the application says it runs.
    pub kernel: String,
    /// The replies in the window, end to end.
    pub replies: Vec<u8>,
    /// Under memcheck, the bytes on the heap that hold secrets after the window's first call, and
    /// after its last.
    pub tainted: Option<[usize; 2]>,
}
