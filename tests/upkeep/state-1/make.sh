#!/bin/sh
# How store.tar.gz and answers.jsonl were made, with git-locks 1.0.0 on the PATH. They stand for the stores that
# users have, so they are never made again: a new format gets a directory of its own.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export HOME="$work" GIT_LOCKS_STORE="$work/live" GIT_LOCKS_NOW=1800000000
{
    git locks claim --job build --holder 'Alice Ång' --note 'the "big" one' dist/ 'read me|100%\.md'
    git locks claim --job child --holder 'Alice Ång' --parent build docs/a.md
    git locks claim --job reader --holder bob --shared lib/ Cargo.toml
    git locks claim --job long --holder bob "$(printf '%01300s' x)"
    seq -f 'generated/file-%03g.txt' 100 | git locks claim --job big --holder bob --stdin
    git locks sem create gpu --capacity 3
    for _ in $(seq 40); do git locks extend --job reader --ttl 600; done
    git locks sem acquire gpu --job train --holder carol --note nightly
    git locks claim --job gone --holder bob gone
    git locks sweep
    cp -a live store

    # The rest reaches only the redo log, as when the power fails; its last entry is not even in the header.
    git locks release --job gone
    git locks claim --job logged --holder dan logged
    head -c 4096 live/git-locks/redo >header
    git locks with --job wrapped --holder eve --sem gpu wrapped -- cp -a live last
    cat header >store/git-locks/redo
    tail -c +4097 last/git-locks/redo >>store/git-locks/redo
    rm -r last/git-locks/live
} >/dev/null 2>&1
tar -c --owner=0 --group=0 --numeric-owner --mtime=@1800000000 -C store . | gzip -9n >"$here/store.tar.gz"
export GIT_LOCKS_STORE="$work/last"
{ git locks list && git locks sem list && git locks log; } >"$here/answers.jsonl"
