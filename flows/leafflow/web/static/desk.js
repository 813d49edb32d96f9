// Keys, zooming, completion of names, parts that load later, and dropped files. The server makes all HTML.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const isTyped = (element) => element.matches("select, input:not([type=checkbox], [type=file])");

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.defaultPrevented || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (isTyped(target)) {
    if (key === "Escape") target.blur();
    // Left alone, Enter would press the form's first button.
    if (key === "Enter" && "enter" in target.dataset) {
      event.preventDefault();
      target.dataset.enter ? document.getElementById(target.dataset.enter).click() : target.blur();
    }
    return;
  }
  const isPanning = key.startsWith("Arrow") && target.matches(".window.zoomed");
  const bound = all("[data-key]").filter((it) => it.dataset.key.split(" ").includes(key));
  const meant = bound.find((it) => target.closest(".viewer")?.contains(it)) ?? bound[0];
  if (!meant || isPanning) return;
  event.preventDefault();
  // A key that is held down must not decide on specimens that nobody has seen.
  if (!event.repeat) isTyped(meant) ? meant.focus() : meant.click();
});

for (const form of all("form[method=post]")) {
  let isSent = false;
  form.addEventListener("submit", (event) => (isSent ? event.preventDefault() : (isSent = true)));
  addEventListener("pageshow", () => (isSent = false));
}

async function load(part) {
  const answer = await fetch(part.dataset.load).catch(() => null);
  if (answer?.ok) part.innerHTML = await answer.text();
  else part.textContent = part.matches(".overlays") ? "" : "This could not be loaded.";
  if (part.querySelector("[data-again]")) setTimeout(load, 1000, part);
}
all("[data-load]").forEach(load);

async function explain(image) {
  const page = await (await fetch(image.src)).text();
  const cause = new DOMParser().parseFromString(page, "text/html").querySelector("[role=alert]");
  const words = image.matches(".whole") && cause ? cause.textContent : "not readable";
  image.replaceWith(Object.assign(document.createElement("div"), { className: "absent", textContent: words }));
}
document.addEventListener("error", ({ target }) => target.matches?.("img") && explain(target), true);
all("img[src]").filter((it) => it.complete && !it.naturalWidth && it.currentSrc).forEach(explain);

