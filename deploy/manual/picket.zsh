#compdef picket picketctl
local -a commands_of_picketctl=(@COMMANDS@) command_options=(@COMMAND_OPTIONS@) before=(${words[2,CURRENT-1]})
local -a given=(${before:*commands_of_picketctl})

if [[ $service == picket && $PREFIX == -* ]]; then
    compadd -- @PICKET_OPTIONS@
elif [[ $PREFIX == -* ]]; then
    compadd -- @COMMON_OPTIONS@ ${${(M)command_options:#$given[1]:*}#*:}
elif [[ $service == picketctl && -z $given ]]; then
    compadd -a commands_of_picketctl || _files
else
    _files
fi
