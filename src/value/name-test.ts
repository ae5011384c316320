/**
 * Says whether a name stands under these mapping keys, as a key or as a value. A name stays as it is typed. `flag` is the
 * text of a value that YAML would read as a boolean.
 */
export type NameTest = (keys: readonly string[], isKey: boolean, flag?: string) => boolean

/** For places that take a name or `false`: there `no` is a name, and only `true` and `false` are booleans. */
export const isNameUnlessBoolean: NameTest = (_keys, _isKey, flag = '') => !/^(true|false)$/i.test(flag)
