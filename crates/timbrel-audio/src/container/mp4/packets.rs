//! Where an MP4 track's packets are: in its sample tables, and in fragments.

use std::iter;

use super::boxes::Content;
use crate::Fault;
use crate::bytes::{Bytes, big_endian};
use crate::container::indexed::Index;

/// Lists the packets of an `stbl` box.
pub(super) fn list_table(table: Content<'_>, index: &mut Index) -> Result<(), Fault> {
    let offsets = match table.find(b"co64") {
        Some(offsets) => offsets.rows(8)?,
        None => table.require(b"stco")?.rows(4)?,
    };
    let pair = |row: &[u8]| (big_endian(&row[..4]), big_endian(&row[4..8]));
    let mut runs = table.require(b"stsc")?.rows(12)?.map(pair).peekable();
    let mut times = table.require(b"stts")?.rows(8)?.map(pair).peekable();
    let first_duration = times.peek().map_or(1, |&(_, duration)| duration);
    let mut durations =
        times.flat_map(|(count, duration)| iter::repeat_n(duration, count as usize));
    let mut sizes = table.require(b"stsz")?.fields();
    let (fixed_size, mut samples_left) = (sizes.be(4)?, sizes.be(4)?);

    let mut chunk_samples = 0;
    for (chunk, mut offset) in (1..).zip(offsets.map(big_endian)) {
        while let Some((_, samples)) = runs.next_if(|&(first_chunk, _)| first_chunk <= chunk) {
            chunk_samples = samples;
        }
        let samples = chunk_samples.min(samples_left);
        samples_left -= samples;
        if let Some(block_bytes) = index.pcm_block_bytes
            && fixed_size > 0
        {
            // Old files give a size of 1 whatever the format.
            let size = samples * fixed_size.max(block_bytes);
            index.push(&mut offset, size, samples * first_duration)?;
            continue;
        }
        for _ in 0..samples {
            let size = if fixed_size > 0 {
                fixed_size
            } else {
                sizes.be(4)?
            };
            let is_held = index.push(&mut offset, size, durations.next().unwrap_or(0))?;
            if !is_held && fixed_size > 0 {
                break;
            }
        }
    }
    index.is_cut |= samples_left > 0;
    Ok(())
}

/// What a fragment's packets of one track have unless it says otherwise.
#[derive(Clone, Copy)]
pub(super) struct Defaults {
    track_id: u64,
    duration: u64,
    size: u64,
}

impl Defaults {
    /// Reads a `trex` box.
    pub fn read(defaults: Content<'_>) -> Result<Self, Fault> {
        let mut fields = defaults.fields();
        Ok(Self {
            track_id: fields.be(4)?,
            duration: fields.skip(4)?.be(4)?,
            size: fields.be(4)?,
        })
    }
}

/// The next field if `flags` has `flag`.
fn optional(
    fields: &mut Bytes<'_>,
    flags: u64,
    flag: u64,
    size: usize,
) -> Result<Option<u64>, Fault> {
    (flags & flag != 0).then(|| fields.be(size)).transpose()
}

/// Lists the packets of the `moof` box that starts at byte `start`, for the tracks with an `id`.
pub(super) fn list_fragment(
    fragment: Content<'_>,
    start: u64,
    defaults: &[Defaults],
    ids: &[Option<u64>],
    indices: &mut [Index],
) -> Result<(), Fault> {
    const BASE_IS_FRAGMENT: u64 = 0x2_0000;
    // A track that gives no offset follows the one before, so other tracks are measured too.
    let mut offset = start;
    for track in fragment.all(b"traf") {
        let header = track.require(b"tfhd")?;
        let (flags, mut fields) = (header.flags()?, header.fields());
        let track_id = fields.be(4)?;
        let mut default = *defaults
            .iter()
            .find(|default| default.track_id == track_id)
            .ok_or_else(|| Fault::malformed("a fragment belongs to no track"))?;
        let implied_base = if flags & BASE_IS_FRAGMENT != 0 {
            start
        } else {
            offset
        };
        let base = optional(&mut fields, flags, 1, 8)?.unwrap_or(implied_base);
        optional(&mut fields, flags, 2, 4)?;
        default.duration = optional(&mut fields, flags, 8, 4)?.unwrap_or(default.duration);
        default.size = optional(&mut fields, flags, 0x10, 4)?.unwrap_or(default.size);

        let position = ids.iter().position(|&id| id == Some(track_id));
        let mut index = position.map(|position| &mut indices[position]);
        if let (Some(index), Some(time)) = (&mut index, track.find(b"tfdt")) {
            index.time = time.fields().be(time.time_bytes())?;
        }
        offset = base;
        for run in track.all(b"trun") {
            list_run(run, base, &mut offset, default, index.as_deref_mut())?;
        }
    }
    Ok(())
}

fn list_run(
    run: Content<'_>,
    base: u64,
    offset: &mut u64,
    default: Defaults,
    mut index: Option<&mut Index>,
) -> Result<(), Fault> {
    let (flags, mut fields) = (run.flags()?, run.fields());
    let mut count = fields.be(4)?;
    if let Some(relative) = optional(&mut fields, flags, 1, 4)? {
        *offset = base.saturating_add_signed((relative as i32).into());
    }
    optional(&mut fields, flags, 4, 4)?;

    // Without a row for each packet, nothing but the file's length bounds the count.
    let has_rows = flags & 0xf00 != 0;
    let mut joined = 1;
    if !has_rows && index.as_ref().is_none_or(|x| x.pcm_block_bytes.is_some()) {
        (joined, count) = (count, 1);
    }
    for _ in 0..count {
        let duration = optional(&mut fields, flags, 0x100, 4)?.unwrap_or(default.duration) * joined;
        let size = optional(&mut fields, flags, 0x200, 4)?.unwrap_or(default.size) * joined;
        optional(&mut fields, flags, 0x400, 4)?;
        optional(&mut fields, flags, 0x800, 4)?;
        match &mut index {
            Some(index) => {
                if !index.push(offset, size, duration)? && !has_rows {
                    break;
                }
            }
            None => *offset = offset.saturating_add(size),
        }
    }
    Ok(())
}
