// What every view does: ask the hub for one page, and show the newest answer.

import { fill, h, syncRows } from "./dom.js";
import { Pager, alertBox } from "./parts.js";
import { t } from "./text.js";

export class View {
  /** Whether a change to a run is a reason to load again. */
  live = true;
  /** Whether it shows something that changes unannounced, and so is loaded regularly. */
  polled = false;
  offset = 0;
  above = h(".above");
  list = h("ul.rows.card", { tabindex: -1 });
  #status = h(".status", { role: "status" });
  pager = new Pager();
  element = h("div", null, this.above, this.#status, this.list, this.pager.element);
  #loading = Promise.resolve();
  #next;
  #failed = false;
  /** Rises when the user asks for something else, which outdates any answer on its way. */
  asked = 0;

  constructor(panel) {
    this.panel = panel;
  }

  /** Learn that runs have changed. */
  changed() {
    if (this.live || this.#failed) this.refresh();
  }

  poll() {
    this.refresh();
  }

  /** Load and show. One request is under way at a time, and one at most waits for it. */
  refresh() {
    this.#next ??= this.#loading.then(() => {
      this.#next = undefined;
      return (this.#loading = this.#loadAndShow());
    });
    return this.#next;
  }

  async #loadAndShow() {
    if (!this.element.isConnected) return;
    const asked = this.asked;
    try {
      const page = await this.load();
      if (asked === this.asked) this.show(page);
      this.#failed = false;
    } catch (error) {
      this.#failed = true;
      this.say(alertBox("error", this.panel.explain(error)));
    }
  }

  /** Change what is asked for, and begin at the top. */
  ask(change) {
    Object.assign(this, change);
    this.asked += 1;
    this.element.parentElement?.scrollTo(0, 0);
    this.refresh();
  }

  say(content) {
    fill(this.#status, content);
  }

  /** Show a page, and return the rows that are new or have moved. */
  show(page) {
    this.say(!page.items.length && this.empty(page));
    const [key, row] = [this.key.bind(this), this.row.bind(this)];
    const moved = syncRows(this.list, page.items, key, row);
    this.showPager(page);
    return moved;
  }

  showPager({ offset, total, page_size: size }) {
    this.offset = offset;
    const last = Math.min(offset + size, total);
    this.pager.show(
      t("range", { first: offset + 1, last, total }),
      offset && (() => this.ask({ offset: Math.max(offset - size, 0) })),
      last < total && (() => this.ask({ offset: last })),
    );
  }
}
