//! MP4, M4A and QuickTime, whole or in fragments. Only the bytes of audio tracks are read.

mod boxes;
mod description;
mod edits;
mod fragments;
mod packets;
mod top_level;

use self::boxes::Content;
use self::fragments::Fragments;
use self::top_level::Movie;
use super::indexed::{Index, Indexed};
use super::{Container, Demuxer, MAX_TRACKS, TrackInfo, too_many_tracks};
use crate::Fault;
use crate::codec::Codec;
use crate::source::Source;

pub(super) fn open(source: &mut Source) -> Result<Container, Fault> {
    if source.len().is_none()
        && let Some(movie) = Movie::peek_leading(source)?
        && let Ok(container) = read_movie(&movie, None)
    {
        return Ok(container);
    }
    let file_len = source.make_seekable()?;
    read_movie(&Movie::find(source)?, Some(file_len))
}

/// Without a `file_len`, it fails unless the packets can be read as they arrive.
fn read_movie(movie: &Movie, file_len: Option<u64>) -> Result<Container, Fault> {
    let (movie_end, movie) = (movie.end, Content(&movie.content));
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
    let (mut tracks, (ids, indices)): (Vec<_>, (Vec<_>, Vec<_>)) =
        tracks.collect::<Result<_, _>>()?;
    if file_len.is_none() && !indices.iter().all(|index| index.runs_forwards(movie_end)) {
        return Err(Fault::unsupported(
            "a stream whose packets are out of order",
        ));
    }

    let movie_timescale = movie.require(b"mvhd")?.field_after_dates()?;
    for ((track, info), index) in audio_tracks.iter().zip(&mut tracks).zip(&indices) {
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
        // The first packet of Vorbis has a duration, but gives no samples.
        if let Codec::Vorbis(_) = info.codec {
            let first = index.first_duration();
            info.delay = info.delay.map(|delay| delay.saturating_sub(first));
        }
        // The edit list of a fragmented file was written before most of its audio.
        if movie.find(b"mvex").is_some() {
            info.length = None;
        }
    }
    let packets = Indexed::new(indices);
    let demuxer: Box<dyn Demuxer> = match movie.find(b"mvex") {
        Some(extensions) => Box::new(Fragments::new(extensions, movie_end, ids, packets)?),
        None => Box::new(packets),
    };
    Ok(Container { tracks, demuxer })
}

/// A track's description, with its number and its packets.
fn read_track(
    track: Content<'_>,
    file_len: Option<u64>,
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
