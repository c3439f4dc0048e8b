# This one release of fish, which Debian 12 has, does not pass `git locks` on to the completions of `git-locks`.
if test $version = 3.6.0
    complete -c git -f -n '__fish_git_using_command locks' -a '(__fish_git_complete_custom_command locks)'
end
