/* The handlers that table.c names. To add a command, write one, declare it here and give it a row there.
 *
 * A handler runs once the arity, the login, the ACL and the protected default have been checked. It writes one reply to
 * call->out, or takes a slot for it. */
#pragma once

struct call;
typedef void command_handler(struct call *call);

/* session.c */
command_handler run_ping, run_auth, run_hello, run_quit, run_shutdown;

/* info.c */
command_handler run_info;

/* pubsub.c */
command_handler run_subscribe, run_unsubscribe, run_psubscribe, run_punsubscribe;

/* peers.c */
command_handler run_publish, run_question;

/* records.c */
command_handler run_primary, run_primaries, run_replicas, run_members;

/* queries.c */
command_handler run_role, run_primary_address, run_myid, run_ckquorum, run_info_cache, run_pending_scripts;

/* orders.c */
command_handler run_failover, run_monitor, run_remove, run_reset, run_flushconfig, run_simulate_failure;

/* operations.c */
command_handler run_switchover, run_hold, run_release, run_forget;

/* reporting.c */
command_handler run_report, run_test_webhook;

/* salvage.c */
command_handler run_salvage;

/* settings.c */
command_handler run_set, run_config, run_debug;

/* client_commands.c */
command_handler run_client_id, run_client_getname, run_client_setname, run_client_setinfo, run_client_info,
    run_client_list, run_client_kill, run_client_pause, run_client_unpause, run_client_unblock, run_client_reply,
    run_client_no_evict;

/* tracking.c */
command_handler run_client_tracking, run_client_trackinginfo, run_client_caching, run_client_getredir;

/* acl_commands.c */
command_handler run_acl_whoami, run_acl_cat, run_acl_genpass, run_acl_users, run_acl_list, run_acl_getuser,
    run_acl_setuser, run_acl_deluser, run_acl_dryrun, run_acl_load, run_acl_save;

/* denials.c */
command_handler run_acl_log;

/* introspection.c */
command_handler run_help, run_command_count, run_command_list, run_command_info, run_command_docs, run_command_getkeys;
