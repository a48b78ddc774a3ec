"""`decode_audio` on a Python source, and between Python functions."""

import io

import numpy as np
import pytest

from tests.python.package import st

# isort: split
from tests.python.user_code.support import load

soundfile = pytest.importorskip("soundfile")


def reversed_wav(rate, channels):
    file = io.BytesIO()
    soundfile.write(file, np.full((20, channels), 0.5), rate, format="WAV")
    return file.getvalue()[::-1]


def test_a_function_may_mix_channels_but_is_never_given_another_rate():
    if not any("libsndfile" in codec for codec in st.system_info().codecs):
        pytest.skip("this build has no libsndfile")
    clips = [reversed_wav(*kind) for kind in ((16000, 1), (16000, 2), (8000, 1), (16000, 1))]
    ops = (lambda data: bytes(data)[::-1], st.DecodeAudio(), lambda sound: sound.mean(1), st.Pad())
    (batch,) = load(st.Pipeline(clips).field("sound", *ops).batch(4).on_error("mask"))
    assert batch["sound_length"].tolist() == [20, 20, 0, 20]
