// Where a state, top or pillar file holds a name. YAML would read the user 007 as 7, and the version 1.10 as 1.1.
import { isNameUnlessBoolean, type NameTest } from '../../value/name-test.ts'

const NAMING_ARGUMENTS = new Set([
  ...'name names user owner runas group groups optional_groups members addusers delusers'.split(' '),
  ...'version pkgs fromrepo rev branch identifier saltenv pillarenv sls exclude tgt fail_minions'.split(' '),
])
const REQUISITE = /^(require|watch|prereq|onfail|onchanges|listen|use)(_in|_any|_all)?$/

/** The `NameTest` for keys that start at a state's argument. */
export const isNameInArgument: NameTest = ([argument = '', ...below], isKey, flag) => {
  // Under `names`, an item may have arguments of its own.
  if (argument === 'names' && below.length > 0) return isNameInArgument(below.slice(1), isKey, flag)
  if (argument === 'name' || argument === 'names' || REQUISITE.test(argument)) return true
  return NAMING_ARGUMENTS.has(argument) && isNameUnlessBoolean(below, isKey, flag)
}

export const isNameInSls: NameTest = (keys, isKey, flag) => {
  const [first, , ...argument] = keys[0] === 'extend' ? keys.slice(1) : keys
  if (first === undefined) return true
  if (first === 'include' || first === 'exclude') return isNameUnlessBoolean(keys, isKey, flag)
  return isNameInArgument(argument, isKey, flag)
}

/** In a top file everything is a name, except a rule's options. */
export const isNameInTop: NameTest = (keys) => keys[2] !== 'order' && keys[2] !== 'ignore_missing'

/** In a pillar file only the includes are names. All else is data, and is read as in Salt. */
export const isNameInPillar: NameTest = (keys) => keys.length === 1 && keys[0] === 'include'
