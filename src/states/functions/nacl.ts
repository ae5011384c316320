import { textIfUtf8 } from '../../base/text-if-utf8.ts'
import type { Arguments } from '../../functions/declare.ts'
import { oneOf, text, textOrBytes } from '../../functions/params.ts'
import { declare, type FunctionContext } from '../../modules/context.ts'

const keyParams = {
  box_type: oneOf('sealedbox', 'secretbox').optional(),
  sk: text().optional(),
  sk_file: text().optional(),
  pk: text().optional(),
  pk_file: text().optional(),
}

/** Listing the functions loads this file, so the ciphers load only when they are used. */
const boxes = () => import('../secrets/nacl.ts')

function keysOf(args: Arguments<typeof keyParams>, { settings }: FunctionContext) {
  const { boxType, sk, skFile, pk, pkFile } = settings.states.sources.nacl
  return {
    boxType: args.box_type ?? boxType,
    sk: args.sk ?? (args.sk_file ? null : sk),
    skFile: args.sk_file ?? skFile,
    pk: args.pk ?? (args.pk_file ? null : pk),
    pkFile: args.pk_file ?? pkFile,
  }
}

export const keygen = declare({
  name: 'nacl.keygen',
  help: 'Return a new secret key and its public key.',
  params: {},
  run: async () => (await boxes()).newKeys(),
})

export const enc = declare({
  name: 'nacl.enc',
  help: 'Encrypt a secret, with the keys of nacl.config unless others are given.',
  params: { data: textOrBytes(), ...keyParams },
  run: async ({ data, ...args }, context) =>
    (await boxes()).closeBox(Buffer.from(data), keysOf(args, context), context.settings.configDir),
})

export const dec = declare({
  name: 'nacl.dec',
  help: 'Decrypt what nacl.enc gave.',
  params: { data: text(), ...keyParams },
  run: async ({ data, ...args }, context) =>
    context.secrets.addDecrypted(
      textIfUtf8(await (await boxes()).openBox(data, keysOf(args, context), context.settings.configDir)),
    ),
})
