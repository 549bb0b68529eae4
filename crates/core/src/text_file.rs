//! Reads the small text files that hold keys, tokens and policies.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use std::fs::File;
use std::io::{self, ErrorKind, Read};

use zeroize::Zeroizing;

/// Reads a file or a pipe of UTF-8, without its byte order mark. It leaves no copy in freed memory.
///
/// `max_mib` keeps a wrong path from filling the memory. More than that, or anything but UTF-8, is
/// an error of the kind [`ErrorKind::InvalidData`].
pub fn read(file: File, max_mib: usize) -> io::Result<Zeroizing<String>> {
    let max_len = max_mib << 20;
    let invalid = |why: String| io::Error::new(ErrorKind::InvalidData, why);
    // A buffer that grew would leave a copy behind, so a pipe, whose length is 0, gets the most.
    let stated_len = usize::try_from(file.metadata()?.len()).unwrap_or(max_len);
    let room = if stated_len == 0 { max_len } else { stated_len.min(max_len) };
    let mut bytes = Zeroizing::new(Vec::with_capacity(room + 1));
    if file.take(max_len as u64 + 1).read_to_end(&mut bytes)? > max_len {
        return Err(invalid(format!("it is larger than {max_mib} MiB")));
    }
    let text = str::from_utf8(&bytes).map_err(|_| invalid("it is not UTF-8 text".into()))?;
    Ok(Zeroizing::new(text.trim_start_matches('\u{feff}').into()))
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;
    use alloc::vec;
    use std::io::{Seek, Write};

    use super::*;

    fn read_back(bytes: &[u8]) -> Result<String, String> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).and_then(|()| file.rewind()).unwrap();
        read(file, 1).map(|text| text.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_file_must_be_small_and_utf8() {
        assert_eq!(read_back("\u{feff}ü\r\n".as_bytes()).unwrap(), "ü\r\n");
        assert_eq!(read_back(b"").unwrap(), "");
        assert_eq!(read_back(&vec![b'a'; 1 << 20]).unwrap().len(), 1 << 20);
        assert_eq!(read_back(&vec![b'a'; (1 << 20) + 1]).unwrap_err(), "it is larger than 1 MiB");
        assert_eq!(read_back(b"\xff\xfea\0").unwrap_err(), "it is not UTF-8 text");
    }

    #[test]
    #[cfg(unix)]
    fn a_pipe_is_read_to_its_end() {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(b"token").unwrap();
        drop(writer);
        assert_eq!(*read(std::os::fd::OwnedFd::from(reader).into(), 1).unwrap(), "token");
    }
}
