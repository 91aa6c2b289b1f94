"""SystemDS's seeded uniform matrices, so that the peers compute on the same cells as a plan."""

MULTIPLIER, INCREMENT, MASK, SIDE = 0x5DEECE66D, 11, (1 << 48) - 1, 1000


def square_states(seed):
    """Yields the generator state of each 1000 x 1000 square: a WELL1024a seeded by java.util.Random."""
    state, words, at = (seed ^ MULTIPLIER) & MASK, [], 0
    for _ in range(32):
        state = (state * MULTIPLIER + INCREMENT) & MASK
        words.append(state >> 16)

    def word():
        nonlocal at
        v0, v3, v10, v24, last = (words[(at + i) % 32] for i in (0, 3, 10, 24, 31))
        a = v0 ^ v3 ^ v3 >> 8
        b = (v24 ^ v24 << 19 ^ v10 ^ v10 << 14) & 0xFFFFFFFF
        words[at] = a ^ b
        at = (at + 31) % 32
        words[at] = (last ^ last << 11 ^ a ^ a << 7 ^ b ^ b << 13) & 0xFFFFFFFF
        return words[at]

    while True:
        yield ((word() << 32 | word()) ^ MULTIPLIER) & MASK


def uniform(xp, rows, cols, seed, low=0.0, high=1.0, dtype="float64"):
    """Returns rand(rows, cols, min=low, max=high, seed=seed) as an array of NumPy or CuPy."""
    import numpy

    # After k + 1 steps a state s has become s * mul[k] + add[k]. The first double is discarded.
    mul = numpy.cumprod(numpy.full(2 * SIDE * SIDE + 2, MULTIPLIER, dtype=numpy.uint64))
    add = (numpy.cumsum(mul) - mul + numpy.uint64(1)) * numpy.uint64(INCREMENT)
    mul, add, u64 = xp.asarray(mul[2:]), xp.asarray(add[2:]), numpy.uint64
    down, across = -(-rows // SIDE), -(-cols // SIDE)
    states = xp.asarray(numpy.fromiter(square_states(seed), u64, down * across).reshape(down, across))
    out = xp.empty((rows, cols), dtype)
    for j in range(across):
        width = min(SIDE, cols - j * SIDE)
        n, batch = 2 * SIDE * width, 4 * SIDE // width
        for i in range(0, down, batch):
            s = (states[i : i + batch, j, None] * mul[:n] + add[:n]) & u64(MASK)
            u = ((s[:, 0::2] >> u64(22) << u64(27)) + (s[:, 1::2] >> u64(21))).astype(float) * 2.0**-53
            target = out[i * SIDE : (i + batch) * SIDE, j * SIDE : j * SIDE + width]
            target[:] = low + (high - low) * u.reshape(-1, width)[: len(target)]
    return out
