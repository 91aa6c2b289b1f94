"""Writes natives.tsv, library.tsv and systemds.tsv: DML, and what NumPy, SciPy or scikit-learn makes of the same inputs.

A case is a DML expression, or statements that end in one, over the variables of inputs.dml. Its expected value is kept
as a shape and three weighted sums of its cells, which oracle_test.go computes alike.
"""
import numpy as np
from scipy import interpolate, linalg, optimize, signal, spatial, special, stats
from scipy.sparse import csgraph
from sklearn import cluster, decomposition, linear_model, metrics, neighbors, preprocessing, svm


def noise(rows, cols, salt):
    k = np.arange(1.0, rows * cols + 1).reshape(rows, cols) + 1000 * salt
    return (((k * k) % 100003) * ((k * 7919) % 99991) % 10007 + 0.5) / 10007


U = noise(301, 7, 1)
X = 4 * U - 1.5
Z = 4 * noise(301, 7, 2) - 2
BIG = noise(2501, 7, 14)
WIDE = noise(3, 1100, 3)
v = 10 * noise(1301, 1, 4)[:, 0] - 3
w = np.floor(4 * noise(1301, 1, 5))[:, 0].astype(int)
g = np.floor(9 * noise(1301, 1, 6))[:, 0].astype(int) + 1
TIES = np.floor(4 * U)
HOLES = np.where(Z > 1.6, np.nan, X)
THIN = X * (Z > 1.4)
A = noise(37, 37, 7) - 0.5
SPD = A.T @ A + np.eye(37)
y = X @ np.arange(-3, 4) + 5 + Z[:, 0]
two = 2 * (y + 4 * Z[:, 1] > 5) - 1
three = 1 + (y + 4 * Z[:, 1] > 2) + (X[:, 0] + Z[:, 2] > 0.5)
BLOBS = U + 10 * (np.arange(1, 302) % 3)[:, None]
LINKS = noise(45, 45, 8) > 0.98
GRAPH = 1.0 * (LINKS | LINKS.T)
IMAGES = noise(13, 2 * 9 * 8, 9) - 0.5
FILTERS = noise(3, 2 * 3 * 2, 10) - 0.5

lines = {"natives": [], "library": [], "systemds": []}


def case(groups, name, dml, want, tolerance=1e-11):
    """A vector is a column."""
    want = np.asarray(want, float)
    want = want.reshape(-1, 1) if want.ndim < 2 else want.reshape(len(want), -1)
    cells = np.nan_to_num(want.ravel(), nan=-7.25, posinf=11.5, neginf=-13.5)
    k = np.arange(1, len(cells) + 1)
    sums = [float(cells @ ((k * k * salt + k) % 1009 / 504.5 - 1)) for salt in (3, 211, 587)]
    for group in groups.split():
        lines[group].append([name, dml, *want.shape, f"{tolerance * max(np.linalg.norm(cells), 1e-3):.2g}", *sums])


def native(dml, want, tolerance=1e-11):
    case("natives", dml.split(";")[-1].strip()[:40], dml, want, tolerance)


def row(x):
    return np.reshape(x, (1, -1))


def cellwise():
    for name in "abs exp floor ceil sign sin cos tan sinh cosh tanh".split():
        native(f"{name}(X)", getattr(np, name)(X))
    for name, f in dict(sqrt=np.sqrt, log=np.log, asin=np.arcsin, acos=np.arccos, atan=np.arctan).items():
        native(f"{name}(U)", f(U))
    native("round(TIES / 2 - 1)", np.floor(TIES / 2 - 0.5))
    a, b = np.trunc(100 * X).astype(np.int32), TIES.astype(np.int32)
    for name, want in dict(bitwAnd=a & b, bitwOr=a | b, bitwXor=a ^ b, bitwShiftL=a << b, bitwShiftR=a >> b).items():
        native(f"{name}(100 * X, TIES)", want)
    native("log(U, 3)", np.log(U) / np.log(3))
    native("is.nan(HOLES) + 2 * is.infinite(1 / TIES) + 4 * xor(TIES, THIN)", np.isnan(HOLES) + 2 * (TIES == 0) + 4 * np.logical_xor(TIES, THIN))
    native("X %% 0.3 + Z %/% U + U ^ Z", np.fmod(X, 0.3) + np.trunc(Z / U) + U**Z)
    native("min(HOLES, Z) + max(X, Z[1, ], 0)", np.minimum(HOLES, Z) + np.maximum(np.maximum(X, Z[0]), 0))
    native("ifelse(TIES, X, Z)", np.where(TIES, X, Z))
    native("replace(target=HOLES, pattern=NaN, replacement=9)", np.nan_to_num(HOLES, nan=9))
    native('ppred(X, Z, ">=")', X >= Z)
    native('mapCells("/", Z[1, ], X)', Z[0] / X)
    native('mapCells("ifelse", X[, 1] > 0, Z[1, ], THIN)', np.where(X[:, :1] > 0, Z[0], THIN))
    native('mapCells("*", 0, HOLES)', 0 * HOLES)
    native('X - mapCells("single", X)', X - X.astype(np.float32))
    native('outer(y, WIDE[1, 1:9], "-")', np.subtract.outer(y, WIDE[0, :9]))
    native("contains(target=TIES, pattern=TIES[7, ])", (TIES == TIES[6]).all(1))
    native("list(contains(target=HOLES, pattern=NaN), contains(target=X, pattern=NaN), contains(target=g, pattern=9))", [1, 0, 1])


