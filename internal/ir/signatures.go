package ir

import "slices"

var aliases = map[string]string{
	"Rand": "rand", "avg": "mean", "castAsScalar": "as.scalar", "as.boolean": "as.logical", "ceiling": "ceil",
	"pmin": "min", "pmax": "max", "is.na": "is.nan", "isNA": "is.nan", "isNaN": "is.nan", "isInf": "is.infinite",
	"ctable": "table", "inverse": "inv",
}

func signatures() []Native {
	return slices.Concat(statistics(), arrangements(), algebra(), distributions(), images(), plumbing(), files(), frames())
}

func statistics() []Native {
	matrix, weights := must("x", Matrix), may("weights", Numeric)
	return slices.Concat(
		function("sum prod var sd", must("x", Numeric)),
		function("mean", must("x", Numeric), weights),
		function("rowSums rowMeans rowMins rowMaxs rowProds rowVars rowSds rowIndexMax rowIndexMin", matrix),
		function("colSums colMeans colMins colMaxs colProds colVars colSds trace", matrix),
		function("countDistinct", must("data", Matrix), may("dir", String)),
		function("rowCountDistinct colCountDistinct", must("data", Matrix)),
		function("countDistinctApprox", must("data", Matrix), may("dir", String), may("type", String)),
		function("rowCountDistinctApprox colCountDistinctApprox", must("data", Matrix), may("type", String)),
		function("cumsum cumprod cummin cummax cumsumprod rowcumsum", matrix),
		each("min max", Native{Results: 1, Variadic: true}, must("x", Numeric)),
		function("log", must("x", Numeric), may("base", Numeric)),
		function("ifelse", must("test", Numeric), must("yes", Any), must("no", Any)),
		function("outer", matrix, must("y", Matrix), must("op", String)),
		each("mapCells", Native{Results: 1, Variadic: true}, must("op", String), must("x", Numeric)),
		function("ppred", must("x", Numeric), must("y", Numeric), must("op", String)),
		keyed("replace", must("target", Matrix), must("pattern", Double), must("replacement", Double)),
		keyed("contains", must("target", Matrix), must("pattern", Numeric)),
		function("quantile", matrix, weights, may("p", Numeric)),
		function("moment", matrix, weights, may("order", Int)),
		function("median interQuartileMean", matrix, weights),
		function("cov", matrix, must("y", Matrix), weights),
		function("table", must("a", Numeric), must("b", Numeric), weights, may("rows", Numeric), may("cols", Numeric),
			may("outputEmptyBlocks", Boolean)),
		keyed("aggregate", must("target", Matrix), must("groups", Matrix), must("fn", String), may("weights", Matrix),
			may("ngroups", Int), may("order", Int)),
	)
}

func arrangements() []Native {
	matrix, target := must("x", Matrix), must("target", Matrix)
	return slices.Concat(
		keyed("matrix", must("data", Any), must("rows", Int), must("cols", Int), may("byrow", Boolean)),
		keyed("rand", may("rows", Int), may("cols", Int), may("min", Double), may("max", Double),
			may("sparsity", Double), may("pdf", String), may("seed", Int), may("lambda", Double)),
		function("sample", must("range", Int), must("size", Int), may("replace", Scalar), may("seed", Int)),
		function("seq", must("from", Double), must("to", Double), may("incr", Double)),
		function("t diag rev", matrix),
		function("roll", matrix, must("shift", Int)),
		each("cbind rbind", Native{Results: 1, Variadic: true}, must("x", Any)),
		keyed("lower.tri upper.tri", target, may("diag", Boolean), may("values", Boolean)),
		keyed("order", target, may("by", Numeric), may("decreasing", Boolean), may("index.return", Boolean)),
		keyed("removeEmpty", target, must("margin", String), may("select", Matrix), may("empty.return", Boolean)),
		function("unique", matrix, may("dir", String)),
	)
}

func algebra() []Native {
	a := must("a", Matrix)
	return slices.Concat(
		function("solve", a, must("b", Matrix)),
		function("inv det cholesky", a),
		each("einsum", Native{Results: 1, Variadic: true}, must("equation", String)),
		each("qr eigen", Native{Results: 2}, a),
		each("lu svd", Native{Results: 3}, a),
	)
}

func distributions() []Native {
	target, tail := must("target", Double), may("lower.tail", Boolean)
	return slices.Concat(
		keyed("cdf icdf", target, must("dist", String), may("mean", Double), may("sd", Double), may("rate", Double),
			may("df", Double), may("df1", Double), may("df2", Double), tail),
		keyed("pnorm qnorm", target, may("mean", Double), may("sd", Double), tail),
		keyed("pexp qexp", target, may("rate", Double), tail),
		keyed("pchisq qchisq pt qt", target, must("df", Double), tail),
		keyed("pf qf", target, must("df1", Double), must("df2", Double), tail),
	)
}

