// Local times, and pages that follow the workspace. Everything else works without this.

const PAUSE = 2000;

function localise() {
  for (const time of document.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    time.textContent = date.toLocaleString([], { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
  }
}

/** Nothing is replaced under someone who is filling in a form, or has selected text. */
function isInUse(part) {
  const selection = getSelection();
  const isTyping = part.contains(document.activeElement) && document.activeElement.matches("input, select, textarea");
  return isTyping || part.dataset.touched || part.querySelector("details[open]") || (!selection.isCollapsed && part.contains(selection.anchorNode));
}

function replace(part, fresh) {
  const focusable = (root) => [...root.querySelectorAll("a, button, summary, [tabindex]")];
  const name = (each) => [each.getAttribute("href"), each.form?.elements.id?.value, each.href ? "" : each.textContent].join();
  const focused = part.contains(document.activeElement) && name(document.activeElement);
  const offsets = [part, ...part.querySelectorAll(".scroll")].map((each) => each.scrollLeft);
  part.replaceWith(fresh);
  [fresh, ...fresh.querySelectorAll(".scroll")].forEach((each, place) => (each.scrollLeft = offsets[place] ?? 0));
  focusable(fresh).find((each) => name(each) === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const answer = await fetch(location.href, { headers: { "X-Stamp": document.body.dataset.stamp } });
  if (answer.status === 204) return;
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const content = document.getElementById("content");
  if (!page.getElementById("nav")) {
    if (!isInUse(content)) location.reload(); // signed out
    return;
  }
  replace(document.getElementById("nav"), page.getElementById("nav"));
  if (!isInUse(content)) {
    replace(content, page.getElementById("content"));
    document.body.dataset.stamp = page.body.dataset.stamp;
  }
  localise();
}

async function follow() {
  const offline = document.getElementById("offline");
  if (!document.hidden) await refresh().then(() => (offline.hidden = true), () => (offline.hidden = false));
  setTimeout(follow, PAUSE);
}

document.addEventListener("input", (event) => {
  const content = event.target.closest("#content");
  if (content) content.dataset.touched = "yes";
});
document.querySelector("#nav [aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
localise();
if ("live" in document.body.dataset) setTimeout(follow, PAUSE);
