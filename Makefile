# Meson does the building; the scripts do the rest. docs/testing.md describes each target.
.PHONY: all run test unit fuzz e2e fixtures test-vm test-vm-arm64 cross-arm64 lint format bench clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	@scripts/build build

# CMD travels in the environment, unexpanded, so that its quotes and dollar signs arrive as typed.
unexport CMD
run: export TYPED_CMD := $(value CMD)
run: all
	@if [ -n "$$TYPED_CMD" ]; then exec build/berm run -- sh -c "$$TYPED_CMD"; else scripts/demo build/berm; fi

# docs/install.md describes these, and PREFIX and DESTDIR, which reach the scripts in the environment.
.PHONY: install uninstall deb tarball
install:
	@packaging/prepare
	@packaging/install

uninstall:
	@packaging/install --remove

deb tarball: all
	@$(if $(filter arm64,$(CROSS)),scripts/cross-arm64)
	@packaging/$@

test: unit e2e

unit:
	@scripts/install-packages build test
	@scripts/unit build/unit
	@scripts/unit build/sanitize -Db_sanitize=address,undefined
	@scripts/install-packages fuzz
	@scripts/fuzz --brief

fuzz:
	@scripts/install-packages build fuzz
	@scripts/fuzz

.PHONY: test-faults
test-faults: all
	@scripts/install-packages test
	@BERM_THOROUGH=$${BERM_THOROUGH:-1} scripts/e2e tests/e2e/faults/test_faults_*.py -q -s

e2e: all fixtures
	@scripts/e2e

fixtures:
	@scripts/install-packages test
	@scripts/fetch-node-tools
	@scripts/fetch-node-tools tests/fixtures/package-managers
	@scripts/fetch-node-tools tests/fixtures/vitest
	@scripts/fetch-node-tools tests/fixtures/sandboxes
	@scripts/fetch-node-tools tests/fixtures/agents
	@scripts/fetch-kubernetes

test-vm: all
	@scripts/install-packages vm
	@scripts/build build/unit -Dunit_tests=true
	@tests/vm/run amd64

test-vm-arm64: cross-arm64
	@scripts/install-packages vm
	@tests/vm/run arm64

cross-arm64:
	@scripts/install-packages build
	@scripts/cross-arm64

lint:
	@scripts/install-packages build lint
	@scripts/lint

format:
	@scripts/install-packages lint
	@scripts/sources c | xargs clang-format -i

bench: all
	@scripts/install-packages bench
	@scripts/fetch-node-tools
	@scripts/fetch-node-tools tests/fixtures/sandboxes || echo 'Going on without srt and Codex.' >&2
	@scripts/bench

clean:
	rm -rf build
