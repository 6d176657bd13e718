// A folder's page: adding and deleting its documents.
import './instructions.js';
import { $, actions, askToConfirm, fetchHtml, warnOfUnsaved } from './page.js';
import './sidebar.js';
import { news } from './socket.js';

const POLL_MS = 700;

const url = `${location.pathname}/documents`;
const list = $('#documents');
const picker = $('#upload');
const bar = $('#uploading');
let uploads = Promise.resolve();
let newestRequest = 0;
let pollTimer;

async function draw(fields) {
  const thisRequest = ++newestRequest;
  const fresh = await fetchHtml(url, fields);
  if (thisRequest !== newestRequest) return;
  if (!fresh.firstElementChild.isEqualNode(list.firstElementChild)) list.replaceChildren(fresh);
  followReading();
}

const refresh = () => draw().catch(error => error.status === 404 && location.replace('/'));

function followReading() {
  clearTimeout(pollTimer);
  if ($('[data-status=reading]')) pollTimer = setTimeout(refresh, POLL_MS);
}

async function upload(file) {
  if (file.size > picker.dataset.mostBytes) throw new Error(picker.dataset.tooLarge);
  const fields = new FormData();
  fields.append('file', file);
  await draw(fields);
}

async function uploadEach(files) {
  Object.assign(bar, { hidden: false, max: files.length, value: 0 });
  for (const file of files) {
    await upload(file).catch(({ message }) => {
      $('#refusals').value += message.includes(file.name) ? `${message}\n` : `${file.name}: ${message}\n`;
    });
    bar.value++;
  }
  bar.hidden = true;
  await refresh();
}

function add(chosen) {
  const files = [...chosen];
  $('#refusals').value = '';
  uploads = uploads.then(() => uploadEach(files));
}

picker.onchange = () => {
  add(picker.files);
  picker.value = '';
};
for (const kind of ['dragover', 'drop']) {
  document.addEventListener(kind, event => {
    if (!event.dataTransfer.types.includes('Files')) return;
    event.preventDefault();
    if (kind === 'drop') add(event.dataTransfer.files);
  });
}
warnOfUnsaved(() => !bar.hidden);

actions['delete-document'] = async button => {
  const row = button.closest('li');
  if (!(await askToConfirm(row.parentNode.dataset.question, $('bdi', row).cloneNode(true)))) return;
  await draw({ delete: row.dataset.document });
  picker.focus();
};

$('#delete-folder').onsubmit = async event => {
  event.preventDefault();
  if (await askToConfirm(event.target.dataset.question)) event.target.submit();
};

$('#name').oninput = ({ target }) => {
  $('h1 bdi').textContent = target.value;
  target.form.seen_name.value = ''; // so that it is saved, even if it is typed back to what it was
};

for (const kind of ['changed', 'watching']) news.addEventListener(kind, refresh);
followReading();
