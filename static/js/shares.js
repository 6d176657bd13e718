// The dialog that shares a chat. It is loaded when first needed.
import { $, actions, copy, fetchHtml } from './page.js';

const dialog = $('#share');
const body = $(':scope > div', dialog);
const output = $(':scope > output', dialog);
let url;

function show(content) {
  body.replaceChildren(content);
  output.value = '';
  ($('[data-do=copy-link]', body) ?? $('[type=submit]', body)).focus();
}

export async function openDialog(chat) {
  url = `/chat/${chat}/share`;
  const content = await fetchHtml(url);
  dialog.showModal();
  show(content);
}

body.onsubmit = async event => {
  event.preventDefault();
  try {
    show(await fetchHtml(url, new FormData(event.target)));
  } catch (error) {
    Object.assign(output, { className: 'danger', value: error.message });
  }
};

actions['copy-link'] = async button => {
  await copy($('#share-link').value);
  Object.assign(output, { className: '', value: button.dataset.copied }); // the toast is behind this dialog
};
