"""float32 arrays, and engines in single precision."""

import numpy as np
import pytest
import spillway as xp

GRID = np.random.default_rng(0).normal(size=(1200, 900)).astype(np.float32)


def watched(engine):
    """Returns the requests that an engine is sent from now on."""
    sent, child = [], engine._graph.child
    start = child.start
    child.start = lambda request: (sent.append(request), start(request))
    return sent


@pytest.fixture(params=["single", "tf32"])
def single(request):
    with xp.Engine(budget="16MiB", precision=request.param) as e:
        yield e


@pytest.mark.parametrize("precision", ["double", "single"])
def test_float32_of_any_order_passes_as_float32(precision):
    odd = np.tile(np.array([np.nan, -0.0, np.inf, 1e-45, 3e38, 2.0**24 + 2], np.float32), (500, 2))
    with xp.Engine(budget="1MiB", precision=precision) as e:
        sent = watched(e)
        for value in (GRID, GRID.T, GRID[::-3, 5::2], GRID.reshape(2, -1)[:, ::-1], GRID.astype(">f4"), GRID.reshape(-1), GRID.astype("f2"), odd):
            del sent[:]
            got = np.asarray(xp.asarray(value))
            assert (got.dtype, got.shape, got.tobytes()) == (np.float32, value.shape, value.astype(np.float32).tobytes())
            assert [sent[0]["inputs"]["value"]["form"], sent[-1]["outputs"]["out"]] == ["singles", "singles"]


def test_a_float32_matrix_takes_four_bytes_a_cell(single):
    X = xp.asarray(GRID)
    usage = single.usage()
    assert GRID.nbytes <= usage["Used"] + usage["HostUsed"] < 1.1 * GRID.nbytes
    np.testing.assert_array_equal(np.asarray(X / 3 + X * X), GRID / 3 + GRID * GRID, strict=True)


def test_products_of_float32_are_float32(single):
    got, want = np.asarray(xp.asarray(GRID) @ xp.asarray(GRID[:40].T)), GRID.astype(float) @ GRID[:40].T
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, want, atol=3e-3 * abs(want).max())


def test_other_results_keep_their_types(single):
    ids = np.arange(2**24, 2**24 + 6000).reshape(-1, 3)
    np.testing.assert_array_equal(np.asarray(xp.asarray(ids) + 1), ids + 1, strict=True)
    out = xp.run("Y = 2 * X; s = rowSums(X)", X=GRID)
    np.testing.assert_array_equal(np.asarray(out["Y"]), 2 * GRID.astype(float), strict=True)
    np.testing.assert_array_equal(np.asarray(out["Y"], np.float32), 2 * GRID, strict=True)
    assert out["s"].dtype == np.float64
    np.testing.assert_allclose(np.asarray(out["s"])[:, 0], GRID.sum(axis=1, dtype=float), atol=1e-4)


def test_round_takes_halves_to_the_even_side(single):
    x = np.array([[0.5, 1.5, 2.5, -2.5, -0.25, 0.49999997], [218791.66, 2**23 - 0.5, 2**23 + 1, 3e38, -np.inf, np.nan]], np.float32)
    np.testing.assert_array_equal(np.asarray(xp.round(xp.asarray(x))), np.round(x), strict=True)


def test_softmax_reaches_the_engine_with_no_rounding_of_its_own(single):
    def attend(Q, K, V):
        S = Q @ K.T / 8
        E = np.exp(S - S.max(axis=1, keepdims=True))
        return (E / E.sum(axis=1, keepdims=True)) @ V

    data = np.random.default_rng(0).normal(size=(3, 2100, 8)).astype(np.float32)
    sent = watched(single)
    np.testing.assert_allclose(np.asarray(attend(*map(xp.asarray, data))), attend(*data.astype(float)), atol=1e-2)
    assert not any('"single"' in request["text"] for request in sent)