func images() []Native {
	input, filter, dout := must("input", Matrix), must("filter", Matrix), must("dout", Matrix)
	sizes := func(window string) []Param {
		return []Param{must("input_shape", List), must(window, List), may("stride", List), may("padding", List)}
	}
	convolution, pool := append(sizes("filter_shape"), may("bias", Any)), sizes("pool_size")
	return slices.Concat(
		keyed("conv2d", append([]Param{input, filter}, convolution...)...),
		keyed("conv2d_backward_filter", append([]Param{input, dout}, sizes("filter_shape")...)...),
		keyed("conv2d_backward_data", append([]Param{filter, dout}, sizes("filter_shape")...)...),
		keyed("max_pool avg_pool", append([]Param{input}, pool...)...),
		keyed("max_pool_backward avg_pool_backward", append([]Param{input, dout}, pool...)...),
		function("bias_add bias_multiply", input, must("bias", Matrix)),
	)
}

func plumbing() []Native {
	x := must("x", Any)
	return slices.Concat(
		function("nrow ncol length as.scalar as.matrix as.double as.integer as.logical as.list", x),
		each("list", Native{Results: 1, Variadic: true, Labelled: true}),
		function("append", x, must("y", Any)),
		each("remove", Native{Results: 2}, must("x", List), must("position", Scalar)),
		each("eval evalList", Native{Results: 1, Variadic: true, Labelled: true}, must("name", String)),
		each("mapRows", Native{Results: 1, Variadic: true}, must("f", String), must("x", Matrix)),
		each("print", Native{Variadic: true}, may("x", Any)),
		keyed("toString", must("target", Any), may("rows", Int), may("cols", Int), may("decimal", Int),
			may("sep", String), may("linesep", String), may("sparse", Boolean)),
		each("stop", Native{}, must("message", String)),
		each("assert", Native{}, must("test", Boolean)),
		function("time"),
	)
}

func files() []Native {
	return slices.Concat(
		keyed("read", must("path", String), may("format", String), may("rows", Int), may("cols", Int),
			may("header", Boolean), may("sep", String), may("default", Double), may("naStrings", Any),
			may("fill", Boolean), may("data_type", String), may("value_type", String), may("nnz", Int),
			may("indSep", String), may("dec", String), may("skip", Int), may("drop", Any), may("base", Int), may("member", String),
			may("dataset", String), may("index", Boolean),
			may("rows_in_block", Int), may("cols_in_block", Int), may("schema", String), may("description", Any),
			may("columns", Any), may("strings", Any), may("dates", String)),
		each("write", Native{Keyed: true}, must("x", Any), must("path", String), may("format", String), may("header", Boolean),
			may("sep", String), may("sparse", Boolean), may("indSep", String), may("dataset", String), may("description", String),
			may("rows_in_block", Int), may("cols_in_block", Int), may("value_type", String)),
		each("readGraph", Native{Results: 2, Keyed: true}, must("path", String), may("drop", Any)),
	)
}

func frames() []Native {
	x, target, spec, meta, dates := must("x", Frame), must("target", Frame), must("spec", String), must("meta", Frame), may("dates", String)
	path := must("path", String)
	return slices.Concat(
		function("as.frame", must("x", Any), may("names", Any)),
		keyed("frame", may("data", Any), must("rows", Int), must("cols", Int), may("schema", Any)),
		function("colnames isFrame", must("x", Any)),
		function("typeof detectSchema", x),
		function("isRowIndex", must("x", Any)),
		function("applySchema", x, must("schema", Any), dates),
		function("dropInvalidType valueSwap", x, must("schema", Any)),
		function("dropInvalidLength", x, must("lengths", Matrix)),
		function("freplicate", x, must("row", Frame)),
		function("toDays toSeconds", must("x", Any), dates),
		keyed("tokenize", target, spec, must("max_tokens", Int)),
		each("transformencode", Native{Results: 2, Keyed: true}, target, spec),
		keyed("transformapply", target, spec, meta),
		keyed("transformdecode", must("target", Matrix), spec, meta),
		keyed("transformcolmap", target, spec),
		function("getCategoricalMask", meta, spec),
		each("fitFeatures", Native{Results: 2, Keyed: true}, target, may("standardize", Boolean), dates, may("rowNumbers", Frame)),
		keyed("applyFeatures", target, must("features", Frame), dates, may("verbose", Boolean), may("rowNumbers", Frame)),
		function("fileExists fileFormat readModel", path),
		function("sameFile", path, must("other", String)),
		each("writeModel", Native{Keyed: true}, must("x", List), path),
	)
}
