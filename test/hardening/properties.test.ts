// Seeded properties of what muster parses itself. docs/security.md says how to run them long, and to replay a failure.
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { MusterError } from '../../src/base/errors.ts'
import { globToRegExp } from '../../src/base/glob.ts'
import { DIGEST_BYTES } from '../../src/fleet/keys.ts'
import { compileTarget } from '../../src/fleet/targeting.ts'
import { formatToken, parseToken, SECRET_BYTES } from '../../src/fleet/token.ts'
import { bindCall } from '../../src/functions/bind.ts'
import { anything, text } from '../../src/functions/params.ts'
import { frame, readFrames } from '../../src/net/control/frames.ts'
import { TARGET_TYPES } from '../../src/protocol/job.ts'
import { type Message, readFrame } from '../../src/protocol/messages.ts'
import { renderTemplate } from '../../src/render/pipeline.ts'
import { SourceError } from '../../src/render/source-error.ts'
import { readWord } from '../../src/render/word.ts'
import { loadYaml } from '../../src/render/yaml-load.ts'
import { decode, decodeValue, encode, encodeValue } from '../../src/value/codec.ts'
import { dumpJson, loadJson } from '../../src/value/json.ts'
import { escapeRegex, pythonRegExp } from '../../src/value/python-regex.ts'
import { repr } from '../../src/value/python-text.ts'
import { toDict, toValue } from '../../src/value/value.ts'
import { contextWith } from '../render/render-context.ts'
import { holds } from '../support/property.ts'

const bytesOf = (length: number) => fc.uint8Array({ minLength: length, maxLength: length })
const anyText = fc.oneof(fc.string(), fc.string({ unit: 'binary' }))
/** Texts made of a grammar's own pieces get much further into a parser than random ones do. */
const soup = (pieces: string) =>
  fc.array(fc.constantFrom(...pieces.split(' '), ' ', '\n', 'é', '😀'), { maxLength: 14 }).map((all) => all.join(''))

/** Undefined where the input is refused in muster's own words. Any other error is a fault. */
function unlessRefused<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch (error) {
    if (!(error instanceof MusterError)) throw error
  }
}

describe('frames', () => {
  const key = bytesOf(32).map((bytes) => Buffer.from(bytes).toString('base64url'))
  const signed = fc.record({ by: key, body: fc.uint8Array(), signature: bytesOf(64) })
  const messages: fc.Arbitrary<Message[]> = fc.array(
    fc.oneof(
      fc.constant({ type: 'heartbeat' }),
      fc.record({ type: fc.constant('goodbye'), code: fc.constant('stopping'), text: fc.string() }),
      fc.record({ type: fc.constant('up'), to: key, payload: fc.uint8Array() }),
      fc.record({ type: fc.constant('records'), records: fc.array(signed, { maxLength: 2 }) }),
      fc.record({
        type: fc.constant('grains-held'),
        serials: fc.array(fc.tuple(key, fc.maxSafeNat()), { maxLength: 2 }),
      }),
    ),
    { minLength: 1, maxLength: 3 },
  )
  const damaged = (bytes: Uint8Array, changes: [number, number][]) => {
    const copy = Uint8Array.from(bytes)
    for (const [at, byte] of changes) copy[at % copy.length] = byte
    return copy
  }
  const changes = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 })
  const attempt = <T>(work: () => T) => {
    try {
      return work()
    } catch (error) {
      expect(error).not.toBeInstanceOf(RangeError)
    }
  }

  test("a link's frame is read as it was sent, and never in part", () =>
    holds(
      fc.property(messages, fc.nat(), (sent, cut) => {
        const bytes = encode(sent)
        expect(readFrame(bytes)).toEqual(sent)
        expect(() => readFrame(bytes.subarray(0, cut % bytes.length))).toThrow()
      }),
      100,
    ))

  test('a damaged one is refused, or holds messages that a relay can pass on', () =>
    holds(
      fc.property(messages, changes, (sent, damage) => {
        const read = attempt(() => readFrame(damaged(encode(sent), damage)))
        if (read) expect(readFrame(encode(read))).toEqual(read)
      }),
      200,
    ))

  test('a damaged value is refused, or can be printed and stored', () =>
    holds(
      fc.property(fc.jsonValue({ maxDepth: 3 }), changes, (json, damage) => {
        const read = attempt(() => decodeValue(damaged(encodeValue(toValue(json)), damage)))
        if (read === undefined) return
        expect(repr(decodeValue(encodeValue(read)))).toBe(repr(read))
        JSON.parse(dumpJson(read, { strict: true }))
      }),
      300,
    ))

  test('the control socket gives the same messages however its bytes are cut up', () =>
    holds(
      fc.asyncProperty(messages, fc.array(fc.nat(40), { minLength: 1 }), async (sent, sizes) => {
        async function* chunks(rest = Buffer.concat(sent.map(frame))) {
          for (let turn = 0; rest.length > 0; turn++) {
            const size = sizes[turn % sizes.length] + 1
            yield rest.subarray(0, size)
            rest = rest.subarray(size)
          }
        }
        const read = []
        for await (const message of readFrames(chunks())) read.push(message)
        expect(read).toEqual(decode(encode(sent)))
      }),
      50,
    ))
})

