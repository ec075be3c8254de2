"""The log-mel spectrogram that Whisper takes, as the `preprocessor_config.json` beside a model describes it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from explorer.errors import InputError
from explorer.graph import Array, Network, ValueType, describe
from explorer.graph.dtypes import FLOAT32
from explorer.graph.memory_limit import TensorTooLargeError, check_allocation
from explorer.inputs.files.sounds import Sound
from explorer.inputs.preprocessing import FILE_NAME
from explorer.io.companions import companion_settings
from explorer.notes import note

_DECADES = 8  # Whisper keeps this range of power below the loudest bin
# Slaney's mel scale is linear up to a knee, and logarithmic above it.
_KNEE_HERTZ, _KNEE_MELS, _LOG_STEP = 1000, 15, np.log(6.4) / 27


class LogMel(NamedTuple):
    sampling_rate: int = 16000
    feature_size: int = 80
    n_fft: int = 400
    hop_length: int = 160
    chunk_length: int = 30
    """In seconds. Every sound is padded or cut to this length."""

    def of(self, what: str, sound: Sound, expected: ValueType) -> Array:
        """The features of a sound, as `[1, bands, frames]`."""
        length = self.chunk_length * self.sampling_rate
        samples = sound.samples[: self.chunk_length * sound.rate].mean(axis=1)
        samples = _resampled(samples, sound.rate, self.sampling_rate)
        padded = np.pad(np.pad(samples, (0, length - len(samples))), self.n_fft // 2, mode="reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, self.n_fft)[:: self.hop_length][:-1]
        power = np.abs(np.fft.rfft(frames * np.hanning(self.n_fft + 1)[:-1])) ** 2
        level = np.log10(np.maximum(self._filters() @ power.T, 1e-10))
        features = ((np.maximum(level, level.max() - _DECADES) + 4) / 4)[None].astype(expected.dtype or FLOAT32)
        changes = [f" It was resampled from {sound.rate} Hz."] * (sound.rate != self.sampling_rate)
        if len(sound.samples) > self.chunk_length * sound.rate:
            changes.append(f" Only its first {self.chunk_length} seconds fit.")
        if changes:
            note(f"{what} is {sound.source} as Whisper's log-mel spectrogram, {describe(features)}.{''.join(changes)}")
        return features

    def _filters(self) -> Array:
        """`[bands, bins]`: triangles of equal area, evenly spaced on the mel scale."""
        top = self.sampling_rate / 2
        mels = np.linspace(0, _KNEE_MELS + np.log(top / _KNEE_HERTZ) / _LOG_STEP, self.feature_size + 2)
        ratios = np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp(_LOG_STEP * (mels - _KNEE_MELS)))
        edges, bins = _KNEE_HERTZ * ratios[:, None], np.linspace(0, top, self.n_fft // 2 + 1)
        low, middle, high = edges[:-2], edges[1:-1], edges[2:]
        triangles = np.minimum((bins - low) / (middle - low), (high - bins) / (high - middle))
        return np.maximum(triangles, 0) * 2 / (high - low)


def log_mel_for(network: Network, expected: ValueType) -> LogMel | None:
    """How to make the features for an input of that type, if the settings beside the model are Whisper's."""
    settings = companion_settings(network.file, FILE_NAME) if len(expected.shape or ()) == 3 else {}
    if settings.get("feature_extractor_type") != "WhisperFeatureExtractor":
        return None
    found = LogMel(**{key: settings[key] for key in LogMel._fields if key in settings})
    if not all(isinstance(number, int) and number > 0 for number in found):
        raise InputError(f"The sizes in the {FILE_NAME} beside the model are not all above 0. Download it again.")
    try:
        frames = found.chunk_length * found.sampling_rate // found.hop_length + 1
        check_allocation((max(frames, found.feature_size), max(found.n_fft, found.hop_length, found.feature_size)), 16)
    except TensorTooLargeError as error:
        raise InputError(f"The spectrogram that {FILE_NAME} describes cannot be made: {error}.") from None
    return found


def _resampled(samples: Array, rate: int, new_rate: int) -> Array:
    """Resamples in the frequency domain, which also removes what the new rate cannot hold."""
    length = len(samples) * new_rate // rate
    if rate == new_rate or not length:
        return samples[:length]
    return np.fft.irfft(np.fft.rfft(samples), length) * length / len(samples)