def aggregates():
    kinds = dict(Sums=np.sum, Means=np.mean, Mins=np.min, Maxs=np.max, Prods=np.prod,
                 Vars=lambda x, axis: np.var(x, axis, ddof=1), Sds=lambda x, axis: np.std(x, axis, ddof=1))
    for name, f in kinds.items():
        native(f"row{name}(X)", f(X, axis=1))
        native(f"col{name}(U + 0.55)", row(f(U + 0.55, axis=0)))
    native("list(sum(X), mean(X), min(X), max(X), var(X), sd(X), prod(1 + Z / 50))",
           [X.sum(), X.mean(), X.min(), X.max(), X.var(ddof=1), X.std(ddof=1), (1 + Z / 50).prod()])
    for name, x in ("TIES", TIES), ("floor(9 * WIDE)", np.floor(9 * WIDE)), ("HOLES", HOLES):
        native(f"countDistinct({name}) + countDistinctApprox(t({name}), type='KMV')", 2 * len(np.unique(x)))
        native(f"rowCountDistinct({name}) + rowCountDistinctApprox({name})", [2 * len(np.unique(r)) for r in x])
        native(f"colCountDistinct({name}) + colCountDistinctApprox({name})", row([2 * len(np.unique(c)) for c in x.T]))
    big = "S = table(seq(1, 2501), floor(50 * BIG[, 1]) + 1, floor(9 * BIG[, 2]) - 4, 2501, 50); S[7, ] = t(seq(1, 50)) %% 3 + 1; "
    S = np.zeros((2501, 50))
    S[np.arange(2501), np.floor(50 * BIG[:, 0]).astype(int)] = np.floor(9 * BIG[:, 1]) - 4
    S[6] = np.arange(1, 51) % 3 + 1
    native(big + "countDistinct(S, dir='r')", [len(np.unique(r)) for r in S])
    native(big + "countDistinct(S, dir='c')", row([len(np.unique(c)) for c in S.T]))
    native(big + "list(countDistinct(S), countDistinct(S * 0), countDistinct(S[7, ]))", [len(np.unique(S)), 1, 3])
    native("rowIndexMax(TIES)", 7 - TIES[:, ::-1].argmax(1))
    native("rowIndexMin(WIDE)", WIDE.argmin(1) + 1)
    native("trace(A)", np.trace(A))
    native("cumsum(X)", X.cumsum(0))
    native("cumprod(U + 0.55)", (U + 0.55).cumprod(0))
    native("cummin(X)", np.minimum.accumulate(X))
    native("cummax(HOLES)", np.maximum.accumulate(HOLES))
    native("rowcumsum(WIDE)", WIDE.cumsum(1))
    native("cumsumprod(cbind(v, matrix(0.9, 1301, 1)))", signal.lfilter([1], [1, -0.9], v))


def statistics():
    def pick(x, p):
        return np.quantile(x, p, method="inverted_cdf")

    many, even = np.repeat(v, w), np.sort(v[:1300])
    native("list(quantile(v, 0.3), quantile(v, 0), quantile(v, 1), median(v), median(v[1:1300]), median(v, w))",
           [pick(v, 0.3), v.min(), v.max(), np.median(v), np.median(even), np.median(many)])
    native("quantile(v[1:1300], 0.25)", even[324:326].mean())
    native("quantile(v, seq(1, 7) / 8)", pick(v, np.arange(1, 8) / 8))
    native("quantile(v, w, seq(1, 7) / 8)", pick(many, np.arange(1, 8) / 8))
    native("list(interQuartileMean(v), interQuartileMean(v, w))", [stats.trim_mean(np.repeat(x, 4), 0.25) for x in (v, many)])
    native("list(moment(v, 2), moment(v, 3), moment(v, 4), moment(v, w, 3))", [*stats.moment(v, [2, 3, 4]), stats.moment(many, 3)])
    native("list(mean(v, w), cov(v, g), cov(v, g, w))", [many.mean(), np.cov(v, g)[0, 1], np.cov(v, g, fweights=w)[0, 1]])
    native("table(g, w + 1)", stats.contingency.crosstab(g, w)[1])
    native("table(g, w + 1, v, 5, 6)", np.histogram2d(g, w + 1, [np.arange(6) + 0.5, np.arange(7) + 0.5], weights=v)[0])
    native("table(seq(1, 1301), g, 1301, 10)", np.eye(10)[g - 1])
    native("table(TIES + 1, 1, X)", np.bincount(TIES.astype(int).ravel(), X.ravel()))
    figures = dict(sum=np.sum, mean=np.mean, min=np.min, max=np.max, variance=lambda x, axis: np.var(x, axis, ddof=1),
                   count=lambda x, axis: np.full(7, len(x)))
    for fn, f in figures.items():
        native(f'aggregate(fn="{fn}", target=X, groups=2 * three, ngroups=7)',
               [f(X[2 * three == i], axis=0) if i in (2, 4, 6) else np.zeros(7) for i in range(1, 8)])
    native('aggregate(fn="variance", weights=w, target=v, groups=g)', [np.repeat(v, w * (g == i)).var(ddof=1) for i in range(1, 10)])
    native('aggregate(fn="centralmoment", order="3", target=t(v), groups=g)', [stats.moment(v[g == i], 3) for i in range(1, 10)])


def distributions():
    families = [("norm", "normal", "mean=1, sd=2", stats.norm(1, 2)), ("exp", "exp", "rate=0.5", stats.expon(scale=2)),
                ("chisq", "chisq", "df=3", stats.chi2(3)), ("f", "f", "df1=4, df2=7.5", stats.f(4, 7.5)), ("t", "t", "df=5", stats.t(5))]
    for short, name, params, d in families:
        both, rest = f'dist="{name}", {params}', f"{params}, lower.tail=FALSE"
        native(f"list(p{short}(target=0.7, {params}), cdf(target=-1, {both}), cdf(target=9, {both}), log(p{short}(target=60, {rest})))",
               [d.cdf(0.7), d.cdf(-1), d.cdf(9), np.log(d.sf(60))])
        native(f"list(q{short}(target=0.01, {params}), icdf(target=0.5, {both}), icdf(target=0.975, {both}), q{short}(target=1e-4, {rest}))",
               [d.ppf(0.01), d.ppf(0.5), d.ppf(0.975), d.isf(1e-4)], 1e-8)


