export * from './file/arrange.ts'
export * from './file/edit.ts'
export * from './file/inspect.ts'
export * from './file/line.ts'
