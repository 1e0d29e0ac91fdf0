// Sort, search and filter the index. Only a page of rows is in the document at a time.

const PAGE_ROWS = 200;
const NUMERIC = new Set(["probability", "share", "moments", "duration"]);
const [EXCERPT_CHARACTERS, LEAD_CHARACTERS] = [160, 20];

/** A pattern for each word or "quoted phrase", in any case and with either apostrophe. */
function searchPatterns(search) {
  return [...search.matchAll(/["\u201c\u201d]([^"\u201c\u201d]*)["\u201c\u201d]?|(\S+)/g)]
    .map(([, phrase, word]) => (phrase ?? word).trim())
    .filter(Boolean)
    .sort((a, b) => b.length - a.length)
    .map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .map((term) => new RegExp(term.replace(/['\u2019]/g, "['\u2019]").replace(/\s+/g, "\\s+"), "i"));
}

/** The opening words or, in a search, those around the longest term that is found. */
function excerpt(text, patterns) {
  const hit = patterns.map((pattern) => pattern.exec(text)).find(Boolean);
  if (!hit) return [text.slice(0, EXCERPT_CHARACTERS)];
  const [from, end] = [Math.max(0, hit.index - LEAD_CHARACTERS), hit.index + hit[0].length];
  const lead = text.slice(from, hit.index);
  const before = from ? lead.replace(/^(\S*\s)?/, "\u2026") : lead;
  return [before, make("mark", {}, hit[0]), text.slice(end, end + EXCERPT_CHARACTERS)];
}

function startIndex(card) {
  const parts = ["form", "tbody", "#more", "#clear"];
  const [form, body, more, clear] = parts.map((name) => card.querySelector(name));
  const rows = [...body.rows].map((row) => ({ ...row.dataset, row }));
  const buttons = [...card.querySelectorAll("[data-sort]")];
  const collator = new Intl.Collator(undefined, { numeric: true });
  // Kept for as long as the tab, so that any way back from an answer finds the list as it was.
  const kept = (value) => preference(`index ${location.pathname}`, value, "sessionStorage");
  const state = { filters: {}, sorts: [], limit: PAGE_ROWS, top: 0, ...JSON.parse(kept()) };

  function show() {
    state.filters = Object.fromEntries(new FormData(form));
    const { search, least, most, ...chosen } = state.filters;
    const wanted = Object.entries(chosen).filter(([, value]) => value);
    const patterns = searchPatterns(search);
    const holds = (one, pattern) =>
      [one.id, one.participant, one.speaker, one.question, one.text].some((text) => pattern.test(text ?? ""));
    // The range goes by the probability as it is shown, rounded.
    const matching = rows.filter(
      (one) =>
        wanted.every(([key, value]) => one[key] === value) &&
        (!least || parseFloat(one.shown) >= Number(least)) &&
        (!most || parseFloat(one.shown) <= Number(most)) &&
        patterns.every((pattern) => holds(one, pattern)),
    );
    const shown = matching.slice(0, state.limit);
    for (const { row, text } of shown) {
      row.hidden = false;
      row.querySelector("small").replaceChildren(...excerpt(text, patterns));
    }
    body.replaceChildren(...shown.map(({ row }) => row));
    more.hidden = shown.length === matching.length;
    clear.hidden = !Object.values(state.filters).some(Boolean);
    card.querySelector("[role=status]").textContent = matching.length
      ? `Showing ${shown.length.toLocaleString()} of ${matching.length.toLocaleString()}`
      : "No answer matches these filters.";
  }

  function sortBy({ key, descending }) {
    for (const { dataset, parentElement: heading } of buttons) {
      heading.ariaSort = dataset.sort !== key ? null : descending ? "descending" : "ascending";
    }
    const compare = NUMERIC.has(key) ? (a, b) => a - b : collator.compare;
    // Blanks go last in either direction.
    rows.sort((a, b) => !a[key] - !b[key] || (descending ? -1 : 1) * compare(a[key], b[key]) || 0);
  }

  for (const button of buttons) {
    button.addEventListener("click", () => {
      const [key, { ariaSort }] = [button.dataset.sort, button.parentElement];
      const sort = { key, descending: ariaSort ? ariaSort === "ascending" : NUMERIC.has(key) };
      // Earlier sorts break this one's ties, so they are kept too.
      state.sorts = [...state.sorts.filter((one) => one.key !== key), sort];
      sortBy(sort);
      show();
    });
  }
  form.addEventListener("input", show);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    state.limit += PAGE_ROWS;
    show();
  });
  clear.addEventListener("click", () => {
    form.reset();
    show();
  });
  body.addEventListener("click", ({ target }) => {
    if (target.closest("a")) state.opened = target.closest("tr").dataset.id;
  });
  addEventListener("pagehide", () => kept(JSON.stringify({ ...state, top: scrollY })));

  for (const field of form.elements) field.value = state.filters[field.name] ?? "";
  for (const field of form.querySelectorAll("select")) field.value ||= ""; // a choice that has gone
  state.sorts.forEach(sortBy);
  show();
  history.scrollRestoration = "manual";
  scrollTo(0, state.top);
  const opened = rows.find((one) => one.id === state.opened)?.row;
  opened?.querySelector("a").focus({ preventScroll: true });
}
