// Talk to the server, and show what it sends.

export const $ = (selector) => document.querySelector(selector);

/** Resolves to the reply's JSON or blob; rejects with the server's reason. */
export function request(method, url, body, { onProgress, as = "json" } = {}) {
  // Not fetch, which cannot report an upload's progress.
  return new Promise((resolve, reject) => {
    const call = Object.assign(new XMLHttpRequest(), { responseType: as });
    call.open(method, url);
    if (onProgress) call.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    call.onerror = () => reject(new Error("the server cannot be reached; is demur serve running?"));
    call.onload = async () => {
      if (call.status < 400) return resolve(call.response);
      const reply = as === "json" ? call.response : await new Response(call.response).json().catch(() => null);
      const error = new Error(reply?.reason ?? `the server answered ${call.status}`);
      reject(Object.assign(error, { status: call.status, reply }));
    };
    const isForm = body instanceof FormData || body instanceof URLSearchParams;
    if (body && !isForm) call.setRequestHeader("Content-Type", "application/json");
    call.send(isForm ? body : body && JSON.stringify(body));
  });
}

export function showProblem(problem) {
  Object.assign($("#problem"), { hidden: !problem, textContent: problem?.message ?? problem ?? "" });
}

addEventListener("unhandledrejection", (event) => showProblem(event.reason));

let shown = null;

/** `html` is the report's own template, in which the server has escaped every user's text. */
export function showView(html, editor) {
  shown?.close();
  $("#result").innerHTML = html;
  shown = html ? new Demur.View($("#result .view"), editor) : null;
  return shown;
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  Demur.make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