describe('tokens', () => {
  const made = fc.tuple(bytesOf(DIGEST_BYTES), bytesOf(SECRET_BYTES)).map(([id, secret]) => {
    const fleet = Buffer.from(id).toString('base64url')
    return { fleet, token: formatToken(fleet, secret) }
  })

  test('one that is pasted with space around it names its fleet', () =>
    holds(
      fc.property(made, fc.constantFrom('', ' ', '\r\n', '\u00a0'), ({ fleet, token }, space) => {
        expect(parseToken(space + token + space).fleet).toBe(fleet)
      }),
      50,
    ))

  test('one that is cut short or mistyped is refused, and is not repeated', () =>
    holds(
      fc.property(made, fc.nat(), fc.nat(3), fc.string({ maxLength: 2 }), ({ token }, place, dropped, typed) => {
        const at = place % token.length
        const wrong = token.slice(0, at) + typed + token.slice(at + dropped)
        fc.pre(wrong.trim() !== token)
        expect(() => parseToken(wrong)).toThrow(/^the token is malformed[a-zA-Z :.,]*$/)
      }),
      200,
    ))
})

describe('targets', () => {
  const hosts = ['web1', 'web2', 'db1', 'db2'].map((id) => ({
    id,
    site: 'east',
    grains: toDict({ role: id.slice(0, -1), a: { b: [id, { a: 1 }] }, ipv4: [`10.0.${id.at(-1)}.1`] }),
  }))
  const groups = new Map(Object.entries({ ones: '*1', loop: 'N@loop' }))
  const select = (type, expression: string) =>
    compileTarget({ type, expression, delimiter: ':', site: null }, groups)
      .select(hosts)
      .map(({ id }) => id)

  const TERMS = {
    'web*': 'web1 web2',
    'L@db1,web2': 'web2 db1',
    'E@(db|x)2': 'db2',
    'G@role:db': 'db1 db2',
    'S@10.0.2.0/24': 'web2 db2',
    'N@ones': 'web1 db1',
  }
  /** `binds` is how tightly its outermost operator does: parentheses go only where they are needed. */
  type Tree = { text: string; binds: number; has(id: string): boolean }
  const within = (tree: Tree, binds: number, gap: string) =>
    tree.binds < binds ? `(${gap}${tree.text}${gap})` : tree.text
  const gap = fc.constantFrom('', ' ')
  const { tree } = fc.letrec<{ tree: Tree }>((tie) => ({
    tree: fc.oneof(
      { maxDepth: 4 },
      fc
        .constantFrom(...Object.entries(TERMS))
        .map(([text, ids]) => ({ text, binds: 3, has: (id) => ids.includes(id) })),
      fc
        .tuple(tie('tree'), gap)
        .map(([a, g]) => ({ text: `not ${within(a, 2, g)}`, binds: 2, has: (id) => !a.has(id) })),
      fc.tuple(tie('tree'), tie('tree'), fc.nat(1), gap).map(([a, b, binds, g]) => ({
        text: `${within(a, binds, g)} ${binds ? 'and' : 'or'} ${within(b, binds, g)}`,
        binds,
        has: (id) => (binds ? a.has(id) && b.has(id) : a.has(id) || b.has(id)),
      })),
    ),
  }))

  test('a compound target means what its operators say', () =>
    holds(
      fc.property(tree, ({ text, has }) => {
        expect(select('compound', text)).toEqual(hosts.map(({ id }) => id).filter(has))
      }),
      150,
    ))

  test('any text is a target or a usage error', () => {
    const pieces = soup(
      'G@ P@ E@ L@ S@ N@ I@ J|@ and or not ( ) * ? [ ] ! : , \\ | + {2,1} (?i) (?P< a b role loop 10.0.0.0 /8 :: - ^ $',
    )
    return holds(
      fc.property(fc.constantFrom(...TARGET_TYPES), fc.oneof(pieces, anyText), (type, expression) => {
        unlessRefused(() => select(type, expression))
      }),
      500,
    )
  })

  test('a glob matches what trying every length for each star does', () => {
    const ATOMS = { a: 'a', b: 'b', '.': '.', '?': 'ab.]', '[ab]': 'ab', '[!a]': 'b.]', '[]a]': 'a]' }
    const fits = ([first, ...rest]: string[], id: string): boolean => {
      if (first === undefined) return id === ''
      if (first === '*') return fits(rest, id) || (id !== '' && fits([first, ...rest], id.slice(1)))
      return id !== '' && ATOMS[first].includes(id[0]) && fits(rest, id.slice(1))
    }
    const atoms = fc.array(fc.constantFrom('*', '*', '*', ...Object.keys(ATOMS)), { maxLength: 6 })
    const ids = fc.string({ unit: fc.constantFrom(...'ab.]'), maxLength: 6 })
    return holds(
      fc.property(atoms, ids, (glob, id) => globToRegExp(glob.join('')).test(id) === fits(glob, id)),
      500,
    )
  })

  test('an escaped text is a regular expression for itself', () =>
    holds(
      fc.property(anyText, (id) => pythonRegExp(`${escapeRegex(id)}\\Z`, { anchored: true }).test(id)),
      200,
    ))
})

