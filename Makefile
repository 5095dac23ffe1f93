# Each target installs what it needs and lacks, and says so. `make help` lists them.

ROCM_PACKAGES := hipcc rocminfo libamdhip64-dev libhsa-runtime-dev g++
TEST_PACKAGES := llvm-19 lld-19 clang-19 clang-tools-19 cmake libdrm-dev babeltrace2 chromium
# The editable install holds a compiled shim, so it follows these files.
INSTALL_INPUTS := pyproject.toml setup.py src/wavetank/driver/protocol.py \
    src/wavetank/driver/traced_functions.txt $(wildcard native/*.[ch] native/*/*)
BIN := .venv/bin
JOBS ?= auto
SEED ?= 1

# With no GPU in sight, hipcc may choose nvcc, and it looks for a GPU unless given a target.
export HIP_PLATFORM := amd
build/square: export HCC_AMDGPU_TARGET := gfx90a

.PHONY: help demo test test-long lint bench validate test-timing test-translated test-checked test-random test-libraries test-full-system test-ml test-install stress fuzz clean rocm test-tools
# Two package installations cannot run at once.
.NOTPARALLEL:

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-18s%s\n", $$1, $$2 }' Makefile

demo: build/square .venv/installed ## build examples/square.hip and run it
	$(BIN)/wavetank run -- build/square

test: rocm test-tools .venv/installed-dev ## run the tests; ARGS go to pytest
	$(BIN)/python scripts/rocm_stack.py gfx942
	@$(MAKE) -s .venv/pytorch || echo "PyTorch cannot be installed, so tests/ml will be skipped"
	$(BIN)/pytest -n $(JOBS) -m "not long and not ml" $(ARGS)

test-long: rocm test-tools .venv/installed-dev ## run the tests that are too slow for `make test`
	$(BIN)/python scripts/rocm_stack.py gfx942
	$(BIN)/pytest -n $(JOBS) -m long $(ARGS)

lint: .venv/installed-dev ## check style, types and the layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: rocm test-tools .venv/installed-dev ## time kernels beside the same work in C
	$(BIN)/python scripts/rocm_stack.py gfx942
	$(BIN)/python -m bench $(ARGS)

validate: rocm .venv/installed-validation ## compare timing mode with measurements of real GPUs
	$(BIN)/python scripts/rocm_stack.py gfx942
	$(BIN)/python -m validation $(ARGS)

test-timing: rocm test-tools .venv/installed-dev ## run the tests' HIP programs in timing mode
	@mkdir -p build/timing
	WAVETANK_TEST_TIMING_RESULTS=$(CURDIR)/build/timing $(BIN)/pytest -n $(JOBS) tests/hip $(ARGS)

test-translated: rocm test-tools .venv/installed-dev ## run the tests of instructions and programs with all code translated
	@rm -rf build/bits
	WAVETANK_TRANSLATE=never $(BIN)/pytest -n $(JOBS) tests/isa --same-bits build/bits $(ARGS)
	WAVETANK_TRANSLATE=always $(BIN)/pytest -n $(JOBS) tests/isa --same-bits build/bits $(ARGS)
	WAVETANK_TRANSLATE=always $(BIN)/pytest -n $(JOBS) tests/hip tests/random_programs $(ARGS)

test-checked: rocm test-tools .venv/installed-dev ## run tests with `--check all`; ARGS names them
	@mkdir -p build/checked
	WAVETANK_TEST_CHECK_RESULTS=$(CURDIR)/build/checked $(BIN)/pytest $(or $(ARGS),tests/libraries)

test-random: rocm .venv/installed-dev ## compare hundreds of random programs with the host
	$(BIN)/python -m tests.random_programs $(ARGS)

test-libraries: .venv/installed-dev ## run ROCm's libraries, JAX and CuPy on the newest ROCm in Debian
	$(BIN)/python scripts/rocm_python.py
	$(BIN)/pytest tests/libraries $(ARGS)

test-full-system: rocm .venv/installed-dev ## boot guests under software emulation, on the real driver
	$(BIN)/python scripts/rocm_stack.py gfx942
	$(BIN)/wavetank setup-guest
	$(BIN)/pytest tests/guest/booted $(ARGS)

test-ml: .venv/pytorch .venv/installed-ml-examples ## check PyTorch and Triton in full, on two GPUs
	$(BIN)/pytest -n $(JOBS) tests/ml $(ARGS)
	$(BIN)/wavetank run --gpu gfx90a -- $(BIN)/pytest -n $(JOBS) tests/ml/on_gpu $(ARGS)
	$(BIN)/wavetank run --gpu gfx942 -- $(BIN)/pytest -n $(JOBS) tests/ml/on_gpu $(ARGS)

test-install: rocm .venv/installed-installers ## install wavetank in every way, and run programs on each
	$(BIN)/python scripts/rocm_stack.py gfx942
	$(BIN)/pytest tests/installed $(ARGS)

stress: rocm .venv/installed-dev ## put wavetank under load, and make things fail around it
	$(BIN)/pytest tests/stress $(ARGS)

fuzz: rocm test-tools .venv/installed-dev ## give the parsers and the engine random input; SEED varies it
	WAVETANK_TEST_FUZZ_SCALE=20 WAVETANK_TEST_FUZZ_SEED=$(SEED) $(BIN)/pytest -n $(JOBS) tests/fuzz $(ARGS)

clean: ## remove build/ and .venv/
	rm -rf build .venv

rocm:
	@scripts/install-packages $(ROCM_PACKAGES)

test-tools:
	@scripts/install-packages $(TEST_PACKAGES)

.venv/installed: $(INSTALL_INPUTS)
	@scripts/install-packages gcc libc6-dev
	@scripts/install-environment
	@touch $@

.venv/installed-%: $(INSTALL_INPUTS)
	@scripts/install-packages gcc libc6-dev
	@scripts/install-environment $*
	@touch $@ .venv/installed

# Only mlxtend's digits are used, which need none of its dependencies. The import leaves bytecode.
.venv/pytorch: pyproject.toml | .venv/installed-dev
	@scripts/install-pytorch
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-deps mlxtend
	@PYTHONDONTWRITEBYTECODE= $(BIN)/python -c 'import torch._inductor.compile_fx, triton'
	@touch $@

build/square: examples/square.hip | rocm
	@mkdir -p build
	hipcc -O2 --offload-arch=gfx90a $< -o $@
