complete -c picket -n 'string match -q -- "-*" (commandline -ct)' -a '@PICKET_OPTIONS@'