def arrangements():
    native("rev(X)", X[::-1])
    native("roll(X, -70)", np.roll(X, -70, 0))
    native("cbind(t(WIDE), rbind(X[, 2:4], Z[, 1:3], matrix(v[1:498] %*% t(seq(1, 3)), 498, 3)))",
           np.c_[WIDE.T, np.r_[X[:, 1:4], Z[:, :3], np.outer(v[:498], [1, 2, 3])]])
    native("matrix(X, 43, 49, byrow=FALSE)", X.reshape(43, 49, order="F"))
    native("append(X, y)", np.c_[X, y])
    native("X[60:200, 2:3] = Z[1:141, 6:7]; X[301, 7] = 0.5; X", np.block(
        [[X[:59]], [X[59:200, :1], Z[:141, 5:], X[59:200, 3:]], [X[200:300]], [X[300:, :6], np.array([[0.5]])]]))
    native("diag(diag(A))", np.diag(np.diag(A)))
    native("lower.tri(target=X, values=TRUE)", np.tril(X, -1))
    native("upper.tri(target=WIDE, diag=TRUE)", np.triu(np.ones_like(WIDE)))
    native("order(target=cbind(TIES, X), by=2, decreasing=TRUE)", np.c_[TIES, X][np.argsort(-TIES[:, 1], kind="stable")])
    native('order(target=TIES, by=matrix("3 1", 1, 2), index.return=TRUE)', np.lexsort((TIES[:, 0], TIES[:, 2])) + 1)
    native('removeEmpty(target=THIN, margin="rows")', THIN[THIN.any(1)])
    native('removeEmpty(target=WIDE, margin="cols", select=WIDE[2, ] > 0.3)', WIDE[:, WIDE[1] > 0.3])
    native("unique(round(200 * X))", np.unique(np.floor(200 * X + 0.5)))
    native("order(target=sample(1301, 1301, 7))", np.arange(1, 1302))
    native("N = rand(rows=3001, cols=7, pdf='normal', seed=1); list(1 + mean(N), sd(N), mean(abs(N) < 1))", [1, 1, 0.6827], 0.02)
    native("N = rand(rows=3001, cols=7, pdf='poisson', lambda=2, seed=1); list(mean(N), var(N), 10 * mean(N == 0))", [2, 2, 10 / np.e**2], 0.03)


def beyond_the_budget():
    ids = np.floor(50 * BIG).astype(int)
    native("order(target=BIG, by=3)", BIG[np.argsort(BIG[:, 2], kind="stable")])
    native("table(floor(50 * BIG) + 1, floor(50 * rev(BIG)) + 1)", stats.contingency.crosstab(ids.ravel(), ids[::-1].ravel())[1])
    native("cumsum(BIG)", BIG.cumsum(0))
    native('removeEmpty(target=BIG * (BIG[, 1] > 0.1), margin="rows")', BIG[BIG[:, 0] > 0.1])
    native("ifelse(BIG > 0.5, BIG, rev(BIG))", np.where(BIG > 0.5, BIG, BIG[::-1]))
    native("replace(target=floor(50 * BIG), pattern=0, replacement=-1)", np.where(ids, ids, -1))
    native("rowIndexMax(floor(50 * BIG))", 7 - ids[:, ::-1].argmax(1))
    native("for (i in seq(1, 2501, 100)) BIG[i, ] = -BIG[i, ]; BIG", BIG * np.where(np.arange(2501) % 100, 1, -1)[:, None])
    native("median(matrix(BIG, 17507, 1))", np.median(BIG))


def algebra():
    native("solve(A, X[1:37, ])", linalg.solve(A, X[:37]), 1e-9)
    native("inv(A)", linalg.inv(A), 1e-9)
    native("det(A)", linalg.det(A), 1e-9)
    native("cholesky(SPD)", linalg.cholesky(SPD, lower=True))
    native("sqrtMatrixJava(SPD)", linalg.sqrtm(SPD))
    P, L, R = linalg.lu(A)
    native("[P, L, R] = lu(A); cbind(P, L, R)", np.c_[P.T, L, R], 1e-9)
    native("[H, R] = qr(X); abs(R)", abs(linalg.qr(X)[1]))
    values, vectors = linalg.eigh(SPD)
    native("[values, vectors] = eigen(SPD); cbind(values, abs(vectors))", np.c_[values, abs(vectors)], 1e-9)
    left, middle, right = linalg.svd(X, full_matrices=False)
    native("[L, S, R] = svd(X); abs(rbind(L, S, R))", abs(np.r_[left, np.diag(middle), right.T]), 1e-9)


