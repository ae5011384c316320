import * as v from 'valibot'
import { Name } from '../protocol/names.ts'

const PREFIX = 'muster/jobs/1/'

export function topicOf(site: string): string {
  return PREFIX + site
}

export function isSiteTopic(topic: string): boolean {
  return topic.startsWith(PREFIX) && v.is(Name, topic.slice(PREFIX.length))
}
