//! MP4, M4A and QuickTime, whole or in fragments. Only the bytes of audio tracks are read.

mod boxes;
mod description;
mod edits;
mod packets;

use self::boxes::Content;
use self::packets::Defaults;
use super::indexed::{Index, Indexed};
use super::{Container, MAX_TRACKS, TrackInfo, too_many_tracks};
use crate::Fault;
use crate::bytes::Bytes;
use crate::codec::Codec;
use crate::source::Source;

/// The largest index that is read into memory. A day of video has one of about 50 MiB.
const MAX_INDEX_BYTES: u64 = 1 << 28;

/// A box at the top level of the file.
struct TopBox {
    name: [u8; 4],
    start: u64,
    end: u64,
}

/// Reads the header at the current position, if a valid one is there.
fn read_top_box(source: &mut Source, file_len: u64) -> Result<Option<TopBox>, Fault> {
    let start = source.position();
    let peeked = source.peek(16)?;
    let mut rest = Bytes(peeked);
    let Ok((name, size)) = boxes::read_header(&mut rest) else {
        return Ok(None);
    };
    if !name.iter().all(|x| (b' '..=b'~').contains(x)) {
        return Ok(None);
    }
    let used = peeked.len() - rest.0.len();
    source.consume(used);
    let end = size.map_or(file_len, |size| source.position().saturating_add(size));
    Ok(Some(TopBox { name, start, end }))
}

/// The content of the box whose header was just read.
fn peek_content(source: &mut Source, end: u64) -> Result<Content<'_>, Fault> {
    let size = end.saturating_sub(source.position());
    if Some(end) > source.len() || size > MAX_INDEX_BYTES {
        return Err(Fault::malformed("its index is cut short"));
    }
    Ok(Content(source.peek(size as usize)?))
}

pub(super) fn open(source: &mut Source) -> Result<Container, Fault> {
    // The index may follow the audio.
    let file_len = source.make_seekable()?;
    let (movie, movie_end) = loop {
        let Some(top) = read_top_box(source, file_len)? else {
            return Err(Fault::malformed(
                "its index (the moov box) is missing, as when a recording or download stops early",
            ));
        };
        if top.name == *b"moov" {
            break (peek_content(source, top.end)?.0.to_vec(), top.end);
        }
        source.seek(top.end)?;
    };
    let movie = Content(&movie);
    let is_audio = |track: &Content<'_>| {
        let handler = track.find(b"mdia").and_then(|media| media.find(b"hdlr"));
        handler.is_some_and(|handler| handler.0.get(8..12) == Some(b"soun"))
    };
    let audio_tracks: Vec<_> = movie.all(b"trak").filter(is_audio).collect();
    if audio_tracks.len() > MAX_TRACKS {
        return Err(too_many_tracks());
    }
    let tracks = audio_tracks
        .iter()
        .map(|&track| read_track(track, file_len, audio_tracks.len()));
    let (mut tracks, mut indices): (Vec<_>, Vec<_>) = tracks.collect::<Result<_, _>>()?;

    if let Some(extensions) = movie.find(b"mvex") {
        let defaults = extensions.all(b"trex").take(MAX_TRACKS).map(Defaults::read);
        let defaults = defaults.collect::<Result<Vec<_>, _>>()?;
        source.seek(movie_end)?;
        list_fragments(source, file_len, &defaults, &mut indices)?;
    }

    let movie_timescale = movie.require(b"mvhd")?.field_after_dates()?;
    for ((track, info), (_, index)) in audio_tracks.iter().zip(&mut tracks).zip(&indices) {
        if let Some(list) = track.find(b"edts").and_then(|x| x.find(b"elst"))
            && let Err(fault) = edits::apply_edit_list(list, movie_timescale, index.time, info)
        {
            info.codec = Codec::from_fault(fault);
        }
        if let (Codec::Aac(_), None | Some(0), Some(user_data)) =
            (&info.codec, info.delay, movie.find(b"udta"))
        {
            edits::apply_itunes_tag(user_data, info);
        }
        // The edit list of a fragmented file was written before most of its audio.
        if movie.find(b"mvex").is_some() {
            info.length = None;
        }
    }
    Ok(Container {
        tracks,
        demuxer: Box::new(Indexed::new(indices.into_iter().map(|x| x.1).collect())),
    })
}

/// A track's description, with its number and its packets.
fn read_track(
    track: Content<'_>,
    file_len: u64,
    track_count: usize,
) -> Result<(TrackInfo, (u64, Index)), Fault> {
    let id = track.require(b"tkhd")?.field_after_dates()?;
    let media = track.require(b"mdia")?;
    let timescale = media.require(b"mdhd")?.field_after_dates()?;
    if timescale == 0 {
        return Err(Fault::malformed("a track's time scale is 0"));
    }
    let table = media.require(b"minf")?.require(b"stbl")?;
    let codec = description::read_codec(table.require(b"stsd")?, timescale);
    let codec = codec.unwrap_or_else(Codec::from_fault);
    let pcm_block_bytes = match codec.block_size() {
        Ok((bytes, 1)) => Some(bytes),
        _ => None,
    };
    let mut index = Index::new(file_len, pcm_block_bytes);
    index.min_packet_bytes = track_count as u64;
    if !matches!(codec, Codec::Unsupported(_) | Codec::Malformed(_)) {
        packets::list_table(table, &mut index)?;
    }
    let info = TrackInfo {
        ticks_per_second: Some(timescale),
        ..TrackInfo::new(codec)
    };
    Ok((info, (id, index)))
}

/// Lists the packets of every fragment from here on. After damage, it goes on with the next one.
fn list_fragments(
    source: &mut Source,
    file_len: u64,
    defaults: &[Defaults],
    indices: &mut [(u64, Index)],
) -> Result<(), Fault> {
    while source.position() < file_len {
        let position = source.position();
        if let Some(top) = read_top_box(source, file_len)? {
            let listed = match &top.name {
                b"moof" => peek_content(source, top.end).and_then(|content| {
                    packets::list_fragment(content, top.start, defaults, indices)
                }),
                _ => Ok(()),
            };
            match listed {
                // A cut inside the last data shows in the packets that it lacks.
                Ok(()) if top.end <= file_len || top.name == *b"mdat" => {
                    source.seek(top.end)?;
                    continue;
                }
                Err(Fault::Io(error)) => return Err(error.into()),
                _ => {}
            }
        }
        for (_, index) in &mut *indices {
            index.is_cut = true;
        }
        source.seek(position + 8)?;
        if source.skip_to(b"moof")? {
            source.seek(source.position() - 4)?;
        }
    }
    Ok(())
}
