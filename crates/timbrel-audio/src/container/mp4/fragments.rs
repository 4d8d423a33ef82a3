//! MP4 in fragments, as live recorders write it. Each is listed when the last has been read.

use super::boxes::Content;
use super::packets::{Defaults, list_fragment};
use super::top_level::TopBox;
use crate::Fault;
use crate::container::indexed::Indexed;
use crate::container::{Demuxer, MAX_TRACKS, Next, Packet};
use crate::source::Source;

pub(super) struct Fragments {
    packets: Indexed,
    /// The number of each audio track that is wanted.
    ids: Vec<Option<u64>>,
    defaults: Vec<Defaults>,
    /// Where listing last began. `None` before the first time.
    last_box: Option<u64>,
    /// Where listing goes on. `None` at the end.
    next_box: Option<u64>,
}

impl Fragments {
    /// `extensions` is the `mvex` box, and `packets` are those that the `moov` box lists itself.
    pub fn new(
        extensions: Content<'_>,
        movie_end: u64,
        ids: Vec<u64>,
        packets: Indexed,
    ) -> Result<Self, Fault> {
        let defaults = extensions.all(b"trex").take(MAX_TRACKS).map(Defaults::read);
        Ok(Self {
            packets,
            ids: ids.into_iter().map(Some).collect(),
            defaults: defaults.collect::<Result<_, _>>()?,
            last_box: None,
            next_box: Some(movie_end),
        })
    }

    /// Lists packets up to the next data box. After damage, it goes on with the next fragment.
    fn list_more(&mut self, source: &mut Source) -> Result<(), Fault> {
        let Some(start) = self.next_box.take() else {
            return Ok(());
        };
        let bytes_passed = start - self.last_box.replace(start).unwrap_or(0);
        for index in &mut self.packets.tracks {
            index.drop_read_packets(bytes_passed);
        }
        source.seek(start)?;
        while !source.peek(1)?.is_empty() {
            match TopBox::next(source)? {
                // A cut inside the data shows in the packets that it lacks.
                Some(top) if top.name == *b"mdat" => {
                    self.next_box = Some(top.end);
                    break;
                }
                Some(top) if self.pass(source, &top)? => {}
                _ => {
                    for (index, id) in self.packets.tracks.iter_mut().zip(&self.ids) {
                        index.is_cut |= id.is_some();
                    }
                    source.consume(1);
                    source.skip_to_before(4, b"moof")?;
                }
            }
        }
        Ok(())
    }

    /// Moves past `top` and lists its packets, if it is sound. Tells whether it was.
    fn pass(&mut self, source: &mut Source, top: &TopBox) -> Result<bool, Fault> {
        if top.name == *b"moof" {
            let indices = &mut self.packets.tracks;
            let list = |x| list_fragment(x, top.start, &self.defaults, &self.ids, indices);
            match top.peek_content(source).and_then(list) {
                Ok(()) => {}
                Err(Fault::Io(error)) => return Err(error.into()),
                Err(_) => return Ok(false),
            }
        }
        if source.len().is_none_or(|len| top.end <= len) {
            source.seek(top.end)?;
        }
        Ok(source.position() == top.end)
    }
}

impl Demuxer for Fragments {
    fn read(&mut self, source: &mut Source, packet: &mut Packet) -> Result<Next, Fault> {
        // A stream cannot come back for the header of the data that the `moov` box lists.
        if self.last_box.is_none() {
            self.list_more(source)?;
        }
        loop {
            match self.packets.read(source, packet)? {
                Next::End { .. } if self.next_box.is_some() => self.list_more(source)?,
                next => return Ok(next),
            }
        }
    }

    fn select(&mut self, track: usize) {
        self.packets.select(track);
        for (index, id) in self.ids.iter_mut().enumerate() {
            id.take_if(|_| index != track);
        }
    }

    fn skip_to(&mut self, source: &mut Source, track: usize, time: u64) -> Result<bool, Fault> {
        self.packets.skip_to(source, track, time)
    }
}
