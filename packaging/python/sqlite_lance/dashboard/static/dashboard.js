// Fills in a page whose tables are still being read, arranges the list, and copies statements.

const live = () => document.getElementById("live");
let newest = 0;

// `since` keeps the server from reading again what it has read for this load of the page.
async function update(options) {
  const turn = ++newest;
  const url = new URL(location);
  for (const [name, value] of Object.entries({since: live().dataset.since, ...options})) {
    url.searchParams.set(name, value);
  }
  const html = await fetch(url).then(response => response.text()).catch(() => "");
  if (turn !== newest) return;
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("live");
  document.getElementById("lost").hidden = Boolean(fresh);
  if (fresh) live().replaceWith(fresh);
  keepWaiting(fresh ? 100 : 3000);
}

function keepWaiting(milliseconds) {
  const turn = newest;
  if ("busy" in live().dataset) setTimeout(() => turn === newest && update(), milliseconds);
}

const form = document.getElementById("arrange");
form?.addEventListener("submit", event => event.preventDefault());
form?.addEventListener("input", () => {
  history.replaceState(null, "", "?" + new URLSearchParams(new FormData(form)));
  update({at_once: 1});
});

document.addEventListener("click", async ({target}) => {
  if (!target.matches(".statement button")) return;
  const code = target.previousElementSibling;
  getSelection().selectAllChildren(code);
  // Plain HTTP through a proxy has no clipboard, and the selection is left to copy by hand.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(code.textContent);
  target.textContent = "Copied";
});

keepWaiting(0);
