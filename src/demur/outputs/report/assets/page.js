// Start whatever the page holds, and give the app's scripts what they share with it.

const systemDark = matchMedia("(prefers-color-scheme: dark)");

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
  document.dispatchEvent(new Event("demur-theme"));
}

setTheme(preference("theme"));
systemDark.addEventListener("change", () => setTheme());
document.querySelector("#theme")?.addEventListener("click", () => {
  const now = document.documentElement.dataset.theme ?? (systemDark.matches ? "dark" : "light");
  setTheme(preference("theme", now === "dark" ? "light" : "dark"));
});

for (const root of document.querySelectorAll(".view")) new View(root);
for (const link of document.querySelectorAll("[data-packed]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    savePacked(link);
  });
}
for (const card of document.querySelectorAll("#index")) startIndex(card);

globalThis.Demur = { View, actOnKey, clamp, clock, make, preference };
