// Ticking rows, and the payload tree. It uses the helpers of app.js.
"use strict";

on("change", "[data-ticks]", (form, { target }) => {
  const boxes = all("[name=pk]", form);
  const master = form.querySelector("[data-tick-all]");
  if (target === master) for (const box of boxes) box.checked = master.checked;
  showTicks(form);
});

function showTicks(form) {
  const boxes = all("[name=pk]", form);
  const ticked = boxes.filter((box) => box.checked).length;
  const [master, scope] = [form.querySelector("[data-tick-all]"), form.querySelector("[data-scope]")];
  if (!master) return;
  master.checked = ticked === boxes.length;
  master.indeterminate = ticked > 0 && !master.checked;
  scope.textContent = ticked ? `${ticked} ticked` : scope.dataset.scope;
}
addEventListener("pageshow", () => all("[data-ticks]").forEach(showTicks));

// With nothing ticked, the replay key means the row in focus.
on("click", "[data-ticks] [data-key]", (button) => {
  const box = document.activeElement.closest("[data-row]")?.querySelector("[name=pk]");
  if (box && !button.form.querySelector("[name=pk]:checked")) box.click();
});

// A row opens from anywhere in it, unless its text is being selected.
on("click", "tr[data-row]", (row, event) => {
  const link = row.querySelector("a.title");
  if (!link || event.target.closest("a, button, input, .tick") || !getSelection().isCollapsed) return;
  if (event.ctrlKey || event.metaKey) open(link.href);
  else link.click();
});

// A shared link needs the zone only if it has times.
on("formdata", "form:has([data-needs])", (form, { formData }) => {
  const field = form.querySelector("[data-needs]");
  if (!field.dataset.needs.split(" ").some((name) => formData.get(name))) formData.delete(field.name);
});

on("click", "[data-expand]", (button) => {
  const branches = all(".tree details", button.closest(".card"));
  const open = branches.some((branch) => !branch.open);
  for (const branch of branches) branch.open = open;
  button.textContent = open ? "Collapse all" : "Expand all";
});

// Built from the page's text, because parsing would round long numbers.
function asJson(list, kind, indent) {
  const items = [...list.children].map((item) => {
    const [key, leaf] = [item.querySelector(".key"), item.querySelector(".key + span")];
    const value = item.dataset.kind
      ? asJson(item.querySelector("ul"), item.dataset.kind, `${indent}  `)
      : leaf.matches(".text") ? JSON.stringify(leaf.textContent) : leaf.textContent;
    return kind === "object" ? `${JSON.stringify(key.textContent)}: ${value}` : value;
  });
  if (kind === "value") return items[0];
  const [opening, closing] = kind === "object" ? "{}" : "[]";
  return `${opening}\n${indent}  ${items.join(`,\n${indent}  `)}\n${indent}${closing}`;
}

on("click", "[data-copy-previous]", (button) => copy(button.previousElementSibling.textContent));
on("click", "[data-copy-tree]", (button) => {
  const tree = button.closest(".card").querySelector(".tree");
  copy(asJson(tree, tree.dataset.kind, ""));
});

// A revealed page is the answer to a POST. Reloading or sharing it gives the masked one.
const address = document.querySelector("[data-address]");
if (address) history.replaceState(null, "", address.href);
