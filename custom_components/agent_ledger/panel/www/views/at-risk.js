// At risk: automations and scripts whose delays or waits a restart would lose.

import { fill, h } from "../dom.js";
import { badge, button, emptyState, note } from "../parts.js";
import { duration, names, t } from "../text.js";
import { View } from "../view.js";

export class AtRisk extends View {
  live = false;

  constructor(panel) {
    super(panel);
    this.list.className = "cards";
  }

  load() {
    return this.panel.fetch("at_risk", { offset: this.offset });
  }

  show(page) {
    super.show(page);
    const count = page.at_risk;
    fill(this.above, count > 0 && h("p.intro", null, t("risk.intro", { count })));
  }

  key(item) {
    return item.entity_id;
  }

  row(item) {
    const [domain] = item.entity_id.split(".");
    const named = (ids) => names(ids.map((id) => this.panel.nameOf(id)));
    const waits = item.waits.map(({ kind, seconds }) =>
      seconds === null ? t(`risk.${kind}`) : t(`risk.${kind}.timed`, { length: duration(seconds) }),
    );
    if (item.through.length) waits.push(t("risk.through", { names: named(item.through) }));
    const editor = `/config/${domain}/${item.editor.page}/${encodeURIComponent(item.editor.id)}`;
    const code = item.yaml && h("pre", { tabindex: 0 }, item.yaml);
    return h(
      "li.card",
      null,
      h(
        ".row",
        null,
        item.obstacle === "covered" ? badge("check", "success") : badge("alert", "warning"),
        h(
          ".text",
          null,
          h("h2", null, this.panel.nameOf(item.entity_id)),
          note(t(`risk.${domain}`), names(waits)),
        ),
        h(
          ".actions",
          null,
          h("a.plain", { href: editor }, t("risk.edit")),
          code && button(t("risk.copy"), () => this.#copy(code), "tonal"),
        ),
      ),
      h(
        ".body.indented",
        null,
        item.obstacle && note(t(`risk.${item.obstacle}`, { names: named(item.others) })),
        code && item.blueprint && note(t("risk.blueprint")),
        item.tags && note(t("risk.tags")),
        code && h("details", null, h("summary", null, t("risk.show")), code),
      ),
    );
  }

  async #copy(code) {
    // A hub that is reached over plain HTTP, as most are, has no `navigator.clipboard`.
    const write = (event) => {
      event.clipboardData.setData("text/plain", code.textContent);
      event.preventDefault();
    };
    code.parentElement.open = true;
    getSelection().selectAllChildren(code);
    document.addEventListener("copy", write);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", write);
    if (copied) getSelection().removeAllRanges();
    this.panel.toast(t(copied ? "risk.copied" : "risk.not_copied"));
  }

  empty() {
    return emptyState("check", "risk.empty");
  }
}
