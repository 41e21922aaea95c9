// Every page works without this. It keeps live parts fresh, and ticks all of a table's boxes.
const REFRESH_MS = 3000;

async function refresh() {
  const parts = [...document.querySelectorAll("[data-live]")];
  if (!parts.length) return;
  if (!document.hidden) {
    let page = null;
    try {
      const address = new URL(location.pathname + location.search, location.origin);
      const response = await fetch(address, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(20000) });
      if (response.ok) page = new DOMParser().parseFromString(await response.text(), "text/html");
    } catch {}
    document.getElementById("stale").hidden = page !== null;
    if (page) offerTickAll(page);
    if (page) parts.forEach((part) => replace(part, page.getElementById(part.id)));
  }
  setTimeout(refresh, REFRESH_MS);
}

// What the operator is selecting, has opened, or has reached by keyboard must survive.
function replace(part, fresh) {
  const selection = getSelection();
  if (!fresh || fresh.isEqualNode(part) || (!selection.isCollapsed && part.contains(selection.anchorNode))) return;
  // Replacing a field that has the focus would close its list, or move the caret.
  if (part.contains(document.activeElement) && document.activeElement.matches("select, input:not([type=checkbox])")) return;
  keepEntries(part, fresh);
  const stops = (root) => [...root.querySelectorAll("a, button, summary, [tabindex], [type=checkbox]")];
  const states = (root) => [...root.querySelectorAll("details, .scroll, pre")];
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const place = stops(part).indexOf(focused);
  const before = states(part).map(({ open, scrollLeft, scrollTop }) => ({ open, scrollLeft, scrollTop }));
  part.replaceWith(fresh);
  states(fresh).forEach((element, index) => Object.assign(element, before[index]));
  // Only onto the same kind of thing: Enter must not press a button that has taken another's place.
  const next = stops(fresh)[place];
  if (next && next.cloneNode().isEqualNode(focused.cloneNode())) next.focus({ preventScroll: true });
}

// A tick follows its row's id, and never its place. Fields that nobody has touched take their fresh values.
function keepEntries(part, fresh) {
  const fields = (root) => [...root.querySelectorAll("select, input:not([type=hidden]):not([data-all])")];
  const key = (field) => [field.form?.dataset.key, field.name, field.type === "checkbox" && field.value].join();
  const old = new Map(fields(part).map((field) => [key(field), field]));
  for (const field of fields(fresh)) {
    const was = old.get(key(field));
    if (!was) continue;
    if (field.type === "checkbox") field.checked = was.checked;
    else if (field.options ? was.selectedIndex > 0 && [...field.options].some((it) => it.value === was.value) : was.value !== was.defaultValue)
      field.value = was.value;
  }
}

function offerTickAll(root) {
  for (const all of root.querySelectorAll("[data-all]")) all.hidden = false;
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-all]")) return;
  for (const box of target.closest("table").querySelectorAll("tbody [type=checkbox]")) box.checked = target.checked;
});
offerTickAll(document);
setTimeout(refresh, REFRESH_MS);