describe('arguments', () => {
  const words = fc.oneof(
    anyText,
    soup('[ ] { } , : - ? # & * ! !! !!int !!float !!set << | > \' " \\ = a 0 1 _ 0x 0b . e+ % ~ --- None yes'),
  )
  const bind = (params, all: string[]) =>
    bindCall({ name: 'test.f', help: '', params }, { fun: 'test.f', words: all, unparsed: [], typed: null })

  test('any word is a value that can be sent', () =>
    holds(
      fc.property(words, (word) => {
        const value = readWord(word)
        expect(repr(decodeValue(encodeValue(value)))).toBe(repr(value))
      }),
      500,
    ))

  test('a parameter that is declared as text gets its word untouched', () =>
    holds(
      fc.property(words, (word) => {
        fc.pre(!word.startsWith('cmd='))
        expect(bind({ cmd: text() }, [word])).toEqual({ cmd: word })
      }),
      300,
    ))

  test('any words are bound or are a usage error', () =>
    holds(
      fc.property(
        fc.array(fc.tuple(fc.constantFrom('', 'a=', 'b=', 'x=', '__proto__='), words), { maxLength: 3 }),
        (all) => {
          const bound = unlessRefused(() =>
            bind(
              { a: text(), b: anything().optional() },
              all.map((pair) => pair.join('')),
            ),
          )
          if (bound) expect(Object.keys(bound)).toEqual(['a', 'b'])
        },
      ),
      200,
    ))

  test('any body is JSON or YAML, or a usage error', () =>
    holds(
      fc.property(words, (body) => {
        for (const load of [loadJson, loadYaml]) unlessRefused(() => load(body, 'the body'))
      }),
      500,
    ))
})

