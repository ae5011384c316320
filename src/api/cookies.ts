// The cookies of a browser's session. The dashboard's page imports this too.

/** Holds the session's secret, out of any script's reach. */
export const SESSION_COOKIE = 'session_id'

/**
 * Set by the page when its user logs out, since no script can remove the session cookie and the master may be down. The
 * first request that carries both cookies ends the session.
 */
export const LOGGED_OUT_COOKIE = 'muster_logged_out'
