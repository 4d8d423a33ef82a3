//! Which part of an MP4 track is the recording, and which the encoder's delay and padding.

use memchr::memmem;

use super::boxes::Content;
use crate::Fault;
use crate::bytes::big_endian;
use crate::container::TrackInfo;

/// Applies a track's edit list. `media_ticks` is the sum of its packets' durations.
pub(super) fn apply_edit_list(
    edits: Content<'_>,
    movie_timescale: u64,
    media_ticks: u64,
    info: &mut TrackInfo,
) -> Result<(), Fault> {
    let timescale = u128::from(info.ticks_per_second.unwrap_or(1));
    let to_media = |movie_ticks: u64| {
        let ticks = u128::from(movie_ticks) * timescale + u128::from(movie_timescale / 2);
        u64::try_from(ticks / u128::from(movie_timescale.max(1))).unwrap_or(u64::MAX)
    };
    let rounding = to_media(1).max(1);

    let time_bytes = edits.time_bytes();
    let mut played: Option<(u64, u64)> = None;
    for edit in edits.rows(2 * time_bytes + 4)? {
        let (duration, start) = edit[..2 * time_bytes].split_at(time_bytes);
        // An empty edit only places the sound against the picture.
        if start[0] >= 0x80 {
            continue;
        }
        let (start, length) = (big_endian(start), to_media(big_endian(duration)));
        played = Some(match played {
            None => (start, start.saturating_add(length)),
            Some((first, end)) if end.abs_diff(start) <= rounding => {
                (first, start.saturating_add(length))
            }
            Some(_) => return Err(Fault::unsupported("an edit list of several separate parts")),
        });
    }
    if let Some((start, end)) = played {
        info.delay = Some(start);
        // An edit's length is rounded, often to milliseconds, and must not clip a lossless track.
        let is_to_the_end = info.codec.is_lossless() && end.saturating_add(rounding) > media_ticks;
        let end = if is_to_the_end {
            media_ticks
        } else {
            end.min(media_ticks)
        };
        info.length = end.checked_sub(start).filter(|&length| length > 0);
    }
    Ok(())
}

/// Applies the tag that iTunes writes in place of an edit list, if `user_data` holds one.
pub(super) fn apply_itunes_tag(user_data: Content<'_>, info: &mut TrackInfo) -> Option<()> {
    const NAME: &[u8] = b"iTunSMPB";
    let after_name = &user_data.0[memmem::find(user_data.0, NAME)? + NAME.len()..];
    let text = str::from_utf8(Content(after_name).find(b"data")?.0.get(8..)?).ok()?;
    let mut numbers = text
        .split_whitespace()
        .map(|x| u64::from_str_radix(x, 16).ok());
    let (delay, length) = (numbers.nth(1)??, numbers.nth(1)??);
    info.delay = Some(delay).filter(|&delay| delay < 1 << 14);
    info.length = Some(length).filter(|&length| length > 0);
    Some(())
}
