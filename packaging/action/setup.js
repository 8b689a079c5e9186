// Finds or builds berm, and sees to it that the runner lets it make namespaces.
'use strict';
const {spawnSync} = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const SOURCE = path.resolve(__dirname, '../..');

function realPath(file) {
  try {
    return fs.realpathSync(file);
  } catch {
    return null;
  }
}

// An earlier step's script could have put a `berm` or a `sudo` in a folder of the workspace.
function safeFolders() {
  const workspace = fs.realpathSync(process.env.GITHUB_WORKSPACE);
  const isOutside = (folder) => folder && !`${folder}/`.startsWith(`${workspace}/`);
  return (process.env.PATH ?? '').split(':')
    .filter((folder) => path.isAbsolute(folder) && isOutside(path.resolve(folder)) && isOutside(realPath(folder)));
}

function runOnRunner(program, words, options) {
  return spawnSync(program, words, {env: {...process.env, PATH: safeFolders().join(':')}, ...options});
}

function findBerm(named) {
  if (named) {
    const berm = realPath(path.resolve(process.env.GITHUB_WORKSPACE, named));
    if (!berm)
      throw new Error(`the input 'berm' names ${named}, which does not exist`);
    return berm;
  }
  const found = safeFolders().map((folder) => realPath(path.join(folder, 'berm'))).find(Boolean);
  if (found)
    return found;
  console.log('::group::Building berm');
  const {status} = runOnRunner('make', [], {cwd: SOURCE, stdio: ['ignore', 1, 1]});
  console.log('::endgroup::');
  if (status !== 0)
    throw new Error('berm is not on PATH, and could not be built\ninstall its .deb or tarball in an earlier step');
  return path.join(SOURCE, 'build/berm');
}

// Ubuntu 24.04 wants a profile. This one is for berm's path alone, and lasts until the next boot.
function permitNamespaces(berm, emptyFolder) {
  const trial = runOnRunner(berm, ['run', '--net=off', `--workspace=${emptyFolder}`, '--', 'true'],
    {cwd: emptyFolder, encoding: 'utf8'});
  if (trial.status === 0 || !trial.stderr?.includes('AppArmor restricts'))
    return; // the real run reports any other failure
  if (!/^[\w/.+-]+$/.test(berm))
    throw new Error(`AppArmor needs a profile for ${berm}; move it to a path without unusual characters`);
  const name = `berm-action${berm.replace(/\W/g, '-')}`;
  const profile = fs.readFileSync(path.join(SOURCE, 'packaging/apparmor/berm'), 'utf8')
    .replace(/^profile berm \S+/m, `profile ${name} ${berm}`);
  console.log(`Loading an AppArmor profile that lets ${berm} use user namespaces`);
  const loaded = runOnRunner('sudo', ['-n', 'apparmor_parser', '--replace', '--skip-cache'],
    {input: profile, stdio: ['pipe', 1, 1]});
  if (loaded.status !== 0)
    throw new Error("AppArmor restricts user namespaces here, and sudo could not load berm's profile\n" +
      "install berm's .deb on the runner, which does that");
}

module.exports = {findBerm, permitNamespaces};