def contractions():
    values = {"X": X, "Z": Z, "A": A, "SPD": SPD, "y": y, "THIN": THIN, "X[1, ]": X[0], "X[1:7, ]": X[:7], "t(Z)": Z.T, "2": np.array(2)}
    for equation, *names in [
        ("ij,jk->ik", "A", "SPD"), ("ij,ik->kj", "X", "Z"), ("ij,ji->", "X", "t(Z)"), ("ii->i", "A"), ("ij->ji", "X"), ("ij->j", "THIN"),
        ("ij,i,ik->jk", "X", "y", "THIN"), ("ij,j,->i", "X", "X[1, ]", "2"), ("i,j->ji", "y", "X[1, ]"), ("ij,jk,ik->i", "X", "X[1:7, ]", "Z"),
        ("ii,jk->k", "A", "X"), ("ia,ib,ic,ab,bc->ac", "X", "Z", "THIN", "X[1:7, ]", "X[1:7, ]"),
        ("ab,ac,ad,bc,bd,cd->", *["X[1:7, ]"] * 6), ("ia,ib,ic,ac,cb->ab", "X", "Z", "THIN", "X[1:7, ]", "X[1:7, ]"),
    ]:
        native(f'einsum("{equation}", {", ".join(names)})', np.einsum(equation, *(values[name] for name in names)))


def fourier():
    def transform(call, want):
        case("library", call, f"[re, im] = {call}; rbind(re, im)", np.r_[want.real, want.imag])

    transform("fft(X)", np.fft.fft2(X))
    transform("fft(X[1:256, 1:4])", np.fft.fft2(X[:256, :4]))
    transform("fft_linearized(WIDE)", np.fft.fft(WIDE))
    transform("fft_linearized(y)", y[:, None])
    transform("ifft(X, Z)", np.fft.ifft2(X + 1j * Z))
    transform("ifft_linearized(WIDE)", np.fft.ifft(WIDE))
    for call, data in ("stft(WIDE, 16, 3)", WIDE), ("stft(WIDE, WIDE ^ 2, 16, 3)", WIDE + 1j * WIDE**2):
        frames = np.lib.stride_tricks.sliding_window_view(np.pad(data, ((0, 0), (0, 8))), 16, axis=1)[:, ::13]
        transform(call, np.fft.fft(frames).reshape(3, -1))


def hard_models():
    def fitted(name, dml, design, target, tolerance=1e-9, solver="lm"):
        centred = design - design.mean(0)
        best = np.linalg.lstsq(centred, target - target.mean(), rcond=1e-12)[0]
        case("library", name, f"{solver}(X={dml}, y=y[1:{len(target)}], icpt=1, reg=0, verbose=FALSE)",
             np.r_[best, target.mean() - design.mean(0) @ best], tolerance)

    onehot = np.eye(4)[TIES[:, 0].astype(int)]
    fitted("lm of one-hot columns", "cbind(X, table(seq(1, 301), TIES[, 1] + 1), matrix(0, 301, 1))", np.c_[X, onehot, np.zeros(301)], y)
    fitted("lm of a sum of columns", "cbind(X + 1000, X[, 1] + 3 * X[, 2])", np.c_[X + 1000, X[:, 0] + 3 * X[:, 1]], y)
    fitted("lm of few rows", "X[1:4, ]", X[:4], y[:4])
    fitted("lm of one row", "X[1, ]", X[:1], y[:1])
    fitted("lm of sparse columns and a year", "cbind(THIN, 2000 + TIES[, 1])", np.c_[THIN, 2000 + TIES[:, 0]], y)
    years = 1950 + np.arange(301) % 71
    for degree, tolerance in (4, 1e-7), (5, 1e-4):
        case("library", f"lm of degree {degree}", f'P = outer(1950 + seq(0, 300) %% 71, t(seq(1, {degree})), "^"); '
             "lmPredict(X=P, B=lm(X=P, y=y, icpt=1, reg=0, verbose=FALSE))", np.polynomial.Polynomial.fit(years, y, degree)(years), tolerance)
    case("library", "lmCG of unlike units", "units = 10 ^ t(seq(-9, 9, 3)); t(units) * lmCG(X=X * units, y=y, reg=0, verbose=FALSE)",
         np.linalg.lstsq(X, y, rcond=None)[0], 1e-6)
    native("solve(BIG[, 1:5], BIG[, 6:7])", np.linalg.lstsq(BIG[:, :5], BIG[:, 5:], rcond=None)[0])

    k = np.arange(1, 6001)
    for rows, cols in (900, 701), (701, 900):
        data = np.zeros((rows, cols))
        np.add.at(data, (k % rows, k * k % 100003 % cols), 1 + 20 / (1 + k * k % 100003 % cols))
        make = f"k = seq(1, 6000); j = (k * k) %% 100003 %% {cols} + 1; S = table(k %% {rows} + 1, j, 1 + 20 / j, {rows}, {cols})"
        fit = decomposition.PCA(3, svd_solver="full").fit(data)
        case("library", f"pca of sparse {rows} x {cols}", f"{make}; [R, C] = pca(X=S, K=3, scale=FALSE); abs(rbind(R, C))",
             abs(np.r_[fit.transform(data), fit.components_.T]), 1e-4)
    for flag, data in ("TRUE", X.T / X.std(1, ddof=1)), ("FALSE", X.T):
        fit = decomposition.PCA(3, svd_solver="full").fit(data)
        case("library", f"pca of wide data {flag}", f"[R, C] = pca(X=t(X), K=3, scale={flag}); abs(rbind(R, C))",
             abs(np.r_[fit.transform(data), fit.components_.T]), 1e-9)
    case("library", "pca has orthonormal components past the rank", "[R, C] = pca(X=X[1:3, ], K=5); t(C) %*% C", np.eye(5))
    case("library", "knnbf", "knnbf(X, Z, 4)", neighbors.NearestNeighbors(n_neighbors=4).fit(X).kneighbors(Z)[1] + 1)


