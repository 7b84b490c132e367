// A control with data-key="x" is pressed by that key.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  const typing = event.target.closest("input:not([type=checkbox]), select, textarea, dialog[open]");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = [...document.querySelectorAll("[data-key]")].find((c) => c.dataset.key === event.key);
  if (!control) return;
  event.preventDefault();
  control.matches("input") ? control.focus() : control.click();
});

document.addEventListener("click", async (event) => {
  const row = event.target.closest(".spans a");
  if (row) {
    document.querySelector(".spans [aria-current]")?.removeAttribute("aria-current");
    row.setAttribute("aria-current", "true");
  }
  const opener = event.target.closest("[data-opens]");
  if (opener) {
    document.getElementById(opener.dataset.opens).showModal();
    if (document.activeElement.matches("input")) document.activeElement.select();
  }
  const button = event.target.closest("[data-copy]");
  if (button) {
    await navigator.clipboard.writeText(button.dataset.copy);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
});

// A verdict brings up the next promotion, so the second half of a double tap must find nothing to press.
const DOUBLE_TAP_MS = 600;
function pauseVerdicts() {
  const buttons = document.querySelectorAll("[data-verdict]");
  const pause = (isPaused) => buttons.forEach((button) => (button.disabled = isPaused));
  pause(true);
  setTimeout(pause, DOUBLE_TAP_MS, false); // one timer, or a key could fall between two buttons
}
pauseVerdicts();
// A moment later, because a disabled button's own value is not sent.
document.getElementById("verdict")?.addEventListener("submit", () => setTimeout(pauseVerdicts));

document.querySelector("dialog[data-reopen]")?.showModal();

// On a phone a table's rows wrap and its header is hidden, so each cell carries its own label.
htmx.onLoad((root) => {
  for (const cell of root.querySelectorAll("td:not(.main)")) {
    const header = cell.closest("table").tHead?.rows[0].cells[cell.cellIndex];
    if (header && !header.firstElementChild && cell.textContent.trim()) cell.dataset.label = header.textContent;
  }
});

// On a phone the sections are one strip, which is scrolled to the current one.
htmx.onLoad((root) => {
  const current = root.querySelector(".side [aria-current]");
  const strip = current?.closest("nav");
  strip?.scrollTo(current.offsetLeft - (strip.clientWidth - current.offsetWidth) / 2, 0);
});

document.addEventListener("htmx:xhr:progress", ({ target, detail }) => {
  const bar = target.matches("form") && target.querySelector("progress");
  if (bar && detail.total) Object.assign(bar, { hidden: false, max: detail.total, value: detail.loaded });
});

// In a form's question, {choice} stands for the option that is chosen.
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm?.replace("{choice}", () => event.target.querySelector("option:checked")?.text);
  if (question && !confirm(question)) event.preventDefault();
});

// A live update waits while it would take away what the member is typing, reading or has opened.
const isPoll = (element) => element?.getAttribute?.("hx-trigger")?.startsWith("every");
document.addEventListener("input", ({ target }) => target.setAttribute("data-edited", ""));
document.addEventListener("htmx:beforeSwap", (event) => {
  const { requestConfig, target } = event.detail;
  if (!isPoll(requestConfig.elt)) return;
  const selection = getSelection();
  const isReading = !selection.isCollapsed && target.contains(selection.anchorNode);
  if (isReading || target.querySelector("[data-edited], :is(input, select, textarea):focus, dialog[open]")) {
    event.detail.shouldSwap = false;
    return;
  }
  const titleOf = (section) => section.querySelector("summary").textContent;
  const opened = new Map([...target.querySelectorAll("details")].map((each) => [titleOf(each), each.open]));
  const reopen = () => document.querySelectorAll("details").forEach((each) => (each.open = opened.get(titleOf(each)) ?? each.open));
  document.addEventListener("htmx:afterSwap", reopen, { once: true });
});

// A field for a person suggests the ids that the project knows.
for (const type of ["focusin", "input"]) {
  document.addEventListener(type, ({ target }) => {
    if (target.list?.id !== "people") return;
    htmx.ajax("GET", target.list.dataset.url, { source: target.list, target: target.list, values: { q: target.value } });
  });
}
