CARGO ?= cargo

.PHONY: all static test lint soak bench

all:
	$(CARGO) build --release --locked

# One file that needs no libc. At a fixed address it has nothing to relocate when it starts.
static:
	$(CARGO) rustc --profile static --locked --package git-locks --bin git-locks -- \
		-C target-feature=+crt-static -C relocation-model=static

test:
	scripts/needs test
	$(CARGO) test --locked

lint:
	scripts/needs lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) check --locked --workspace --all-features
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --locked --workspace --no-deps
	shellcheck .ci/run scripts/*

# The long runs: the tests that are marked `ignore`, on optimised code.
soak:
	scripts/needs test soak
	$(CARGO) test --locked --release -- --ignored --nocapture --test-threads=1

bench: all static
	scripts/needs bench
	$(CARGO) bench --locked --bench bench -- $(ONLY)
