// What the package exports: the typed client. Its types are in api/client/interface.ts.
import { clientOn } from '../api/client/client.ts'
import type { Connect } from '../api/client/interface.ts'
import { overControl } from '../api/client/over-control.ts'
import { OverHttp } from '../api/client/over-http.ts'
import { askAgent, currentUser } from '../net/control/client.ts'

export const connect: Connect = (options = {}) =>
  clientOn(
    'url' in options
      ? new OverHttp(options)
      : overControl((request, signal) => askAgent(options, request, signal), currentUser()),
  )
