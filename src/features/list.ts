import { access } from './access/feature.ts'
import { audit } from './audit/feature.ts'
import { backup } from './backup/feature.ts'
import { Catalog } from './catalog.ts'
import { enrolment } from './enrolment/feature.ts'
import { events } from './events/feature.ts'
import { files } from './files/feature.ts'
import { jobs } from './jobs/feature.ts'
import { mine } from './mine/feature.ts'
import { orchestrate } from './orchestrate/feature.ts'
import { pillar } from './pillar/feature.ts'
import { reactor } from './reactor/feature.ts'
import { returners } from './returners/feature.ts'
import { runners } from './runners/feature.ts'
import { schedule } from './schedule/feature.ts'
import { status } from './status/feature.ts'

/** Every feature of an agent, in the order that they are opened. */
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
