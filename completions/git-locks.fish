# Completes `git-locks` and each `git-locks-TOOL`. Fish's completion of git turns here for `git locks`.

# The words before the cursor, as they would be after `git locks`.
function __git_locks_words
    string join -- \n (commandline -opc)[2..]
end

# Whether the words so far are these and no more, apart from flags.
function __git_locks_at
    set -l words (__git_locks_words | string match -v -- '-*')
    test "$words" = "$argv"
end

# Whether the words so far start with these.
function __git_locks_in
    set -l words (__git_locks_words)
    set -l length (count $argv)
    test "$words[1..$length]" = "$argv"
end

function __git_locks_takes_flags
    __git_locks_in $argv; and not contains -- -- (__git_locks_words)
end

# The values of one field that open an object in the output of the command that follows.
function __git_locks_names -a field
    GIT_LOCKS_TIMEOUT=2 GIT_TERMINAL_PROMPT=0 git-locks $argv[2..] 2>/dev/null </dev/null |
        string match -arg -- '\{"'$field'":"([^"]*)'
end

function __git_locks_jobs
    __git_locks_names job list
end

function __git_locks_semaphores
    __git_locks_names semaphore sem list
end

function __git_locks_slots
    for name in (__git_locks_semaphores)
        contains -- $name (__git_locks_words)[3..]; and __git_locks_names job sem show $name
    end
end

function __git_locks_command
    set -l words (__git_locks_words)
    if set -l dashes (contains -i -- -- $words)
        set -e words[1..$dashes]
        complete -C (string join -- ' ' (string escape -- $words) (commandline -ct | string collect -a))
    else
        __git_locks_files
    end
end

function __git_locks_files
    __fish_complete_path (commandline -ct)
end

function __git_locks_directories
    __fish_complete_directories (commandline -ct)
end

