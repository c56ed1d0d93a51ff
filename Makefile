# make help lists the targets. The tools that they need are installed under .tools/.

TOOLS := $(CURDIR)/.tools
GOTESTSUM := $(TOOLS)/gotestsum@v1.13.0/gotestsum
GOLANGCI_LINT := $(TOOLS)/golangci-lint@v2.12.2/golangci-lint
FUZZ_TIME ?= 10m
PYTEST_FLAGS ?= -rfEs
PTXAS := $(TOOLS)/ptxas/nvidia/cu13/bin/ptxas
ARM64_LIBC := /usr/aarch64-linux-gnu
BUNDLE := build/gpu-host
MODULES = $(shell find . -name go.mod -not -path './.*' -not -path './build/*' -exec dirname {} +)

export CGO_ENABLED := 0
export PATH := $(PATH):$(TOOLS)/uv/bin

# With FLASHCORE_NO_SKIP=1, a skip for want of software is a failure. One for want of hardware never is.
skip = @echo 'SKIPPED: $(1)'; test '$(FLASHCORE_NO_SKIP)' != 1
has = $(shell command -v $(1))
HAS_PYTHON := $(or $(call has,uv),$(call has,python3))
HAS_PTXAS := $(and $(HAS_PYTHON),$(filter Linux,$(shell uname)))
HAS_STARPU := $(shell pkg-config --exists starpumpi-1.3 ompi-c 2>/dev/null && command -v mpirun)

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help test go-test starpu-test race-test arm64-test fuzz lint go-lint generate-check cross-check static-check gpu-host uv clean

include python/python.mk
$(PYTHON_ENV)/ready wheel: | uv

help:
	@grep -h ' ## ' $(MAKEFILE_LIST) | grep '^[a-z]' | awk -F ':.* ## ' '{printf "%-16s %s\n", $$1, $$2}'

ifneq ($(and $(HAS_PYTHON),$(call has,cc)),)
test: python-test starpu-test go-test ## Run the Python and Go tests, and name what was skipped
else
test: starpu-test go-test
	$(call skip,the Python package (it needs Python 3 and a C compiler))
endif

ifneq ($(HAS_PTXAS),)
go-test: $(PTXAS)
go-test: export FLASHCORE_PTXAS := $(PTXAS)
go-test: export PATH := $(dir $(PTXAS)):$(PATH)
endif
go-test: $(GOTESTSUM) ## Run the Go tests on every device present, and assemble the CUDA kernels
	cd examples && go test ./...
	$(GOTESTSUM) --format-hide-empty-pkg -- -timeout 40m ./...

starpu-test: ## Run the starpu module's tests, on 1, 2 and 3 ranks
ifneq ($(HAS_STARPU),)
	cd starpu && CGO_ENABLED=1 go test -p 1 ./...
else
	$(call skip,StarPU (it needs libstarpu-dev and Open MPI))
endif

race-test: ## Run the short tests of the concurrent packages under the race detector
	CGO_ENABLED=1 go test -race -short . ./cuda/... ./internal/cpu/... ./internal/cuda/gpu/...
	CGO_ENABLED=1 go test -race ./internal/stress -run ManyCallers -calls 4000
	CGO_ENABLED=1 go test -race ./internal/conformance -run 'Conformance/cpu/go/(basic|decode)' -budget 2e7

arm64-test: ## Run the short conformance suite on NEON, under QEMU
ifneq ($(and $(call has,qemu-aarch64),$(wildcard $(ARM64_LIBC)/lib/ld-linux*)),)
	GOARCH=arm64 go test -exec 'qemu-aarch64 -L $(ARM64_LIBC)' -short ./internal/conformance -run '/cpu/(neon|operations)'
else
	$(call skip,NEON (it needs qemu-user and libc6-arm64-cross))
endif

fuzz: ## Run each fuzz target for FUZZ_TIME
	grep -ro --include '*_test.go' '^func Fuzz[A-Za-z]*' cmd examples internal | while IFS=': ' read file _ target; do \
		go test -C $$(dirname $$file) -run '^$$' -fuzz $$target -fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x || exit 1; \
	done

lint: go-lint python-lint ## Run every linter

go-lint: $(GOLANGCI_LINT) ## Run golangci-lint, and check that go.mod is tidy
	for module in $(MODULES); do (cd $$module && CGO_ENABLED=1 $(GOLANGCI_LINT) run && go mod tidy -diff) || exit 1; done

generate-check: ## Check that the generated files are current
	rm -rf build/generated && mkdir -p build/generated
	cp -R go.mod go.sum internal build/generated
	cd build/generated && go generate ./internal/...
	diff -rq internal build/generated/internal
	rm -rf build/generated

cross-check: ## Build and vet for the other systems
	for target in linux/arm64 linux/riscv64 darwin/arm64 windows/amd64; do \
		GOOS=$${target%/*} GOARCH=$${target#*/} go build ./... && GOOS=$${target%/*} GOARCH=$${target#*/} go vet ./... || exit 1; \
	done

static-check: ## Check that a program without the cuda package is one static file
	GOOS=linux go test -c -o build/static.test .
	file build/static.test | grep 'statically linked'
	GOOS=linux go build -C examples -o ../build/embed ./embed
	file build/embed | grep 'statically linked'

gpu-host: wheel ## Build into build/gpu-host all that a Linux GPU host without Go needs
	rm -rf $(BUNDLE) && mkdir -p $(BUNDLE)/testdata
	GOOS=linux go build -trimpath -buildvcs=auto -ldflags '-s -w' -o $(BUNDLE)/ ./cmd/flashcore
	GOOS=linux go test -c -trimpath -ldflags '-s -w' -o $(BUNDLE)/ ./internal/conformance ./cuda ./opencl ./internal/stress ./internal/tune
	GOOS=linux go test -c -trimpath -ldflags '-s -w' -o $(BUNDLE)/plans.test ./internal/cuda
	GOOS=linux go build -C examples -tags cuda -trimpath -ldflags '-s -w' -o ../$(BUNDLE)/ ./embed ./generate
	cp dist/*.whl .ci/gpu-host $(BUNDLE)
	cp testdata/*.safetensors $(BUNDLE)/testdata
	tar -c --exclude __pycache__ --exclude gopeers pyproject.toml bench python/tests examples/tests | tar -x -C $(BUNDLE)
ifneq ($(HAS_STARPU),)
	CGO_ENABLED=1 go build -C starpu -trimpath -ldflags '-s -w' -o ../$(BUNDLE)/ ./cmd/flashcore-starpu
	CGO_ENABLED=1 go test -C starpu -c -trimpath -ldflags '-s -w' -o ../$(BUNDLE)/ .
	mkdir $(BUNDLE)/lib
	ldd $(BUNDLE)/starpu.test | awk '$$3 && !/lib(c|m|z|gcc_s|mpi|open-.*|event.*|udev|OpenCL)\.so/ {print $$3}' | xargs cp -t $(BUNDLE)/lib
endif

clean: ## Remove tools and build outputs
	rm -rf .tools build dist

uv:
	@command -v uv >/dev/null || { python3 -m venv $(TOOLS)/uv && $(TOOLS)/uv/bin/pip install --quiet uv; }

$(GOTESTSUM):
	GOBIN=$(@D) go install gotest.tools/$(notdir $(@D))

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/$(notdir $(@D))

$(PTXAS): Makefile | uv
	uv pip install --quiet --no-deps --target $(TOOLS)/ptxas 'nvidia-cuda-nvcc==13.0.*' 'nvidia-cuda-nvdisasm==13.2.*'
	touch $@
