// What every page does. Pages ask for behaviour through data attributes, as the CSP allows no inline script.
"use strict";

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const on = (type, selector, act) =>
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) act(element, event);
  });

function remember(name, value) {
  document.cookie = `${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}
remember("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);

// On a phone the navigation scrolls sideways.
const place = document.querySelector(".sidebar [aria-current]");
if (place) place.parentElement.scrollLeft = place.offsetLeft - innerWidth / 2;

let toastTimer;
function toast(message, seconds = 2) {
  const element = document.querySelector(".toast");
  element.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), seconds * 1000);
}

on("click", "[data-theme-switch]", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  remember("theme", root.dataset.theme);
});

async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  } catch {
    prompt("Copy this:", text); // Browsers give the clipboard to HTTPS pages only.
  }
}
on("click", "[data-copy]", (button) => copy(button.dataset.copy));

on("click", "[data-opens]", (button) => document.getElementById(button.dataset.opens).showModal());
on("click", "[data-closes]", (button) => button.closest("dialog").close());
on("click", "[data-print]", () => print());

// A pasted column would otherwise lose its line breaks.
on("paste", "input[type=search]", (input, event) => {
  const lines = event.clipboardData.getData("text").trim().split(/\s*[\r\n]\s*/);
  if (lines.length < 2) return;
  event.preventDefault();
  input.setRangeText(lines.join(", "), input.selectionStart, input.selectionEnd, "end");
});

on("submit", "form", (form, event) => {
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return event.preventDefault();
  if (event.defaultPrevented || "download" in form.dataset) return;
  // A second click would replace the answer to the first.
  if (form.method === "post" && event.timeStamp - form.sentAt < 3000) return event.preventDefault();
  form.sentAt = event.timeStamp;
  root.classList.add("loading");
});
addEventListener("pageshow", () => root.classList.remove("loading"));

// Blank filters stay out of the URL.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

for (const failure of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  document.addEventListener(failure, ({ detail: { xhr } }) => {
    const isOurs = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
    const cause = (isOurs && xhr.responseText) || "Hookkeeper is not answering.";
    toast(`${cause} This page may be out of date: reload it to try again.`, 8);
  });
}

// A poll waits while the tab is hidden, or while someone is using the part that it would replace.
on("htmx:beforeRequest", "[hx-trigger^=every]", (element, event) => {
  // htmx gives the focus back to an element that has an id.
  const inUse = element.querySelector(
    ":focus-visible:not([id]), details[open]:not([data-open]), [data-still]:hover",
  );
  const selection = getSelection();
  const selected = !selection.isCollapsed && element.contains(selection.anchorNode);
  if (document.hidden || inUse || selected) event.preventDefault();
});

function moveRow(step) {
  const rows = all("[data-row]");
  const current = rows.indexOf(document.activeElement.closest("[data-row]"));
  const row = rows[current < 0 ? 0 : current + step];
  (row?.querySelector("a.title") ?? row?.querySelector("a"))?.focus();
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (typing && event.key === "Escape" && !event.target.closest("dialog")) event.target.blur();
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  const keyed = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (event.key === "/") document.querySelector("#search")?.select();
  else if (keyed) keyed.click();
  else if (event.key === "j" || event.key === "k") moveRow(event.key === "j" ? 1 : -1);
  else if (event.key === "x") event.target.closest("[data-row]")?.querySelector(".tick input")?.click();
  else return;
  event.preventDefault();
});
