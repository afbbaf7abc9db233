set -l typing_option 'string match -q -- "-*" (commandline -ct)'
complete -c picketctl -n 'not __fish_seen_subcommand_from @COMMANDS@' -f -a '@COMMANDS@'
complete -c picketctl -n $typing_option -a '@COMMON_OPTIONS@'
for pair in @COMMAND_OPTIONS@
    set -l parts (string split : $pair)
    complete -c picketctl -n "$typing_option; and __fish_seen_subcommand_from $parts[1]" -a $parts[2]
end