for (const viewer of all(".viewer")) {
  const [frame, stage, whole] = [".window", ".stage", ".whole"].map((it) => viewer.querySelector(it));
  let zoom = 1;
  let timer;
  const fit = () => stage.style.setProperty("--ratio", whole.naturalWidth / whole.naturalHeight);
  whole.addEventListener("load", fit);
  if (whole.naturalWidth) fit();

  // The part in view is fetched at the size that the file has, and laid over the smaller picture.
  function sharpen() {
    const [seen, full] = [frame, stage].map((it) => it.getBoundingClientRect());
    if (full.width * devicePixelRatio <= whole.naturalWidth || zoom === 1) return;
    const share = (offset, size) => Math.min(1, Math.max(0, offset / size));
    const [left, right] = [seen.left, seen.right].map((x) => share(x - full.left, full.width));
    const [top, bottom] = [seen.top, seen.bottom].map((y) => share(y - full.top, full.height));
    const detail = Object.assign(new Image(), { className: "detail", alt: "" });
    const percent = (value) => `${100 * value}%`;
    const [width, height] = [percent(right - left), percent(bottom - top)];
    Object.assign(detail.style, { left: percent(left), top: percent(top), width, height });
    const own = timer;
    detail.onload = () => {
      if (own !== timer) return;
      stage.querySelector(".detail")?.remove();
      whole.after(detail);
    };
    detail.src = `/pictures/${viewer.dataset.image}/region?${new URLSearchParams({ left, top, right, bottom })}`;
  }
  const sharpenSoon = () => (clearTimeout(timer), (timer = setTimeout(sharpen, 150)));

  function zoomBy(factor, at) {
    const [seen, before] = [frame, stage].map((it) => it.getBoundingClientRect());
    const [x, y] = at ? [at.clientX, at.clientY] : [seen.x + seen.width / 2, seen.y + seen.height / 2];
    zoom = Math.min(64, Math.max(1, zoom * factor));
    stage.style.setProperty("--zoom", zoom);
    frame.classList.toggle("zoomed", zoom > 1);
    const after = stage.getBoundingClientRect();
    const grown = after.width / before.width;
    frame.scrollBy(after.x + (x - before.x) * grown - x, after.y + (y - before.y) * grown - y);
    frame.focus({ preventScroll: true });
    sharpenSoon();
  }
  for (const button of all("[data-zoom]", viewer)) button.onclick = () => zoomBy(Number(button.dataset.zoom));
  frame.addEventListener("dblclick", (event) => zoomBy(2, event));
  frame.addEventListener("scroll", sharpenSoon);
  frame.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(2 ** (-event.deltaY / 300), event);
  });

  const choices = all("[data-choice]", viewer);
  for (const choice of choices) {
    choice.onclick = () => {
      for (const other of choices) other.ariaPressed = other === choice;
      viewer.dataset.image = choice.dataset.choice;
      viewer.querySelector(".choices a").href = choice.dataset.link;
      stage.replaceChildren(Object.assign(whole, { src: `/pictures/${choice.dataset.choice}/large`, alt: choice.title }));
      zoomBy(0);
    };
  }
  viewer.querySelector("[data-next]")?.addEventListener("click", () => {
    choices[(choices.findIndex((it) => it.ariaPressed === "true") + 1) % choices.length].click();
  });
  stage.addEventListener("pointermove", ({ buttons, pointerType, movementX, movementY }) => {
    if (buttons === 1 && pointerType === "mouse") frame.scrollBy(-movementX, -movementY);
  });
}

for (const field of all("[role=combobox]")) {
  const list = field.nextElementSibling;
  let chosen = -1;
  function offer(names) {
    const option = (name, at) => ({ id: `${list.id}-${at}`, role: "option", textContent: name });
    list.replaceChildren(...names.map((name, at) => Object.assign(document.createElement("li"), option(name, at))));
    list.hidden = !names.length;
    field.ariaExpanded = names.length > 0;
    field.removeAttribute("aria-activedescendant");
    chosen = -1;
  }
  field.addEventListener("input", async () => {
    const typed = field.value;
    const names = await (await fetch(`/names?${new URLSearchParams({ typed })}`)).json();
    if (typed === field.value && document.activeElement === field) offer(names);
  });
  field.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || list.hidden) return;
    event.preventDefault();
    const options = [...list.children];
    chosen = (Math.max(chosen, -step) + step + options.length) % options.length;
    options.forEach((option, at) => (option.ariaSelected = at === chosen));
    field.setAttribute("aria-activedescendant", options[chosen].id);
    field.value = options[chosen].textContent;
  });
  field.addEventListener("blur", () => offer([]));
  list.addEventListener("mousedown", (event) => {
    event.preventDefault();
    if (event.target.matches("li")) field.value = event.target.textContent;
    offer([]);
  });
}

for (const form of all(".drop")) {
  const inputs = all("[type=file]", form);
  const status = form.querySelector("[role=status]");
  function send(input) {
    const { mostImages, mostBytes } = form.dataset;
    const files = [...input.files];
    if (files.length > mostImages || files.reduce((sum, file) => sum + file.size, 0) > mostBytes) {
      status.textContent = `That is more than ${mostImages} images or ${mostBytes / 1e6} MB. Send them in parts.`;
      input.value = "";
    } else if (files.length) {
      status.textContent = "Identifying…";
      for (const other of inputs) other.disabled = other !== input;
      form.requestSubmit();
      for (const other of inputs) other.disabled = false;
    }
  }
  for (const input of inputs) input.addEventListener("change", () => send(input));
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    inputs[0].files = event.dataTransfer.files;
    send(inputs[0]);
  });
}
