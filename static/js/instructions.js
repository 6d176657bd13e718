// The form for instructions, in Settings and on a folder's page.
import { $, submit, warnOfUnsaved } from './page.js';

const instructions = $('#instructions');
const hasTyped = () => instructions.text.value !== instructions.text.defaultValue;
warnOfUnsaved(hasTyped);

function markStored(text) {
  instructions.text.defaultValue = text;
  Object.assign(instructions.seen, { value: text, disabled: false });
}

instructions.oninput = () => $('output', instructions).replaceChildren();
instructions.onsubmit = async event => {
  const text = instructions.text.value;
  const onRefusal = error => (instructions.seen.disabled ||= error.status === 409); // they have now seen the other text
  if (await submit(event, instructions.action, onRefusal)) markStored(text);
};

export function showImported(text) {
  if (hasTyped()) return;
  instructions.text.value = text;
  markStored(text);
}
