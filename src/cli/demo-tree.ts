// The demo's states and pillar. Each minion writes only under its own directory.

/** By path within the master's directory. */
export const DEMO_TREE = {
  'salt/top.sls': `base:
  'role:web':
    - match: grain
    - site
  'role:db':
    - match: grain
    - database
`,
  'salt/site.sls': `site-config:
  file.managed:
    - name: {{ opts.config_dir | path_join('etc/site.conf') | json }}
    - source: salt://site.conf
    - template: jinja
    - makedirs: True

site-reload:
  cmd.run:
    - name: echo reloaded
    - onchanges:
      - file: site-config
`,
  'salt/site.conf': 'server { listen {{ pillar.port }}; server_name {{ grains.id }}.{{ grains.site }}; }\n',
  'salt/database.sls': `database-directory:
  file.directory:
    - name: {{ opts.config_dir | path_join('var/db') | json }}
    - makedirs: True
`,
  'pillar/top.sls': "base:\n  'web*':\n    - web\n",
  'pillar/web.sls': 'port: 8080\n',
}
