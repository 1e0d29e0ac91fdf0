// Keep the player in sight: once it has played, it floats whenever its place is scrolled away.

const SEEN_ENOUGH = 0.75;

function startDock(place, signal) {
  const player = place.querySelector("audio, video");
  let [wanted, away] = [false, false];
  const update = () => place.classList.toggle("docked", wanted && away);

  const observer = new IntersectionObserver(
    (entries) => {
      away = entries.at(-1).intersectionRatio < SEEN_ENOUGH;
      update();
    },
    { threshold: SEEN_ENOUGH },
  );
  observer.observe(place);
  signal.addEventListener("abort", () => observer.disconnect());
  player.addEventListener("play", () => {
    wanted = true;
    update();
  });
  place.querySelector("button").addEventListener("click", () => {
    player.pause();
    wanted = false;
    update();
  });
}
