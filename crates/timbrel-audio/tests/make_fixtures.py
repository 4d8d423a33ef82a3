"""Synthesises the files in `fixtures/` with ffmpeg, and records what ffmpeg and librosa make of them."""

import subprocess
from pathlib import Path

import librosa
import numpy as np
import soundfile

HERE = Path(__file__).parent
PROBES = 24

# The length in samples at 16 kHz, then ffmpeg's options. A name with "piped" is written to a pipe.
SHORT, MEDIUM, LONG = 101, 4_003, 48_011
AAC = "-c:a aac -aac_pns 0 -b:a 20k"
OPUS = "-c:a libopus -application lowdelay -b:a 24k"
# Pure tones would drive the speech layer's predictor to where its decoders drift apart.
NOISY = "-af aresample=48000,aeval=val(ch)+0.2*(random(0)-0.5)"
SPEECH = "-c:a libopus -application voip"
MP3 = "-c:a libmp3lame"
VIDEO = "-f lavfi -i testsrc=d=1:s=16x16:r=5 -map 1 -map 0"
FRAGMENTS = "-frag_duration 300000 -movflags empty_moov"
SIX = "-af pan=5.1|c0=c0|c1=c1|c2=0.5*c0+0.2*c1|c3=0.1*c0|c4=0.3*c1|c5=0.7*c0-0.4*c1"
PCM = {
    "wav": "u8 s16le s24le s32le s64le f32le f64le alaw mulaw",
    "aiff": "s8 s16be s16le s24be s32be f32be f64be",
    "caf": "s16be s24le f32le mulaw",
    "mov": "s16le s24le s32be f32le",
    "mka": "s16be f32le",
}
FILES = {f"{codec}.{kind}": (SHORT, f"-c:a pcm_{codec}") for kind, codecs in PCM.items() for codec in codecs.split()}
FILES |= {
    "six.wav": (SHORT, SIX),
    "rf64.wav": (SHORT, "-rf64 always"),
    "s16le.w64": (SHORT, ""),
    "piped.wav": (SHORT, "-f wav"),
    "piped.caf": (SHORT, "-f caf"),
    "96k.mov": (SHORT, "-c:a pcm_s24be -ar 96000"),
    "adpcm-ms.wav": (MEDIUM, "-c:a adpcm_ms"),
    "adpcm-ima.wav": (MEDIUM, "-c:a adpcm_ima_wav"),
    "mp3.wav": (MEDIUM, MP3),
    "six.flac": (SHORT, f"{SIX} -sample_fmt s32"),
    "long.flac": (LONG, "-ac 1 -af volume=0.002 -frame_size 576"),
    "piped.flac": (MEDIUM, "-f flac -frame_size 576 -ch_mode mid_side"),
    "flac.oga": (MEDIUM, "-c:a flac"),
    "flac.mka": (SHORT, "-c:a flac"),
    "flac.mp4": (SHORT, "-c:a flac -strict -2"),
    "alac.m4a": (MEDIUM, "-c:a alac"),
    "alac.caf": (MEDIUM, "-c:a alac"),
    "alac.mov": (SHORT, "-c:a alac"),
    "alac.mka": (SHORT, "-c:a alac"),
    "long.mp3": (LONG, "-b:a 24k"),
    "long-vbr.mp3": (LONG, "-q:a 8"),
    "untagged-vbr.mp3": (LONG, "-q:a 8 -write_xing 0 -af volume=0:enable=gt(t\\,1)"),
    "tiny.mp3": (SHORT, "-ar 44100 -ac 1"),
    "layer2.mp2": (MEDIUM, "-b:a 64k"),
    "mp3.mp4": (4_000, MP3),
    "vorbis.mp4": (4_000, "-c:a libvorbis -q:a 0"),
    "long.aac": (LONG, AAC),
    "long.m4a": (LONG, f"{AAC} -movflags faststart"),
    "long-fragments.mp4": (LONG, f"{AAC} {FRAGMENTS}"),
    "index-last.m4a": (MEDIUM, "-c:a aac -b:a 32k"),
    "96k.m4a": (96, f"{AAC} -ar 96000"),
    "video.mp4": (MEDIUM, f"{VIDEO} -c:v mpeg4 {AAC}"),
    "video-fragments.mp4": (MEDIUM, f"{VIDEO} -c:v mpeg4 {AAC} {FRAGMENTS}+omit_tfhd_offset"),
    "video.mkv": (MEDIUM, f"{VIDEO} -c:v mpeg4 {AAC}"),
    "video.webm": (MEDIUM, f"{VIDEO} -c:v libvpx -c:a libvorbis"),
    "long.ogg": (LONG, "-c:a libvorbis -q:a 0 -page_duration 200000"),
    "long.opus": (LONG, f"{OPUS} -page_duration 200000"),
    "long.webm": (LONG, f"{OPUS} -cluster_time_limit 1000"),
    "piped.webm": (MEDIUM, f"{OPUS} -frame_duration 60 -f webm"),
    "opus.mp4": (4_000, f"{OPUS} -ar 48000 -strict -2"),
    "six.opus": (MEDIUM, f"{SIX} {OPUS} -b:a 160k"),
    "loud.opus": (MEDIUM, f"-af volume=3 -sample_fmt flt {OPUS}"),
    "speech.opus": (LONG, f"{NOISY} {SPEECH} -b:a 12k -ac 1 -frame_duration 60"),
    # It ends in silence, since ffmpeg takes its last 24 samples from the padding.
    "narrow.opus": (MEDIUM, f"{NOISY},afade=out:st=0.2:d=0.03 {SPEECH} -b:a 20k -cutoff 4000"),
    "hybrid.opus": (LONG // 3, f"{NOISY} -c:a libopus -b:a 32k"),
    "switching.opus": (LONG // 2, "-c:a libopus -b:a 24k -af aeval=val(ch)+0.2*lt(t\\,0.3)*(random(0)-0.5)"),
    "mid-stream.mp3": (MEDIUM, f"{MP3} -ar 44100 -b:a 320k -write_xing 0 -bsf:a noise=drop=lt(n\\,4)"),
    "tracks.mp4": (MEDIUM, f"-map 0 -map 0 -map 0 {AAC} -filter:a:1 volume=0.5 -filter:a:2 volume=0.25"),
}
# ffmpeg does not read these back, and they hold the same samples as `s16le.wav`.
UNREADABLE = {"piped.aiff": "-f aiff", "piped.w64": "-f w64", "piped-rf64.wav": "-f wav -rf64 always"}
REFUSED = {"six.ogg": f"{SIX} -q:a 0", "six.m4a": f"{SIX} {AAC}", "ac3.mka": "-c:a ac3 -ar 32000 -b:a 64k"}


def make(name: str, samples: int, options: str) -> Path:
    time = np.arange(samples) / 16_000
    left = 0.5 * np.sin(2 * np.pi * (200 + 150 * time) * time + 1)
    right = 0.3 * np.sin(2 * np.pi * (900 - 100 * time) * time) * np.cos(5 * time)
    path = HERE / "fixtures" / name
    command = f"ffmpeg -v error -y -f f64le -ar 16000 -ac 2 -i - {options} -bitexact -metadata_header_padding 0"
    output = "-" if "piped" in name else str(path)
    signal = np.stack([left, right], axis=1).tobytes()
    piped = subprocess.run([*command.split(), output], input=signal, stdout=subprocess.PIPE, check=True).stdout
    if piped:
        path.write_bytes(piped)
    return path


def describe(name: str, path: Path, samples: int) -> str:
    """Name, rate, channels, length and energy, then evenly spaced samples of each channel."""
    decoded = HERE / "decoded.wav"
    subprocess.run(["ffmpeg", "-v", "error", "-i", path, "-map", "0:a:0", "-c:a", "pcm_f32le", decoded], check=True)
    audio, rate = soundfile.read(decoded, always_2d=True)
    decoded.unlink()
    # ffmpeg 5 keeps the padding of the last packet, where the edit list ends with the recording.
    if b"elst" in path.read_bytes():
        audio = audio[: samples * rate // 16_000]
    probes = audio[np.arange(PROBES) * (len(audio) - 1) // (PROBES - 1)].T.astype(np.float32)
    return " ".join(map(str, [name, rate, audio.shape[1], len(audio), np.sum(audio**2), *probes.flat]))


def bursts(channels: int) -> np.ndarray:
    """Tones whose level jumps between 0 and -78 dB. `silence.rs` has the same formula."""
    n, channel = np.arange(60_001), np.arange(channels)[:, None]
    level_db = -13 * ((n // (3_001 + 1_700 * channel)) ** 2 % 11 % 7)
    return np.asarray(10 ** (level_db / 20) * np.sin(0.11 * n) * (n > 2_500), dtype=np.float32)


def intervals(channels: int, top_db: int, frame: int, hop: int) -> str:
    """The settings, the two ends of `trim`, then the ends of each interval of `split`."""
    _, trimmed = librosa.effects.trim(bursts(channels), top_db=top_db, frame_length=frame, hop_length=hop)
    split = librosa.effects.split(bursts(channels), top_db=top_db, frame_length=frame, hop_length=hop)
    return " ".join(map(str, [channels, top_db, frame, hop, *trimmed, *split.flat]))


def main() -> None:
    lines = [describe(name, make(name, samples, options), samples) for name, (samples, options) in FILES.items()]
    for name, options in (UNREADABLE | REFUSED).items():
        make(name, SHORT, options)
    lines += [describe(name, HERE / "fixtures" / "s16le.wav", SHORT) for name in UNREADABLE]
    (HERE / "ffmpeg.txt").write_text("\n".join(lines) + "\n")

    framings = [(2048, 512), (1000, 300), (777, 101), (256, 1024)]
    cases = [(channels, top_db, *framing) for channels in (1, 2) for top_db in (10, 30, 60) for framing in framings]
    (HERE / "librosa.txt").write_text("".join(intervals(*case) + "\n" for case in cases))


if __name__ == "__main__":
    main()
