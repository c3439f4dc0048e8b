CARGO ?= cargo
export CARGO_TARGET_DIR ?= target
export PREFIX ?= $(HOME)/.local
export DESTDIR
MAKEFLAGS += --no-print-directory

RELEASE := $(CARGO_TARGET_DIR)/release
STATIC := $(CARGO_TARGET_DIR)/static
SOURCES := static.ld Cargo.toml Cargo.lock lib/Cargo.toml $(shell find bins cli lib/src schema -type f)

.PHONY: all static demo install uninstall dist man test lint soak bench

all:
	$(CARGO) build --release --locked
	@touch $(RELEASE)/.made

# One file that needs no libc. At a fixed address it has nothing to relocate when it starts.
static:
	$(CARGO) rustc --profile static --locked --package git-locks --bin git-locks -- \
		-C target-feature=+crt-static -C relocation-model=static -C link-arg=-Tstatic.ld

# What is up to date is installed without cargo, which is seldom on the PATH under sudo.
$(RELEASE)/.made: $(SOURCES)
	$(MAKE) all

$(STATIC)/git-locks: $(SOURCES)
	$(MAKE) static

demo:
	$(CARGO) build --release --locked --bin git-locks
	@scripts/demo $(RELEASE)

ifeq ($(filter-out 0,$(MULTICALL)),)
install: $(RELEASE)/.made
	@scripts/install tools $(RELEASE)
else
install: $(STATIC)/git-locks
	@scripts/install multicall $(STATIC)
endif

uninstall:
	@scripts/install remove

dist: $(STATIC)/git-locks
	@scripts/dist $(STATIC) $(CARGO_TARGET_DIR)/dist

# Rewrites the parts of man/ and completions/ that come from the tools' own tables.
man:
	REGENERATE=1 $(CARGO) test --locked --test package generated::

# One test needs the static executable, and would otherwise build it in silence.
test:
	scripts/needs test
	$(MAKE) static
	$(CARGO) test --locked --no-fail-fast

lint:
	scripts/needs lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) check --locked --workspace --all-features
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --locked --workspace --no-deps
	shellcheck .ci/run scripts/* completions/git-locks.bash

# The long runs, on optimised code: the fuzzers of the store, which do more there, and the tests marked `ignore`.
soak:
	scripts/needs test soak
	$(CARGO) test --locked --profile soak --lib store::
	$(CARGO) test --locked --profile soak --no-fail-fast -- --ignored --nocapture --test-threads=1

bench: all static
	scripts/needs bench
	$(CARGO) bench --locked --bench bench -- $(ONLY)
