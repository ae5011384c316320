// Salt's settings that muster does not read, and why. Of those that it reads, the options' declarations say the rest.
import { isDeepStrictEqual } from 'node:util'
import { globToRegExp } from '../../base/glob.ts'
import { keysOf } from '../../config/option.ts'
import { OPTIONS } from '../../features/settings.ts'
import { isTruthy } from '../../value/truth.ts'
import type { Value } from '../../value/value.ts'
import type { Fate } from './verdict.ts'

/** `globs` has spaces between them. */
function anyOf(globs: string): (key: string) => boolean {
  const patterns = globs.trim().split(/\s+/).map(globToRegExp)
  return (key) => patterns.some((pattern) => pattern.test(key))
}

/** Each reason, with its keys. */
function reasons(table: Record<string, string>): (key: string) => string | undefined {
  const rows = Object.entries(table).map(([reason, globs]) => ({ reason, has: anyOf(globs) }))
  return (key) => rows.find(({ has }) => has(key))?.reason
}

const DECLARED = keysOf(OPTIONS).map((key) => ({ ...key, has: anyOf([...key.names, key.saltNames ?? ''].join(' ')) }))
const declarationsOf = (key: string) => DECLARED.filter(({ has }) => has(key))

/** Why a key is not copied although muster would accept it: it would do nothing, or do harm. */
export function leftBehind(key: string): string | undefined {
  if (key === 'include' || key === 'default_include') return 'the files that it names were read'
  return declarationsOf(key).find(({ saltUnneeded }) => saltUnneeded)?.saltUnneeded
}

export const servesFleet = (key: string) => declarationsOf(key).some(({ salt }) => salt === 'fleet')
export const isMastersToSay = (key: string) => declarationsOf(key).some(({ salt }) => salt === 'master')
/** Keys that only muster has. In Salt's config they are somebody's data, which muster would take for settings. */
export const isMustersOwn = (key: string) => declarationsOf(key).some(({ salt }) => salt === 'unknown')

const unneeded = reasons({
  'a master sees every host behind its relays, and waits for each by name':
    'order_masters syndic_wait syndic_*forward* syndic_failover gather_job_timeout show_timeout show_jid',
  'links have heartbeats, and are dialled again for ever': `
    tcp_keepalive* ping_interval ping_on_rotate master_alive_interval master_tries master_failback* recon_* retry_dns*
    resolve_dns_fallback auth_timeout auth_tries auth_safemode acceptance_wait_time* rejected_retry random_reauth_delay
    random_startup_delay tcp_authentication_retries tcp_reconnect_backoff restart_on_error minion_restart_command`,
  'a minion picks one of its join addresses at random, and moves on when it fails':
    'master_type master_shuffle random_master master_uri_format',
  'a result stays on its minion until a master has it on disk': 'return_retry_* cache_jobs pub_ret',
  "masters share keys, grains, the mine and jobs among themselves, and need no cache's server": `
    cache consul.* cache.* memcache_* minion_data_cache* job_cache job_cache_store_endtime key_cache con_cache
    preserve_minion_cache enforce_mine_cache cluster_mode unique_jid`,
  'nothing is cached that could go stale':
    'pillar_cache* minion_pillar_cache gpg_cache* grains_cache* cache_sreqs roots_update_interval fileserver_list_cache_time',
  'muster has one port, and its own transport': `
    transport publish_port zmq_* pub_hwm ipc_* tcp_pu*_port tcp_master_* ipv6 serial ssl sock_pool_size file_buffer_size
    salt_cp_chunk_size max_event_size source_ret_port source_publish_port detect_remote_minions remote_minions_port`,
  "every host has its own key, everything is signed, and a token or --fleet-fingerprint pins the fleet's identity": `
    pki_dir keysize master_finger syndic_finger master_sign_* verify_master_pubkey_sign always_verify_signature
    master_*pubkey_signature sign_pub_messages *minion_sign_messages drop_messages_signature_fail rotate_aes_key
    publish_session auth_mode permissive_pki_access key_pass signing_key_pass hash_type`,
  'an agent is one process, with no workers to tune': `
    worker_threads *_niceness multiprocessing max_open_files modules_max_memory minion_jid_queue_hwm maintenance_interval
    fileserver_interval master_stats* multifunc_ordered`,
  'muster keeps all its files in its data directory':
    'root_dir cachedir sock_dir *pidfile conf_file extension_modules verify_env append_minionid_config_dirs *_verify_config client_acl_verify',
  'muster has one log, in a format of its own':
    'log_datefmt* log_fmt_* log_granular_levels key_logfile syndic_log_file',
  'there is no Python':
    'cython_enable enable_zip_modules optimization_order clean_dynamic_modules features pillar_version',
  'the id is written down': 'minion_id_* id_function append_domain',
  "an account's rights say what it may call": 'netapi_enable_clients keep_acl_in_token eauth_tokens',
})

