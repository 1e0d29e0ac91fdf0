// Sort and filter the index. Only a page of rows is in the document at a time.

const PAGE_ROWS = 200;
const NUMERIC = new Set(["probability", "moments", "duration"]);

function startIndex(card) {
  const [form, body, more] = ["form", "tbody", "#more"].map((name) => card.querySelector(name));
  const rows = [...body.rows].map((row) => ({
    ...row.dataset,
    row,
    text: row.cells[0].textContent.toLowerCase(),
  }));
  const collator = new Intl.Collator(undefined, { numeric: true });
  let limit = PAGE_ROWS;

  function show() {
    const { search, least, most, ...chosen } = Object.fromEntries(new FormData(form));
    const wanted = Object.entries(chosen).filter(([, value]) => value);
    const matching = rows.filter(
      (one) =>
        one.text.includes(search.toLowerCase()) &&
        wanted.every(([key, value]) => one[key] === value) &&
        (!least || Number(one.probability) >= Number(least)) &&
        (!most || Number(one.probability) <= Number(most)),
    );
    const shown = matching.slice(0, limit).map(({ row }) => Object.assign(row, { hidden: false }));
    body.replaceChildren(...shown);
    more.hidden = shown.length === matching.length;
    card.querySelector("[role=status]").textContent = matching.length
      ? `Showing ${shown.length.toLocaleString()} of ${matching.length.toLocaleString()}`
      : "No answer matches these filters.";
  }

  function sortBy(button) {
    const [key, heading] = [button.dataset.sort, button.parentElement];
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : NUMERIC.has(key);
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    const compare = NUMERIC.has(key) ? (a, b) => a - b : collator.compare;
    // Blanks go last in either direction.
    rows.sort((a, b) => !a[key] - !b[key] || (descending ? -1 : 1) * compare(a[key], b[key]) || 0);
    show();
  }

  for (const button of card.querySelectorAll("[data-sort]")) {
    button.addEventListener("click", () => sortBy(button));
  }
  form.addEventListener("input", show);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    limit += PAGE_ROWS;
    show();
  });
  // After going back, the browser restores the filters only once the page has loaded.
  addEventListener("pageshow", show);
  show();
}
