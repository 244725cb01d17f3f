// The server renders the thread. This sends messages, and asks whether the thread has changed.

const { request } = await import("./forms.js" + new URL(import.meta.url).search);

const IDLE_MS = 1000, WAITING_MS = 200, DOUBLE_TAP_MS = 1000;
const messenger = document.querySelector(".messenger");
const [scroll, trouble, offline, form] = [".scroll", ".trouble", ".offline", "form"].map((part) => messenger.querySelector(part));
const input = form.elements.text;
let unconfirmed = {};
let shown = "", tapped = {};
let wake = () => {};

// A long answer is read from its top, where the verdict is.
function showLatest() {
  const latest = [...scroll.querySelectorAll(".theirs")].at(-1);
  const question = latest.previousElementSibling;
  scroll.scrollTop = (question?.matches(".mine, .time") && question.offsetHeight < 120 ? question : latest).offsetTop - 10;
}

async function post(address, fields) {
  const body = fields.file ? new FormData() : new URLSearchParams();
  for (const [name, value] of Object.entries({ csrf: form.elements.csrf.value, ...fields })) body.set(name, value);
  const { ok, html } = await request(address, body);
  trouble.innerHTML = html;
  wake();
  return ok;
}

// Until the server confirms a text, it keeps its key, so that pressing again cannot send it twice.
async function say(text) {
  if (unconfirmed.text !== text) unconfirmed = { text, key: crypto.getRandomValues(new Uint32Array(3)).join("-") };
  const sent = await post("/console/chat", unconfirmed);
  if (sent) unconfirmed = {};
  return sent;
}

async function refresh() {
  const before = scroll.firstElementChild;
  const query = new URLSearchParams({ version: before.dataset.version, person: messenger.dataset.person, shown });
  const { response, ok, html } = await request(`/console/chat/thread?${query}`);
  offline.hidden = Boolean(response);
  if (response?.status === 409) return location.reload();  // another tab has signed in as someone else
  if (response?.status === 401) trouble.innerHTML = html;
  if (ok && html) replaceThread(html);
}

// The focus stays on its thumb, and earlier messages do not move what is being read.
function replaceThread(html) {
  const latest = () => [...scroll.querySelectorAll(".bubble")].slice(-2).map((each) => each.textContent).join();
  const [was, fromBottom, focused] = [latest(), scroll.scrollHeight - scroll.scrollTop, document.activeElement];
  scroll.innerHTML = html;
  if (latest() !== was) showLatest();
  else scroll.scrollTop = scroll.scrollHeight - fromBottom;
  if (focused.dataset.rate) {
    scroll.querySelector(`[data-rate="${focused.dataset.rate}"][aria-label="${focused.ariaLabel}"]`)?.focus({ preventScroll: true });
  }
}

function tap(text) {
  if (tapped.text !== text || Date.now() - tapped.at > DOUBLE_TAP_MS) say(text);
  tapped = { text, at: Date.now() };
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = input.value;
  if ((await say(text)) && input.value === text) input.value = "";
});

// What has been typed goes with the file, as its caption.
form.elements.file.addEventListener("change", async ({ target }) => {
  const [file, text] = [target.files[0], input.value];
  if (file && (await post("/console/chat/attach", { file, text })) && input.value === text) input.value = "";
  target.value = "";
});

input.addEventListener("keydown", (event) => {
  // Enter also picks a word in a Chinese input method; Safari shows that only by the key code.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  form.querySelector("button").click();
});

messenger.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.say) tap(button.dataset.say);
  if (button?.dataset.shown) shown = button.dataset.shown;
  if (button?.matches("[data-attach]")) form.elements.file.click();
  if (button?.dataset.rate) post(`/console/chat/turns/${button.dataset.rate}/rating`, { thumb: button.value });
});

showLatest();
messenger.dataset.ready = "";
for (;;) {
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, "waiting" in scroll.firstElementChild.dataset ? WAITING_MS : IDLE_MS);
  });
  if (!document.hidden) await refresh();
}
