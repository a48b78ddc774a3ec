"""Stoker's random numbers, written again in Python, so that a test knows each sample's window."""

import math

MASK32 = 2**32 - 1
MASK64 = 2**64 - 1


def mix(x):
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & MASK64
    x = (x ^ x >> 27) * 0x94D049BB133111EB & MASK64
    return x ^ x >> 31


def key_of(*parts):
    """The hash of some numbers and strings."""
    words = []
    for part in parts:
        if isinstance(part, str):
            text = part.encode()
            words.append(len(text))
            words += [int.from_bytes(text[at : at + 8], "big") for at in range(0, len(text), 8)]
        else:
            words.append(part)
    state = 0
    for word in words:
        state = mix(state + 0x9E3779B97F4A7C15 & MASK64) ^ word
    return mix(state)


def philox(counter, key):
    a, b, c, d = counter
    low, high = key & MASK32, key >> 32
    for _ in range(10):
        first, second = 0xD2511F53 * a, 0xCD9E8D57 * c
        a, b, c, d = second >> 32 ^ b ^ low, second & MASK32, first >> 32 ^ d ^ high, first & MASK32
        low, high = low + 0x9E3779B9 & MASK32, high + 0xBB67AE85 & MASK32
    return a, b, c, d


class Draws:
    """The draws of one op on one sample."""

    def __init__(self, key, epoch, position):
        self.key = key
        self.place = (epoch, position & MASK32, position >> 32)
        self.count = 0

    def bits(self):
        low, high, _, _ = philox((self.count, *self.place), self.key)
        self.count += 1
        return high << 32 | low

    def uniform(self, low=0.0, high=1.0):
        return low + (high - low) * ((self.bits() >> 11) / 2**53)

    def log_uniform(self, low, high):
        # Stoker's own log and exp may differ from these in the last place, which moves a side of
        # about one window in 10**12.
        return low * math.exp(self.uniform() * (math.log(high) - math.log(low)))

    def below(self, count):
        mask = (1 << (count - 1).bit_length()) - 1
        while (value := self.bits() & mask) >= count:
            pass
        return value
