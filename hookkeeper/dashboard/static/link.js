// A one-time link keeps its secret after the "#", where no server, log or Referer sees it.
"use strict";

function takeCodeFromAddress() {
  const field = document.querySelector("[name=code]");
  field.value = location.hash.slice(1) || field.value;
  field.closest("label").hidden = Boolean(field.value);
}
takeCodeFromAddress();
addEventListener("hashchange", takeCodeFromAddress);
