// Runs on the audio thread: passes the microphone on as 16-bit samples, a tenth of a second at a time.

registerProcessor(
  "samples",
  class extends AudioWorkletProcessor {
    block = new Int16Array(Math.round(sampleRate / 10));
    filled = 0;

    process([[channel = []]]) {
      for (const sample of channel) {
        this.block[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
        if (this.filled < this.block.length) continue;
        this.port.postMessage(this.block);
        this.filled = 0;
      }
      return true;
    }
  },
);
