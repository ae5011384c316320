import { existsSync, readdirSync, readFileSync } from 'node:fs'
import path from 'node:path'
import { expect, test } from 'vitest'

const ROOT = path.join(import.meta.dirname, '../..')
const MANUAL = markdownIn('docs')

function markdownIn(folder: string) {
  const names = readdirSync(path.join(ROOT, folder)).filter((name) => name.endsWith('.md'))
  return names.map((name) => path.join(folder, name))
}

function prose(page: string) {
  return readFileSync(path.join(ROOT, page), 'utf8').replace(/^```.*?^```/gms, '')
}

/** The anchors that GitHub gives to a page's headings. */
function anchors(page: string) {
  const headings = [...prose(page).matchAll(/^#+ (.+)/gm)].map(([, heading = '']) => heading.toLowerCase())
  return headings.map((heading) => heading.replace(/[^\w -]/g, '').replaceAll(' ', '-'))
}

/** Where a page's links within the repository lead, as paths from its root. */
function links(page: string) {
  const found = prose(page)
    .replace(/`[^`]*`/g, '')
    .matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]+))?\)/g)
  return [...found].map(([, file, anchor]) => ({ file: file ? path.join(path.dirname(page), file) : page, anchor }))
}

test.each([...markdownIn('.'), ...MANUAL])('every link of %s leads to a file and a heading', (page) => {
  const broken = links(page).filter(
    ({ file, anchor }) => !existsSync(path.join(ROOT, file)) || (anchor && !anchors(file).includes(anchor)),
  )
  expect(broken).toEqual([])
})

test('the index lists every page', () => {
  const index = path.join('docs', 'README.md')
  const listed = [index, ...links(index).map(({ file }) => file)]
  expect(MANUAL.filter((page) => !listed.includes(page))).toEqual([])
})
