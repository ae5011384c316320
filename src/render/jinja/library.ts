// Every filter and test, by name.

import { MusterError, messageOf } from '../../base/errors.ts'
import { nearest } from '../../base/nearest.ts'
import type { SaltFunctions } from '../context.ts'
import type { Builtin, Library } from './builtin.ts'
import { DATA_FILTERS } from './filters/data.ts'
import { ENCODING_FILTERS } from './filters/encoding.ts'
import { NETWORK_FILTERS } from './filters/network.ts'
import { NUMBER_FILTERS } from './filters/number.ts'
import { SEQUENCE_FILTERS } from './filters/sequence.ts'
import { SERIALIZER_FILTERS } from './filters/serializer.ts'
import { TEXT_FILTERS } from './filters/text.ts'
import { TIME_FILTERS } from './filters/time.ts'
import { XML_FILTERS } from './filters/xml.ts'
import { asValue, fail, type Item, settle } from './item.ts'
import { TESTS } from './tests.ts'

/** Filters that inspect the host. They call its execution functions, so that rendering itself touches nothing. */
export const HOST_FILTERS = {
  which: 'cmd.which',
  file_hashsum: 'file.get_hash',
  get_uid: 'file.user_to_uid',
  is_empty: 'file.is_empty',
  is_text_file: 'file.is_text_file',
  is_bin_file: 'file.is_bin_file',
  list_files: 'file.list_files',
  http_query: 'http.query',
}

const BUILTINS = {
  test: new Map(TESTS),
  filter: new Map<string, Builtin<Item>>([
    ...TEXT_FILTERS,
    ...NUMBER_FILTERS,
    ...SEQUENCE_FILTERS,
    ...DATA_FILTERS,
    ...SERIALIZER_FILTERS,
    ...ENCODING_FILTERS,
    ...NETWORK_FILTERS,
    ...TIME_FILTERS,
    ...XML_FILTERS,
    ...Object.entries(HOST_FILTERS).map(([name, fun]): [string, Builtin<Item>] => [
      name,
      // For an unknown user, the function returns an empty text, but the filter must return None.
      (self, args, kwargs, library) =>
        library.callSalt(fun, [self, ...args], kwargs).then((item) => (item === '' ? null : item)),
    ]),
  ]),
}

export const definesBuiltin: Library['defines'] = (kind, name) => BUILTINS[kind].has(name)

export function libraryFor(salt: SaltFunctions, pause: () => Promise<Item> | null): Library {
  const library: Library = {
    defines: definesBuiltin,
    apply(kind, name, self, args, kwargs) {
      const builtin = BUILTINS[kind].get(name)
      if (!builtin)
        fail(`there is no ${kind} '${name}'; the nearest is '${nearest(name, [...BUILTINS[kind].keys()], Infinity)}'`)
      return builtin(self, args, kwargs, library)
    },
    *applyInTurn(...call) {
      const turn = pause()
      if (turn) yield turn
      return yield* settle(library.apply(...call))
    },
    async callSalt(name, args, kwargs) {
      try {
        return await salt.call(name, args.map(asValue), new Map([...kwargs].map(([key, item]) => [key, asValue(item)])))
      } catch (cause) {
        throw new MusterError('failed', `${name}: ${messageOf(cause)}`, { cause })
      }
    },
  }
  return library
}
