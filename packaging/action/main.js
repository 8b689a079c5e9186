// The GitHub Action; docs/ci.md describes it. Inputs reach programs as arguments, never as shell text,
// apart from `run`, which is read only inside the sandbox.
'use strict';
const {spawn, spawnSync} = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const {makeStandIns, passOn} = require('./files');
const {annotate, GuardedLog} = require('./log');
const {findBerm, permitNamespaces} = require('./setup');

// What a job is about. None of these is a credential.
const PUBLIC_VARIABLES = [
  ...['ACTIONS', 'ACTOR', 'API_URL', 'BASE_REF', 'EVENT_NAME', 'HEAD_REF', 'JOB', 'REF', 'REF_NAME', 'REF_TYPE',
    'REPOSITORY', 'REPOSITORY_OWNER', 'RUN_ATTEMPT', 'RUN_ID', 'RUN_NUMBER', 'SERVER_URL', 'SHA', 'WORKFLOW',
    'WORKSPACE'].map((name) => `GITHUB_${name}`),
  'RUNNER_ARCH', 'RUNNER_DEBUG', 'RUNNER_OS',
];
const SIGNALS = ['SIGINT', 'SIGTERM'];

function input(name) {
  return process.env[`INPUT_${name.toUpperCase()}`] ?? '';
}

function splitOptions(text) {
  const word = /(?:[^\s'"]|'[^']*'|"[^"]*")+/g;
  if (text.replace(word, '').trim())
    throw new Error("the input 'options' has a quote that is not closed");
  return (text.match(word) ?? []).map((each) => each.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
}

// A stray word, as in `--live true`, would become the command, and the step would pass unrun.
function refuseStrayWords(berm, options) {
  const tables = spawnSync(berm, ['__describe'], {encoding: 'utf8'});
  if (tables.status !== 0)
    throw new Error(`${berm} is not berm 0.2 or later`);
  const keys = new Map(JSON.parse(tables.stdout).keys.map((key) => [`--${key.name}`, key]));
  for (let at = 0; at < options.length; at++) {
    if (!/^--(?!help$)./.test(options[at]))
      throw new Error(`'${options[at]}' in the input 'options' is not an option of a run\n` +
        "the command goes in 'run', and a switch is turned off like this: --hold=false");
    const key = keys.get(options[at].split('=')[0].replaceAll('_', '-'));
    if (!key)
      return; // berm refuses it, and guesses what was meant
    if (key.argument && !options[at].includes('='))
      at++;
  }
}

// Both streams share one pipe: the runner reads two in any order, which would defeat the guard. It is
// cat's, because node's own are sockets, which a script could not open as /dev/stdout.
function runBerm(berm, words, cwd, log) {
  const plumbing = 'exec "$@" > >(/bin/cat) 2>&1';
  const child = spawn('/bin/bash', ['--norc', '-pc', plumbing, 'bash', berm, ...words],
    {cwd, stdio: ['ignore', 'pipe', 'ignore']});
  const forward = (signal) => child.kill(signal);
  SIGNALS.forEach((signal) => process.on(signal, forward));
  child.stdout.on('data', (bytes) => {
    if (!log.write(bytes)) {
      child.stdout.pause();
      process.stdout.once('drain', () => child.stdout.resume());
    }
  });
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (code, signal) => {
      SIGNALS.forEach((each) => process.off(each, forward));
      resolve(code ?? 128 + os.constants.signals[signal]);
    });
  });
}

async function runScript(berm, options, cwd, standIns) {
  const log = new GuardedLog();
  try {
    return await runBerm(berm, [
      'run', ...options, ...PUBLIC_VARIABLES.map((name) => `--env=${name}`), '--env=RUNNER_TEMP=/tmp', ...standIns,
      '--', 'bash', '--noprofile', '--norc', '-eo', 'pipefail', '-c', input('run'),
    ], cwd, log);
  } finally {
    log.close();
  }
}

// The script may have closed its folders. Neither program follows a link in them.
function removeFolder(folder) {
  spawnSync('/bin/chmod', ['-R', 'u+rwX', folder]);
  spawnSync('/bin/rm', ['-rf', folder]);
}

async function main() {
  if (process.platform !== 'linux')
    throw new Error('berm needs a Linux runner');
  if (!input('run').trim())
    throw new Error("the input 'run' is empty");
  if (!/^(true|false|)$/.test(input('summary')))
    throw new Error("the input 'summary' must be true or false");
  const options = splitOptions(input('options'));
  const cwd = path.resolve(process.env.GITHUB_WORKSPACE, input('working-directory'));
  if (!fs.statSync(cwd, {throwIfNoEntry: false})?.isDirectory())
    throw new Error(`the working directory ${cwd} does not exist`);

  const berm = findBerm(input('berm'));
  refuseStrayWords(berm, options);
  // The same name in each run of the workflow, so that it is no anomaly to a baseline.
  const step = (process.env.GITHUB_ACTION ?? '').replace(/\W/g, '_');
  const folder = path.join(fs.realpathSync(process.env.RUNNER_TEMP), `berm-step-${step}`);
  removeFolder(folder);
  fs.mkdirSync(folder, {mode: 0o700});
  try {
    permitNamespaces(berm, folder);
    const files = path.join(folder, 'files');
    process.exitCode = await runScript(berm, options, cwd, makeStandIns(files));
    passOn(files, input('summary') === 'true');
  } finally {
    removeFolder(folder);
  }
}

main().catch((error) => {
  // A system error may quote a name that the script chose.
  annotate('error', error.message.replaceAll('##[', '## ['));
  process.exitCode ||= 1;
});
