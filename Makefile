# A thin front for CMake. docs/contributing/building.md describes the targets and variables.

BUILD ?= build
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 60
SANITIZERS ?= memcheck racecheck synccheck
export JOBS

tools := scripts/with-toolchain.sh
compile := $(tools) cmake --build $(BUILD) --parallel $(JOBS)
gpu := $(shell scripts/has-gpu.sh && echo yes)
run := $(if $(gpu),,$(BUILD)/bin/clad-sim)

no_gpu := no GPU: nvidia-smi lists none, or CLAD_NO_GPU is set
ifneq ($(REQUIRE_GPU),)
$(if $(gpu),,$(error $(no_gpu)))
endif

.PHONY: all configure optional demo thrust-demo wave-demo check test lint benchmark bundle sanitize fuzz \
  heat-sink-demo kokkos-demo rust-demo nvrtc-demo install package clean
# The targets share one build folder, and each is parallel inside.
.NOTPARALLEL:

all: configure
	$(compile)

# The generator is only a default, so a folder configured by hand keeps its own.
configure:
	CMAKE_GENERATOR=Ninja $(tools) cmake -S . -B $(BUILD) --log-level=WARNING \
	  -DCLAD_WERROR=ON $(CMAKE_ARGS)

# Libraries that only some tests and demos need. They are looked for when the
# build is configured, so this comes first.
optional:
	$(tools) --optional true

demo: configure
	$(compile) --target clad-demo clad-sim
	$(run) $(BUILD)/bin/clad-demo

thrust-demo: configure
	$(compile) --target clad-thrust-demo clad-sim
	$(run) $(BUILD)/bin/clad-thrust-demo $(if $(gpu),,--tiny)

wave-demo: configure
	$(compile) --target clad-wave-demo clad-sim
	$(run) $(BUILD)/bin/clad-wave-demo $(if $(gpu),,--tiny) $(BUILD)/wave.png

kokkos-demo: optional configure
	$(compile) --target clad-kokkos-demo
	$(BUILD)/bin/clad-kokkos-demo

# These demos are projects of their own, which use the build as a package.
arch = $$(sed -n 's/^--cuda-gpu-arch=sm_//p' $(BUILD)/cuda.cfg)
cached = $$(sed -n 's/^$(1):[A-Z]*=//p' $(BUILD)/CMakeCache.txt)
define build_project
$(compile) --target clad-installed
$(tools) cmake -S demos/$(1) -B $(BUILD)/$(1) -G Ninja -DCMAKE_BUILD_TYPE=Release \
  -DClad_ROOT=$(abspath $(BUILD)) -DCUDAToolkit_ROOT="$(call cached,CLAD_CUDA_PATH)" \
  -DCMAKE_CUDA_ARCHITECTURES=$(arch) $(2)
$(tools) cmake --build $(BUILD)/$(1)
endef

heat-sink-demo: configure
	$(call build_project,heat_sink,-DCMAKE_CUDA_COMPILER="$(call cached,CLAD_CLANG)" \
	  -DCMAKE_CUDA_FLAGS=--cuda-gpu-arch=sm_$(arch))
	$(run) $(BUILD)/heat_sink/heat_sink $(if $(gpu),,--tiny) $(BUILD)/heat_sink.png

rust-demo: optional configure
	$(call build_project,rust,-DCMAKE_CUDA_COMPILER="$(call cached,CLAD_CLANG)" \
	  -DCMAKE_CUDA_FLAGS=--cuda-gpu-arch=sm_$(arch))
	$(run) $(BUILD)/rust/fit_bar

nvrtc-demo: configure
	$(compile) --target clad-installed
	$(BUILD)/bin/clang++ --config $(BUILD)/cuda.cfg -Qunused-arguments \
	  demos/nvrtc/main.cpp -lnvrtc -o $(BUILD)/bin/clad-nvrtc-demo
	$(run) $(BUILD)/bin/clad-nvrtc-demo demos/nvrtc/ogden.cuh $(BUILD)/adjoint.cu \
	  $(BUILD)/bin/clang++ --config $(BUILD)/clad.cfg

check: configure
	$(compile)
	git ls-files '*.h' '*.cpp' '*.cu' '*.cuh' | $(tools) --lint xargs clang-format --dry-run --Werror
	LIT_MAX_WORKERS=$(JOBS) LIT_FILTER=':: (ir|frontend|rules|soundness|modes)/' \
	  $(tools) ctest --test-dir $(BUILD) --output-on-failure --no-tests=error

test: optional configure
	$(compile) --target all test-depends
	LIT_MAX_WORKERS=$(JOBS) $(if $(FILTER),LIT_FILTER='$(value FILTER)') \
	  $(tools) ctest --test-dir $(BUILD) --verbose --no-tests=error

lint: optional configure
	$(compile) --target CladPrecompiledLLVM CladPrecompiledClang
	$(tools) --lint scripts/lint.sh $(BUILD) '$(value FILTER)'

benchmark: configure
	$(compile) --target clad clad-sim
	$(tools) python3 benchmark/run.py all --build $(BUILD) --jobs $(JOBS) \
	  $(if $(gpu),,--simulate) $(ARGS)

bundle: configure
	$(compile) --target test-depends
	$(tools) scripts/bundle.sh $(BUILD) -j $(JOBS) $(if $(FILTER),--filter '$(value FILTER)')

sanitize: $(if $(gpu),bundle)
	$(if $(gpu),,$(error $(no_gpu)))
	for tool in $(SANITIZERS); do \
	  $(tools) $(BUILD)/bundle/run.sh -j $(JOBS) --sanitize $$tool || exit; \
	done

install: configure
	$(compile) --target clad-installed
	$(tools) cmake --install $(BUILD) --strip --prefix '$(PREFIX)'

package: configure
	$(compile) --target clad-installed
	$(tools) cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

fuzz: configure
	$(compile) --target clad-ir-fuzzer clad-ptx-fuzzer
	$(tools) scripts/fuzz.sh $(BUILD) $(FUZZ_SECONDS)

clean:
	rm -rf $(BUILD)
