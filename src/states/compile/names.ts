// Where a state file holds a name. YAML would read the user 007 as 7, and the version 1.10 as 1.1.
import type { NameTest } from '../../render/yaml-load.ts'

const NAMING_ARGUMENT = /^(names?|user|groups?|optional_groups|runas|version|pkgs|rev|branch|saltenv|identifier)$/
const REQUISITE = /^(require|watch|prereq|onfail|onchanges|listen|use)(_\w+)?$/

export const isNameInSls: NameTest = (keys, isKey) => {
  const [first, , argument = '', ...below] = keys[0] === 'extend' ? keys.slice(1) : keys
  if (first === undefined || first === 'include' || first === 'exclude') return true
  // Under `names`, an item may have arguments of its own.
  if (argument === 'names' && below.length > 0) return !isKey && NAMING_ARGUMENT.test(below[1] ?? '')
  return NAMING_ARGUMENT.test(argument) || REQUISITE.test(argument)
}

/** Environments, targets and state files, and so all but a rule's options. */
export const isNameInTop: NameTest = (keys) => keys[2] !== 'order'
