import manifest from '../../package.json' with { type: 'json' }

export const VERSION: string = manifest.version

/** The Salt release whose behaviour muster follows. State files compare against it. */
export const SALT_VERSION = '3006.0'
