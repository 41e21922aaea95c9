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
    if (page) parts.forEach((part) => replace(part, page.getElementById(part.id)));
  }
  setTimeout(refresh, REFRESH_MS);
}

// What the operator is selecting, has opened, or has reached by keyboard must survive.
function replace(part, fresh) {
  const selection = getSelection();
  if (!fresh || fresh.isEqualNode(part) || (!selection.isCollapsed && part.contains(selection.anchorNode))) return;
  const stops = (root) => [...root.querySelectorAll("a, button, summary, [tabindex]")];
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

setTimeout(refresh, REFRESH_MS);

for (const all of document.querySelectorAll("[data-all]")) {
  all.hidden = false;
  all.addEventListener("change", () => {
    for (const box of all.closest("table").querySelectorAll("tbody input")) box.checked = all.checked;
  });
}
