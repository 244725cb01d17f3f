// Sends a chosen photo, and keeps the result in this tab for Back. The form's token ties it to this session.

const [bench, photo, outcome] = ["bench", "photo", "outcome"].map((id) => document.getElementById(id));
const { text, csrf } = bench.elements;

document.getElementById("pick").addEventListener("click", () => photo.elements.file.click());
photo.elements.file.addEventListener("change", ({ target }) => {
  if (target.files.length) photo.requestSubmit();
  target.value = "";
});

photo.addEventListener("shown", () => {
  text.value = outcome.querySelector("[data-read]")?.dataset.read ?? text.value;
});

addEventListener("pagehide", () => {
  sessionStorage.bench = JSON.stringify([csrf.value, text.value, outcome.innerHTML]);
});

const [token, typed, result] = JSON.parse(sessionStorage.bench ?? "[]");
if (token === csrf.value && performance.getEntriesByType("navigation")[0]?.type === "back_forward") {
  [text.value, outcome.innerHTML] = [typed, result];
}
