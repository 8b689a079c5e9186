// The step's log. The runner obeys "workflow commands" that it finds there, and some of them reach
// later steps, so they are switched off while the sandbox's output passes.
'use strict';
const crypto = require('node:crypto');

// These change only how the log looks. A script relies on add-mask to keep a value out of it.
const HARMLESS = /^::(add-mask|debug|notice|warning|error|group|endgroup)( [^:]*)?::/;
const HARMLESS_MAX = 1000;
const LINE_MAX = 64 * 1024;

function annotate(level, message) {
  const escaped = message.replace(/[%\r\n]/g, encodeURIComponent);
  process.stdout.write(`::${level}::${escaped}\n`);
}

// Text is latin1 here, so that each byte comes out as it went in.
class GuardedLog {
  #token;
  #pending = '';
  #midLine = false;
  #passed = 0;

  constructor() {
    process.stdout.write(this.#stop());
  }

  #stop() {
    this.#token = crypto.randomUUID();
    return `::stop-commands::${this.#token}\n`;
  }

  #resume() {
    return `::${this.#token}::\n`;
  }

  // The runner ends a line at a carriage return too, and has an older syntax that works mid-line.
  #guard(line) {
    const harmless = !this.#midLine && HARMLESS.test(line) && !line.includes('##[');
    this.#midLine = false;
    if (!harmless || (!line.startsWith('::add-mask') && ++this.#passed > HARMLESS_MAX))
      return line;
    return `${this.#resume()}${line.slice(0, -1)}\n${this.#stop()}`;
  }

  // Returns false if the caller should wait for stdout to drain.
  write(bytes) {
    const lines = (this.#pending + bytes.toString('latin1')).split(/(?<=[\r\n])/);
    this.#pending = /[\r\n]$/.test(lines.at(-1)) ? '' : lines.pop();
    let text = lines.map((line) => this.#guard(line)).join('');
    if (this.#pending.length > LINE_MAX) {
      text += this.#pending;
      this.#pending = '';
      this.#midLine = true;
    }
    return process.stdout.write(text, 'latin1');
  }

  close() {
    if (this.#pending || this.#midLine)
      this.write(Buffer.from('\n'));
    process.stdout.write(this.#resume());
  }
}

module.exports = {annotate, GuardedLog};
