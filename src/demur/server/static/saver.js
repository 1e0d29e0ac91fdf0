// Saves one coder's work on one answer, and knows what of it the server has confirmed.

import { request } from "./client.js";

const RETRY_MS = 2000;
// Sending the same again cannot help: deleted, changed elsewhere, or not valid.
const FINAL = new Set([404, 409, 422]);

export class Saver {
  /** `on.saving()`, `on.saved(coding)`, `on.failed(error)` and `on.refused(error)` report on it. */
  constructor(url, { coding, edition }, on) {
    Object.assign(this, { url, edition, on, confirmed: structuredClone(coding) });
    this.wanted = this.sent = this.running = this.refusal = null;
  }

  get unsaved() {
    return this.wanted !== null;
  }

  save(coding) {
    this.wanted = structuredClone(coding);
    this.flush();
  }

  /** Try now. Resolves to whether everything is on the server's disk. */
  async flush() {
    clearTimeout(this.retry);
    await (this.running ??= this.send().finally(() => (this.running = null)));
    return !this.unsaved;
  }

  /** Settle a conflict: replace `theirs`, the answer as the server has it now. */
  overrule(theirs) {
    Object.assign(this, { confirmed: theirs.coding, refusal: null });
    return this.flush();
  }

  abandon() {
    clearTimeout(this.retry);
    this.wanted = this.sent = null;
  }

  async send() {
    while (this.unsaved && !this.refusal) {
      // A request whose reply was lost may have arrived, so it is repeated before the next.
      const coding = (this.sent ??= this.wanted);
      this.on.saving();
      try {
        this.confirmed = await request("PUT", this.url, { ...coding, seen: this.confirmed, edition: this.edition });
      } catch (error) {
        if (!FINAL.has(error.status)) {
          this.retry = setTimeout(() => this.flush(), RETRY_MS);
          return this.on.failed(error);
        }
        Object.assign(this, { sent: null, refusal: error });
        return this.on.refused(error);
      }
      this.sent = null;
      if (this.wanted !== coding) continue;
      this.wanted = null;
      this.on.saved(this.confirmed);
    }
  }
}
