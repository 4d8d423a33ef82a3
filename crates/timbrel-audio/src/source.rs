//! Buffered bytes from a file, from memory or from a pipe.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};

use memchr::memmem;

/// Reads start small after a seek, so that passing over video is cheap, and double from there.
const MIN_READ_BYTES: usize = 1 << 12;
const MAX_READ_BYTES: usize = 1 << 16;

pub(crate) trait Seekable: Read + Seek + Send + Sync {}

impl<T: Read + Seek + Send + Sync> Seekable for T {}

enum Input {
    Seekable(Box<dyn Seekable>),
    Stream(Box<dyn Read + Send + Sync>),
}

impl Input {
    fn reader(&mut self) -> &mut dyn Read {
        match self {
            Self::Seekable(input) => input,
            Self::Stream(input) => input,
        }
    }
}

/// An input that can be looked into before it is consumed.
///
/// Its buffer grows only as bytes really arrive, so a false length in a header allocates nothing.
pub(crate) struct Source {
    input: Input,
    len: Option<u64>,
    /// `buffer[start..end]` is unread, and `buffer[0]` is byte `base` of the input.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    base: u64,
    read_bytes: usize,
    is_drained: bool,
}

impl Source {
    pub fn file(file: File) -> io::Result<Self> {
        if file.metadata()?.is_file() {
            Self::seekable(Box::new(file))
        } else {
            Ok(Self::stream(Box::new(file)))
        }
    }

    pub fn seekable(mut input: Box<dyn Seekable>) -> io::Result<Self> {
        let len = input.seek(SeekFrom::End(0))?;
        input.rewind()?;
        Ok(Self::new(Input::Seekable(input), Some(len)))
    }

    pub fn stream(input: Box<dyn Read + Send + Sync>) -> Self {
        Self::new(Input::Stream(input), None)
    }

    fn new(input: Input, len: Option<u64>) -> Self {
        Self {
            input,
            len,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            base: 0,
            read_bytes: MIN_READ_BYTES,
            is_drained: false,
        }
    }

    /// The input's length. Only an input that has one can seek backwards.
    pub fn len(&self) -> Option<u64> {
        self.len
    }

    /// Gives the length, after moving what is left of a stream to an unnamed temporary file.
    /// Positions then count from the start of that file.
    pub fn make_seekable(&mut self) -> io::Result<u64> {
        if let Some(len) = self.len {
            return Ok(len);
        }
        let mut file = tempfile::tempfile()?;
        file.write_all(&self.buffer[self.start..self.end])?;
        io::copy(self.input.reader(), &mut file)?;
        *self = Self::seekable(Box::new(file))?;
        self.make_seekable()
    }

    pub fn position(&self) -> u64 {
        self.base + self.start as u64
    }

    /// The next `count` bytes, or fewer at the end of the input.
    #[inline]
    pub fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        let available = self.peek_at_least(count)?;
        Ok(&available[..count.min(available.len())])
    }

    /// As [`peek`](Self::peek), with whatever more is already buffered.
    #[inline]
    pub fn peek_at_least(&mut self, count: usize) -> io::Result<&[u8]> {
        while self.end - self.start < count && !self.is_drained {
            self.read_more(count)?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    /// Passes over bytes that have been peeked at.
    pub fn consume(&mut self, count: usize) {
        self.start = self.end.min(self.start.saturating_add(count));
    }

    /// Consumes the next `count` bytes, or fewer at the end of the input.
    pub fn take(&mut self, count: usize) -> io::Result<&[u8]> {
        let count = self.peek(count)?.len();
        self.consume(count);
        Ok(&self.buffer[self.start - count..self.start])
    }

    pub fn skip(&mut self, count: u64) -> io::Result<()> {
        self.seek(self.position().saturating_add(count))
    }

    /// Moves to `position`, or to the end if that is sooner. A stream only moves forwards.
    pub fn seek(&mut self, position: u64) -> io::Result<()> {
        let position = position.min(self.len.unwrap_or(u64::MAX));
        if (self.base..=self.base + self.end as u64).contains(&position) {
            self.start = (position - self.base) as usize;
        } else if let Input::Seekable(input) = &mut self.input {
            self.base = input.seek(SeekFrom::Start(position))?;
            (self.start, self.end) = (0, 0);
            (self.read_bytes, self.is_drained) = (MIN_READ_BYTES, false);
        } else {
            while self.position() < position && !self.peek(1)?.is_empty() {
                self.consume(usize::try_from(position - self.position()).unwrap_or(usize::MAX));
            }
        }
        Ok(())
    }

    /// Moves to the next `pattern`, and tells whether there is one before the end.
    pub fn skip_to(&mut self, pattern: &[u8]) -> io::Result<bool> {
        self.skip_to_before(0, pattern)
    }

    /// As [`skip_to`](Self::skip_to), but stops `lead` bytes before the pattern.
    pub fn skip_to_before(&mut self, lead: usize, pattern: &[u8]) -> io::Result<bool> {
        let needed = lead + pattern.len();
        loop {
            let available = self.peek_at_least(needed)?;
            let len = available.len();
            let found = memmem::find(&available[lead.min(len)..], pattern);
            if found.is_some() || len < needed {
                self.consume(found.unwrap_or(len));
                return Ok(found.is_some());
            }
            self.consume(len + 1 - needed);
        }
    }

    fn read_more(&mut self, wanted: usize) -> io::Result<()> {
        let unread = self.end - self.start;
        if self.start >= unread {
            self.buffer.copy_within(self.start..self.end, 0);
            self.base += self.start as u64;
            (self.start, self.end) = (0, unread);
        }
        let room = (wanted - unread).clamp(self.read_bytes, unread.max(MAX_READ_BYTES));
        self.read_bytes = MAX_READ_BYTES.min(2 * self.read_bytes);
        if self.buffer.len() < self.end + room {
            self.buffer.resize(self.end + room, 0);
        }
        let free = &mut self.buffer[self.end..self.end + room];
        match self.input.reader().read(free) {
            Ok(0) => self.is_drained = true,
            Ok(count) => self.end += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
