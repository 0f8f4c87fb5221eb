//! Reads lines of any length and any bytes in bounded memory.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// Room for a message that holds a large file twice.
pub(crate) const MAX_LINE: usize = 8 << 20;

pub(crate) struct LineReader<R>(BufReader<R>);

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub(crate) fn new(source: R) -> Self {
        Self(BufReader::with_capacity(32 << 10, source))
    }

    /// The next line with its ending. One that is too long is replaced by a note.
    pub(crate) async fn next(&mut self) -> Option<String> {
        let mut piece = self.piece().await?;
        if !is_cut(&piece) {
            return Some(String::from_utf8_lossy(&piece).into_owned());
        }
        let mut length = piece.len();
        while is_cut(&piece) {
            piece = self.piece().await.unwrap_or_default();
            length += piece.len();
        }
        Some(format!("[a line of {length} bytes is left out]\n"))
    }

    async fn piece(&mut self) -> Option<Vec<u8>> {
        let mut piece = Vec::new();
        let read = (&mut self.0).take(MAX_LINE as u64).read_until(b'\n', &mut piece).await;
        matches!(read, Ok(1..)).then_some(piece)
    }
}

fn is_cut(piece: &[u8]) -> bool {
    piece.len() == MAX_LINE && !piece.ends_with(b"\n")
}

/// Appends to a text of which only the last `max` bytes matter.
pub(crate) fn keep_tail(tail: &mut String, more: &str, max: usize) {
    tail.push_str(more);
    if tail.len() > 2 * max {
        tail.drain(..tail.ceil_char_boundary(tail.len() - max));
    }
}