def shaped_models():
    """Wide, sparse and separable data, each of which takes a way of its own through a solver."""
    broad = noise(24, 1100, 15) * (1 + np.arange(1100) % 5)
    make = "M = noise(24, 1100, 15) * t(1 + seq(0, 1099) %% 5); "
    for icpt, reg in (0, 0), (1, 0), (1, 3), (2, 3):
        unit = broad.std(0, ddof=1) if icpt == 2 else 1
        fit = (linear_model.Ridge(reg, fit_intercept=icpt > 0) if reg else linear_model.LinearRegression(fit_intercept=icpt > 0)).fit(broad / unit, y[:24])
        case("library", f"wide lm {icpt} {reg}", f"{make}lm(X=M, y=y[1:24], icpt={icpt}, reg={reg}, tol=1e-12, verbose=FALSE)",
             np.r_[fit.coef_ / unit, [fit.intercept_][:icpt]], 1e-9)
    twice = np.r_[broad, broad[:3]]
    case("library", "wide lm of repeated rows", f"{make}lm(X=rbind(M, M[1:3, ]), y=y[1:27], reg=0, tol=1e-12, verbose=FALSE)",
         np.linalg.lstsq(twice, y[:27], rcond=1e-10)[0], 1e-9)

    k = np.arange(1, 4001)
    words = np.zeros((1301, 2100))
    np.add.at(words, (k % 1301, k * k % 100003 % 2100), 1)
    for name, data, labels, dml in [
        ("wide", broad, two[:24], f"{make}c = two[1:24]; "),
        ("sparse", words, 2 * (g > 4) - 1, "k = seq(1, 4000); M = table(k %% 1301 + 1, (k * k) %% 100003 %% 2100 + 1, 1301, 2100); c = 2 * (g > 4) - 1; "),
        ("separable", np.c_[X, X[:, 0] + X[:, 1], np.full(301, 0.1)], 2 * (X[:, 0] > 0) - 1, "M = cbind(X, X[, 1] + X[, 2], matrix(0.1, 301, 1)); c = 2 * (X[, 1] > 0) - 1; "),
    ]:
        unit = np.where(np.ptp(data, axis=0) > 0, data.std(0, ddof=1), 1)
        fit = linear_model.LogisticRegression(C=2, tol=1e-12, solver="newton-cg").fit(data / unit, labels)
        case("library", f"{name} multiLogReg", f"{dml}multiLogReg(X=M, Y=c, reg=0.5, tol=1e-8, verbose=FALSE)", np.r_[fit.coef_[0] / unit, fit.intercept_], 1e-5)
        fit = svm.LinearSVC(C=0.25, dual=True, tol=1e-12, max_iter=10**6, random_state=1).fit(data, labels)
        case("library", f"{name} l2svm", f"{dml}l2svm(X=M, Y=c, intercept=TRUE, reg=2, epsilon=1e-14)", np.r_[fit.coef_[0], fit.intercept_], 1e-5)

    for name, data, dml in ("wide", broad + 9 * (np.arange(24) % 2)[:, None], f"{make}M = M + 9 * (seq(0, 23) %% 2); "), ("tall", BIG + np.arange(2501)[:, None] % 2 / 3, "M = BIG + seq(0, 2500) %% 2 / 3; "):
        fit = cluster.KMeans(2, n_init=20, tol=0, random_state=1).fit(data)
        case("library", f"{name} kmeans", f"{dml}[C, Y] = kmeans(X=M, k=2, runs=2, eps=0, seed=1); as.matrix(sum((M - C[Y, ]) ^ 2))", fit.inertia_, 1e-4)


def gradient(f, x):
    """Differentiates a real function by complex steps, which round nothing away."""
    steps = np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([f(x + 1e-30j * step).imag * 1e30 for step in steps], x.shape)


def windows(x, size, stride, pad, fill=0):
    padded = np.pad(x.reshape(13, 2, 9, 8), [(0, 0), (0, 0), (pad[0],) * 2, (pad[1],) * 2], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, size, (2, 3))[:, :, :: stride[0], :: stride[1]]


def images():
    def conv(x, f):
        return np.einsum("ncpqrs,fcrs->nfpq", windows(x, (3, 2), (2, 1), (1, 0)), f.reshape(3, 2, 3, 2)).reshape(13, -1)

    shapes, dout = "input_shape=[13, 2, 9, 8], filter_shape=[3, 2, 3, 2], stride=[2, 1], padding=[1, 0]", noise(13, 105, 11)
    native(f"conv2d(IMAGES, FILTERS, {shapes})", conv(IMAGES, FILTERS))
    native(f"conv2d_backward_data(FILTERS, noise(13, 105, 11), {shapes})", gradient(lambda x: (conv(x, FILTERS) * dout).sum(), IMAGES))
    native(f"conv2d_backward_filter(IMAGES, noise(13, 105, 11), {shapes})", gradient(lambda f: (conv(IMAGES, f) * dout).sum(), FILTERS))
    shapes, pooled = "input_shape=[13, 2, 9, 8], pool_size=[3, 2], stride=[2, 1], padding=[1, 0]", noise(13, 70, 11)
    for name, fill in ("max", -9), ("avg", 0):
        def pool(x):
            cells = windows(x, (3, 2), (2, 1), (1, 0), fill).reshape(13, 70, 6)
            return cells.mean(2) if name == "avg" else np.take_along_axis(cells, cells.real.argmax(2)[..., None], 2)[..., 0]

        native(f"{name}_pool(IMAGES, {shapes})", pool(IMAGES))
        native(f"{name}_pool_backward(IMAGES, noise(13, 70, 11), {shapes})", gradient(lambda x: (pool(x) * pooled).sum(), IMAGES))
    native("bias_add(IMAGES, v[1:2])", IMAGES + np.repeat(v[:2], 72))
    native("bias_multiply(IMAGES, v[1:2])", IMAGES * np.repeat(v[:2], 72))


