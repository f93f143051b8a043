// Memory: what agents can recall for this user, to search, correct and forget.

import { fill, h, syncRows } from "../dom.js";
import { alertBox, badge, button, emptyState, filters, note } from "../parts.js";
import { moment, t } from "../text.js";
import { View } from "../view.js";

const ICONS = { fact: "note", turn: "speech", document: "page" };

export class Memory extends View {
  live = false;
  polled = true;
  query = "";
  kind = "";
  #state = h("div", { role: "status" });
  #health;
  #mostPending = 0;

  constructor(panel) {
    super(panel);
    const kinds = Object.keys(ICONS).map((kind) => [kind, t(`memory.kind.${kind}`)]);
    const filter = (query, kind) => this.ask({ query, kind, offset: 0 });
    fill(this.above, filters("memory", kinds, filter), this.#state);
  }

  async load() {
    const { query, kind, offset } = this;
    await this.#loadHealth();
    return this.panel.fetch("memories", { query, kind: kind || undefined, offset });
  }

  /** A search may cost a call to an embedding model, so repeat it only for a change. */
  async poll() {
    const before = this.#health;
    const stored = (health) => health && health.memories + health.documents;
    await this.#loadHealth().catch(() => {});
    if (stored(before) !== stored(this.#health) || (before?.pending && !this.#health.pending)) {
      this.refresh();
    }
  }

  async #loadHealth() {
    this.#health = await this.panel.fetch("memory_health");
    const { pending, state, skipped_files: skipped } = this.#health;
    const problem = this.#health.problem && t(`memory.${state}`);
    this.#mostPending = pending && Math.max(pending, this.#mostPending);
    const shown = pending || problem || skipped ? [{ pending, problem, skipped }] : [];
    syncRows(
      this.#state,
      shown,
      () => "health",
      (health) => this.#progress(health),
    );
  }

  #progress({ pending, problem, skipped }) {
    const label = t("memory.indexing", { count: pending });
    const bar = { "aria-label": label, max: this.#mostPending, value: this.#mostPending - pending };
    return h(
      ".stack",
      null,
      problem && alertBox("warning", problem),
      pending > 0 && h("div", null, note(label), h("progress", bar)),
      skipped > 0 && note(t("memory.skipped", { count: skipped })),
    );
  }

  key(item, index) {
    // Several passages of one document may match.
    return item.kind === "document" ? `${item.memory_id} ${index}` : item.memory_id;
  }

  row(item) {
    const isDocument = item.kind === "document";
    return h(
      "li.row",
      null,
      badge(ICONS[item.kind], "active"),
      h(
        ".text",
        null,
        h("p.excerpt", null, item.text),
        note(
          isDocument ? item.source : (item.speaker ?? item.key),
          t(`memory.${item.scope}`),
          moment(item.at),
          item.expires && t("memory.expires", { time: moment(item.expires) }),
        ),
      ),
      h(
        ".actions",
        null,
        !isDocument && button(t("memory.edit"), () => this.#edit(item)),
        button(t("memory.forget"), () => this.#forget(item), "plain.danger"),
      ),
    );
  }

  async #edit({ memory_id, text }) {
    const editor = h("textarea", { rows: 6, required: true }, text);
    const field = h("label.field", null, t("memory.text"), editor);
    // If it cannot be saved, what was typed comes back.
    while (await this.panel.confirm(t("memory.edit.title"), field, t("memory.save"))) {
      if (await this.panel.change("edit_memory", { memory_id, text: editor.value })) break;
    }
  }

  async #forget({ memory_id, kind, text, source }) {
    const isDocument = kind === "document";
    const content = [
      h("p.excerpt", null, isDocument ? source : text),
      note(t(isDocument ? "memory.forget.document" : "memory.forget.text")),
    ];
    const body = h(".stack", null, content);
    if (await this.panel.confirm(t("memory.forget.title"), body, t("memory.forget"), "danger")) {
      await this.panel.act("forget", { memory_id });
    }
  }

  empty() {
    return this.query || this.kind
      ? emptyState("search", "memory.none")
      : emptyState("note", "memory.empty");
  }
}
