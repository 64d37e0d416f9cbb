"""Making media files, and finding where a known sound lies in what is read from them."""

from fractions import Fraction

import av
import numpy as np

from rtamt.audio.file import AudioFile

RATE = 16000


def beeps(seconds, rate=RATE, first=0):
    """A beep of 0.1 s that starts 0.25 s into each second. Its frequency tells which second that is."""
    time_s = np.arange(round(seconds * rate)) / rate
    sounding = np.abs(time_s % 1 - 0.3) < 0.05
    return (0.5 * sounding * np.sin(2 * np.pi * 100 * (4 + first + time_s // 1) * time_s)).astype(np.float32)


def heard_beeps(audio, start_s=0.0):
    """For each beep's number, the time at which its second starts."""
    samples = np.concatenate([np.zeros((0, audio.channels)), *audio.blocks(RATE, start_s)])[:, 0]
    loud = np.flatnonzero(np.abs(samples) > 0.15)
    starts = loud[np.diff(loud, prepend=-RATE) > RATE / 4]
    return {
        round(np.abs(np.fft.rfft(samples[start : start + 1600], 1600)).argmax() / 10) - 4: start_s + start / RATE - 0.25
        for start in starts
    }


def assert_beeps(path, numbers, *, late_s=0.0, within_s=0.004, damaged=False, start_s=0.0):
    heard = heard_beeps(audio := AudioFile(path), start_s)
    assert list(heard) == list(numbers)
    np.testing.assert_allclose(list(heard.values()), np.add(numbers, late_s), atol=within_s)
    assert audio.damaged == damaged


def encode(path, codec, *tracks, container=None, video=None, rate=48000, default=None, retime=lambda at_s: at_s):
    """Each track is mono samples, written as stereo. ``retime`` moves a packet, or drops it by giving None."""
    with av.open(str(path), "w", format=container) as file:
        picture = file.add_stream(video, rate=2, width=32, height=32) if video else None
        streams = [file.add_stream(codec, rate=rate, layout="stereo", bit_rate=128000) for _ in tracks]
        if default is not None:
            streams[default].disposition = av.stream.Disposition.default
        for stream, track in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.tile(track, (2, 1)), "fltp", "stereo")
            frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
            for packet in [*stream.encode(frame), *stream.encode()]:
                if packet.pts is not None:
                    if (at_s := retime(float(packet.pts * packet.time_base))) is None:
                        continue
                    packet.pts = packet.dts = round(at_s / packet.time_base)
                file.mux(packet)
        if picture:
            black = [av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8)) for _ in range(14)]
            file.mux([packet for frame in [*black, None] for packet in picture.encode(frame)])
    return path
