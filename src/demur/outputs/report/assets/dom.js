// Small helpers that every script shares.

/** An element. Strings among the children stay text. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  const hours = `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${minutes < 60 ? minutes : hours}:${rest}`;
}

/** The index of the last of the sorted `values` that is at most `limit`, or -1. */
function lastAtMost(values, limit) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** Run the action for a key, if there is one. Shortcuts of the browser's own are left alone. */
function actOnKey(event, actions) {
  const action = actions[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  event.preventDefault();
  action(event);
}

/** Read or set a preference. Storage is refused in a notebook's frame and in some browsers. */
function preference(name, value, storage = "localStorage") {
  try {
    if (value !== undefined) globalThis[storage].setItem(`demur-${name}`, value);
    return globalThis[storage].getItem(`demur-${name}`);
  } catch {
    return value ?? null;
  }
}

/** Save the file that a link holds, deflated and in base 64. */
async function savePacked(link) {
  const bytes = Uint8Array.from(atob(link.dataset.packed), (letter) => letter.charCodeAt(0));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  // With no type of its own, a browser takes it for text and adds ".txt" to its name.
  const headers = { "Content-Type": "application/octet-stream" };
  const href = URL.createObjectURL(await new Response(inflated, { headers }).blob());
  make("a", { href, download: link.download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
