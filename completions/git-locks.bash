# shellcheck shell=bash
# Completes `git locks`, `git-locks` and each `git-locks-TOOL`. Needs the bash-completion package.

# Sets what the command $1 takes: `commands` below it, `flags` (as FLAG=KIND, where there is a value) and a kind
# of `operand`.
__git_locks_grammar() {
    commands='' flags='' operand=''
    case $1 in
    # begin bash, which `make man` writes
    '')
        commands='claim check release with sem batch extend list show ttl log sweep guard hook store doctor repair migrate version schema help'
        flags='--list --install=directories --version --help'
        operand='commands'
        ;;
    'claim')
        flags='--job=jobs --holder= --ttl= --wait= --parent=jobs --note= --shared --no-replace --stdin -z --resolve --from-root --help'
        operand='files'
        ;;
    'check')
        flags='--except-holder= --shared --stdin -z --resolve --from-root --help'
        operand='files'
        ;;
    'release')
        flags='--job=jobs --record= --acquisition= --stdin --help'
        ;;
    'with')
        flags='--job=jobs --holder= --ttl= --renew --wait= --sem=semaphores --parent=jobs --note= --shared --quiet --conflict-exit-code= --resolve --from-root --help'
        operand='command'
        ;;
    'sem')
        commands='create acquire release show list delete'
        flags='--help'
        operand='commands'
        ;;
    'batch')
        flags='--wait= --no-replace --resolve --from-root --help'
        ;;
    'extend')
        flags='--ttl= --job=jobs --acquisition= --stdin --help'
        ;;
    'list')
        flags='--holder= --live --expired --waiting --resolve --from-root --help'
        operand='files'
        ;;
    'show')
        flags='--job=jobs --help'
        ;;
    'ttl')
        flags='--job=jobs --help'
        ;;
    'log')
        flags='--since= --follow --help'
        ;;
    'sweep')
        flags='--help'
        ;;
    'guard')
        flags='--holder= --install --help'
        ;;
    'hook')
        flags='--ttl= --help'
        ;;
    'store')
        flags='--help'
        ;;
    'doctor')
        flags='--help'
        ;;
    'repair')
        flags='--offline --help'
        ;;
    'migrate')
        flags='--offline --help'
        ;;
    'version')
        flags='--help'
        ;;
    'schema')
        flags='--help'
        ;;
    'help')
        commands='claim check release with sem batch extend list show ttl log sweep guard hook store doctor repair migrate version schema help'
        flags='--help'
        operand='commands'
        ;;
    'sem create')
        flags='--capacity= --help'
        ;;
    'sem acquire')
        flags='--job=slots --holder= --ttl= --wait= --note= --no-replace --help'
        operand='semaphores'
        ;;
    'sem release')
        flags='--job=slots --record= --acquisition= --help'
        operand='semaphores'
        ;;
    'sem show')
        flags='--help'
        operand='semaphores'
        ;;
    'sem list')
        flags='--help'
        ;;
    'sem delete')
        flags='--help'
        operand='semaphores'
        ;;
    # end bash
    esac
}

# The values of the field $1 that open an object in the output of the command that follows.
__git_locks_names() {
    local run=(git-locks)
    # Git's own completion has a wrapper that repeats any -C and --git-dir.
    [[ ${words[0]} == *git-locks* ]] || run=(__git locks)
    GIT_LOCKS_TIMEOUT=2 GIT_TERMINAL_PROMPT=0 "${run[@]}" "${@:2}" 2>/dev/null </dev/null |
        grep -o "{\"$1\":\"[^\"]*" | cut -d '"' -f 4
}

# Completes `cur`, where `words` from the index $1 on are the arguments of the command $2.
__git_locks_complete() {
    local at name=$2 commands flags operand kind semaphore='' offer='' typed=$cur flag=''
    __git_locks_grammar "$name"
    for ((at = $1; at < cword; at++)); do
        if [[ $flag ]]; then
            flag=
        elif [[ ${words[at]} == -- ]]; then
            flags=
            [[ $operand == command ]] && break
        elif [[ ${words[at]} == -* ]]; then
            [[ " $flags" == *" ${words[at]}="* ]] && flag=${words[at]}
        elif [[ $commands ]]; then
            name=${name:+$name }${words[at]}
            __git_locks_grammar "$name"
        elif [[ $operand == semaphores ]]; then
            semaphore=${words[at]} operand=
        fi
    done

    compopt +o nospace +o default +o bashdefault
    if ((at < cword)); then
        # COMP_WORDS is also split at `=` and `:`, so the command is at another index there.
        for ((at = 1; at < COMP_CWORD; at++)); do
            [[ ${COMP_WORDS[at]} == -- ]] && break
        done
        _command_offset $((at + 1))
        return
    fi

    [[ ! $flag && $cur == --*=* ]] && flag=${cur%%=*} typed=${cur#*=}
    kind=$operand
    if [[ $flag ]]; then
        kind=
        for at in $flags; do
            [[ $at == "$flag="* ]] && kind=${at#*=}
        done
    elif [[ $cur == -* && $flags ]]; then
        kind=flags
    fi
    case $kind in
    flags) for at in $flags; do offer+=" ${at%=*}"; done ;;
    jobs) offer=$(__git_locks_names job list) ;;
    slots) offer=$(__git_locks_names job sem show "$semaphore") ;;
    semaphores) offer=$(__git_locks_names semaphore sem list) ;;
    commands) offer=$commands ;;
    directories) compopt -o dirnames ;;
    files | command) compopt -o default ;;
    esac
    # Not by `compgen -W`, which would expand what a store holds.
    COMPREPLY=()
    while read -r at; do
        [[ $at && $at == "$typed"* ]] && COMPREPLY+=("$at")
    done <<<"${offer// /$'\n'}"
    return 0
}

# Git's completion calls this, with `words`, `cword` and `cur` set.
_git_locks() {
    __git_locks_complete $((${__git_cmd_idx:-1} + 1)) ''
}

__git_locks_main() {
    local cur words cword tool=${1##*git-locks}
    _get_comp_words_by_ref -n =: cur words cword
    __git_locks_complete 1 "${tool#-}"
}

# begin executables, which `make man` writes
complete -F __git_locks_main git-locks \
    git-locks-claim \
    git-locks-check \
    git-locks-release \
    git-locks-with \
    git-locks-sem \
    git-locks-batch \
    git-locks-extend \
    git-locks-list \
    git-locks-show \
    git-locks-ttl \
    git-locks-log \
    git-locks-sweep \
    git-locks-guard \
    git-locks-hook \
    git-locks-store \
    git-locks-doctor \
    git-locks-repair \
    git-locks-migrate
# end executables
