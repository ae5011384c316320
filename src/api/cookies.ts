// The cookies of a browser's session. The dashboard's page imports this too.

/** Holds the session's secret, out of any script's reach. */
export const SESSION_COOKIE = 'session_id'

/**
 * Set by the page when its user logs out. No script can remove the secret, and the master may be down, so this goes
 * along with the secret from then on. The first request that brings both ends the session.
 */
export const LOGGED_OUT_COOKIE = 'muster_logged_out'
