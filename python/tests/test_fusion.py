"""What reaches the engine, and what it then does."""

import numpy as np
import spillway as xp


def moved(engine):
    return engine.stats()["bytes_to_device"]


def test_an_expression_is_lazy_and_reads_its_matrix_once(engine, requests):
    rng = np.random.default_rng(0)
    data, w, y = rng.normal(size=(16384, 64)), rng.normal(size=64), rng.normal(size=16384)
    X, labels = xp.asarray(data), xp.asarray(y)
    del requests[:]
    g = X.T @ (1 / (1 + np.exp(-(X @ w))) - labels)
    assert not requests
    np.testing.assert_allclose(np.asarray(g), data.T @ (1 / (1 + np.exp(-(data @ w))) - y), rtol=1e-10)
    assert len(requests) == 1
    assert data.nbytes < moved(engine) < 1.1 * data.nbytes


def test_a_loop_becomes_one_of_the_engines_and_never_stores_its_pairs():
    def attend(Q, K, V):
        for _ in range(14):
            S = Q @ K.T / 8
            E = np.exp(S - S.max(axis=1, keepdims=True))
            Q = Q + (E / E.sum(axis=1, keepdims=True)) @ V
        return float((Q**2).sum())

    data = np.random.default_rng(0).normal(size=(3, 1100, 8))
    with xp.Engine(budget="4MiB") as e:
        got = attend(*map(xp.asarray, data))
        assert e.stats()["working_set_bytes"] < 1100 * 1100 * 8 / 4
    np.testing.assert_allclose(got, attend(*data), rtol=1e-10)


def test_a_long_loop_takes_few_requests_of_few_texts(engine, requests):
    w, A = xp.zeros(5), xp.eye(5)
    for i in range(1000):
        w = w - (A @ w - 1) / (i + 2)
    np.testing.assert_allclose(np.asarray(w), np.full(5, 1000 / 1001))
    assert len(requests) < 15
    assert all(request["text"].count("\n") < 20 for request in requests)

    del requests[:]
    for i in range(20):
        w = w * (1 + 1 / (i + 1))
        assert float(w[0]) > 0
    assert len(requests) == 20
    assert len({request["text"] for request in requests}) == 1


def test_a_large_matrix_that_is_updated_is_computed_once_a_step(engine):
    X = xp.asarray(np.zeros((16384, 32)))
    for i in range(1, 11):
        X = X + 1
        assert float(X.mean()) == i
    assert moved(engine) < 11 * X.size * 8


def test_memory_is_freed_with_the_last_array(engine):
    X = xp.asarray(np.ones((4096, 64)))
    Y = X + 1
    del X
    assert float(Y.sum()) == 2 * 4096 * 64
    del Y
    usage = engine.usage()
    assert usage["Used"] + usage["HostUsed"] == 0