describe('Jinja', () => {
  const run = (text: string, variables = {}) => renderTemplate({ file: 't', text }, contextWith({}, variables))
  /** A fault of the interpreter's own is also reported at a line, but in JavaScript's words. */
  const JAVASCRIPT =
    /Cannot (read|convert|mix)|is not a function|cannot be converted|Invalid (array|code point|count|time)|out of range\. It must|\[object /
  const rendersOrExplains = async (text: string) => {
    const outcome = await run(text).catch((error) =>
      error instanceof SourceError ? error.reason : Promise.reject(error),
    )
    expect(outcome).not.toMatch(JAVASCRIPT)
  }

  test('any text renders, or fails at a line', () => {
    const pieces = soup(
      `{{ }} {% %} {# #} {%- -%} if\u0020 endif for in endfor set macro endmacro raw endraw else ( ) [ ] { } , : . | = ' " \\ x 1 0x _ * ~ is not`,
    )
    const tags = fc.tuple(
      fc.constantFrom('', '{{ ', '{% ', '{% set ', '{% for ', '{% macro '),
      pieces,
      fc.constantFrom('', ' }}', ' %}'),
    )
    return holds(
      fc.asyncProperty(
        fc.oneof(
          anyText,
          tags.map((parts) => parts.join('')),
        ),
        rendersOrExplains,
      ),
      300,
    )
  })

  test('any filter, method or operator takes any values, or says what is wrong with them', () => {
    const named = (names: string) => fc.constantFrom(...names.split(' '))
    const atom = named(
      `0 1 3 (-1) (-400) 400 2.5 (1e308*10) (10**400) none true '' 'a' 'a:b' '%s' '%c' '{}' '{:>3}' '(' '10.0.0.0/30' [] [1,'a'] [[2],[1]] (1,2) {} {'a':1} nosuch range grains 'a'.encode()`,
    )
    const args = fc.array(atom, { maxLength: 2 }).map((all) => all.join(', '))
    const filter = named(
      'abs attr avg base64_decode base64_encode batch center combinations compare_dicts default dictsort difference filesizeformat first flatten float format groupby indent int ipaddr join json length list load_json load_yaml map max md5 network_hosts regex_replace regex_search reject replace reverse round select slice sort strftime sum to_bool to_num tojson traverse trim truncate unique urlencode wordwrap yaml yaml_dquote yaml_encode zip',
    )
    const method = named(
      'append center count decode expandtabs find format get index insert items join ljust pop replace rsplit setdefault sort split startswith strip update zfill',
    )
    const expression = fc.oneof(
      fc.tuple(atom, filter, args).map(([a, name, rest]) => `${a} | ${name}(${rest})`),
      fc.tuple(atom, method, args).map(([a, name, rest]) => `(${a}).${name}(${rest})`),
      fc.tuple(atom, named('+ - * / // % ** ~ < == in'), atom).map((parts) => parts.join(' ')),
      fc.tuple(atom, atom, atom).map(([a, from, step]) => `(${a})[${from}::${step}]`),
    )
    return holds(
      fc.asyncProperty(expression, (text) => rendersOrExplains(`{{ ${text} }}`)),
      500,
    )
  })

  test('a value is never read as a template, and comes through the quoting filters as it was', () =>
    holds(
      fc.asyncProperty(fc.oneof(anyText, soup('{{ }} {% %} x \' " \\ : # - [')), async (x) => {
        expect(await run('{{ x }}', { x })).toBe(x)
        for (const filter of ['yaml_dquote', 'yaml_encode', 'yaml', 'json'])
          expect(loadYaml(await run(`k: {{ x | ${filter} }}`, { x }), 't')).toEqual(new Map([['k', x]]))
      }),
      100,
    ))
})
