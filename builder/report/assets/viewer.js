
// The enlarged view of a picture, and the switch that hides name tags.
const MOST_ZOOM = 32;
const dialog = document.querySelector("dialog");
const viewport = dialog.querySelector(".viewport");
const caption = dialog.querySelector(".caption");
const tool = (name) => dialog.querySelector(`[name=${name}]`);
let stages = []; // Those of one section that its filters let through.
let position = 0;
let zoom = 1;

function enlarge(stage) {
  stages = [...stage.closest("section").querySelectorAll(".stage[role=button]")].filter((each) => !each.closest("[hidden]"));
  dialog.showModal();
  show(stages.indexOf(stage));
}

function show(wanted) {
  position = (wanted + stages.length) % stages.length;
  const stage = stages[position];
  const copy = stage.cloneNode(true);
  copy.removeAttribute("tabindex");
  copy.setAttribute("role", "img");
  viewport.replaceChildren(copy);
  const texts = [stage.closest(".case")?.querySelector(".account"), stage.closest("figure").querySelector("figcaption")];
  const pixels = Object.assign(document.createElement("small"), { textContent: stage.dataset.pixels });
  caption.replaceChildren(...texts.filter(Boolean).map((text) => text.cloneNode(true)), pixels);
  tool("position").value = `${position + 1} / ${stages.length}`;
  tool("copy").textContent = "Copy caption";
  setZoom(1);
}

// The point under the pointer, or else the middle of the view, comes to the middle.
function setZoom(wanted, pointer) {
  const stage = viewport.firstChild;
  const [view, before] = [viewport.getBoundingClientRect(), stage.getBoundingClientRect()];
  const across = ((pointer?.clientX ?? view.left + viewport.clientWidth / 2) - before.left) / before.width;
  const down = ((pointer?.clientY ?? view.top + viewport.clientHeight / 2) - before.top) / before.height;
  zoom = Math.min(Math.max(wanted, 1), MOST_ZOOM);
  stage.style.setProperty("--zoom", zoom);
  viewport.scrollTo(across * stage.offsetWidth - viewport.clientWidth / 2, down * stage.offsetHeight - viewport.clientHeight / 2);
  tool("zoom").value = `${zoom}×`;
}

function toggleTags() {
  const hidden = document.body.classList.toggle("no-tags");
  for (const button of document.querySelectorAll("[data-tags]")) button.setAttribute("aria-pressed", hidden);
}

function copyCaption() {
  getSelection().selectAllChildren(caption);
  // Unlike navigator.clipboard, this works wherever the file is served from.
  if (document.execCommand("copy")) tool("copy").textContent = "Copied";
}

const actions = {
  previous: () => show(position - 1),
  next: () => show(position + 1),
  in: () => setZoom(zoom * 2),
  out: () => setZoom(zoom / 2),
  copy: copyCaption,
  close: () => dialog.close(),
};
const keys = { ArrowLeft: actions.previous, ArrowRight: actions.next, "+": actions.in, "=": actions.in, "-": actions.out, t: toggleTags };
const pans = { ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, -80], ArrowDown: [0, 80] };

for (const [name, action] of Object.entries(actions)) tool(name).addEventListener("click", action);
dialog.addEventListener("keydown", (event) => {
  const action = zoom > 1 && event.key in pans ? () => viewport.scrollBy(...pans[event.key]) : keys[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
// Not on click: a selection of the caption may end outside the dialog.
dialog.addEventListener("pointerdown", (event) => event.target === dialog && dialog.close());

// A click zooms in, or out again from the closest view. A drag moves the picture.
let dragged = 0;
viewport.addEventListener("pointerdown", () => (dragged = 0));
viewport.addEventListener("pointermove", (event) => {
  if (event.buttons !== 1 || event.pointerType !== "mouse") return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  viewport.scrollBy(-event.movementX, -event.movementY);
});
viewport.addEventListener("click", (event) => {
  if (dragged < 5 && event.target !== viewport) setZoom(zoom < MOST_ZOOM ? zoom * 2 : 1, event);
});

for (const button of document.querySelectorAll("[data-tags]")) {
  button.hidden = false;
  button.addEventListener("click", toggleTags);
}
for (const stage of document.querySelectorAll("figure .stage:not(.absent)")) {
  stage.tabIndex = 0;
  stage.setAttribute("role", "button");
  stage.addEventListener("click", () => enlarge(stage));
  // Space acts on its release, as on any button. Otherwise that release would press the dialog's Close.
  stage.addEventListener("keyup", (event) => event.key === " " && enlarge(stage));
  stage.addEventListener("keydown", (event) => {
    if (event.key === " " || event.key === "Enter") event.preventDefault();
    if (event.key === "Enter") enlarge(stage);
  });
}
