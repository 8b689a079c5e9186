// The files through which a step talks to the runner. The script gets stand-ins, and all that it
// leaves in them is hostile.
'use strict';
const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const {annotate} = require('./log');

const SIZE_MAX = 1024 * 1024; // GitHub's own limit for a job's outputs, and for a step's summary
const NOBODY = 65534;
// With these a script would run code in later steps, outside the sandbox.
const WITHHELD = ['GITHUB_ENV', 'GITHUB_PATH', 'GITHUB_STATE'];
const NAMES = ['GITHUB_OUTPUT', 'GITHUB_STEP_SUMMARY', ...WITHHELD];

// berm grants no folder of root's with --allow-nested. The folder around this one keeps others out.
function disown(folder) {
  NAMES.forEach((name) => fs.chmodSync(path.join(folder, name), 0o666));
  fs.chmodSync(folder, 0o777);
  try {
    fs.chownSync(folder, NOBODY, NOBODY);
  } catch {
    // root only in name, which berm does not mind
  }
}

// Returns berm's options that hand them to the script.
function makeStandIns(folder) {
  fs.mkdirSync(folder);
  for (const name of NAMES)
    fs.writeFileSync(path.join(folder, name), '', {flag: 'wx'});
  if (process.getuid() === 0)
    disown(folder);
  return [`--write=${folder}`, ...NAMES.map((name) => `--env=${name}=${path.join(folder, name)}`)];
}

// By descriptor: the sandbox of a berm that was killed may outlast it by a moment.
function readStandIn(folder, name) {
  const {O_RDONLY, O_NOFOLLOW, O_NONBLOCK} = fs.constants;
  const replaced = new Error(`the script replaced $${name} with something that is not a file`);
  let file;
  try {
    file = fs.openSync(path.join(folder, name), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  } catch (error) {
    if (error.code === 'ENOENT')
      return '';
    throw ['ELOOP', 'ENXIO'].includes(error.code) ? replaced : error;
  }
  if (!fs.fstatSync(file).isFile())
    throw replaced;
  const bytes = Buffer.alloc(SIZE_MAX + 1);
  const size = fs.readSync(file, bytes);
  fs.closeSync(file);
  if (size > SIZE_MAX)
    throw new Error(`$${name} holds more than 1 MiB\nput large results in a file in the workspace`);
  return new TextDecoder().decode(bytes.subarray(0, size)); // drops a byte order mark, as the runner does
}

// Messages give line numbers and quote nothing, since the runner would read that too.
function parseOutputs(text) {
  const outputs = new Map();
  const lines = text.split('\n');
  for (let at = 0; at < lines.length; at++) {
    if (lines[at] === '')
      continue;
    const problem = (words) => new Error(`line ${at + 1} of $GITHUB_OUTPUT ${words}, so no output was set`);
    const [, name, sign, rest] = /^([\w.-]+)(=|<<(?=.))(.*)$/s.exec(lines[at]) ?? [];
    if (!name)
      throw problem('is not NAME=VALUE or NAME<<DELIMITER, with a name of letters, digits and _ . -');
    const end = sign === '<<' ? lines.indexOf(rest, at + 1) : at;
    if (end < 0)
      throw problem('has a delimiter that does not come again');
    const value = sign === '<<' ? lines.slice(at + 1, end).join('\n') : rest;
    if (value.includes('\0'))
      throw problem('starts a value with a NUL byte in it');
    outputs.set(name, value);
    at = end;
  }
  return outputs;
}

function hasContent(folder, name) {
  return fs.lstatSync(path.join(folder, name), {throwIfNoEntry: false})?.size > 0;
}

function passOn(folder, withSummary) {
  for (const name of WITHHELD.filter((withheld) => hasContent(folder, withheld)))
    annotate('warning', `berm never passes $${name} on to later steps; write to $GITHUB_OUTPUT instead`);

  const delimiter = crypto.randomUUID();
  const outputs = [...parseOutputs(readStandIn(folder, 'GITHUB_OUTPUT'))];
  fs.appendFileSync(process.env.GITHUB_OUTPUT,
    outputs.map(([name, value]) => `${name}<<${delimiter}\n${value}\n${delimiter}\n`).join(''));

  if (withSummary)
    fs.appendFileSync(process.env.GITHUB_STEP_SUMMARY, readStandIn(folder, 'GITHUB_STEP_SUMMARY'));
  else if (hasContent(folder, 'GITHUB_STEP_SUMMARY'))
    annotate('notice', "the script wrote a summary; to show it, set the input 'summary' to true");
}

module.exports = {makeStandIns, passOn};
