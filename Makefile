PG_CONFIG ?= pg_config
# cpu, or cuda for the GPU build of ONNX Runtime.
RUNTIME ?= cpu
# The folder of statements that `make train` and `make eval` read.
CORPUS ?=

export PG_CONFIG RUNTIME
export ORT_DISABLE_TELEMETRY = 1
export PYTHONPATH = $(CURDIR)/model:$(CURDIR)/pg_test:$(CURDIR)/build/python
TOOLS = build/venv-test
TRAINING = build/venv-train
PEERS = build/venv-bench

.PHONY: all setup install installcheck demo test lint bridge train eval attack-test bench clean
.NOTPARALLEL:

all: setup build/runtime-$(RUNTIME)/libonnxruntime.so
	@scripts/build.sh

setup:
	@scripts/setup.sh $(NEEDS)

# Under sudo, root may have no cargo: then install what `make` has built.
install: $(if $(SUDO_USER),$(if $(shell command -v cargo),all),all)
	@scripts/install.sh

demo: all
	@python3 -m harness.demo

# Against the server that PGHOST and PGPORT name, which must have preloaded the library.
installcheck:
	@python3 -m harness.regress --installed $(REGRESS)

test: NEEDS = tests
test: all bridge $(TOOLS)/installed
	cargo test --locked --workspace --exclude pg_sqlguard
	python3 -m harness.regress $(REGRESS)
	$(TOOLS)/bin/pytest -q

lint: setup $(TOOLS)/installed
	cargo fmt --all --check
	PGRX_PG_CONFIG_PATH=$$(command -v $(PG_CONFIG)) cargo clippy --locked --workspace --all-targets -- -D warnings
	$(TOOLS)/bin/ruff check
	$(TOOLS)/bin/ruff format --check
	$(TOOLS)/bin/mypy

train: bridge $(TRAINING)/installed
	$(TRAINING)/bin/python -m sqlguard_train.train $(need_corpus) $(OPTIONS)

eval: bridge $(TRAINING)/installed
	$(TRAINING)/bin/python -m sqlguard_train.evaluate $(need_corpus) $(OPTIONS)

attack-test: all $(TOOLS)/installed
	$(TOOLS)/bin/python -m attack.run $(OPTIONS)

bench: NEEDS = peers
bench: all $(PEERS)/installed
	cargo bench --locked -p sqlguard-benches
	$(PEERS)/bin/python benches/server.py $(OPTIONS)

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
$(TOOLS)/installed $(TRAINING)/installed $(PEERS)/installed:
	@scripts/setup.sh python
	@echo "Installing the Python packages of $^ into $(@D)."
	@python3 -m venv $(@D) && $(@D)/bin/pip install --quiet --requirement $^ && touch $@