const unsupported = reasons({
  'muster has no beacons or engines; schedule a job that sends an event': 'beacons* engines thorium*',
  'muster has no salt-ssh': 'ssh_* roster* enable_ssh_minions *_extra_mods regen_thin netapi_allow_raw_shell',
  'muster has no proxy minions, and does not use an HTTP proxy from its config':
    'proxy* no_proxy add_proxymodule_to_opts',
  'files come only from folders and git': 'hgfs_* svnfs_* s3fs_* azurefs_* minionfs_* master_roots',
  'muster has no Windows package repository': 'winrepo* win_repo*',
  'only top files say which states a host gets': 'master_tops* state_top_saltenv',
  'Python cannot run; functions, states and grains may be JavaScript plug-ins': '*_dirs providers extmod_*',
  'every function is there on every minion; limit who may call it with publisher_acl or external_auth':
    'disable_modules disable_returners whitelist_modules renderer_*list cmd_safe cmd_*list_glob',
  'give it on the command line':
    'state_verbose state_output* state_compress_ids output output_file color strip_colors cli_summary',
  'the agent runs as whoever starts it; set User= in its unit': 'user syndic_user sudo_user',
  'enrol hosts with a token, or by autosign_file': 'open_mode autosign_grains* autosign_timeout discovery',
  'only rest_cherrypy is served': 'rest_tornado rest_wsgi rest_timeout',
  "passwords are checked against muster's users, or by a program":
    'auth.* django_auth_* eauth_acl_module sudo_acl token_expire_user_override username password',
  'muster has no such option': `
    backup_mode lock_saltenv local use_master_when_local on_demand_ext_pillar gpg_decrypt_must_succeed snapper_states*
    decrypt_pillar_renderers mine_return_job enable_*_grains enable_lspci enable_legacy_startup_events state_queue
    state_auto_order state_events state_aggregate event_match_type range_server archive_jobs *_refspecs pillar_opts
    pillar_safe_render_error pillar_includes_override_sls pillar_raise_on_missing pass_* fileserver_*links
    fileserver_events runner_returns search grains_blacklist grains_refresh_* grains_deep_merge start_event_grains
    max_minions http_* return scheduler_before_connect allow_minion_key_revoke auth_events disabled_requisites
    global_state_conditions fips_mode server_id_use_crc source_interface_name source_address update_url
    update_restart_services sqlite_queue_dir bootstrap_delay dummy_pub pillar_gitfs_ssl_verify`,
})

/** Salt's defaults for the settings that muster does not read, where those are not false or empty. */
const DEFAULTS = new Map<string, Value>([
  ['user', 'root'],
  ['state_output', 'full'],
  ...`state_verbose state_auto_order state_output_profile color cmd_safe pillar_safe_render_error auth_events
  fileserver_followsymlinks runner_returns allow_minion_key_revoke enable_legacy_startup_events`
    .split(/\s+/)
    .map((key): [string, Value] => [key, true]),
])

/** For a key that muster does not read. Null if Salt has no such setting either. */
export function fateOfUnread(key: string, value: Value): { fate: Fate; reason: string } | null {
  if (key === 'master_type' && value === 'func')
    return { fate: 'unsupported', reason: 'no function can choose the master; give --join' }
  const [needless, missing] = [unneeded(key), unsupported(key)]
  if (needless) return { fate: 'unneeded', reason: needless }
  if (!missing) return null
  const asksNothing = DEFAULTS.has(key) ? isDeepStrictEqual(DEFAULTS.get(key), value) : !isTruthy(value)
  return asksNothing
    ? { fate: 'unneeded', reason: 'it is off, or at its default' }
    : { fate: 'unsupported', reason: missing }
}

/** What to know about a setting that is kept. */
export const noteOn = (key: string): string => declarationsOf(key).find(({ saltNote }) => saltNote)?.saltNote ?? ''