complete -c git-locks -e
complete -c git-locks -f
# begin fish, which `make man` writes
complete -c git-locks -n '__git_locks_at' -a claim -d 'Reserve paths for a job, all or none'
complete -c git-locks -n '__git_locks_at' -a check -d 'Say who holds each path'
complete -c git-locks -n '__git_locks_at' -a release -d 'Give up reservations, with their descendants'
complete -c git-locks -n '__git_locks_at' -a with -d 'Hold paths or a slot for as long as a command runs'
complete -c git-locks -n '__git_locks_at' -a sem -d 'Count holders of a resource that several may use at once'
complete -c git-locks -n '__git_locks_at' -a batch -d 'Make several claims in one transaction, all or none'
complete -c git-locks -n '__git_locks_at' -a extend -d 'Move a live reservation'\''s expiry'
complete -c git-locks -n '__git_locks_at' -a list -d 'List reservations, or the waiters'
complete -c git-locks -n '__git_locks_at' -a show -d 'Show one reservation in full'
complete -c git-locks -n '__git_locks_at' -a ttl -d 'Say how long a reservation has left'
complete -c git-locks -n '__git_locks_at' -a log -d 'Print the history, oldest first'
complete -c git-locks -n '__git_locks_at' -a sweep -d 'Remove expired reservations and slots'
complete -c git-locks -n '__git_locks_at' -a guard -d 'Refuse a commit of paths that someone else holds'
complete -c git-locks -n '__git_locks_at' -a hook -d 'Reserve each file as a coding agent edits it'
complete -c git-locks -n '__git_locks_at' -a store -d 'Say which store is in use, creating it if need be'
complete -c git-locks -n '__git_locks_at' -a doctor -d 'Check every invariant of the store, changing nothing'
complete -c git-locks -n '__git_locks_at' -a repair -d 'Rebuild a damaged store from the records that are left'
complete -c git-locks -n '__git_locks_at' -a migrate -d 'Import a store of the Bash git-locks'
complete -c git-locks -n '__git_locks_at' -a version -d 'Print the version'
complete -c git-locks -n '__git_locks_at' -a schema -d 'Print the JSON Schema of every line'
complete -c git-locks -n '__git_locks_at' -a help -d 'List the commands, or describe one'
complete -c git-locks -n '__git_locks_at' -l list -d 'Print the name of each tool that this file can be called by'
complete -c git-locks -n '__git_locks_at' -l install -x -a '(__git_locks_directories)' -d 'Link this file into DIR under each of those names'
complete -c git-locks -n '__git_locks_at' -l version -d 'Print the version'
complete -c git-locks -n '__git_locks_at' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags claim' -l job -x -a '(__git_locks_jobs)' -d 'The reservation'\''s name'
complete -c git-locks -n '__git_locks_takes_flags claim' -l holder -x -d 'Who holds it (default: $GIT_LOCKS_HOLDER)'
complete -c git-locks -n '__git_locks_takes_flags claim' -l ttl -x -d 'How long it lasts (default: 14400)'
complete -c git-locks -n '__git_locks_takes_flags claim' -l wait -x -d 'Wait in turn for up to this long for what others hold'
complete -c git-locks -n '__git_locks_takes_flags claim' -l parent -x -a '(__git_locks_jobs)' -d 'End with this job, which must be live and have the same holder'
complete -c git-locks -n '__git_locks_takes_flags claim' -l note -x -d 'One line that tells others why'
complete -c git-locks -n '__git_locks_takes_flags claim' -l shared -d 'Overlap freely with other shared reservations'
complete -c git-locks -n '__git_locks_takes_flags claim' -l no-replace -d 'Refuse if the job is live, instead of taking its place'
complete -c git-locks -n '__git_locks_takes_flags claim' -l stdin -d 'Read the paths from standard input, one a line'
complete -c git-locks -n '__git_locks_takes_flags claim' -s z -d 'With --stdin: names end in NUL, and are taken as they are'
complete -c git-locks -n '__git_locks_takes_flags claim' -l resolve -d 'Take each path as a file name, and find its key in the worktree'
complete -c git-locks -n '__git_locks_takes_flags claim' -l from-root -d 'Take each path as a key from the repository'\''s root, even in a subdirectory'
complete -c git-locks -n '__git_locks_takes_flags claim' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_in claim' -a '(__git_locks_files)'
complete -c git-locks -n '__git_locks_takes_flags check' -l except-holder -x -d 'Ignore this holder'\''s reservations'
complete -c git-locks -n '__git_locks_takes_flags check' -l shared -d 'Ask what a shared claim would meet'
complete -c git-locks -n '__git_locks_takes_flags check' -l stdin -d 'Read the paths from standard input, one a line'
complete -c git-locks -n '__git_locks_takes_flags check' -s z -d 'With --stdin: names end in NUL, and are taken as they are'
complete -c git-locks -n '__git_locks_takes_flags check' -l resolve -d 'Take each path as a file name, and find its key in the worktree'
complete -c git-locks -n '__git_locks_takes_flags check' -l from-root -d 'Take each path as a key from the repository'\''s root, even in a subdirectory'
complete -c git-locks -n '__git_locks_takes_flags check' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_in check' -a '(__git_locks_files)'
complete -c git-locks -n '__git_locks_takes_flags release' -l job -x -a '(__git_locks_jobs)' -d 'A job to release; may be repeated'
complete -c git-locks -n '__git_locks_takes_flags release' -l record -x -d 'Act only if the job'\''s record is exactly this version'
complete -c git-locks -n '__git_locks_takes_flags release' -l acquisition -x -d 'Act only if the job still has this acquisition'
complete -c git-locks -n '__git_locks_takes_flags release' -l stdin -d 'Read receipts from standard input, one JSON line each'
complete -c git-locks -n '__git_locks_takes_flags release' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags with' -l job -x -a '(__git_locks_jobs)' -d 'The reservation'\''s name (default: a fresh one)'
complete -c git-locks -n '__git_locks_takes_flags with' -l holder -x -d 'Who holds it (default: $GIT_LOCKS_HOLDER, then user@host:pid)'
complete -c git-locks -n '__git_locks_takes_flags with' -l ttl -x -d 'End the reservation after this long, even if the command is still running'
complete -c git-locks -n '__git_locks_takes_flags with' -l renew -d 'Hold for as long as the command runs, even with --ttl'
complete -c git-locks -n '__git_locks_takes_flags with' -l wait -x -d 'Wait in turn for up to this long for what others hold'
complete -c git-locks -n '__git_locks_takes_flags with' -l sem -x -a '(__git_locks_semaphores)' -d 'Also take a slot of this semaphore'
complete -c git-locks -n '__git_locks_takes_flags with' -l parent -x -a '(__git_locks_jobs)' -d 'End with this job, which must be live and have the same holder'
complete -c git-locks -n '__git_locks_takes_flags with' -l note -x -d 'One line that tells others why'
complete -c git-locks -n '__git_locks_takes_flags with' -l shared -d 'Overlap freely with other shared reservations'
complete -c git-locks -n '__git_locks_takes_flags with' -l quiet -d 'Print only errors and losses'
complete -c git-locks -n '__git_locks_takes_flags with' -l conflict-exit-code -x -d 'Exit with N instead of 1 when refused'
complete -c git-locks -n '__git_locks_takes_flags with' -l resolve -d 'Take each path as a file name, and find its key in the worktree'
complete -c git-locks -n '__git_locks_takes_flags with' -l from-root -d 'Take each path as a key from the repository'\''s root, even in a subdirectory'
complete -c git-locks -n '__git_locks_takes_flags with' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_in with' -a '(__git_locks_command)'
complete -c git-locks -n '__git_locks_at sem' -a create -d 'Create a semaphore'
complete -c git-locks -n '__git_locks_at sem' -a acquire -d 'Take a slot, or refresh the job'\''s own'
complete -c git-locks -n '__git_locks_at sem' -a release -d 'Give a slot back'
complete -c git-locks -n '__git_locks_at sem' -a show -d 'Show a semaphore and its live slots'
complete -c git-locks -n '__git_locks_at sem' -a list -d 'Show every semaphore'
complete -c git-locks -n '__git_locks_at sem' -a delete -d 'Delete a semaphore that has no live slot'
complete -c git-locks -n '__git_locks_at sem' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags batch' -l wait -x -d 'Wait in turn for up to this long for what others hold'
complete -c git-locks -n '__git_locks_takes_flags batch' -l no-replace -d 'Refuse if the job is live, instead of taking its place'
complete -c git-locks -n '__git_locks_takes_flags batch' -l resolve -d 'Take each path as a file name, and find its key in the worktree'
complete -c git-locks -n '__git_locks_takes_flags batch' -l from-root -d 'Take each path as a key from the repository'\''s root, even in a subdirectory'
complete -c git-locks -n '__git_locks_takes_flags batch' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags extend' -l ttl -x -d 'Expire this long from now'
complete -c git-locks -n '__git_locks_takes_flags extend' -l job -x -a '(__git_locks_jobs)' -d 'The reservation'\''s name'
complete -c git-locks -n '__git_locks_takes_flags extend' -l acquisition -x -d 'Act only if the job still has this acquisition'
complete -c git-locks -n '__git_locks_takes_flags extend' -l stdin -d 'Read receipts from standard input, one JSON line each'
complete -c git-locks -n '__git_locks_takes_flags extend' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags list' -l holder -x -d 'Only this holder'\''s'
complete -c git-locks -n '__git_locks_takes_flags list' -l live -d 'Only live reservations'
complete -c git-locks -n '__git_locks_takes_flags list' -l expired -d 'Only expired reservations'
complete -c git-locks -n '__git_locks_takes_flags list' -l waiting -d 'List the waiters, in turn, instead'
complete -c git-locks -n '__git_locks_takes_flags list' -l resolve -d 'Take each path as a file name, and find its key in the worktree'
complete -c git-locks -n '__git_locks_takes_flags list' -l from-root -d 'Take each path as a key from the repository'\''s root, even in a subdirectory'
complete -c git-locks -n '__git_locks_takes_flags list' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_in list' -a '(__git_locks_files)'
complete -c git-locks -n '__git_locks_takes_flags show' -l job -x -a '(__git_locks_jobs)' -d 'The reservation'\''s name'
complete -c git-locks -n '__git_locks_takes_flags show' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags ttl' -l job -x -a '(__git_locks_jobs)' -d 'The reservation'\''s name'
complete -c git-locks -n '__git_locks_takes_flags ttl' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags log' -l since -x -d 'Only the events after this one'
complete -c git-locks -n '__git_locks_takes_flags log' -l follow -d 'Go on printing each event as it commits'
complete -c git-locks -n '__git_locks_takes_flags log' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags sweep' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags guard' -l holder -x -d 'Whose commit this is (default: $GIT_LOCKS_HOLDER, then the agent'\''s session)'
complete -c git-locks -n '__git_locks_takes_flags guard' -l install -d 'Write the pre-commit hook that runs this check'
complete -c git-locks -n '__git_locks_takes_flags guard' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags hook' -l ttl -x -d 'How long each file is held after its last edit (default: 900)'
complete -c git-locks -n '__git_locks_takes_flags hook' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags store' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags doctor' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags repair' -l offline -d 'Confirm that no other client is using the store'
complete -c git-locks -n '__git_locks_takes_flags repair' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags migrate' -l offline -d 'Confirm that no other client is using the store'
complete -c git-locks -n '__git_locks_takes_flags migrate' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags version' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags schema' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_at help' -a claim -d 'Reserve paths for a job, all or none'
complete -c git-locks -n '__git_locks_at help' -a check -d 'Say who holds each path'
complete -c git-locks -n '__git_locks_at help' -a release -d 'Give up reservations, with their descendants'
complete -c git-locks -n '__git_locks_at help' -a with -d 'Hold paths or a slot for as long as a command runs'
complete -c git-locks -n '__git_locks_at help' -a sem -d 'Count holders of a resource that several may use at once'
complete -c git-locks -n '__git_locks_at help' -a batch -d 'Make several claims in one transaction, all or none'
complete -c git-locks -n '__git_locks_at help' -a extend -d 'Move a live reservation'\''s expiry'
complete -c git-locks -n '__git_locks_at help' -a list -d 'List reservations, or the waiters'
complete -c git-locks -n '__git_locks_at help' -a show -d 'Show one reservation in full'
complete -c git-locks -n '__git_locks_at help' -a ttl -d 'Say how long a reservation has left'
complete -c git-locks -n '__git_locks_at help' -a log -d 'Print the history, oldest first'
complete -c git-locks -n '__git_locks_at help' -a sweep -d 'Remove expired reservations and slots'
complete -c git-locks -n '__git_locks_at help' -a guard -d 'Refuse a commit of paths that someone else holds'
complete -c git-locks -n '__git_locks_at help' -a hook -d 'Reserve each file as a coding agent edits it'
complete -c git-locks -n '__git_locks_at help' -a store -d 'Say which store is in use, creating it if need be'
complete -c git-locks -n '__git_locks_at help' -a doctor -d 'Check every invariant of the store, changing nothing'
complete -c git-locks -n '__git_locks_at help' -a repair -d 'Rebuild a damaged store from the records that are left'
complete -c git-locks -n '__git_locks_at help' -a migrate -d 'Import a store of the Bash git-locks'
complete -c git-locks -n '__git_locks_at help' -a version -d 'Print the version'
complete -c git-locks -n '__git_locks_at help' -a schema -d 'Print the JSON Schema of every line'
complete -c git-locks -n '__git_locks_at help' -a help -d 'List the commands, or describe one'
complete -c git-locks -n '__git_locks_at help' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags sem create' -l capacity -x -d 'How many slots may be held at once'
complete -c git-locks -n '__git_locks_takes_flags sem create' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags sem acquire' -l job -x -a '(__git_locks_slots)' -d 'The slot'\''s name'
complete -c git-locks -n '__git_locks_takes_flags sem acquire' -l holder -x -d 'Who holds it (default: $GIT_LOCKS_HOLDER)'
complete -c git-locks -n '__git_locks_takes_flags sem acquire' -l ttl -x -d 'How long it lasts (default: 14400)'
complete -c git-locks -n '__git_locks_takes_flags sem acquire' -l wait -x -d 'Wait in turn for up to this long for what others hold'
complete -c git-locks -n '__git_locks_takes_flags sem acquire' -l note -x -d 'One line that tells others why'
complete -c git-locks -n '__git_locks_takes_flags sem acquire' -l no-replace -d 'Refuse if the job has a live slot, instead of refreshing it'
complete -c git-locks -n '__git_locks_takes_flags sem acquire' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_in sem acquire' -a '(__git_locks_semaphores)'
complete -c git-locks -n '__git_locks_takes_flags sem release' -l job -x -a '(__git_locks_slots)' -d 'The slot'\''s name'
complete -c git-locks -n '__git_locks_takes_flags sem release' -l record -x -d 'Act only if the job'\''s record is exactly this version'
complete -c git-locks -n '__git_locks_takes_flags sem release' -l acquisition -x -d 'Act only if the job still has this acquisition'
complete -c git-locks -n '__git_locks_takes_flags sem release' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_in sem release' -a '(__git_locks_semaphores)'
complete -c git-locks -n '__git_locks_takes_flags sem show' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_in sem show' -a '(__git_locks_semaphores)'
complete -c git-locks -n '__git_locks_takes_flags sem list' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_takes_flags sem delete' -l help -d 'Print the help'
complete -c git-locks -n '__git_locks_in sem delete' -a '(__git_locks_semaphores)'
complete -c git-locks-claim -w 'git-locks claim'
complete -c git-locks-check -w 'git-locks check'
complete -c git-locks-release -w 'git-locks release'
complete -c git-locks-with -w 'git-locks with'
complete -c git-locks-sem -w 'git-locks sem'
complete -c git-locks-batch -w 'git-locks batch'
complete -c git-locks-extend -w 'git-locks extend'
complete -c git-locks-list -w 'git-locks list'
complete -c git-locks-show -w 'git-locks show'
complete -c git-locks-ttl -w 'git-locks ttl'
complete -c git-locks-log -w 'git-locks log'
complete -c git-locks-sweep -w 'git-locks sweep'
complete -c git-locks-guard -w 'git-locks guard'
complete -c git-locks-hook -w 'git-locks hook'
complete -c git-locks-store -w 'git-locks store'
complete -c git-locks-doctor -w 'git-locks doctor'
complete -c git-locks-repair -w 'git-locks repair'
complete -c git-locks-migrate -w 'git-locks migrate'
# end fish
