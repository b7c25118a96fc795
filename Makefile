# Shortcuts over CMake. `make` builds build/railweave.
BUILD ?= build
PREFIX ?= /usr/local
WERROR ?= OFF
CORES := $(shell nproc)
C_FILES = $(shell find src tests include examples bench -name '*.[ch]' | sort)
PYTHON_FILES = $(wildcard bench/*.py tests/*.py tests/*/*.py)
PACKAGE_PYTHON = python/setup.py $(wildcard python/railweave/*.py examples/live/*.py examples/python/*.py \
	bench/live_peers/*.py)

# $(call build,FOLDER,CMAKE OPTIONS,BUILD OPTIONS)
define build
	@cmake -S . -B $(1) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF $(2) > /dev/null
	@cmake --build $(1) -j $(CORES) $(3) -- --no-print-directory
endef

# $(call test,FOLDER,CMAKE OPTIONS,CTEST OPTIONS,BUILD OPTIONS)
define test
	@scripts/install-packages build test
	$(call build,$(1),-DRAILWEAVE_TESTS=ON $(2),$(4))
	@cd $(1) && ctest -j $(CORES) --output-on-failure --no-tests=error $(3)
endef

.PHONY: all demo test test-asan test-tsan fuzz lint format bench claims docs install deb clean

all:
	@scripts/install-packages build
	$(call build,$(BUILD),-DRAILWEAVE_TESTS=OFF -DRAILWEAVE_WERROR=$(WERROR),--target railweave railweave_shared railweave_nccl_net)

demo: all
	@examples/demo.sh $(BUILD)/railweave

test:
	$(call test,$(BUILD),-DRAILWEAVE_WERROR=$(WERROR))

# The tests that it leaves out are slow, and spend their time in FRR, shaped links or repeated runs.
test-asan:
	$(call test,$(BUILD)-asan,-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 -DRAILWEAVE_SANITIZE=address$(COMMA)undefined,\
		-E '^test_(lab|live_namespaces|advice)$$')

# Only the tests that start threads.
THREADED = test_properties test_live_collectives test_live_failures test_live_joining test_nccl_transfers
test-tsan: export SCENARIOS = 40
test-tsan:
	$(call test,$(BUILD)-tsan,-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 -DRAILWEAVE_SANITIZE=thread,\
		-R '^($(subst $() ,|,$(THREADED))|test_ranks)$$',--target railweave $(THREADED))

COMMA := ,

# LIMIT=-max_total_time=600 runs each fuzzer for ten minutes.
LIMIT ?= -runs=2000
fuzz:
	@scripts/install-packages build fuzz
	$(call build,$(BUILD)-fuzz,-DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug \
		-DRAILWEAVE_FUZZ=ON -DRAILWEAVE_SANITIZE=address$(COMMA)undefined,--target fuzzers)
	@scripts/fuzz $(BUILD)-fuzz $(LIMIT)

lint:
	@scripts/install-packages build test lint
	@clang-format --dry-run --Werror $(C_FILES)
	$(call build,$(BUILD)-lint,-DRAILWEAVE_TESTS=ON -DRAILWEAVE_LTO=OFF,--target railweave_trace)
	@printf '%s\n' $(filter src/%.c tests/%.c,$(C_FILES)) | xargs -P $(CORES) -n 1 clang-tidy -p $(BUILD)-lint --quiet
	flake8 $(PYTHON_FILES) $(PACKAGE_PYTHON) $(wildcard setup.py)
	mypy --config-file python/pyproject.toml $(PACKAGE_PYTHON)
	mypy --config-file python/pyproject.toml $(wildcard bench/*.py)
	shellcheck .ci/run scripts/* tests/*.sh examples/*.sh
	shellcheck --shell bash packaging/railweave.bash
	@[ -d node_modules ] || npm ci --no-audit --no-fund
	npm run --silent lint

format:
	@clang-format -i $(C_FILES)
	@[ ! -d node_modules ] || npm run --silent format

bench: all
	@scripts/install-packages bench outside
	-@scripts/install-packages torch
	python3 -B bench/speed.py $(BUILD)/railweave
	python3 -B bench/scale.py $(BUILD)/railweave
	python3 -B bench/agreement.py $(BUILD)/railweave
	python3 -B bench/recording.py $(BUILD)/railweave
	python3 -B bench/plan_speed.py $(BUILD)/railweave
	python3 -B bench/engines.py $(BUILD)/railweave
	python3 -B bench/random_jobs.py $(BUILD)/railweave
	python3 -B bench/random_jobs.py $(BUILD)/railweave --first 2500
	python3 -B bench/training.py $(BUILD)/railweave
	python3 -B bench/calibration.py $(BUILD)/railweave
	python3 -B bench/live_speed.py $(BUILD)/railweave
	python3 -B bench/live_training.py $(BUILD)/railweave
	python3 -B bench/live_mechanisms.py $(BUILD)/railweave
	python3 -B bench/nccl_net.py $(BUILD)/railweave

claims: all
	@scripts/install-packages bench
	python3 -B bench/claims.py $(BUILD)/railweave

docs: all
	$(BUILD)/railweave help keys > docs/keys.md

install: all
	$(call build,$(BUILD))
	cmake --install $(BUILD) --prefix $(PREFIX)

deb: all
	@scripts/install-packages package
	cd $(BUILD) && cpack

clean:
	rm -rf $(BUILD) $(BUILD)-asan $(BUILD)-tsan $(BUILD)-fuzz $(BUILD)-lint