def batch_norm():
    def normalised(x, gamma, beta, mean=None, var=None):
        x = x.reshape(13, 2, 72).transpose(0, 2, 1)
        if mean is None:
            mean = x.mean((0, 1))
            var = ((x - mean) ** 2).mean((0, 1))
        return ((x - mean) / np.sqrt(var + 0.01) * gamma + beta).transpose(0, 2, 1).reshape(13, -1)

    call = "[out, m, s, means, inverse] = batch_norm2d(IMAGES, v[1:2], v[3:4], v[5:6], g[1:2], '{}', 0.01, 0.9);"
    planes, dout, gamma, beta = IMAGES.reshape(13, 2, 72), noise(13, 144, 11), v[:2], v[2:4]
    case("natives", "batch_norm2d", call.format("train") + "out", normalised(IMAGES, gamma, beta))
    case("natives", "batch_norm2d test", call.format("test") + "out", normalised(IMAGES, gamma, beta, v[4:6], g[:2]))
    case("natives", "batch_norm2d averages", call.format("train") + "cbind(m, s)",
         0.9 * np.c_[v[4:6], g[:2]] + 0.1 * np.c_[planes.mean((0, 2)), planes.var((0, 2))])
    case("natives", "batch_norm2d_backward", call.format("train") + "[dx, dg, db] = batch_norm2d_backward(IMAGES, noise(13, 144, 11), "
         "v[1:2], 0.01, means, inverse); rbind(matrix(dx, 1872, 1), dg, db)",
         gradient(lambda p: (normalised(p[:-4], p[-4:-2], p[-2:]) * dout).sum(), np.r_[IMAGES.ravel(), gamma, beta]))


def lstm():
    def forward(x, weights, bias, h, c):
        outputs = []
        for step in np.split(x, 3, 1):
            i, f, o, candidate = np.split(np.c_[step, h] @ weights + bias, 4, 1)
            c = c / (1 + np.exp(-f)) + np.tanh(candidate) / (1 + np.exp(-i))
            h = np.tanh(c) / (1 + np.exp(-o))
            outputs.append(h)
        return np.hstack(outputs), c

    given, text = [X[:, :6], A[:4, :8], A[4:5, :8], Z[:, :2], Z[:, 2:4]], "X[, 1:6], A[1:4, 1:8], A[5, 1:8], Z[, 1:2], Z[, 3:4]"
    for flag, first in ("TRUE", 0), ("FALSE", 4):
        def loss(*args):
            out, c = forward(*args)
            return (out[:, first:] * U[:, first:6]).sum() + (c * Z[:, 5:]).sum()

        out, c = forward(*given)
        case("natives", f"lstm {flag}", f"[out, c] = lstm({text}, {flag}); cbind(out, c)", np.c_[out[:, first:], c])
        dx, dw, db, dh, dc = (gradient(lambda x: loss(*given[:i], x, *given[i + 1:]), given[i]) for i in range(5))
        case("natives", f"lstm_backward {flag}", f"[dx, dw, db, dh, dc] = lstm_backward({text}, {flag}, U[, {first + 1}:6], Z[, 6:7]);"
             "rbind(cbind(dx, dh), dw, db, cbind(dc, dx))", np.r_[np.c_[dx, dh], dw, db, np.c_[dc, dx]])


