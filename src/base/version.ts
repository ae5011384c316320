import manifest from '../../package.json' with { type: 'json' }

export const VERSION: string = manifest.version

/** The Salt release whose behaviour muster follows. State files compare against it. */
export const SALT_VERSION = '3006.0'

/**
 * The oldest and the newest protocol that this release speaks. A change that the release before could not pass over
 * raises the newest. The oldest follows a release later, so that neighbouring releases always share one.
 */
export const PROTOCOLS: [oldest: number, newest: number] = [1, 1]
