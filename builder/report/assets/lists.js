// Filtering and folding. Without scripts the page shows everything.
"use strict";

const comparable = (text) => text.normalize("NFKC").toLowerCase();

// An item is searched by its data-name, or else by its text. Spaces keep the text of neighbouring cells apart.
function searchable(item, group) {
  const parts = [group.dataset.words ?? ""];
  if (item.dataset.name !== undefined) parts.push(item.dataset.name);
  else {
    const nodes = document.createTreeWalker(item, NodeFilter.SHOW_TEXT);
    while (nodes.nextNode()) parts.push(nodes.currentNode.data);
  }
  return comparable(parts.join(" "));
}

// A list has controls and groups of items. A <select name=x> keeps the items with its value among their data-x.
// A group shows its first data-fold items, until it is unfolded or a filter is set. Paper shows folded items too.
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
    for (const { element, items, button, room } of groups) {
      const limit = words.length || chosen.length ? Infinity : room;
      let matching = 0;
      for (const item of items) {
        const text = words.length ? searchable(item, element) : "";
        item.hidden = !(
          chosen.every((select) => item.dataset[select.name].split(" ").includes(select.value)) &&
          words.every((word) => text.includes(word) || word === item.dataset.id)
        );
        item.classList.toggle("folded", !item.hidden && ++matching > limit);
      }
      button.hidden = matching <= limit;
      element.hidden = items.length > 0 && matching === 0;
    }
    list.querySelector(".nothing").hidden = groups.some((group) => !group.element.hidden);

    const wanted = chosen.find((select) => select.name === "class")?.value;
    for (const box of list.querySelectorAll(".record")) {
      box.classList.toggle("faded", wanted !== undefined && box.dataset.class !== wanted);
    }
  }

  for (const group of groups) {
    group.button.addEventListener("click", () => {
      const first = group.items[group.room]; // The button is about to go, so the focus moves to what it reveals.
      group.room = Infinity;
      update();
      first.tabIndex = -1;
      first.focus();
    });
  }
  // A link must not lead to something that a filter hides. It may set one filter of its own.
  for (const link of document.querySelectorAll("main a[href^='#']")) {
    if (!list.contains(document.querySelector(link.hash))) continue;
    link.addEventListener("click", () => {
      for (const control of [search, ...selects]) {
        control.value = control.name === link.dataset.filter ? link.dataset.value : "";
      }
      update();
    });
  }
  controls.addEventListener("input", update);
  // After Back, browsers put the reader's choices into the controls again, late and with no input event.
  for (const event of ["pageshow", "popstate"]) addEventListener(event, () => setTimeout(update));
  controls.hidden = false;
  update();
}

document.querySelectorAll("[data-list]").forEach(enliven);
