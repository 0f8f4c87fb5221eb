//! Feeding and reading a child's pipes, without hanging and in bounded memory.

use std::collections::VecDeque;
use std::os::fd::AsFd;

use maverick_core::Result;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio_util::sync::CancellationToken;

const CHUNK: usize = 64 << 10;

/// Writes `input` in the background and closes the pipe. The child is free not to read it.
pub(crate) fn feed(mut pipe: ChildStdin, input: Vec<u8>) {
    tokio::spawn(async move { pipe.write_all(&input).await });
}

/// Hands `sink` everything that is written to `pipe` before it closes or `ended` fires.
///
/// A process that was left running may hold the pipe open for ever, so closing is not enough.
pub(crate) async fn read(
    pipe: Option<impl AsyncRead + AsFd + Unpin>,
    ended: &CancellationToken,
    mut sink: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let mut chunk = Vec::with_capacity(CHUNK);
    while let Some(count) = ended.run_until_cancelled(pipe.read_buf(&mut chunk)).await {
        if count? == 0 {
            return Ok(());
        }
        sink(&chunk)?;
        chunk.clear();
    }
    chunk.resize(usize::try_from(rustix::io::ioctl_fionread(&pipe)?)?, 0);
    pipe.read_exact(&mut chunk).await?;
    sink(&chunk)
}

/// The start and the end of a stream of any length.
pub(crate) struct Excerpt {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

impl Excerpt {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: VecDeque::new(), omitted: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let room = self.limit / 2 - self.head.len();
        let (head, tail) = bytes.split_at(room.min(bytes.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = (self.head.len() + self.tail.len()).saturating_sub(self.limit);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    /// At most `limit` bytes of the stream, and a line that marks what was left out.
    pub(crate) fn into_text(self) -> String {
        let mut bytes = self.head;
        if self.omitted > 0 {
            bytes.extend(format!("\n[… {} bytes left out …]\n", self.omitted).bytes());
        }
        bytes.extend(self.tail);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_does_not_depend_on_how_the_stream_was_split() {
        let cases: [(&[u8], usize, &str); 6] = [
            (b"", 4, ""),
            ("aéb".as_bytes(), 4, "aéb"),
            (b"abcde", 5, "abcde"),
            (b"abcdefghij", 5, "ab\n[… 5 bytes left out …]\nhij"),
            (b"abc", 0, "\n[… 3 bytes left out …]\n"),
            (b"a\xffb", usize::MAX, "a\u{fffd}b"),
        ];
        for (stream, limit, expected) in cases {
            for size in 1..=10 {
                let mut excerpt = Excerpt::new(limit);
                stream.chunks(size).for_each(|chunk| excerpt.push(chunk));
                assert_eq!(excerpt.into_text(), expected, "in chunks of {size}");
            }
        }
    }
}
