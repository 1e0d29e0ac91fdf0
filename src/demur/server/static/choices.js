// What a row asks of the user: a speaker, channel or track, or a survey's columns.

const { make } = Demur;
const player = new Audio();

function stopListening() {
  player.pause();
  for (const button of document.querySelectorAll(".listen")) button.ariaPressed = "false";
}
player.onended = stopListening;

function listenButton({ name, sample }) {
  const button = make("button", { type: "button", className: "listen", ariaLabel: `Listen to ${name}`, ariaPressed: "false" }, "Listen");
  button.onclick = () => {
    const playing = button.ariaPressed === "true";
    stopListening();
    if (playing) return;
    for (const other of document.querySelectorAll(".view :is(audio, video)")) other.pause();
    URL.revokeObjectURL(player.src);
    player.src = URL.createObjectURL(new Blob([Uint8Array.from(atob(sample), (byte) => byte.charCodeAt())], { type: "audio/wav" }));
    button.ariaPressed = "true";
    player.play().catch(() => {}); // interrupted by the next sample
  };
  return button;
}

/** `choices` are the server's options by what they choose; `onChoose` gets an option's fields. */
export function choiceLists(choices, onChoose) {
  return Object.entries(choices).map(([title, options]) => {
    const items = options.map((option) => {
      const onclick = () => {
        stopListening();
        if (!option.chosen) onChoose(option.fields);
      };
      return make(
        "li",
        {},
        make("button", { type: "button", ariaPressed: String(option.chosen), onclick }, make("bdi", {}, option.name)),
        ...(option.sample ? [listenButton(option)] : []),
        ...(option.detail ? [make("small", { dir: "auto" }, option.detail)] : []),
      );
    });
    return make("ul", { className: "options", ariaLabel: title }, ...items);
  });
}

/** `onChoose` gets the titles of the columns of answers, and that of the ids if one was chosen. */
export function columnForm(titles, onChoose) {
  const boxes = titles.map((value) => make("input", { type: "checkbox", value }));
  const ids = make("select", {}, new Option("Detect it", ""), ...titles.map((title) => new Option(title, title)));
  const button = make("button", { className: "primary", disabled: true }, "Analyse these columns");
  const ticked = () => boxes.filter((box) => box.checked).map((box) => box.value);
  return make(
    "form",
    {
      onchange: () => (button.disabled = !ticked().length),
      onsubmit(event) {
        event.preventDefault();
        onChoose({ text_columns: ticked(), id_column: ids.value || null });
      },
    },
    make("div", { className: "ticks" }, ...boxes.map((box) => make("label", {}, box, make("bdi", {}, box.value)))),
    make("div", { className: "row" }, make("label", {}, "Column that names the respondent ", ids), button),
  );
}
