// Steps in words.

import { h } from "./dom.js";
import { knows, t } from "./text.js";

/** Say what a step does. */
export function stepTitle(panel, step) {
  const key = `step.${step.action}`;
  // What is left is a called script, whose action is named like its entity.
  return step.alias ?? (knows(key) ? t(key) : (step.intent ?? panel.nameOf(step.action)));
}

/** The data of a step or a run, folded away. */
export function rawData(data) {
  const kept = Object.entries(data).filter(([, value]) => value != null);
  return (
    kept.length > 0 &&
    h(
      "details",
      null,
      h("summary", null, t("details")),
      h("pre", { tabindex: 0 }, JSON.stringify(Object.fromEntries(kept), null, 2)),
    )
  );
}
