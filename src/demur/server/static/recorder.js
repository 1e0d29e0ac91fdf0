// Record to a file and, alongside, stream the sound for live analysis.

async function openDevices(camera) {
  if (!navigator.mediaDevices) throw new Error("browsers record only on localhost or over HTTPS");
  // Noise suppression and automatic gain would change the pauses and loudness that are measured.
  const audio = { noiseSuppression: false, autoGainControl: false, echoCancellation: false };
  try {
    return await navigator.mediaDevices.getUserMedia({ audio, video: camera });
  } catch (error) {
    const devices = camera ? "camera or microphone" : "microphone";
    const advice = camera ? "; allow them, or untick Camera" : "";
    throw new Error(`the ${devices} could not be opened (${error.message})${advice}`);
  }
}

function openSocket(query, onUpdate, onProblem) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/v1/live?${query}`);
  let reason = "the connection closed";
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "update") onUpdate(message);
    if (message.type === "error") reason = message.reason;
  };
  socket.onclose = () => onProblem(`live analysis stopped (${reason}); the recording goes on`);
  return socket;
}

/** Resolves to an object whose `stop()` gives the recording as a file. */
export async function startRecording({ camera, question, preview, onUpdate, onLevel, onProblem }) {
  const stream = await openDevices(camera);
  const context = new AudioContext();
  await context.audioWorklet.addModule("/assets/samples.js");
  const query = new URLSearchParams({ rate: context.sampleRate, view: true, question: question ?? "" });
  const socket = openSocket(query, onUpdate, onProblem);

  const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
  const tap = new AudioWorkletNode(context, "samples", mono);
  const unsent = [];
  let peak = 0;
  tap.port.onmessage = ({ data: samples }) => {
    peak = samples.reduce((most, sample) => Math.max(most, sample), 0);
    if (socket.readyState <= WebSocket.OPEN) unsent.push(samples);
    if (socket.readyState === WebSocket.OPEN) for (const block of unsent.splice(0)) socket.send(block);
  };
  context.createMediaStreamSource(stream).connect(tap);
  preview.srcObject = stream;

  const recorder = new MediaRecorder(stream);
  const pieces = [];
  recorder.ondataavailable = ({ data }) => pieces.push(data);
  // Set up now, since the recorder also stops by itself when a device is unplugged.
  const stopped = new Promise((resolve) => (recorder.onstop = resolve));
  recorder.start(1000);
  // Not counted in samples: on a machine with no loudspeaker, Firefox records but passes on none.
  const started = performance.now();
  const meter = setInterval(() => onLevel(Math.sqrt(peak / 2 ** 15), (performance.now() - started) / 1000), 100);

  return {
    async stop() {
      clearInterval(meter);
      socket.onclose = socket.onmessage = null;
      socket.close();
      recorder.stop();
      await stopped;
      for (const track of stream.getTracks()) track.stop();
      preview.srcObject = null;
      await context.close();
      const { type = "" } = pieces[0] ?? {};
      const time = new Date().toTimeString().slice(0, 8).replaceAll(":", "");
      return new File(pieces, `recording-${time}.${type.match(/mp4|ogg/)?.[0] ?? "webm"}`, { type });
    },
  };
}
