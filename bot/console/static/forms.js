// Forms with data-into are posted from here, so that a refusal or a preview leaves what was typed or chosen in place.

const failure = (text) => ({ ok: false, html: `<p class="notice bad" role="alert">${text}</p>` });

// Resolves to the response and, as `html`, what to show of it.
export async function request(address, body) {
  try {
    const response = await fetch(address, { method: body ? "POST" : "GET", body, headers: { "X-Fragment": "1" } });
    const isOurs = response.status === 204 || response.headers.has("Content-Security-Policy");
    if (!isOurs) return failure(`服务器没能处理（${response.status}），请稍后重试。`);
    return { response, ok: response.ok, html: await response.text() };
  } catch {
    return failure("连不上服务器，请重试。若选了文件，请重新选择。");
  }
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  if (!form.dataset.into) return;
  event.preventDefault();

  const body = new FormData(form);
  if (submitter?.name) body.set(submitter.name, submitter.value);
  const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.pathname;
  const outcome = document.getElementById(form.dataset.into);
  const asked = Object.assign(document.createElement("p"), { className: "fine", textContent: form.dataset.busy ?? "" });
  outcome.replaceChildren(asked);
  submitter?.toggleAttribute("disabled", true);
  const { response, html } = await request(address, body);
  submitter?.toggleAttribute("disabled", false);
  if (response?.redirected) return location.assign(response.url);
  if (!asked.isConnected) return;  // the input has changed since
  outcome.innerHTML = html;
  form.dispatchEvent(new Event("shown"));
  if (outcome.getBoundingClientRect().top < 0 || outcome.getBoundingClientRect().top > innerHeight - 80) {
    outcome.scrollIntoView();
  }
});

// A verdict or a preview must not stay beside input that it is no longer about.
document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-outdates]")) document.getElementById(target.form.dataset.into).replaceChildren();
  if (target.matches("[data-submit]")) target.form.submit();
});

// A part with data-live is fetched again from that address, except for a minute after someone has used a form in it.
let usedAt = 0;
for (const type of ["click", "input"]) document.addEventListener(type, () => (usedAt = Date.now()));
setInterval(async () => {
  const part = document.querySelector("[data-live]");
  if (!part || document.hidden) return;
  const { ok, html } = await request(part.dataset.live);
  part.querySelector(".offline").hidden = ok;
  if (ok && html && !(part.querySelector("details[open]") && Date.now() - usedAt < 60000)) part.outerHTML = html;
}, 15000);

// What a page kept for Back goes with the session.
if (document.querySelector(".gate.stranger")) sessionStorage.clear();