def models():
    both = "library systemds"
    sd = X.std(0, ddof=1)
    for icpt, unit in (0, 1), (1, 1), (2, sd):
        fit = linear_model.Ridge(30, fit_intercept=icpt > 0).fit(X / unit, y)
        want = np.r_[fit.coef_ / unit, [fit.intercept_][:icpt]]
        case(both, f"lmDS {icpt}", f"lmDS(X=X, y=y, icpt={icpt}, reg=30, verbose=FALSE)", want)
        case(both, f"lmCG {icpt}", f"lmCG(X=X, y=y, icpt={icpt}, reg=30, tol=1e-12, maxi=50, verbose=FALSE)", want, 1e-9)

        def loss(b):
            b = b.reshape(-1, 2)
            scores = np.c_[X / unit @ b[:7] + (b[7] if icpt else 0), np.zeros(301)]
            return np.log(np.exp(scores).sum(1)).sum() - scores[np.arange(301), three - 1].sum() + 1.5 * (b[:7] ** 2).sum()

        best = optimize.root(lambda b: gradient(loss, b), np.zeros(16 if icpt else 14), tol=1e-13).x.reshape(-1, 2)
        best[:7] /= np.reshape(unit, (-1, 1))
        case(both, f"multiLogReg {icpt}", f"multiLogReg(X=X, Y=three, icpt={icpt}, reg=3, tol=1e-9, verbose=FALSE)", best, 1e-5)
    fit = linear_model.LogisticRegression(tol=1e-7, solver="newton-cg").fit(X, two)
    case(both, "multiLogReg binary", "multiLogReg(X=X, Y=two, icpt=1, tol=1e-9, verbose=FALSE)", np.r_[fit.coef_[0], fit.intercept_], 1e-5)
    case("systemds", "multiLogRegPredict", "multiLogRegPredict(X=X, B=multiLogReg(X=X, Y=two, icpt=1, tol=1e-9, verbose=FALSE))",
         fit.predict_proba(X)[:, ::-1], 1e-5)
    case(both, "lmPredict", "lmPredict(X=X, B=lm(X=X, y=y, icpt=1, reg=0, verbose=FALSE))", linear_model.LinearRegression().fit(X, y).predict(X))
    for flag in False, True:
        fit = svm.LinearSVC(C=0.25, dual=False, fit_intercept=flag, tol=1e-12).fit(X, two)
        case(both, f"l2svm {flag}", f"l2svm(X=X, Y=(two + 3) / 2, intercept={str(flag).upper()}, reg=2, epsilon=1e-14, maxIterations=500)",
             np.r_[fit.coef_[0], np.ravel(fit.intercept_)[:int(flag)]], 1e-5)
    case("systemds", "l2svmPredict", "l2svmPredict(X=X, W=l2svm(X=X, Y=two, intercept=TRUE, reg=2, epsilon=1e-14, maxIterations=500))",
         fit.decision_function(X), 1e-5)
    centres = cluster.KMeans(3, n_init=3, random_state=0).fit(BLOBS).cluster_centers_
    case(both, "kmeans", "order(target=kmeans(X=BLOBS, k=3, runs=2, seed=5))", centres[centres[:, 0].argsort()])
    fit = cluster.KMeans(4, init=X[:4], n_init=1, tol=0).fit(X)
    case("library", "kmeans from a start", "[C, Y] = kmeans(X=X, start=X[1:4, ], eps=0); rbind(matrix(C, 28, 1), Y)",
         np.r_[fit.cluster_centers_.ravel(), fit.labels_ + 1])
    case("library", "kmeans far from 0", "[C, Y] = kmeans(X=X + 1e9, start=X[1:4, ] + 1e9, eps=0); rbind(matrix(C - 1e9, 28, 1), Y)",
         np.r_[fit.cluster_centers_.ravel(), fit.labels_ + 1], 1e-7)
    fit = linear_model.Ridge(30).fit(X / sd, y)
    for name in "lmDS", "lmCG":
        case("library", f"{name} far from 0, with a constant", f"B = {name}(X=cbind(X + 1e7, matrix(0.1, 301, 1)), y=y, icpt=2, reg=30, verbose=FALSE);"
             "B[1:8, ]", np.r_[fit.coef_ / sd, 0], 1e-6)
    case(both, "scale", "[S, m, s] = scale(X=X); rbind(S, m, s)", np.r_[stats.zscore(X, ddof=1), row(X.mean(0)), row(sd)])
    for flag, data in ("TRUE", X / sd), ("FALSE", X):
        fit = decomposition.PCA(3).fit(data)
        case(both, f"pca {flag}", f"[R, C] = pca(X=X, K=3, scale={flag}); abs(rbind(R, C))", abs(np.r_[fit.transform(data), fit.components_.T]), 1e-9)
    case("systemds", "pcaInverse", "[R, C, m, s] = pca(X=X, K=3, scale=FALSE); pcaInverse(pcaTransform(Z, C, m, s), C, m, s)",
         fit.inverse_transform(fit.transform(Z)), 1e-9)
    walk = (GRAPH + np.eye(45)) / (GRAPH + np.eye(45)).sum(0)
    case(both, "pageRank", "G = GRAPH + diag(matrix(1, 45, 1)); even = matrix(1 / 45, 45, 1); pageRank(G=G / colSums(G), p=even, e=even, max_iter=150)",
         linalg.solve(np.eye(45) - 0.85 * walk, np.full(45, 0.15 / 45)), 1e-9)
    labels = csgraph.connected_components(GRAPH)[1]
    case(both, "components", "components(G=GRAPH, verbose=FALSE)", [np.flatnonzero(labels == k).max() + 1 for k in labels])
    left, middle, right = linalg.svd(U, full_matrices=False)
    case("library", "gnmf", "[W, H] = gnmf(X=U, rnk=1, maxi=30); W %*% H", middle[0] * np.outer(left[:, 0], right[0]), 1e-7)
    low = U[:, :2] @ (noise(2, 24, 12) + 0.5 * np.eye(2, 24))
    case("library", "gnmf of rank 2", "[W, H] = gnmf(X=U[, 1:2] %*% U[1:2, ], rnk=2, maxi=300, seed=1); W %*% H", U[:, :2] @ U[:2], 0.02)
    for kind in "L2", "wL2":
        case("library", f"alsCG {kind}", "F = U[, 1:2] %*% (noise(2, 24, 12) + 0.5 * (seq(1, 2) == t(seq(1, 24))));"
             f"[L, R] = alsCG(X=F * (noise(301, 24, 13) > 0.2), rank=2, regType='{kind}', reg=1e-9, maxi=30, verbose=FALSE); L %*% R", low, 1e-4)


