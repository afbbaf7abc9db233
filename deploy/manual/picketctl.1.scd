picketctl(1)

# NAME

picketctl - operate a fleet of Picket supervisors

# SYNOPSIS

*picketctl* [_option_...] _command_ [_argument_...]

# DESCRIPTION

Given any one supervisor, picketctl finds the others, shows what they see, and applies a change to all of them.

# COMMANDS

@COMMAND_PAGES@

# OPTIONS

@COMMON_HELP@

# EXIT STATUS

@EXIT_STATUS@

# SEE ALSO

*picket*(8), and the manual in _share/doc/picket_ under _/usr_ or _/usr/local_.
