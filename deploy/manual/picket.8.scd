picket(8)

# NAME

picket - high-availability supervisor for Redis and Valkey

# SYNOPSIS

*picket* [_FLAG_] _FILE_ [*--*_directive_ _word_ ...] [*-*]

# DESCRIPTION

Picket watches the Redis or Valkey groups that _FILE_ names, and promotes a replica when a primary fails. It takes the
place of Redis Sentinel, with the same file, commands and events, and can vote in one quorum with it.

Each option acts as a line added to the file, and *-* reads more lines from standard input.

# FLAGS

@PICKET_FLAGS@

# DIRECTIVES

Each is shown with its default, or with "..." if it has none.

@PICKET_DIRECTIVES@

# SIGNALS

*SIGTERM*, *SIGINT*
	Stop.

*SIGHUP*
	Read the certificates, the secret files and the ACL file again. _FILE_ is not read again.

# FILES

_/etc/picket/sentinel.conf_, _/var/lib/picket_
	The file and the state of *picket.service*.

_/etc/picket/NAME.conf_, _/var/lib/picket-NAME_
	Those of *picket@NAME.service*.

_share/picket/sentinel.conf_, under _/usr_ or _/usr/local_
	A commented file to start from.

# SEE ALSO

*picketctl*(1), and the manual in _share/doc/picket_.
