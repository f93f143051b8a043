// Building pages. Nothing here parses markup, so a user's text is always text.

/** Make an element. `on…` properties are listeners; the rest are attributes. */
export function h(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (value || value === 0) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** Replace an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

function present(children) {
  return children.flat(Infinity).filter(Boolean);
}

const shown = new WeakMap();

/**
 * Show one row for each item. A row whose item is unchanged is left alone, and the
 * keyboard's focus stays where it was. Returns the rows that are new or have moved.
 */
export function syncRows(list, items, keyOf, render) {
  const before = shown.get(list) ?? new Map();
  const after = new Map();
  const focused = list.getRootNode().activeElement;
  let refocus = list.contains(focused) && list;
  const moved = [];
  items.forEach((item, index) => {
    const [key, text] = [keyOf(item, index), JSON.stringify(item)];
    const old = before.get(key);
    const row = old?.text === text ? old.row : render(item, index);
    if (old?.row.contains(focused)) {
      refocus = controls(row).find((c) => c.textContent === focused.textContent) ?? list;
    }
    if (old?.index !== index) moved.push(row);
    after.set(key, { text, row, index });
  });
  const rows = [...after.values()].map(({ row }) => row);
  for (const child of [...list.children]) if (!rows.includes(child)) child.remove();
  rows.forEach((row, index) => {
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
  shown.set(list, after);
  if (refocus && list.getRootNode().activeElement !== focused) {
    refocus.focus({ preventScroll: true });
  }
  return moved;
}

function controls(row) {
  return [...row.querySelectorAll("a, button, summary")];
}

const RING = "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0-18";
const STROKES = {
  alert: "M12 4l9.5 16h-19zM12 10v4.5M12 17.3v.1",
  back: "M20 12H5M11 6l-6 6 6 6",
  bell: "M5 17.5h14l-1.5-2.5v-5a5.5 5.5 0 0 0-11 0v5zM10.5 20.5h3",
  bolt: "M13 3L6 13.5h5.5L11 21l7-10.5h-5.5z",
  check: `${RING}M8 12.3l2.8 2.8 5.2-5.6`,
  clock: `${RING}M12 7.5V12l3 2`,
  cross: `${RING}M9 9l6 6M15 9l-6 6`,
  list: "M9 6h11M9 12h11M9 18h11M4.5 6h.1M4.5 12h.1M4.5 18h.1",
  menu: "M4 7h16M4 12h16M4 17h16",
  note: "M6 3.5h12V21l-6-4-6 4z",
  page: "M6 3h8l4.5 4.5V21H6zM9.5 12h5.5M9.5 16h5.5",
  play: `${RING}M10.3 9l4.7 3-4.7 3z`,
  question: `${RING}M9.6 9.6a2.5 2.5 0 1 1 3.6 2.2q-1.2.7-1.2 1.7M12 16.6v.1`,
  search: "M10 4a6 6 0 1 0 0 12a6 6 0 1 0 0-12M14.5 14.5L20 20",
  skip: `${RING}M8 12h8`,
  speech: "M4 5h16v11H9l-5 4z",
};

/** Draw an icon, which screen readers pass over. */
export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = make("svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(make("path")).setAttribute("d", STROKES[name]);
  return svg;
}
