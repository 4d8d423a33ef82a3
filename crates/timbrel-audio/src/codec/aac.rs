//! Naming the kinds of AAC that symphonia refuses, or would decode to half their bandwidth.

use crate::Fault;
use crate::bytes::big_endian;

const HE_AAC: &str = "HE-AAC";

/// Refuses by name every configuration but low-complexity mono and stereo.
pub(super) fn check_config(config: &[u8]) -> Result<(), Fault> {
    let [first, second, ref extension @ ..] = *config else {
        return Err(Fault::malformed("its AAC configuration is missing"));
    };
    let has_explicit_rate = first & 7 == 7 && second >> 7 == 1;
    let name = match (first >> 3, second >> 3 & 15, extension) {
        (5 | 29, ..) | (2, _, [0x56, 0xe5, 0x80..=0xff, ..]) => HE_AAC.to_owned(),
        (2, ..) if has_explicit_rate => return Ok(()),
        (2, ..) if second & 4 != 0 => "AAC with frames of 960 samples".to_owned(),
        (2, 1 | 2, _) => return Ok(()),
        (2, 0, _) => "AAC with a custom channel layout".to_owned(),
        (2, 6, _) => "5.1 AAC".to_owned(),
        (2, ..) => "AAC with more than two channels".to_owned(),
        (1, ..) => "AAC Main".to_owned(),
        (object_type, ..) => format!("AAC of object type {object_type}"),
    };
    Err(Fault::Unsupported(name))
}

/// Finds HE-AAC that calls itself plain AAC, by the band replication data that ends its frames.
///
/// About one plain frame in seventy looks the same by chance, so one frame proves nothing.
#[derive(Debug, Default)]
pub(super) struct ReplicationWatch {
    frames: u32,
    matches: u32,
}

impl ReplicationWatch {
    const WATCHED_FRAMES: u32 = 64;
    const CONVINCING_MATCHES: u32 = 12;

    pub fn check(&mut self, frame: &[u8]) -> Result<(), Fault> {
        if self.frames < Self::WATCHED_FRAMES {
            self.frames += 1;
            self.matches += u32::from(ends_with_replication(frame));
        }
        if self.matches >= Self::CONVINCING_MATCHES {
            return Err(Fault::unsupported(HE_AAC));
        }
        Ok(())
    }
}

/// Whether the element before the end marker can be a fill element that holds replication data.
fn ends_with_replication(frame: &[u8]) -> bool {
    const FILL: u64 = 6;
    let Some(last) = frame.iter().rposition(|&byte| byte != 0) else {
        return false;
    };
    let end_marker = (8 * last + 8 - frame[last].trailing_zeros() as usize).saturating_sub(3);
    let bits = |start: usize, count: usize| {
        let bytes = &frame[start / 8..(start + count).div_ceil(8)];
        big_endian(bytes) >> (8 * bytes.len() - start % 8 - count) & ((1 << count) - 1)
    };
    (3..270).any(|payload_bytes: usize| {
        let (header, header_bits) = match payload_bytes as u64 {
            count @ ..15 => (FILL << 4 | count, 7),
            count => ((FILL << 4 | 15) << 8 | (count - 14), 15),
        };
        let payload = end_marker.saturating_sub(8 * payload_bytes);
        payload >= header_bits
            && bits(payload - header_bits, header_bits) == header
            && matches!(bits(payload, 4), 13 | 14)
    })
}
