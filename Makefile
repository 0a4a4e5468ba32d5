PG_CONFIG ?= pg_config
# cpu, or cuda for the GPU build of ONNX Runtime.
RUNTIME ?= cpu
# The folder of statements that `make train` and `make eval` read.
CORPUS ?=

# For `make train`: input, edits, or an architecture from docs/published.md. By default, the statement model.
MODEL ?=
# The servers that `make test-all` runs on.
VERSIONS ?= 14 15 16 17 18

export PG_CONFIG RUNTIME
export ORT_DISABLE_TELEMETRY = 1
export PYTHONPATH = $(CURDIR)/model:$(CURDIR)/pg_test:$(CURDIR)/build/python
TOOLS = build/venv-test
TRAINING = build/venv-train
PEERS = build/venv-bench
PACKAGING = build/venv-package

.PHONY: all setup install installcheck package demo test test-server test-all test-packages test-postgres
.PHONY: test-training attack-test soak lint bridge published-sql models train eval eval-context eval-input eval-audit compare bench clean
.NOTPARALLEL:

all: setup build/runtime-$(RUNTIME)/libonnxruntime.so
	@scripts/build.sh

setup:
	@scripts/setup.sh $(NEEDS)

# Under sudo, root may have no cargo: then install what `make` has built.
install: $(if $(SUDO_USER),$(if $(shell command -v cargo),all),all)
	@scripts/install.sh build

package: NEEDS = package
package: setup build/runtime-$(RUNTIME)/libonnxruntime.so $(PACKAGING)/installed
	@scripts/build.sh --portable
	@scripts/package.sh build/portable build/packages

demo: all
	@python3 -m harness.demo

# Against the server that PGHOST and PGPORT name, which must have preloaded the library.
installcheck:
	@python3 -m harness.regress --installed $(REGRESS)

test: test-server
	cargo test --locked --workspace --exclude pg_sqlguard
	$(TOOLS)/bin/pytest -q pg_test/detection

test test-server: NEEDS = tests package
test-server: all bridge $(TOOLS)/installed
	python3 -m harness.regress $(REGRESS)
	$(TOOLS)/bin/pytest -q pg_test/cluster pg_test/command

# The later servers are also reached by pg_upgrade from 15.
test-all: setup
	set -e; for major in $(VERSIONS); do \
	  server=$$(scripts/find-program.sh pg_config $$major); \
	  from=$$(scripts/find-program.sh pg_config $$((major < 15 ? major : 15)) $$server); \
	  $(MAKE) PG_CONFIG=$$from; \
	  UPGRADE_FROM=$$from $(MAKE) test-server PG_CONFIG=$$server; \
	done

# On the packages of a release. `make test` runs the same tests on packages of its own build.
test-packages: package $(TOOLS)/installed
	PACKAGES=build/packages $(TOOLS)/bin/pytest -q pg_test/cluster/test_packages.py

test-postgres: NEEDS = package
test-postgres: all
	python3 -m harness.postgres_suite

test-training: all bridge $(TRAINING)/installed
	$(TRAINING)/bin/python -m pytest -q model/tests

lint: setup $(TOOLS)/installed
	cargo fmt --all --check
	PGRX_PG_CONFIG_PATH=$$(command -v $(PG_CONFIG)) cargo clippy --locked --workspace --all-targets -- -D warnings
	$$(scripts/find-program.sh cargo-deny) --locked --workspace check licenses bans sources
	$(TOOLS)/bin/ruff check
	$(TOOLS)/bin/ruff format --check
	$(TOOLS)/bin/mypy

trainer = $(if $(filter-out input edits,$(MODEL)),papers.statements.train --model $(MODEL),sqlguard_train.$(TRAINER_$(MODEL))train)
TRAINER_input = inputs.
TRAINER_edits = context.
train: bridge $(TRAINING)/installed
	$(TRAINING)/bin/python -m $(trainer) $(need_corpus) $(OPTIONS)

# MIRROR is a folder of git directories, OWNER/REPOSITORY, to read in place of GitHub.
published-sql: $(TRAINING)/installed
	$(TRAINING)/bin/python -m published_sql $(if $(MIRROR),--mirror $(MIRROR))

# The shipped models, from scratch.
models: published-sql
	$(MAKE) train MODEL= OPTIONS=
	$(MAKE) train MODEL=input OPTIONS=
	$(MAKE) train MODEL=edits OPTIONS=

eval: MODULE = sqlguard_train.evaluate
eval-context: MODULE = sqlguard_train.context.evaluate
eval-input: MODULE = sqlguard_train.inputs.evaluate
eval-audit: MODULE = papers.code.compare
compare: MODULE = papers.statements.compare
eval-audit: NEEDS = tests
eval-audit: all
eval eval-context eval-input eval-audit compare: bridge $(TRAINING)/installed
	$(TRAINING)/bin/python -m $(MODULE) $(need_corpus) $(OPTIONS)

soak: all $(TOOLS)/installed
	$(TOOLS)/bin/python -m endurance.run $(OPTIONS)

attack-test: all bridge $(TOOLS)/installed
	$(TOOLS)/bin/python -m attack.run $(OPTIONS)

bench: NEEDS = peers
bench: all $(PEERS)/installed
	$(if $(OPTIONS),,cargo bench --locked --quiet -p sqlguard-benches)
	$(PEERS)/bin/python -m benches.run $(OPTIONS)

clean:
	rm -rf build target

need_corpus = $(or $(CORPUS),$(error Set CORPUS to the corpus folder, as in: make $@ CORPUS=path/to/corpus))

bridge: setup build/runtime-cpu/libonnxruntime.so
	cargo build --locked --release -p sqlguard-pybridge
	@install -D $(or $(CARGO_TARGET_DIR),target)/release/libsqlguard_core.so build/python/sqlguard_core.so

build/runtime-%/libonnxruntime.so: scripts/fetch-runtime.sh
	@scripts/fetch-runtime.sh $*

$(TOOLS)/installed: pg_test/requirements.txt
$(TRAINING)/installed: model/requirements.txt
$(PEERS)/installed: benches/requirements.txt
$(PACKAGING)/installed: packaging/requirements.txt
$(TOOLS)/installed $(TRAINING)/installed $(PEERS)/installed $(PACKAGING)/installed:
	@scripts/setup.sh python
	@echo "Installing the Python packages of $^ into $(@D)."
	@python3 -m venv $(@D) && $(@D)/bin/pip install --quiet --requirement $^ && touch $@