def systemds():
    def builtin(dml, want, tolerance=1e-11):
        case("systemds", dml.split(";")[-1].split("(")[0].strip(), dml, want, tolerance)

    guess, image, a, b = 1 + (y > 2) + (X[:, 0] > 0.5), np.floor(255 * U), np.floor(40 * v), np.floor(300 * X[:, 0])
    guess_text, a_text, b_text = "1 + (y > 2) + (X[, 1] > 0.5)", "floor(40 * v)", "floor(300 * X[, 1])"
    builtin("auc(two, y)", metrics.roc_auc_score(two, y))
    builtin(f"confusionMatrix({guess_text}, three)", metrics.confusion_matrix(guess, three))
    builtin("cor(X)", np.corrcoef(X.T))
    builtin("dist(X[1:45, ])", spatial.distance_matrix(X[:45], X[:45]), 1e-7)
    builtin("f1Score(1 + (y > 5), (two + 3) / 2)", metrics.f1_score(two < 0, y <= 5))
    builtin(f"getAccuracy(three, {guess_text}, TRUE)", 100 * metrics.balanced_accuracy_score(three, guess))
    builtin("mcc(y > 5, two > 0)", metrics.matthews_corrcoef(two > 0, y > 5))
    builtin("img_brightness(floor(255 * U), 40, 255)", np.clip(image + 40, 0, 255))
    builtin("img_invert(floor(255 * U), 255)", np.invert(image.astype(np.uint8)))
    builtin("img_mirror(X, FALSE)", np.fliplr(X))
    builtin("img_posterize(floor(255 * U), 3)", image.astype(np.uint8) & 0xE0)
    builtin("img_sample_pairing(X, Z, 0.3)", np.average([X, Z], 0, [0.7, 0.3]))
    builtin("img_cutout(X, 2, 60, 3, 100, 9)", np.where(np.pad(np.ones((100, 3)), [(59, 142), (1, 3)]), 9, X))
    builtin("imputeByMean(HOLES, matrix(0, 1, 7))", np.where(np.isnan(HOLES), np.nanmean(HOLES, 0), HOLES))
    builtin("imputeByMedian(HOLES, matrix(0, 1, 7))", np.where(np.isnan(HOLES), np.nanmedian(HOLES, 0), HOLES))
    builtin("imputeByMode(ifelse(Z > 1.6, NaN, TIES + 1))", np.where(Z > 1.6, [
        4 - np.bincount(TIES[Z[:, j] <= 1.6, j].astype(int))[::-1].argmax() for j in range(7)], TIES + 1))
    for name, f in dict(intersect=np.intersect1d, union=np.union1d, setdiff=np.setdiff1d, symmetricDifference=np.setxor1d).items():
        builtin(f"{name}({a_text}, {b_text})", f(a, b))
    builtin("kmeansPredict(X, Z[1:5, ])", metrics.pairwise_distances_argmin(X, Z[:5]) + 1)
    builtin("knnbf(X, Z[1:4, ], 3)", neighbors.NearestNeighbors(n_neighbors=3).fit(X).kneighbors(Z[:4])[1] + 1)
    builtin("knnGraph(X[1:20, ], 3)", neighbors.kneighbors_graph(X[:20], 3).toarray())
    builtin("logSumExp(X, 'rows')", special.logsumexp(X, 1))
    builtin("mae(X=X, Y=Z)", metrics.mean_absolute_error(X, Z))
    builtin("mape(X=X, Y=Z)", metrics.mean_absolute_percentage_error(X, Z))
    builtin("mse(X=X, Y=Z)", metrics.mean_squared_error(X, Z))
    builtin("rmse(X=X, Y=Z)", metrics.mean_squared_error(X, Z) ** 0.5)
    builtin("nrmse(X=X, Y=Z)", metrics.mean_squared_error(X, Z) ** 0.5 / np.ptp(X))
    builtin("smape(X=X, Y=Z)", np.mean(2 * abs(X - Z) / (abs(X) + abs(Z))))
    builtin("psnr(X, Z)", 10 * np.log10(X.max() ** 2 / metrics.mean_squared_error(X, Z)))
    last = np.maximum.accumulate(np.where(np.isnan(HOLES), np.isnan(HOLES).argmin(0), np.arange(301)[:, None]))
    builtin("na_locf(HOLES, 'locf', FALSE)", np.take_along_axis(HOLES, last, 0))
    builtin("normalize(X)", preprocessing.minmax_scale(X))
    builtin("normalizeApply(Z, colMins(X), colMaxs(X))", preprocessing.MinMaxScaler().fit(X).transform(Z))
    builtin("scaleApply(Z, colMeans(X), sqrt(colVars(X) * 300 / 301))", preprocessing.StandardScaler().fit(X).transform(Z))
    builtin("scaleRobust(X)", preprocessing.robust_scale(X))
    builtin("selectByVarThresh(X, 1.3)", X[:, X.var(0, ddof=1) > 1.3])
    builtin("shortestPath(G=GRAPH * noise(45, 45, 1) + (noise(45, 45, 2) > 0.9), sourceNode=3)",
            csgraph.dijkstra(GRAPH * noise(45, 45, 1) + (noise(45, 45, 2) > 0.9), indices=2))
    builtin("sigmoid(X)", special.expit(X))
    builtin("softmax(X)", special.softmax(X, 1))
    builtin("skewness(U ^ 3)", stats.skew(U**3, None) * (2106 / 2107) ** 1.5)
    builtin("sqrtMatrix(SPD, 'COMMON')", linalg.sqrtm(SPD))
    builtin("toOneHot(g, 9)", preprocessing.label_binarize(g, classes=range(1, 10)))
    builtin("raSelection(X, 2, '<', 0.3)", X[X[:, 1] < 0.3])
    builtin("winsorize(X=X, verbose=FALSE)", stats.mstats.winsorize(X, (0.05, 0.05), axis=0))
    builtin("lasso(X=X, y=y, tau=150, maxi=300, verbose=FALSE)", linear_model.Lasso(150 / 301, fit_intercept=False, tol=1e-14).fit(X, y).coef_, 1e-6)
    builtin("cspline(X=seq(1, 37), Y=v[1:37], inp_x=11.3)", interpolate.CubicSpline(np.arange(1, 38), v[:37], bc_type="natural")(11.3))
    builtin("flattenQuantile(X, seq(1, 3) / 4)", row(np.quantile(X, [0.25, 0.5, 0.75], method="inverted_cdf")))
    case("systemds", "dbscan", "L = dbscan(BLOBS[1:60, ], 3, 4); L == t(L)", np.equal.outer(*[cluster.DBSCAN(3, min_samples=4).fit_predict(BLOBS[:60])] * 2))


for build in cellwise, aggregates, statistics, distributions, arrangements, beyond_the_budget, algebra, images, batch_norm, lstm, models, systemds, \
        contractions, fourier, hard_models, shaped_models:
    build()
for group, rows in lines.items():
    with open(f"{group}.tsv", "w") as out:
        out.writelines("\t".join(map(str, fields)) + "\n" for fields in rows)
