// Filtering, folding and enlarging. Without this script the page shows everything.
"use strict";

const comparable = (text) => text.normalize("NFKC").toLowerCase();

// A list has controls and groups of items. A <select name=x> keeps the items with its value among their data-x.
// A group shows its first data-fold items, until it is unfolded or a filter is set.
function enliven(list) {
  const controls = list.querySelector(".controls");
  if (!controls) return;
  const search = controls.querySelector("input");
  const selects = [...controls.querySelectorAll("select")];
  const groups = [...list.querySelectorAll("[data-fold]")].map((element) => ({
    element,
    items: [...element.querySelectorAll("[data-item]")],
    button: element.querySelector(".more button"),
    room: Number(element.dataset.fold),
  }));

  function update() {
    const words = comparable(search.value).split(/\s+/).filter(Boolean);
    const chosen = selects.filter((select) => select.value);
    const matches = (item) =>
      chosen.every((select) => item.dataset[select.name].split(" ").includes(select.value)) &&
      words.every((word) => comparable(`${item.dataset.code ?? ""} ${item.textContent}`).includes(word));

    for (const { element, items, button, room } of groups) {
      const matching = items.filter(matches);
      const shown = new Set(words.length || chosen.length ? matching : matching.slice(0, room));
      for (const item of items) item.hidden = !shown.has(item);
      button.hidden = shown.size === matching.length;
      element.hidden = items.length > 0 && shown.size === 0;
    }
    list.querySelector(".nothing").hidden = groups.some((group) => !group.element.hidden);

    const wanted = chosen.find((select) => select.name === "class")?.value;
    for (const box of list.querySelectorAll(".record")) {
      box.classList.toggle("faded", wanted !== undefined && box.dataset.class !== wanted);
    }
  }

  for (const group of groups) {
    group.button.addEventListener("click", () => {
      group.room = Infinity;
      update();
    });
  }
  // A link must not lead to something that the filter hides.
  for (const link of document.querySelectorAll("a.todo")) {
    if (!list.contains(document.querySelector(link.hash))) continue;
    link.addEventListener("click", () => {
      for (const control of [search, ...selects]) control.value = "";
      update();
    });
  }
  controls.addEventListener("input", update);
  controls.hidden = false;
  update();
}

function enlargeOnClick(stage, dialog) {
  const enlarge = () => {
    const copy = stage.closest("figure").cloneNode(true);
    copy.querySelector(".stage").removeAttribute("tabindex");
    dialog.replaceChildren(copy);
    dialog.showModal();
  };
  stage.tabIndex = 0;
  stage.addEventListener("click", enlarge);
  stage.addEventListener("keydown", (event) => event.key === "Enter" && enlarge());
}

const dialog = document.querySelector("dialog");
dialog.addEventListener("click", () => dialog.close());
document.querySelectorAll("[data-list]").forEach(enliven);
document.querySelectorAll("figure .stage:not(.absent)").forEach((stage) => enlargeOnClick(stage, dialog));
