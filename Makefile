GO ?= go
PYTHON ?= python3
# The linter has a module file of its own, which keeps its dependencies out of ours.
GOLANGCI_LINT ?= $(GO) tool -modfile=.ci/lint/go.mod golangci-lint

.PHONY: build test race vet lint format-check api python python-test wheel baseline bench-pack cross kernels emulated opencl cubridge gpu-test collector dist install-test clean

# The command, as build/spillway.
build:
	$(GO) build -o build/ ./cmd/spillway

test:
	$(GO) test ./...

# The tests that only compile kernels are left out.
race:
	$(GO) test -race -short -timeout 20m -skip 'sCompile$$' ./...

vet:
	$(GO) vet ./...

lint: format-check
	$(GOLANGCI_LINT) run ./...

format-check:
	@files=$$("$$($(GO) env GOROOT)/bin/gofmt" -l $$($(GO) list -f '{{.Dir}}' ./...)) && \
		{ test -z "$$files" || { echo "not formatted:"; echo "$$files" | sort -u; exit 1; }; }

# Compares the exported names with those of the last release.
api:
	GO='$(GO)' bash .ci/apidiff/run.sh

# This needs ruff and mypy.
python:
	bash .ci/python.sh

# The package's tests. PYTHON needs pytest, SciPy, pandas, pyarrow and scikit-learn.
python-test: build
	cd python && SPILLWAY_BINARY=$(CURDIR)/build/spillway $(PYTHON) -m pytest -q -p no:cacheprovider

# dist/spillway-VERSION-py3-none-PLATFORM.whl: the Python package, with the command in it.
wheel:
	GO='$(GO)' $(PYTHON) python/build_backend.py dist

# The last release, for "bench -baseline build/baseline".
baseline:
	GO='$(GO)' bash .ci/bench/baseline.sh build/baseline

# build/bench/bench.tar.xz, for a machine with a GPU and no Go.
bench-pack: baseline
	GO='$(GO)' bash .ci/bench/pack.sh build/baseline build/bench

# A build with no C compiler; then all code and tests for other systems.
cross:
	CGO_ENABLED=0 $(GO) build -o build/cross/nocgo/ ./cmd/spillway
	set -e; for target in darwin/arm64 windows/amd64; do \
		export CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/}; \
		$(GO) build -o build/cross/$$GOOS-$$GOARCH/ ./cmd/spillway; \
		$(GO) vet ./...; \
	done

# The tests, made to fail if they cannot compile every kernel. This needs NVRTC, but no GPU:
# set SPILLWAY_CUDA_PATH if the library is not in a usual place.
kernels:
	SPILLWAY_REQUIRE_NVRTC=1 $(GO) test ./...

# The GPU kernels, run on the CPU. This needs g++. It leaves out the tests that only compile, and the largest convolutions.
emulated:
	SPILLWAY_TEST_DEVICE=emulated SPILLWAY_TEST_SEEDS=8 $(GO) test -short -timeout 20m -skip 'Compile|WindowsAgree' ./internal/kernel/... ./engine/internal/flow ./gpuobject
	SPILLWAY_TEST_DEVICE=emulated $(GO) test ./device/devicetest -run Wrappers/Kernels

# The device suite, the buffer layer and the workloads on the first OpenCL device, which PoCL gives a machine with no card.
opencl: export SPILLWAY_TEST_DEVICE = opencl
opencl:
	SPILLWAY_OPENCL_OVERLAP=1 $(GO) test -short ./internal/kernel ./device/opencl ./gpuobject ./examples/ownkernel
	$(GO) test -short ./integration ./engine/internal/flow -run 'OpenCL|AgreesWithTheCellTable|ValuesOfSystemDS|IsOneSweep|AssigningPoints|AFusedProduct|WorkloadsGive/./budget=8'

# Compiles, links and lints what needs gorgonia.org/cu. CUDA12 is the folder of a CUDA 12 toolkit; no GPU is needed.
CU_PACKAGES = ./gpuobject/cubridge ./examples/gorgonia
cubridge: CUDA12 ?= /usr/local/cuda
cubridge: export CGO_CFLAGS = -I$(CUDA12)/include
cubridge: export CGO_LDFLAGS = -L$(CUDA12)/lib/stubs -L$(CUDA12)/lib64/stubs
cubridge:
	$(GO) vet -tags cu $(CU_PACKAGES)
	$(GO) test -c -tags cu -o build/cu/ $(CU_PACKAGES)
	$(GOLANGCI_LINT) run --build-tags cu $(CU_PACKAGES)

# build/gpu-test/, whose run.sh runs the tests on a machine with a GPU and no Go.
gpu-test:
	GO='$(GO)' CUDA12='$(CUDA12)' bash .ci/gpu-test/pack.sh build/gpu-test

# An OpenTelemetry Collector for the tests, as build/collector.
collector:
	cd .ci/collector && $(GO) build -o ../../build/collector .

# dist/spillway-VERSION-OS-ARCH.tar.gz: the command, the licence and the manual.
dist:
	GO='$(GO)' bash scripts/dist.sh dist

# Installs the last commit outside the checkout, in each way that users do, and runs it. PYTHON needs NumPy and pip.
install-test:
	GO='$(GO)' PYTHON='$(PYTHON)' bash scripts/install-test.sh

clean:
	rm -rf build dist
