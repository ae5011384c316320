import { access } from '../features/access/feature.ts'
import { audit } from '../features/audit/feature.ts'
import { backup } from '../features/backup/feature.ts'
import { Catalog } from '../features/catalog.ts'
import { enrolment } from '../features/enrolment/feature.ts'
import { events } from '../features/events/feature.ts'
import { files } from '../features/files/feature.ts'
import { mine } from '../features/mine/feature.ts'
import { orchestrate } from '../features/orchestrate/feature.ts'
import { pillar } from '../features/pillar/feature.ts'
import { reactor } from '../features/reactor/feature.ts'
import { returners } from '../features/returners/feature.ts'
import { runners } from '../features/runners/feature.ts'
import { schedule } from '../features/schedule/feature.ts'
import { status } from '../features/status/feature.ts'
import { jobs } from './jobs/feature.ts'

/** An agent has these, and opens them in this order. */
export const FEATURES = [
  jobs,
  audit,
  events,
  enrolment,
  runners,
  files,
  pillar,
  mine,
  schedule,
  reactor,
  orchestrate,
  returners,
  access,
  backup,
  status,
] as const

export const catalog = new Catalog(FEATURES)
