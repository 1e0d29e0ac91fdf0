// The user's files by their paths, and many of them as one upload.

import { $, request } from "./client.js";

const limits = JSON.parse($("#files").dataset.limits);

export function checkSize(bytes, what, advice = "") {
  if (bytes > limits.upload) throw new Error(`${what} over the limit of ${limits.upload / 1e6} MB${advice}`);
}

/** From a file input, of files or of a folder. */
export const chosenFiles = (input) => [...input.files].map((file) => [file.webkitRelativePath || file.name, file]);

/** From a drop, with all that its folders hold. Call it during the event, while the items last. */
export async function droppedFiles({ items }) {
  const dropped = [...items].filter((item) => item.kind === "file").map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? filesIn(entry) : [[file.name, file]];
  });
  return (await Promise.all(dropped)).flat();
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]];
  const [reader, found] = [entry.createReader(), []];
  // A reader gives a hundred entries at a time.
  for (let more; (more = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    found.push(await Promise.all(more.map(filesIn)));
  }
  return found.flat(2);
}

/** A browser reports a file that it can no longer read as a server that it cannot reach. */
export async function checkReadable(files) {
  for (const file of files) {
    await file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error(`${file.name} was moved or changed, or cannot be read; add it again`);
    });
  }
}

/** `files` are pairs of a name and a file, or null for one whose name is enough. */
export async function sendBundle(url, files, about, options) {
  const contents = files.map(([, file]) => file).filter(Boolean);
  await checkReadable(contents);
  const sizes = files.map(([name, file]) => ({ name, size: file?.size ?? 0 }));
  const form = new FormData();
  form.append("about", new Blob([JSON.stringify({ files: sizes, ...about })]));
  form.append("contents", new Blob(contents));
  return request("POST", url, form, options);
}

/** The answers among the files or, if `about` names a table, in that. No recording is sent. */
export async function listAnswers(files, about = {}) {
  // A table may be a recording's transcript, which only its rows can tell.
  const mayBeTalk = (name, file) => file.size <= limits.tables.bytes && limits.tables.suffixes.some((end) => name.toLowerCase().endsWith(end));
  const needed = (name, file) => (about.table ? name === about.table : mayBeTalk(name, file));
  const listing = await sendBundle("/v1/list", files.map(([name, file]) => [name, needed(name, file) ? file : null]), about);
  const byName = new Map(files);
  for (const answer of listing.answers) {
    for (const field of ["file", "transcript", "rttm"]) answer[field] &&= byName.get(answer[field]);
  }
  return listing;
}
