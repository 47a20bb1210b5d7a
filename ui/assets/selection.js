import { all, inputs, setText } from "./dom.js";

const rowBoxes = () => inputs("#list tbody input[name=id]");
const allMatchingBox = () => inputs("#list input[name=all]")[0];
export const selecting = () => rowBoxes().some((box) => box.checked) || allMatchingBox()?.checked;
let lastClicked = -1;

export function showSelection() {
  const count = rowBoxes().filter((box) => box.checked).length;
  for (const label of all("#selected")) setText(label, count && !allMatchingBox()?.checked ? `${count} selected` : "");
  for (const button of all("#list [data-needs-selection]")) button.toggleAttribute("disabled", !selecting());
  for (const page of inputs("#page")) {
    page.checked = count === rowBoxes().length;
    page.indeterminate = count > 0 && !page.checked;
  }
}

/** @type {(box: HTMLInputElement, range: boolean) => void} */
export function select(box, range) {
  const index = rowBoxes().indexOf(box);
  const from = range && lastClicked >= 0 ? lastClicked : index;
  const affected = index < 0 ? rowBoxes() : rowBoxes().slice(Math.min(from, index), Math.max(from, index) + 1);
  for (const other of affected) other.checked = box.checked;
  if (!box.checked && allMatchingBox()) allMatchingBox().checked = false;
  lastClicked = index;
  showSelection();
}
