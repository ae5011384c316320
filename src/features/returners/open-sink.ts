import type { SinkSettings } from './options.ts'
import type { Sink } from './sink.ts'

/** Loads the sink's client. It connects at its first write. */
export async function openSink(settings: SinkSettings): Promise<Sink> {
  switch (settings.name) {
    case 'pgjsonb':
      return new (await import('./sinks/pgjsonb.ts')).Pgjsonb(settings)
    case 'etcd':
      return new (await import('./sinks/etcd.ts')).Etcd(settings)
    case 'webhook':
      return new (await import('./sinks/webhook.ts')).Webhook(settings)
  }
}
