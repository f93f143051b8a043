// Answer, Extend and Cancel, wherever an open run is shown.

import { h } from "./dom.js";
import { ROOT, button } from "./parts.js";
import { t } from "./text.js";

const ASKING = ["needs_review", "awaiting_approval"];
const ENDED = ["completed", "failed", "cancelled", "missed"];

export function steering(panel, { run_id, name, status, movable }) {
  const extend = async () => {
    const minutes = h("input", { type: "number", value: 10, min: 1, max: 525600, required: true });
    const field = h("label.field", null, t("extend.minutes"), minutes);
    if (await panel.confirm(t("extend.title", { name }), field, t("extend"))) {
      await panel.act("reschedule", { run_id, by: { minutes: minutes.valueAsNumber } });
    }
  };
  const cancel = async () => {
    const text = h("p", null, t("cancel.text"));
    if (await panel.confirm(t("cancel.title", { name }), text, t("cancel.confirm"), "danger")) {
      await panel.act("cancel", { run_id });
    }
  };
  return h(
    ".actions",
    null,
    ASKING.includes(status) && h("a.plain", { href: `${ROOT}/needs-you` }, t("now.answer")),
    movable && button(t("extend"), extend),
    !ENDED.includes(status) && button(t("cancel"), cancel, "plain.danger"),
  );
}
